package redact

import (
	"encoding/xml"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

const (
	// nested stands for every opener at once, in layers: `\\u00e9`, `\u0026#233;` and `%25C3%25A9` are all é.
	nested = 0
	// verbatim stands for no opener: the text is taken as it is.
	verbatim = 1
	// maxNested bounds one escape with its layers, which keeps a scan linear. A quote in four layers of JSON takes 16 bytes.
	maxNested = 24
)

var opensEscape = [256]bool{'\\': true, '%': true, '&': true}

// An escape stands for a character, or for one byte of one.
type escape struct {
	value  rune
	isByte bool
	// size is 0 if there is no escape.
	size int
}

// unescape appends what the start of the text stands for, and returns how many bytes that took.
// Only escapes with the given opener count.
func unescape(out []byte, text string, opener byte) ([]byte, int) {
	if opener == nested {
		return unescapeCharacter(out, text)
	}
	e := readEscape(text, opener)
	switch {
	case e.size == 0:
		return append(out, text[0]), 1
	case e.isByte:
		return append(out, byte(e.value)), e.size
	}
	e = e.withLowSurrogate(text)
	return utf8.AppendRune(out, e.value), e.size
}

// unescapeCharacter is unescape for nested escapes. It takes a whole character, so that its case can be folded.
func unescapeCharacter(out []byte, text string) ([]byte, int) {
	e := readNested(text)
	switch {
	case e.size == 0:
		first := firstCharacter(text)
		return append(out, first...), len(first)
	case e.isByte:
		e = e.withLaterBytes(text)
	default:
		e = e.withLowSurrogate(text)
	}
	return utf8.AppendRune(out, e.value), e.size
}

func unescapeAll(text string) string {
	out := make([]byte, 0, len(text))
	for size := 0; text != ""; text = text[size:] {
		out, size = unescapeCharacter(out, text)
	}
	return string(out)
}

func firstCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

// withLowSurrogate completes a character that the text writes as two escapes.
func (e escape) withLowSurrogate(text string) escape {
	if !utf16.IsSurrogate(e.value) {
		return e
	}
	low := readNested(text[e.size:])
	if whole := utf16.DecodeRune(e.value, low.value); whole != utf8.RuneError {
		return escape{value: whole, size: e.size + low.size}
	}
	return e
}

// withLaterBytes completes a character that the text writes byte by byte. A byte that starts no UTF-8 is Latin-1.
func (e escape) withLaterBytes(text string) escape {
	var buffer [utf8.UTFMax]byte
	encoded, size := append(buffer[:0], byte(e.value)), e.size
	for !utf8.FullRune(encoded) {
		next := readNested(text[size:])
		if !next.isByte {
			return e
		}
		encoded, size = append(encoded, byte(next.value)), size+next.size
	}
	if !utf8.Valid(encoded) {
		return e
	}
	whole, _ := utf8.DecodeRune(encoded)
	return escape{value: whole, size: size}
}

func readEscape(text string, opener byte) escape {
	if text[0] != opener {
		return escape{}
	}
	e := readAfter(opener, text[1:])
	if e.size > 0 {
		e.size++
	}
	return e
}

// readNested goes on for as long as an escape stands for the opener of another.
func readNested(text string) escape {
	if text == "" || !opensEscape[text[0]] {
		return escape{}
	}
	text = text[:min(len(text), maxNested)]
	doubled := doubledBackslashes(text)
	e := readEscape(text[doubled:], text[doubled])
	e.size += doubled
	for e.size > 0 && e.value < utf8.RuneSelf && opensEscape[e.value] {
		inner := readAfter(byte(e.value), text[e.size:])
		if inner.size == 0 {
			break
		}
		inner.size += e.size
		e = inner
	}
	return e
}

// doubledBackslashes counts the backslashes that open a text before the last two of them. They change no meaning.
func doubledBackslashes(text string) int {
	const eight = `\\\\\\\\`
	run := 0
	for len(text)-run >= len(eight) && text[run:run+len(eight)] == eight {
		run += len(eight)
	}
	for run < len(text) && text[run] == '\\' {
		run++
	}
	return max(run-2, 0)
}

// readAfter reads the part of an escape that follows its opener.
func readAfter(opener byte, text string) escape {
	switch {
	case text == "":
		return escape{}
	case opener == '%':
		return readHex(text, 0, 2)
	case opener == '&':
		return readEntity(text)
	case text[0] == 'u':
		return readHex(text, 1, 4)
	case text[0] == 'x':
		return readHex(text, 1, 2)
	}
	if i := strings.IndexByte(`"'\/bfnrt`, text[0]); i >= 0 {
		return escape{value: rune("\"'\\/\b\f\n\r\t"[i]), size: 1}
	}
	return escape{}
}

// readHex reads an escape that ends in so many digits. Two of them are a byte.
func readHex(text string, from, digits int) escape {
	if len(text) < from+digits {
		return escape{}
	}
	value, ok := parseCode(text[from:from+digits], 16)
	if !ok {
		return escape{}
	}
	return escape{value: value, isByte: digits == 2, size: from + digits}
}

// namedEntities has the names of XML and HTML 4, also as they are in a text that was put in capitals.
var namedEntities = func() map[string]rune {
	named := map[string]rune{"apos": '\'', "APOS": '\''}
	for name, character := range xml.HTMLEntity {
		value, _ := utf8.DecodeRuneInString(character)
		named[name] = value
		capitals := strings.ToUpper(name)
		named[capitals] = max(named[capitals], value) // of é and É, always the same
	}
	return named
}()

// readEntity knows every numeric entity, and the named ones.
func readEntity(text string) escape {
	const longest = len("#x0010FFFF;")
	name, _, closed := strings.Cut(text[:min(len(text), longest)], ";")
	if !closed {
		return escape{}
	}
	var value rune
	var known bool
	switch {
	case strings.HasPrefix(name, "#x"), strings.HasPrefix(name, "#X"):
		value, known = parseCode(name[2:], 16)
	case strings.HasPrefix(name, "#"):
		value, known = parseCode(name[1:], 10)
	default:
		value, known = namedEntities[name]
	}
	if !known {
		return escape{}
	}
	return escape{value: value, size: len(name) + 1}
}

// parseCode reads a character's number. It avoids ParseUint, which allocates when it fails.
func parseCode(digits string, base rune) (value rune, ok bool) {
	for i := range len(digits) {
		digit := base
		if textutil.IsDigit(digits[i]) {
			digit = rune(digits[i] - '0')
		} else if textutil.IsLetter(digits[i]) {
			digit = rune(digits[i]|0x20-'a') + 10
		}
		value = value*base + digit
		if digit >= base || value > utf8.MaxRune {
			return 0, false
		}
	}
	return value, digits != ""
}
