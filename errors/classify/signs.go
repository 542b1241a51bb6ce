package classify

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// Parsing XML or a form is slow, and nearly all replies are successes. So this file first looks for any sign of a
// failure, with no allocation. It may find one in a success, but must not miss one in a failure.

// A wordList holds words under their first bytes.
type wordList [32][]string

func listWords(words ...string) *wordList {
	list := new(wordList)
	for _, word := range words {
		word = strings.TrimSpace(word)
		list[word[0]%32] = append(list[word[0]%32], word)
	}
	return list
}

var (
	// signWords can make a failure of a status or a message, and faultWords of the member that they name.
	signWords  = listWords(slices.Concat(complaintWords[0].first, opensFailure[0].first, []string{"no"})...)
	faultWords = listWords("err", "errm", "errc", "errn", "fault", "exception", "failure", "decline", "refusal")
)

// in reports whether a word of the text begins as one of the list. A short one must be the whole word.
func (l *wordList) in(text string) bool {
	for i := range len(text) {
		candidates := l[text[i]%32]
		if candidates == nil || !isWordEdge(text, i) {
			continue
		}
		for _, word := range candidates {
			end := min(i+len(word), len(text))
			if isAny(text[i:end], word) && (len(word) > len("not") || isWordEdge(text, end)) {
				return true
			}
		}
	}
	return false
}

// isWordEdge reports whether a word may begin or end at an offset, also in camel case.
func isWordEdge(text string, at int) bool {
	if at == 0 || at == len(text) || !textutil.IsLetter(text[at-1]) || !textutil.IsLetter(text[at]) {
		return true
	}
	return textutil.IsUpper(text[at]) && !textutil.IsUpper(text[at-1])
}

// isSign reports whether a member may state a failure. Its content is empty if it holds other members.
// In a short reply any code may, since a lone code and message are judged by their words.
func isSign(name, content string, isShort bool) bool {
	name = strings.TrimRightFunc(name[strings.IndexByte(name, ':')+1:], unicode.IsDigit)
	switch {
	case isAny(content, "false", "no", "0"):
		return endsWith(name, "success", "successful", "succeeded", "approved", "ok", "boolean", "field") ||
			endsWith(name, "status", "result") && (isShort || content != "0")
	case namesFault(name):
		return !isSuccessCode(content)
	case content == "" || !isOutcomeName(name):
		return false
	}
	code, _, _ := strings.Cut(content, " ")
	n, isNumber := integer(code)
	isErrorStatus := isHTTPError(n) && roleOf(name) != otherRole
	isOddCode := isNumber && !isSuccessCode(code) && !isAny(name, "value") && (isShort || n < 0 || isErrorStatus)
	return isOddCode || signWords.in(content[:min(len(content), maxNote)]) || len(content) <= 80 && isErrorName(content)
}

func namesFault(name string) bool {
	return strings.Contains(name, "rror") || strings.Contains(name, "RROR") || faultWords.in(name)
}

// outcomeEndings end the names of members that may hold a status or a message, or that are named by their content.
// They are listed under their last bytes.
var outcomeEndings = func() (byEnd wordList) {
	for ending := range strings.FieldsSeq(`status result response code message msg text reason detail description desc
		state stat severity ack decision outcome verbiage summary info information note notice success approved return field value string`) {
		last := ending[len(ending)-1] % 32
		byEnd[last] = append(byEnd[last], ending)
	}
	return byEnd
}()

func isOutcomeName(name string) bool {
	return name != "" && endsWith(name, outcomeEndings[name[len(name)-1]%32]...)
}

func anyIsSign(members iter.Seq2[string, string], isShort bool) bool {
	for name, content := range members {
		if isSign(name, content, isShort) {
			return true
		}
	}
	return false
}

// xmlHasSign reports whether some element or attribute may state a failure.
func xmlHasSign(text string) bool {
	const fewTags = 16
	isShort := strings.Count(text, "<") <= fewTags
	for rest := text; rest != ""; {
		var tag string
		_, rest, _ = strings.Cut(rest, "<")
		tag, rest, _ = strings.Cut(rest, ">")
		if tag == "" || tag[0] == '/' || tag[0] == '?' {
			continue
		}
		name, attributes, _ := strings.Cut(tag, " ")
		content, next, _ := strings.Cut(rest, "<")
		isEmpty := attributes == "" && (strings.HasSuffix(tag, "/") || content == "" && strings.HasPrefix(next, "/"))
		if cdata, found := strings.CutPrefix(rest[len(content):], "<![CDATA["); found {
			content, _, _ = strings.Cut(cdata, "]]>")
		}
		content = strings.TrimSpace(content)
		switch {
		case strings.HasPrefix(content, "<"), strings.HasPrefix(content, "&lt;"): // a document inside it
			return true
		case name == "name" && namesFault(content), anyIsSign(attributesOf(attributes), isShort):
			return true
		case !isEmpty && isSign(name, content, isShort), isShort && textHasSign(content):
			return true
		}
	}
	return false
}

// attributesOf yields the attributes in a tag that are not empty.
func attributesOf(tag string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for more := true; more; {
			name, rest, _ := strings.Cut(tag, "=")
			rest = strings.TrimSpace(rest)
			if rest == "" {
				return
			}
			var content string
			content, tag, _ = strings.Cut(rest[1:], rest[:1])
			more = content == "" || strings.Contains(name, "xmlns") || yield(strings.TrimSpace(name), content)
		}
	}
}

// textHasSign reports whether a form, a row or a line of text may state a failure.
func textHasSign(text string) bool {
	if !strings.ContainsAny(text, "=:") {
		return signWords.in(text) || isErrorName(text)
	}
	return anyIsSign(fieldsOf(text), false) || isAnnouncement(text) || rowStart.MatchString(text)
}

// fieldsOf yields the fields of a form that are not empty, split as formValue splits them, and with their escapes.
func fieldsOf(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.FieldsFuncSeq(text, isFieldSeparator) {
			at := strings.IndexAny(line, "=:")
			name, content := line[:max(at, 0)], line[at+1:]
			if len(name) <= maxOpaqueName { // or it is the rest of a field that holds a separator
				name = "message"
			}
			content = strings.TrimSpace(content)
			if content != "" && !yield(strings.TrimRight(name, "] "), content) {
				return
			}
		}
	}
}

func isFieldSeparator(r rune) bool {
	return r == '&' || r == '\n' || r == '~' || r == '|' || r == ';' || r == '\x1c'
}
