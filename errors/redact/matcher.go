package redact

import (
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

const (
	prefixSize = 4
	filterBits = 18
)

// secretMatcher finds any of many strings in one pass, whose cost does not grow with their number.
type secretMatcher struct {
	// filter has a bit for the hash of each prefix, which rules out nearly every position.
	filter   [1 << filterBits / 64]uint64
	byPrefix map[uint32][]form
	// inPrefix marks the bytes that prefixes hold. An escape of any other byte can't hide one.
	inPrefix [256]bool
	// longestForm is the size of the longest encoding of any secret.
	longestForm int
}

// form is one way to write a secret.
type form struct {
	text    string
	anyCase bool
	// isStart means that it only opens a secret. All that follows it is taken for the rest.
	isStart bool
}

func newSecretMatcher(secrets []string) *secretMatcher {
	m := &secretMatcher{byPrefix: map[uint32][]form{}}
	for _, secret := range secrets {
		for _, text := range encodedForms(secret) {
			m.add(form{text: text})
		}
	}
	return m
}

// add lists a form under each prefix that it can have, so that the scan need not fold the text's case.
func (m *secretMatcher) add(f form) {
	m.longestForm = max(m.longestForm, len(f.text))
	starts := []string{f.text}
	if f.anyCase {
		starts = startsInEachCase("", f.text)
	}
	for _, start := range starts {
		p := prefix(start)
		for i := range prefixSize {
			m.inPrefix[start[i]] = true
		}
		m.filter[slot(p)/64] |= 1 << (slot(p) % 64)
		if !slices.Contains(m.byPrefix[p], f) {
			m.byPrefix[p] = append(m.byPrefix[p], f)
		}
	}
}

// startsInEachCase extends a start with the letters of rest, in each of their cases, until it has a prefix.
func startsInEachCase(start, rest string) (starts []string) {
	if len(start) >= prefixSize {
		return []string{start}
	}
	if rest == "" {
		return nil
	}
	first, size := utf8.DecodeRuneInString(rest)
	starts = startsInEachCase(start+rest[:size], rest[size:])
	for other := unicode.SimpleFold(first); other != first; other = unicode.SimpleFold(other) {
		starts = append(starts, startsInEachCase(start+string(other), rest[size:])...)
	}
	return starts
}

var backslashBeforeEscape = regexp.MustCompile(`\\+([<>&[:^ascii:]])`)

// encodedForms lists the encodings of a secret. Matching undoes further escapes on each.
func encodedForms(secret string) []string {
	quoted := textutil.JSONString(secret)
	all := []string{secret, url.QueryEscape(secret), html.EscapeString(secret), quoted[1 : len(quoted)-1]}
	// Undoing nested escapes also undoes what looks like one in the secret, and takes a backslash that comes before a real one.
	all = append(all, distinct(unescapeAll(secret), unescapeAll(backslashBeforeEscape.ReplaceAllString(secret, "$1")))...)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(secret)))
		// Inside a longer text, such as "user:secret", it starts at any of three offsets.
		// These are the characters that depend on the secret alone.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			all = append(all, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func prefix(text string) uint32 {
	return uint32(text[0])<<24 | uint32(text[1])<<16 | uint32(text[2])<<8 | uint32(text[3])
}

func slot(prefix uint32) uint32 { return prefix * 2654435761 >> (32 - filterBits) }

func (m *secretMatcher) mayStart(prefix uint32) bool {
	return m.filter[slot(prefix)/64]&(1<<(slot(prefix)%64)) != 0
}

// mayHidePrefix reports whether the text opens with an escape of something that a prefix holds.
func (m *secretMatcher) mayHidePrefix(text string) bool {
	var buffer [utf8.UTFMax]byte
	meant, size := unescape(buffer[:0], text, text[0])
	if size == 1 || m.inPrefix[meant[0]] {
		return size > 1
	}
	if !opensEscape[meant[0]] && (meant[0] < utf8.RuneSelf || len(meant) > 1) { // there is no more to undo
		return false
	}
	meant, _ = unescape(buffer[:0], text, nested)
	return m.inPrefix[meant[0]]
}

