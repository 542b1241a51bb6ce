package redact

import (
	"encoding/xml"
	"html"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// longestEscape is the size of HTML's longest entity.
const longestEscape = len("&CounterClockwiseContourIntegral;")

// An escape is what some bytes that start with an opener stand for.
type escape struct {
	state escapeState
	code  rune
	text  string
}

type escapeState uint8

const (
	invalid     escapeState = iota
	unfinished              // more bytes may make it whole
	isByte                  // it stands for the byte with its code
	isCharacter             // it stands for the character with its code
	isText                  // it stands for its text, which markup leaves empty
)

// readEscape reads an opener and one byte or more. They must be an escape or its start, with nothing after it.
func readEscape(text string) escape {
	if len(text) > longestEscape {
		return escape{}
	}
	switch body := text[1:]; text[0] {
	case '\\':
		return readBackslash(body)
	case '%':
		return readPercent(body)
	case '&':
		return readEntity(body)
	case '<':
		return readTag(body)
	default:
		return readColour(body)
	}
}

// readBackslash knows the numeric escapes of JSON, and those with which languages print a string.
func readBackslash(body string) escape {
	switch digits := body[1:]; body[0] {
	case '/':
		return escape{state: isByte, code: '/'}
	case 'x', 'X':
		return readDigits(digits, 2, 16, isByte)
	case '0', '1', '2', '3':
		return readDigits(body, 3, 8, isByte)
	case 'u', 'U':
		if inBraces, ok := strings.CutPrefix(digits, "{"); ok {
			return readDigitsUpTo('}', inBraces, 16)
		}
		if body[0] == 'U' && strings.HasPrefix(digits, "000") { // any other is a `\u` that was put in capitals
			return readDigits(digits, 8, 16, isCharacter)
		}
		return readDigits(digits, 4, 16, isCharacter)
	}
	return escape{}
}

func readPercent(body string) escape {
	if body[0] == 'u' || body[0] == 'U' { // as JavaScript's escape() writes
		return readDigits(body[1:], 4, 16, isCharacter)
	}
	return readDigits(body, 2, 16, isByte)
}

func readEntity(body string) escape {
	switch last := body[len(body)-1]; {
	case strings.HasPrefix(body, "#x"), strings.HasPrefix(body, "#X"):
		return readNumericEntity(body[2:], 16)
	case body[0] == '#':
		return readNumericEntity(body[1:], 10)
	case last != ';':
		return unfinishedIf(isAlphanumeric(last))
	}
	name := body[:len(body)-1]
	text, known := namedEntity(name)
	if !known {
		text, known = namedEntity(strings.ToLower(name)) // the text may have been put in capitals
	}
	if !known {
		return escape{}
	}
	return escape{state: isText, text: text}
}

func readNumericEntity(text string, base rune) escape {
	e := readDigitsUpTo(';', text, base)
	e.code = asHTMLReads(e.code)
	return e
}

// asHTMLReads returns the character that a code means in HTML, which takes those from 128 to 159 for Windows-1252.
func asHTMLReads(code rune) rune {
	if code < 128 || code > 159 {
		return code
	}
	return charmap.Windows1252.DecodeByte(byte(code))
}

// commonEntities are those of HTML 4, which a table finds with no allocation.
var commonEntities = func() map[string]string {
	common := map[string]string{"apos": "'"}
	for name := range xml.HTMLEntity {
		common[name] = html.UnescapeString("&" + name + ";")
	}
	return common
}()

func namedEntity(name string) (text string, known bool) {
	if text, known = commonEntities[name]; known {
		return text, true
	}
	text = html.UnescapeString("&" + name + ";")
	// Of a name that it does not know, or knows only the start of, the library leaves the end.
	return text, text == ";" || !strings.HasSuffix(text, ";")
}

// inlineTags may stand inside a value, as where a search marks what it found. A message leaves them out.
var inlineTags = []string{"a", "b", "br", "code", "em", "i", "ins", "mark", "p", "span", "strong", "u", "wbr"}

// readTag knows no tag with attributes, since they may hold a secret.
func readTag(body string) escape {
	if last := body[len(body)-1]; last != '>' {
		return unfinishedIf(len(body) <= len("/strong") && (textutil.IsLetter(last) || last == '/' || last == ' '))
	}
	name := strings.Trim(body, "/ >")
	if !slices.ContainsFunc(inlineTags, func(tag string) bool { return strings.EqualFold(tag, name) }) {
		return escape{}
	}
	return escape{state: isText}
}

// readColour reads a terminal's control sequence.
func readColour(body string) escape {
	last := body[len(body)-1]
	if body[0] == '[' && textutil.IsLetter(last) {
		return escape{state: isText}
	}
	return unfinishedIf(body[0] == '[' && (len(body) == 1 || textutil.IsDigit(last) || last == ';' || last == '?'))
}

// readDigits reads a code that has a fixed number of digits.
func readDigits(digits string, count int, base rune, whole escapeState) escape {
	if len(digits) != count {
		return unfinishedIf(len(digits) < count)
	}
	return readCode(digits, base, whole)
}

// readDigitsUpTo reads a character's code that ends at a sign.
func readDigitsUpTo(sign byte, text string, base rune) escape {
	if text == "" || isAlphanumeric(text[len(text)-1]) {
		return escape{state: unfinished}
	}
	if len(text) == 1 || text[len(text)-1] != sign {
		return escape{}
	}
	return readCode(text[:len(text)-1], base, isCharacter)
}

// readCode avoids ParseUint, which allocates when it fails.
func readCode(digits string, base rune, whole escapeState) escape {
	var code rune
	for i := range len(digits) {
		digit := base
		if textutil.IsDigit(digits[i]) {
			digit = rune(digits[i] - '0')
		} else if textutil.IsLetter(digits[i]) {
			digit = rune(upperASCII(digits[i])-'A') + 10
		}
		code = code*base + digit
		if digit >= base || code > utf8.MaxRune {
			return escape{}
		}
	}
	return escape{state: whole, code: code}
}

func unfinishedIf(mayGoOn bool) escape {
	if mayGoOn {
		return escape{state: unfinished}
	}
	return escape{}
}
