package redact

import (
	"encoding/base64"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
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
	byPrefix map[uint32][]string
	// inPrefix marks the bytes that prefixes hold. An escape of any other byte can't hide one.
	inPrefix [256]bool
	// longestForm is the size of the longest encoding of any secret.
	longestForm int
	// starts has the forms that only open a secret. All that follows one is taken for the rest of it.
	starts map[string]bool
}

func newSecretMatcher(secrets []string) *secretMatcher {
	m := &secretMatcher{byPrefix: map[uint32][]string{}, starts: map[string]bool{}}
	for _, secret := range secrets {
		m.add(encodedForms(secret))
	}
	return m
}

func (m *secretMatcher) add(forms []string) {
	for _, form := range forms {
		m.longestForm = max(m.longestForm, len(form))
		p := prefix(form)
		for i := range prefixSize {
			m.inPrefix[form[i]] = true
		}
		m.filter[slot(p)/64] |= 1 << (slot(p) % 64)
		m.byPrefix[p] = append(m.byPrefix[p], form)
	}
}

// startSize is how many bytes are compared of a secret that is found by its start.
const startSize = 66

// addByStart adds a secret that is too long to compare wherever a text could hold it.
func (m *secretMatcher) addByStart(secret string) {
	forms := encodedForms(secret[:characterStart(secret, startSize)])
	m.add(forms)
	for _, form := range forms {
		m.starts[form] = true
	}
	m.longestForm = max(m.longestForm, len(secret))
}

// encodedForms lists the encodings of a secret. Matching undoes one more layer of escapes on each.
func encodedForms(secret string) []string {
	quoted := textutil.JSONString(secret)
	all := []string{secret, url.QueryEscape(secret), html.EscapeString(secret), quoted[1 : len(quoted)-1]}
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

var opensEscape = [256]bool{'\\': true, '%': true, '&': true}

// mayHidePrefix reports whether the text opens with an escape of something that a prefix holds.
func (m *secretMatcher) mayHidePrefix(text string) bool {
	var buffer [utf8.UTFMax]byte
	meant, size := unescape(buffer[:0], text, text[0])
	return size > 1 && m.inPrefix[meant[0]]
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
	for _, opener := range []byte{'\\', '%', '&'} {
		p := prefix(text)
		if escapedEarly {
			p = unescapedPrefix(text, opener)
		}
		if m.mayStart(p) {
			for _, form := range m.byPrefix[p] {
				matched := matchEscaped(text, form, opener)
				if matched > 0 && m.starts[form] {
					return len(text)
				}
				size = max(size, matched)
			}
		}
	}
	return size
}

// replace covers every match, and overlapping ones as one.
func (m *secretMatcher) replace(text string) string {
	c := cover{text: text}
	for start, end := m.find(text, 0); start >= 0 && c.done < len(text); start, end = m.find(text, start+1) {
		c.hide(start, end)
	}
	return c.result()
}

// matchEscaped returns how much of the text spells the form, with any of its characters escaped, or 0.
func matchEscaped(text, form string, opener byte) int {
	if strings.HasPrefix(text, form) {
		return len(form)
	}
	var buffer [utf8.UTFMax]byte
	at := 0
	for form != "" {
		if at == len(text) {
			return 0
		}
		meant, size := unescape(buffer[:0], text[at:], opener)
		switch {
		case len(form) >= len(meant) && form[:len(meant)] == string(meant):
			at, form = at+size, form[len(meant):]
		case text[at] == form[0]:
			at, form = at+1, form[1:]
		case at > 0 && strings.HasPrefix(text[at:], `\\`): // JSON inside a JSON string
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

// entities are those that escapers write for ASCII.
var entities = func() (pairs [][2]string) {
	for name := range strings.FieldsSeq("&amp; &lt; &gt; &quot; &apos; &#34; &#39; &#039; &#x27; &#43; &#x2B; &#x2F; &#x3D;") {
		pairs = append(pairs, [2]string{name, html.UnescapeString(name)})
	}
	return pairs
}()

// unescape appends what the start of the text stands for, and returns how many bytes that took.
// Only escapes with the given opener count.
func unescape(out []byte, text string, opener byte) ([]byte, int) {
	if text[0] != opener {
		return append(out, text[0]), 1
	}
	switch opener {
	case '%':
		if b, ok := hexAt(text, "%", 2); ok {
			return append(out, byte(b)), 3
		}
	case '&':
		for _, entity := range entities {
			if strings.HasPrefix(text, entity[0]) {
				return append(out, entity[1]...), len(entity[0])
			}
		}
	case '\\':
		if r, ok := hexAt(text, `\u`, 4); ok {
			if low, ok := hexAt(text[6:], `\u`, 4); ok && utf16.IsSurrogate(r) {
				return utf8.AppendRune(out, utf16.DecodeRune(r, low)), 12
			}
			return utf8.AppendRune(out, r), 6
		}
		if len(text) > 1 {
			if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
				return append(out, "\"\\/\b\f\n\r\t"[i]), 2
			}
		}
	}
	return append(out, text[0]), 1
}

// hexAt reads the digits after an opener. It checks them first, because a failed ParseUint allocates.
func hexAt(text, opener string, size int) (rune, bool) {
	text, ok := strings.CutPrefix(text, opener)
	if !ok || len(text) < size {
		return 0, false
	}
	for i := range size {
		if c := text[i] | 0x20; !textutil.IsDigit(text[i]) && (c < 'a' || c > 'f') {
			return 0, false
		}
	}
	value, _ := strconv.ParseUint(text[:size], 16, 16)
	return rune(value), true
}
