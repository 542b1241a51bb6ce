package admin

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// maxSearch is the most bytes of a text to search for.
const maxSearch = 1000

// wantedText is what a search looks for in calls' arguments and results, in lower case. It is empty if any call will do.
// No index holds it, so a call costs nothing more to write, and an erased payload can't be found.
type wantedText string

func wantText(text string) (wantedText, error) {
	if len(text) > maxSearch {
		return "", fmt.Errorf("%w: text is longer than %d bytes", errors.ErrInvalid, maxSearch)
	}
	return wantedText(strings.ToLower(strings.TrimSpace(text))), nil
}

func (w wantedText) isInCall(call *idempotency.Call) bool {
	return w == "" || w.isInJSON(call.Arguments.Text) || w.isInJSON(call.Result.Text)
}

// isInJSON looks in the text as it is, and then in its strings as they read, since any character may be escaped.
func (w wantedText) isInJSON(text string) bool {
	if w.isIn(text) {
		return true
	}
	if !strings.Contains(text, `\`) {
		return false
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() == '"' && w.isIn(token.String()) {
			return true
		}
	}
}

// isIn finds whole words, so that o_2 is not found in o_20.
func (w wantedText) isIn(text string) bool {
	text = strings.ToLower(text)
	splitsWord := func(at int) bool { return 0 < at && at < len(text) && inWord(text[at-1]) && inWord(text[at]) }
	for from := 0; ; from++ {
		i := strings.Index(text[from:], string(w))
		if i < 0 {
			return false
		}
		from += i
		if !splitsWord(from) && !splitsWord(from+len(w)) {
			return true
		}
	}
}

// inWord leaves out the letters beyond ASCII, since some scripts put no space between words.
func inWord(b byte) bool { return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' }