// find returns the first match that starts at or after from, or -1.
func (m *secretMatcher) find(text string, from int) (start, end int) {
	if len(m.byPrefix) == 0 {
		return -1, -1
	}
	var window uint32 // the last four bytes
	var escapes uint8 // which of them open an escape
	for i := from; i < len(text); i++ {
		if escapes == 0 {
			i, window = m.skipPlain(text, i, window)
		}
		window, escapes = window<<8|uint32(text[i]), escapes<<1&0b1111
		if opensEscape[text[i]] && m.mayHidePrefix(text[i:]) {
			escapes |= 1
		}
		if escapes == 0 && !m.mayStart(window) || i-from < prefixSize-1 {
			continue
		}
		start := i - (prefixSize - 1)
		if size := m.longest(text[start:], escapes != 0); size > 0 {
			return start, start + size
		}
	}
	return -1, -1
}

// skipPlain is the loop of find for bytes that neither open an escape nor end a prefix, as nearly all do not.
// It stops at the last byte at the latest, and returns the window before the byte at which it stopped.
func (m *secretMatcher) skipPlain(text string, i int, window uint32) (int, uint32) {
	for ; i < len(text)-1; i++ {
		next := window<<8 | uint32(text[i])
		if opensEscape[text[i]] || m.mayStart(next) {
			break
		}
		window = next
	}
	return i, window
}

// longest returns how much of the text the longest secret that opens it takes. Each way of escaping
// is tried by itself, since a secret may hold what looks like another's escape.
func (m *secretMatcher) longest(text string, escapedEarly bool) (size int) {
	inReach := text[:min(len(text), m.longestEscaped())]
	for _, opener := range []byte{'\\', '%', '&', nested} {
		p := prefix(text)
		if escapedEarly {
			p = unescapedPrefix(text, opener)
		}
		if m.mayStart(p) {
			for _, f := range m.byPrefix[p] {
				matched := f.match(inReach, opener)
				if matched > 0 && f.isStart {
					return len(text)
				}
				size = max(size, matched)
			}
		}
	}
	return size
}

// longestEscaped is the most text that a match may take.
func (m *secretMatcher) longestEscaped() int { return m.longestForm * maxEscape }

// replace covers every match, and overlapping ones as one.
func (m *secretMatcher) replace(text string) string {
	c := cover{text: text}
	for start, end := m.find(text, 0); start >= 0 && c.done < len(text); start, end = m.find(text, start+1) {
		c.hide(start, end)
	}
	return c.result()
}

// match returns how much of the text spells the form, with any of its characters escaped, or 0.
func (f form) match(text string, opener byte) int {
	if strings.HasPrefix(text, f.text) {
		return len(f.text)
	}
	var buffer [utf8.UTFMax]byte
	at := 0
	for rest := f.text; rest != ""; {
		if at == len(text) {
			return 0
		}
		meant, size := unescape(buffer[:0], text[at:], opener)
		switch {
		case len(rest) >= len(meant) && rest[:len(meant)] == string(meant):
			at, rest = at+size, rest[len(meant):]
		case f.anyCase && opener == nested && strings.EqualFold(firstCharacter(rest), string(meant)):
			at, rest = at+size, rest[len(firstCharacter(rest)):]
		case text[at] == rest[0]:
			at, rest = at+1, rest[1:]
		case at > 0 && opener == '\\' && strings.HasPrefix(text[at:], `\\`): // a further layer has doubled the secret's own
			at++
		default:
			return 0
		}
	}
	return at
}

func unescapedPrefix(text string, opener byte) uint32 {
	var buffer [prefixSize + utf8.UTFMax]byte
	for meant, size := buffer[:0], 0; len(meant) < prefixSize && text != ""; text = text[size:] {
		meant, size = unescape(meant, text, opener)
	}
	return prefix(string(buffer[:prefixSize]))
}
