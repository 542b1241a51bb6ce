package redact

import (
	"unicode/utf8"
)

// Half a secret matches nothing, so text is scrubbed first and cut afterwards. A stream that is read up to a limit
// is cut before anyone can scrub it, so SafeHead and SafeTail move the cut to where it splits no secret.
// They never look for part of a secret: what they hid would let a caller guess one a character at a time.

// maxEscape is the most bytes that stand for one, on average over a match, as in `\\u0041`.
const maxEscape = 7

// Quote is QuoteUntrusted for text that may hold one of the secrets.
func (s *Secrets) Quote(text string, limit int) string {
	return QuoteUntrusted(s.ScrubString(text), limit)
}

// SafeHead takes the start of a longer text, and drops as much of its end as could be part of a secret.
// The secrets in what it returns are whole, and have yet to be scrubbed.
func (s *Secrets) SafeHead(head string) string {
	matchers := s.matchers()
	end := max(len(head)-longestEscaped(matchers), 0)
	for previous := -1; end != previous; { // a cut that suits one matcher may split another's secret
		previous = end
		for _, m := range matchers {
			end, _ = m.around(head, end)
		}
	}
	return head[:end]
}

// SafeTail is SafeHead for the end of a longer text.
func (s *Secrets) SafeTail(tail string) string {
	matchers := s.matchers()
	start := min(longestEscaped(matchers), len(tail))
	for previous := -1; start != previous; {
		previous = start
		for _, m := range matchers {
			_, start = m.around(tail, start)
		}
	}
	return tail[start:]
}

func (s *Secrets) matchers() []*secretMatcher {
	switch {
	case s == nil:
		return nil
	case s.layer == nil:
		return []*secretMatcher{s.matcher(false)}
	}
	all := s.layer.below.matchers()
	for _, private := range s.layer.matchers() {
		all = append(all, private.long)
	}
	return all
}

func longestEscaped(matchers []*secretMatcher) (size int) {
	for _, m := range matchers {
		size = max(size, m.longestEscaped())
	}
	return size
}

// around returns the places before and after an offset at which a cut splits no match and no character.
func (m *secretMatcher) around(text string, offset int) (before, after int) {
	offset = characterStart(text, offset)
	s := m.scan(text)
	for start, end := s.find(0); start >= 0 && start < max(offset, after); start, end = s.find(start + 1) {
		if start >= after { // it overlaps no earlier match
			before = start
		}
		after = max(after, end)
	}
	if after <= offset {
		return offset, offset
	}
	return before, after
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
