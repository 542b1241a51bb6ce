package idempotency

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
)

// Sieve lets a store pass over most calls that lack a text, without decoding them. It may let any other call through,
// so whoever searches must still look at what it lists. It is for one goroutine at a time.
type Sieve struct {
	// Digits is a part of the text with no letters, so that its case can't differ. It may be empty.
	Digits string

	word   []byte // a part of the text that JSON has no need to escape, folded
	buffer []byte
}

var (
	plainRun  = regexp.MustCompile(`[a-z0-9_-]+`)
	digitsRun = regexp.MustCompile(`[0-9_-]+`)
)

// NewSieve returns the sieve for a text in any letter case, or nil if the text has no part to go by.
func NewSieve(text string) *Sieve {
	word := longestMatch(plainRun, strings.ToLower(text))
	if word == "" {
		return nil
	}
	return &Sieve{Digits: longestMatch(digitsRun, word), word: fold(nil, []byte(word))}
}

func longestMatch(pattern *regexp.Regexp, text string) string {
	matches := append(pattern.FindAllString(text, -1), "")
	return slices.MaxFunc(matches, func(a, b string) int { return len(a) - len(b) })
}

// EscapedASCII opens the escape with which JSON may still spell any letter or digit.
const EscapedASCII = `\u00`

// Passes reports whether some JSON may hold the text.
func (s *Sieve) Passes(json []byte) bool {
	s.buffer = fold(s.buffer, json)
	return bytes.Contains(s.buffer, s.word) || bytes.Contains(json, []byte(EscapedASCII))
}

// fold copies a text into a buffer with the bit of lower case set in every byte, eight at a time.
// That makes some other bytes alike too, which only lets more through.
func fold(buffer, text []byte) []byte {
	const lowerCase = 0x2020202020202020
	buffer = slices.Grow(buffer[:0], len(text))[:len(text)]
	whole := len(text) &^ 7
	for i := 0; i < whole; i += 8 {
		binary.LittleEndian.PutUint64(buffer[i:], binary.LittleEndian.Uint64(text[i:])|lowerCase)
	}
	for i := whole; i < len(text); i++ {
		buffer[i] = text[i] | lowerCase&0xff
	}
	return buffer
}
