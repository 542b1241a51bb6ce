package classify

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// maxTextReply is the size in bytes past which text is a document, and not a statement about the request.
const maxTextReply = 8 << 10

// failureInText finds a failure in a form, in one row of delimited fields, or in a line of plain text.
func failureInText(text string, changes bool) *outcome {
	text = strings.TrimSpace(text)
	if len(text) > maxTextReply || !textHasSign(text) {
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
	if len(text) <= maxNote && isAnnouncement(text) {
		o := &outcome{failed: true, declined: declineWords.opens(words(text))}
		o.explanation.note("", summarize(text), false)
		return o
	}
	return failureInUnnamed(rowValue(text))
}

// announcement is "ERROR ...", "Error: ..." or a few words, as opposed to prose that starts with the same word.
var announcement = regexp.MustCompile(`^\W*(?:[A-Z]{2,}\b|\w+(?: \w+)? ?[:=-]|\w+ \d+\b|\w+(?: \w+){0,3}[.!]?$)`)

// isAnnouncement reports whether a short text opens with a word for a failure, and is no prose about one.
func isAnnouncement(text string) bool {
	opens := func(phrase string) bool {
		phrase = strings.TrimSpace(phrase)
		return isAny(text[:min(len(text), len(phrase))], phrase)
	}
	text = strings.TrimLeft(text, "![* ")
	return slices.ContainsFunc(opensFailure[0].first, opens) && opensFailure.opens(words(text)) &&
		announcement.MatchString(text)
}

// formField matches the start of a field, such as "&status=", or "Status: " on a line of its own.
var formField = regexp.MustCompile(`(?:^|[&\n~|;\x1c] *)([A-Za-z][\w.\[\]-]{0,40})(?:=|: ?)`)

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
