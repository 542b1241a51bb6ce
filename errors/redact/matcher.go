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
	byPrefix map[uint32]candidates
	// inPrefix marks the bytes that prefixes hold. An escape of any other byte can't hide one.
	inPrefix [256]bool
	// followers has, for the first byte of each prefix, the followerBit of the second.
	followers [256]uint64
	// longestForm is the size of the longest encoding of any secret.
	longestForm int
	workPerByte int64
}

// candidates are the forms that have one prefix. Those that match in any case are also among the folded.
type candidates struct{ exact, folded sortedForms }

func newSecretMatcher(secrets []string, workPerByte int64) *secretMatcher {
	m := &secretMatcher{byPrefix: map[uint32]candidates{}, workPerByte: workPerByte}
	for _, secret := range secrets {
		for _, text := range encodedForms(secret) {
			m.add(form{text: text})
		}
	}
	return m
}

func (m *secretMatcher) add(f form) {
	m.longestForm = max(m.longestForm, len(f.text))
	p := m.addPrefix(f.text)
	listed := m.byPrefix[p]
	listed.exact = listed.exact.with(f)
	m.byPrefix[p] = listed
}

// addInAnyCase lists a form under each prefix that it can have, so that the filter need not fold the text's case.
func (m *secretMatcher) addInAnyCase(f form) {
	m.add(f)
	starts := startsInEachCase("", f.text)
	f.text = folded(f.text)
	for _, start := range starts {
		p := m.addPrefix(start)
		listed := m.byPrefix[p]
		listed.folded = listed.folded.with(f)
		m.byPrefix[p] = listed
	}
}

func (m *secretMatcher) addPrefix(text string) uint32 {
	m.followers[text[0]] |= followerBit(text[1])
	for i := range prefixSize {
		m.inPrefix[text[i]] = true
	}
	p := prefix(text)
	m.filter[slot(p)/64] |= 1 << (slot(p) % 64)
	return p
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
		all = append(all, wrappings(encoding.EncodeToString([]byte(secret)))...)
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

// wrappings returns base64 on one line, and in the lines of PEM and of MIME.
func wrappings(encoded string) []string {
	all := []string{encoded}
	for _, columns := range []int{64, 76} {
		var lines []string
		for line := range slices.Chunk([]byte(encoded), columns) {
			lines = append(lines, string(line))
		}
		all = append(all, strings.Join(lines, "\n"), strings.Join(lines, "\r\n"))
	}
	return all
}

func prefix(text string) uint32 {
	return uint32(text[0])<<24 | uint32(text[1])<<16 | uint32(text[2])<<8 | uint32(text[3])
}

func followerBit(b byte) uint64 { return 1 << (b % 64) }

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

// A scan looks for a matcher's secrets in one text, or in each of its tokens, with work in proportion to their size.
type scan struct {
	*secretMatcher
	comparer
	text string
	// isCovered means that a match has reached the text's end, so that no later one adds anything.
	isCovered bool
}

func (m *secretMatcher) scan(text string) scan {
	s := scan{secretMatcher: m}
	s.turnTo(text)
	return s
}

func (s *scan) turnTo(text string) {
	s.text, s.isCovered = text, false
	s.allow(text, s.workPerByte)
}

func (m *secretMatcher) isIn(text string) bool {
	s := m.scan(text)
	start, _ := s.find(0)
	return start >= 0
}

// find returns the first match that starts at or after from, or -1.
// Once the work is spent, the rest of the text counts as a match, since it may hold one.
func (s *scan) find(from int) (start, end int) {
	m, text := s.secretMatcher, s.text
	if len(m.byPrefix) == 0 || s.isCovered {
		return -1, -1
	}
	var window uint32 // the last four bytes
	var escapes uint8 // which of them open an escape
	for i := from; i < len(text); i++ {
		if escapes == 0 {
			i, window = m.skipPlain(text, i, window)
			i += m.idleBackslashes(text[i:])
		}
		window, escapes = window<<8|uint32(text[i]), escapes<<1&0b1111
		if opensEscape[text[i]] && m.mayHidePrefix(text[i:]) {
			escapes |= 1
		}
		if escapes == 0 && !m.mayStart(window) || i-from < prefixSize-1 {
			continue
		}
		start := i - (prefixSize - 1)
		if m.followers[text[start]] == 0 && escapes&0b1000 == 0 {
			continue
		}
		if size := s.longest(text[start:], escapes != 0); size > 0 {
			s.isCovered = start+size == len(text)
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

// idleBackslashes counts those that open a text and can be no part of a prefix, nor of an escape that hides one.
func (m *secretMatcher) idleBackslashes(text string) int {
	if m.inPrefix['\\'] {
		return 0
	}
	return max(doubledBackslashes(text)-maxNested, 0)
}

// longest returns how much of the text the longest secret that opens it takes. Each way of escaping
// is tried by itself, since a secret may hold what looks like another's escape.
func (s *scan) longest(text string, escapedEarly bool) (size int) {
	inReach := text[:min(len(text), s.longestEscaped())]
	s.restart()
	s.tryPrefix(prefix(text), inReach, verbatim)
	var early uint8
	if escapedEarly {
		early = openersIn(text[:prefixSize])
	}
	met := s.met
	for _, opener := range []byte{'\\', '%', '&', nested} {
		if early&openerBit[opener] != 0 {
			if p, ok := s.unescapedPrefix(text, opener); ok {
				s.tryPrefix(p, inReach, opener)
			}
		} else if met&openerBit[opener] != 0 { // otherwise it reads just as it did verbatim
			s.tryPrefix(prefix(text), inReach, opener)
		}
	}
	if s.isSpent() {
		return len(text)
	}
	for _, h := range s.hits {
		if h.isStart {
			return len(text)
		}
		size = max(size, h.size)
	}
	return size
}

func (s *scan) tryPrefix(p uint32, text string, opener byte) {
	if !s.mayStart(p) {
		return
	}
	listed := s.byPrefix[p]
	s.compare(listed.exact, text, reading{opener: opener})
	if opener == verbatim || opener == nested { // the others may yield part of a character
		s.compare(listed.folded, text, reading{opener: opener, anyCase: true})
	}
}

func openersIn(text string) (bits uint8) {
	for i := range len(text) {
		if opensEscape[text[i]] {
			bits |= openerBit[text[i]]
		}
	}
	return bits
}

// longestEscaped is the most text that a match may take.
func (m *secretMatcher) longestEscaped() int { return m.longestForm * maxEscape }

// replace covers every match, and overlapping ones as one.
func (s *scan) replace(text string) string {
	s.turnTo(text)
	c := cover{text: text}
	for start, end := s.find(0); start >= 0; start, end = s.find(start + 1) {
		c.hide(start, end)
	}
	return c.result()
}

// unescapedPrefix gives up as soon as the first two bytes rule out every secret.
func (m *secretMatcher) unescapedPrefix(text string, opener byte) (p uint32, ok bool) {
	var buffer [prefixSize + utf8.UTFMax]byte
	for meant, size := buffer[:0], 0; len(meant) < prefixSize && text != ""; text = text[size:] {
		meant, size = unescape(meant, text, opener)
		followers := m.followers[meant[0]]
		if followers == 0 || len(meant) > 1 && followers&followerBit(meant[1]) == 0 {
			return 0, false
		}
	}
	return prefix(string(buffer[:prefixSize])), true
}
