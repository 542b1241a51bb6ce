package tools

import (
	"bytes"
	"mime"
	"net/http"

	"github.com/toolgate/toolgate/errors/redact"
)

// Scrubbed returns the reply with no secret in it, so that any part of it can be quoted and cut.
// It reports whether that changed anything.
func (r Reply) Scrubbed(secrets *redact.Secrets) (clean Reply, changed bool) {
	clean = r
	clean.Result, clean.Output = secrets.Scrub(r.Result), secrets.ScrubString(r.Output)
	changed = !bytes.Equal(clean.Result, r.Result) || clean.Output != r.Output
	clean.Header = http.Header{}
	for name, values := range r.Header {
		for _, value := range values {
			scrubbed := secrets.ScrubString(value)
			clean.Header[name], changed = append(clean.Header[name], scrubbed), changed || scrubbed != value
		}
	}

	clean, bodyChanged := clean.editBody(secrets.ScrubString)
	return clean, changed || bodyChanged
}

// CutSafely shortens a body that was cut at a limit, so that it does not end in half of a secret.
// It also cuts text that would be far over the limit as JSON.
func (r Reply) CutSafely(secrets *redact.Secrets) Reply {
	if r.swellsAsJSON() {
		r.Body, r.Cut = r.Body[:MaxReply/len(`\u0000`)], true
	}
	if r.Cut {
		r, _ = r.editBody(secrets.SafeHead)
	}
	return r
}

// swellsAsJSON reports whether the body is text with so many control characters that their escapes are over MaxReply.
func (r Reply) swellsAsJSON() bool {
	const most = MaxReply / len(`\u0000`)
	if len(r.Body) <= most || countControls(r.Body) <= most {
		return false
	}
	text, isText := r.text()
	return isText && countControls(text) > most
}

func countControls[T string | []byte](text T) (n int) {
	for i := range len(text) {
		if c := text[i]; c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			n++
		}
	}
	return n
}

// editBody edits the body as text, since a secret does not show in the bytes of UTF-16.
func (r Reply) editBody(edit func(string) string) (_ Reply, changed bool) {
	body, isText := r.text()
	if !isText {
		body = string(r.Body)
	}
	edited := edit(body)
	if edited == body {
		return r, false
	}
	if len(edited) <= len(r.Body) && string(r.Body[:len(edited)]) == edited { // a cut needs no copy
		r.Body = r.Body[:len(edited)]
	} else {
		r.Body = []byte(edited)
	}
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if isText && params["charset"] != "" {
		r.Header = r.Header.Clone()
		r.Header.Set("Content-Type", mediaType+"; charset=utf-8")
	}
	return r, true
}
