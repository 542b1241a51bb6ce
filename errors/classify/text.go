package classify

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// maxTextReply is the size in bytes past which text is a document, and not a statement about the request.
const maxTextReply = 8 << 10

// failureInText finds a failure in a form, in one row of delimited fields, or in a line of plain text.
func failureInText(text string, changes bool) *outcome {
	text = strings.TrimSpace(text)
	if len(text) > maxTextReply || !textHasClue(text) {
		return nil
	}
	if fields := formValue(text); fields != "" {
		if o := readOutcome(fields, "form response", changes); o.isFailure() {
			return o
		}
		return failureInUnnamed(fields)
	}
	if strings.Count(text, "\n") > 1 {
		return nil
	}
	if code := strings.Trim(text, ",|; "); isConstantName(code) && isErrorName(code) { // alone, or in an empty row
		o := &outcome{failed: true}
		o.explanation.code(code)
		return o
	}
	if isAnnouncement(text) || isCodedComplaint(text) {
		o := &outcome{failed: true, declined: declineWords.opens(words(text))}
		o.explanation.note("", summarize(text), false)
		return o
	}
	return failureInUnnamed(rowValue(text))
}

// announcement is "ERROR ...", "Error: ..." or a few words, as opposed to prose that starts with the same word.
var announcement = regexp.MustCompile(`^\W*(?:[A-Z]{2,}\b|\w+(?: \w+)? ?[:=-]|\w+ \d+\b|\w+(?: \w+){0,3}[.!]?$)`)

// isAnnouncement reports whether a short text opens or ends with a word for a failure, and is no prose about one.
func isAnnouncement(text string) bool {
	const maxWords = 10
	if len(text) > maxNote {
		return false
	}
	text = strings.TrimLeft(text, "![* ")
	said := words(text)
	if opensFailure.opens(said) && announcement.MatchString(text) {
		return true
	}
	clause := text[:strings.IndexAny(text+",", ",:;\n")]
	_, isCount := integer(strings.TrimLeft(text[len(clause):], ": "))
	if isCount || strings.Count(clause, " ") >= maxWords || strings.ContainsAny(clause, textutil.Digits) {
		return false
	}
	marked := " ^" + strings.TrimSuffix(words(clause), ". ") + "$ "
	return failureClauses.in(marked) && !successWords.in(said) && !namesAState.in(marked)
}

// codedLine matches a code and a few words, as in "1702|Invalid sender". A count, as in "3 tests failed", is no code.
var codedLine = regexp.MustCompile(`^(?:(?:[A-Z]{1,4}-?|-)\d{1,6}[ |:=,;-]+\pL|\d{1,6} ?[|:=] ?\pL|\d{3,6}[ ,;-]+\p{Lu})\S*(?: \S+){0,9}$`)

func isCodedComplaint(text string) bool {
	return codedLine.MatchString(text) && complaintWords.in(words(text)) && !successWords.in(words(text))
}

// formField matches the start of a field, such as "&status=", or "Status: " on a line of its own.
var formField = regexp.MustCompile(`(?:^\??|[&\n~|;\x1c] *)([A-Za-z][\w.\[\]-]{0,40})(?:=|: ?)`)

// formValue rewrites a form, or lines of names and values, as a JSON object. It returns "" for other text.
func formValue(text string) value {
	if !strings.ContainsAny(text, "=:") {
		return ""
	}
	found := formField.FindAllStringSubmatchIndex(text, maxMembers)
	if len(found) == 0 || found[0][0] != 0 || len(found) == 1 && text[found[0][3]] != '=' {
		return ""
	}
	var members []string
	for i, at := range found {
		end := len(text)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		field := text[at[1]:end]
		if text[at[3]] == ':' && strings.Contains(strings.TrimSpace(field), "\n") {
			return "" // a log or a document
		}
		if unescaped, err := url.QueryUnescape(field); err == nil {
			field = unescaped
		}
		members = append(members, member(text[at[2]:at[3]], stringValue(strings.TrimSpace(field))))
	}
	return objectOf(members)
}

// rowStart matches a row that opens with a short number, such as "3,1,54," or "|2|,".
var rowStart = regexp.MustCompile(`^\W?\d{1,3}\W?([,|;\t])`)

// rowValue rewrites one row of many delimited fields as a JSON array. It returns "" for other text.
func rowValue(text string) value {
	const minFields = 8
	start := rowStart.FindStringSubmatch(text)
	if start == nil || strings.Count(text, start[1]) < minFields || strings.Contains(text, "\n") {
		return ""
	}
	var items []string
	for field := range strings.SplitSeq(text, start[1]) {
		items = append(items, textutil.JSONString(strings.Trim(field, `$|"' `)))
	}
	return value("[" + strings.Join(items, ",") + "]")
}

// maxOpaqueName is the length up to which a field's name says nothing.
const maxOpaqueName = 3

// failureInUnnamed reads fields whose names say nothing. Their message is the first that is a whole sentence.
func failureInUnnamed(fields value) *outcome {
	const minWords = 4
	for name, v := range fields.children() {
		text := v.text()
		if len(name) > maxOpaqueName || strings.Count(text, " ") < minWords-1 || !strings.HasSuffix(text, ".") {
			continue
		}
		said := words(text)
		if !complaintWords.in(said) || soundsLikeSuccess(said) {
			return nil
		}
		o := &outcome{failed: true, declined: declineWords.in(said)}
		o.explanation.note("", summarize(text), false)
		return o
	}
	return nil
}
