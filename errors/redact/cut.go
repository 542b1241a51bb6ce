package redact

import (
	"unicode/utf8"
)

// Half a secret matches nothing, so text is scrubbed first and cut afterwards. A stream that is read up to a limit
// is cut before anyone can scrub it, so SafeHead and SafeTail move the cut to where it splits no secret.
// They never look for part of a credential: what they hid would let a caller guess one a character at a time.

// maxGrowth is how many times its own size a secret at a cut may take once it is escaped, as `\\u0041` does.
const maxGrowth = 7

// Quote is QuoteUntrusted for text that may hold one of the secrets.
func (s *Secrets) Quote(text string, limit int) string {
	return QuoteUntrusted(s.ScrubString(text), limit)
}

// SafeHead takes the start of a longer text, and drops as much of its end as could be part of a secret.
// The secrets in what it returns are whole, and have yet to be scrubbed.
func (s *Secrets) SafeHead(head string) string {
	end := characterStart(head, max(len(head)-s.longestEscaped(), 0))
	return head[:s.around(head, end).start]
}

// SafeTail is SafeHead for the end of a longer text.
func (s *Secrets) SafeTail(tail string) string {
	start := characterStart(tail, min(s.longestEscaped(), len(tail)))
	return tail[s.around(tail, start).end:]
}

func (s *Secrets) matchers() []*matcher {
	switch {
	case s == nil:
		return nil
	case s.layer == nil:
		return []*matcher{s.matcher(false)}
	}
	all := s.layer.below.matchers()
	for _, private := range s.layer.matchers() {
		all = append(all, private.long)
	}
	return all
}

func (s *Secrets) longestEscaped() (size int) {
	for _, m := range s.matchers() {
		size = max(size, m.longest*maxGrowth)
	}
	return size
}

// around returns the secrets that a cut at an offset would split, or an empty span there.
func (s *Secrets) around(text string, offset int) span {
	var found []span
	for _, m := range s.matchers() {
		if m.mayBeIn(text) {
			found = append(found, m.find(text)...)
		}
	}
	for _, part := range merged(found) {
		if part.start < offset && offset < part.end {
			return part
		}
	}
	return span{offset, offset}
}

// characterStart moves an offset back to the start of the character that it is in.
func characterStart(text string, offset int) int {
	for back := 1; back < utf8.UTFMax && offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]); back++ {
		offset--
	}
	return offset
}

// ScrubError returns an error that matches whatever err does, and whose text can be cut safely.
func (s *Secrets) ScrubError(err error) error {
	text := err.Error()
	if clean := s.ScrubString(text); clean != text {
		return scrubbedError{clean, err}
	}
	return err
}

type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }

func (e scrubbedError) Unwrap() error { return e.cause }
