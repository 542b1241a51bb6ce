package redact

import (
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

const (
	maxEcho      = 2000 // characters
	maxFragments = 1 << 16
)

// ScrubEcho cleans and bounds an error that may quote parts of a request, which a parser has cut wherever it liked.
// It looks only for parts of the secrets that the request holds whole, so a guess at a part learns nothing.
func (s *Secrets) ScrubEcho(message string, request ...string) string {
	message = textutil.Clip(s.ScrubString(message), maxEcho)
	fragments := map[string]bool{}
	for _, text := range request {
		s.addFragments(fragments, text)
	}
	var clean strings.Builder
	hiddenTo := -1
	for i := range len(message) {
		if fragments[message[i:min(i+MinSecret, len(message))]] {
			if i > hiddenTo {
				clean.WriteString(Marker)
			}
			hiddenTo = i + MinSecret
		}
		if i >= hiddenTo {
			clean.WriteByte(message[i])
		}
	}
	return strings.ToValidUTF8(clean.String(), "")
}

// addFragments notes each part of the secrets in a text, as they are written there.
func (s *Secrets) addFragments(fragments map[string]bool, text string) {
	for _, m := range s.matchers() {
		for _, part := range m.find(text) {
			for i := part.start; i+MinSecret <= part.end && len(fragments) < maxFragments; i++ {
				fragments[text[i:i+MinSecret]] = true
			}
		}
	}
}
