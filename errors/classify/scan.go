package classify

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// Parsing is slow, and nearly all replies are successes. So this file first looks for a clue to a failure, with no
// parser and no allocation. It may find one in a success, but a reply that has none is not searched any further.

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

var negations = strings.Fields("no can't don't doesn't didn't isn't wasn't couldn't")

var (
	// These can make a failure of a message, of a status, and of the member that they name.
	clueWords       = listWords(slices.Concat(complaintWords[0].first, opensFailure[0].first, negations)...)
	statusClueWords = listWords(slices.Concat(failureWords[0].first, declineWords[0].first, opensFailure[0].first)...)
	faultWords      = listWords("err", "erro", "errm", "errc", "errn", "erreur", "fehler", "fault", "exception", "failure",
		"failed", "decline", "refusal")
	// replyWords make a code or a text the reply's own, unlike a post code.
	replyWords = listWords("resp", "rsp", "result", "ret", "retc", "retv", "return", "status", "reason", "action", "http")
)

// in reports whether a word of the text begins as one of the list. A short one must be the whole word.
func (l *wordList) in(text string) bool {
	for i := range len(text) {
		if !isWordEdge(text, i) {
			continue
		}
		for _, word := range l[text[i]%32] {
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

// An ending is what the last letters of a name suggest that its member holds.
type ending uint8

const (
	otherEnding ending = iota
	faultEnding
	flagEnding
	statusEnding
	codeEnding
	messageEnding
	textEnding // a message, or just as well a part of the result
)

type namedEnding struct {
	letters string
	isWord  bool // as "ok" is, which must not be found in "book"
	ending  ending
}

// endings are listed under their last two bytes. One with a star may also end a longer word.
var endings = func() (byEnd [32][32][]namedEnding) {
	for kind, list := range []string{
		faultEnding: `*error *errors err errno erro erreur fehler fault exception failure errorlist errorarray errornum
			failed declined refusal errornumber errortype errorname errorkey errorclass errortag`,
		flagEnding:    "*success successful succeed succeeded sucesso approved ok",
		statusEnding:  "*status *result *response state *stat severity ack decision outcome return",
		codeEnding:    "*code cod codes codigo retval ret rc",
		messageEnding: "*message messages *msg reason verbiage",
		textEnding:    "*text detail details *description *desc summary info information *string value field type count",
	} {
		for entry := range strings.FieldsSeq(list) {
			letters, hasStar := strings.CutPrefix(entry, "*")
			slot := &byEnd[letters[len(letters)-2]%32][letters[len(letters)-1]%32]
			*slot = append(*slot, namedEnding{letters, !hasStar, ending(kind)})
		}
	}
	return byEnd
}()

// endingOf reads the name that a text ends in, past any number or closing quote. It returns the name if it matters.
func endingOf(text string) (ending, string) {
	const maxTail = 4
	last := len(text) - 1
	for last > 0 && last >= len(text)-maxTail && !textutil.IsLetter(text[last]) {
		last--
	}
	if last < 1 {
		return otherEnding, ""
	}
	text = text[:last+1]
	for _, e := range endings[text[last-1]%32][text[last]%32] {
		if endsWith(text, e.letters) && (!e.isWord || isWordEdge(text, len(text)-len(e.letters))) {
			return e.ending, lastName(text)
		}
	}
	return otherEnding, ""
}

// maxBrief is the size in bytes up to which a reply may be little more than a code and a message.
const maxBrief = 1 << 10

// isAtEdge reports whether an offset is near the start or the end of a text, where a reply speaks of itself.
// The rows in between have codes and complaints of their own, so there only a plain failure is a clue.
func isAtEdge(text string, at int) bool { return at <= maxBrief || len(text)-at <= maxBrief/2 }

// isClue reports whether a member may state a failure. The content of one that holds other members is "{".
func isClue(name string, end ending, content string, atEdge bool) bool {
	switch {
	case content == "", content == "null", isAny(content, "ok", "success"):
		return false
	case isAny(content, "false"):
		return end == flagEnding || end == statusEnding && (atEdge || roleOf(name) != otherRole) || isAny(name, "field")
	case end == faultEnding, faultWords.in(name):
		return !isSuccessCode(content)
	case end == flagEnding:
		return isAny(content, "0", "n", "no") || statusClueWords.in(content)
	case end == messageEnding, end == textEnding:
		return isClueMessage(content, end, atEdge)
	}
	return isClueCode(name, end, content, atEdge)
}

func isClueMessage(content string, end ending, atEdge bool) bool {
	if atEdge {
		return clueWords.in(content) || isErrorStatusLine(content)
	}
	return end == messageEnding && statusClueWords.in(content)
}

// isClueCode judges the content of a status or a code.
func isClueCode(name string, end ending, content string, atEdge bool) bool {
	if n, isNumber := integer(content); isNumber {
		return isClueNumber(name, end == statusEnding, n, atEdge)
	}
	isSentence := strings.Contains(content, " ") || strings.Contains(content, "_")
	return statusClueWords.in(content) || isErrorName(content) || isErrorStatusLine(content) || isErrorNumber(content) ||
		isSentence && atEdge && clueWords.in(content)
}

// isClueNumber leaves out the numbers of successes, and those that number things, as a post code does.
func isClueNumber(name string, isStatus bool, n int, atEdge bool) bool {
	isOdd := isOddNumber(n, isStatus)
	switch {
	case isStatus, len(name) <= len("code"):
		return n < 0 || isHTTPError(n) || isOdd && atEdge
	case replyWords.in(name):
		return isOdd || isHTTPError(n)
	}
	return false
}

// hasClue searches the members of JSON, if the mark is a colon. With "=", it searches a form or attributes.
func hasClue(text string, mark byte) bool {
	for at := 0; ; at++ {
		next := strings.IndexByte(text[at:], mark)
		if next < 0 {
			return false
		}
		at += next
		end, name := endingOf(text[:at])
		if end != otherEnding && isClue(name, end, firstValue(text[at+1:]), isAtEdge(text, at)) {
			return true
		}
	}
}

// hasLateClue searches JSON past maxEnvelope. That is mostly rows, so only its end and its flags are worth the time.
func hasLateClue(text string) bool {
	return len(text) > maxEnvelope && (hasClue(text[len(text)-maxBrief:], ':') || hasFalseFlag(text))
}

func hasFalseFlag(text string) bool {
	for before := range strings.SplitSeq(text, "false") {
		if end, _ := endingOf(before); end == flagEnding {
			return true
		}
	}
	return false
}

func lastName(text string) string {
	start := len(text)
	for start > 0 && (textutil.IsLetter(text[start-1]) || textutil.IsDigit(text[start-1]) || text[start-1] == '_') {
		start--
	}
	return text[start:]
}

// firstValue returns the start of the value that a text opens with. That of a list is its first item's.
func firstValue(text string) string {
	text = strings.TrimLeft(text[:min(len(text), maxNote)], " \t\r\n[")
	switch {
	case text == "":
		return ""
	case text[0] == '{':
		return "{"
	case text[0] == '"' || text[0] == '\'':
		content, _, _ := strings.Cut(text[1:], text[:1])
		return content
	}
	if end := strings.IndexAny(text, ",}]&|;~\r\n"); end >= 0 {
		text = text[:end]
	}
	return strings.TrimSpace(text)
}

// xmlHasClue searches elements and their attributes.
func xmlHasClue(text string) bool {
	const fewTags = 8
	isTiny := len(text) <= maxBrief && strings.Count(text, "<") <= fewTags
	for rest := text; ; {
		start := strings.IndexByte(rest, '<')
		if start < 0 || start+1 == len(rest) {
			return hasClue(text, '=')
		}
		if rest = rest[start+1:]; rest[0] == '/' {
			continue
		}
		var tag string
		tag, rest, _ = strings.Cut(rest, ">")
		element, attributes, _ := strings.Cut(tag, " ")
		end, name := endingOf(element)
		if end == otherEnding && !isTiny && element != "name" {
			continue
		}
		switch content := elementContent(rest); {
		case strings.HasPrefix(content, "<"), strings.HasPrefix(content, "&lt;"): // a document inside it
			return true
		case isTiny && textHasClue(content), element == "name" && faultWords.in(content): // as in XML-RPC
			return true
		case end == faultEnding && attributes != "" && attributes != "/" && content == "":
			return true
		case end != otherEnding && !strings.HasSuffix(tag, "/") && isClue(name, end, content, isAtEdge(text, len(text)-len(rest))):
			return true
		}
	}
}

// elementContent returns the text that follows a start tag, or "{" if an element does.
func elementContent(text string) string {
	content, next, _ := strings.Cut(text, "<")
	if cdata, found := strings.CutPrefix(next, "![CDATA["); found {
		content, _, _ = strings.Cut(cdata, "]]>")
	}
	content = strings.TrimSpace(content[:min(len(content), maxNote)])
	if content == "" && next != "" && textutil.IsLetter(next[0]) {
		return "{"
	}
	return content
}

// textHasClue searches a form, a row or a line of text. Its names may say nothing, so any word may be the clue.
func textHasClue(text string) bool {
	start := text[:min(len(text), maxNote)]
	if strings.Contains(start, "=") && strings.IndexAny(start, "-"+textutil.Digits) != 0 { // a form, and no coded line
		return hasClue(text, '=') || statusClueWords.in(start)
	}
	return clueWords.in(start) || isConstantName(strings.Trim(start, ",|; ")) || hasClue(text, ':')
}
