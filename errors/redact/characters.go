package redact

import (
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A kind is a set of reasons to look twice at a byte or a character.
type kind uint8

const (
	opener kind = 1 << iota // it may open an escape
	backslash
	blank // the space bar's
	space // any other, such as a line break
	invisible
	separator // it groups the digits of a number
	nonASCII
)

var kindOf = func() (kinds [256]kind) {
	for b := range kinds {
		kinds[b] = nonASCII
		if b < utf8.RuneSelf {
			kinds[b] = kindOfCharacter(rune(b))
		}
	}
	for _, b := range []byte("\\%&<\x1b") {
		kinds[b] |= opener
	}
	kinds['\\'] |= backslash
	return kinds
}()

func kindOfCharacter(r rune) kind {
	switch {
	case r == ' ':
		return blank
	case unicode.IsSpace(r):
		return space
	case unicode.IsControl(r) || unicode.Is(unicode.Cf, r) || r == utf8.RuneError: // XML writes that for a control
		return invisible
	case unicode.Is(unicode.Pd, r) || strings.ContainsRune("()./+", r): // a query has + for a space
		return separator
	}
	return 0
}

// kindsIn returns the kinds of all of a text's bytes.
func kindsIn(text string) (kinds kind) {
	for ; len(text) >= 8; text = text[8:] {
		kinds |= kindsInEight(text)
	}
	for i := range len(text) {
		kinds |= kindOf[text[i]]
	}
	return kinds
}

// kindsInEight is for the loops that every reply passes through. It looks at a text's first eight bytes.
func kindsInEight(text string) kind {
	t := text[:8]
	return kindOf[t[0]] | kindOf[t[1]] | kindOf[t[2]] | kindOf[t[3]] | kindOf[t[4]] | kindOf[t[5]] | kindOf[t[6]] | kindOf[t[7]]
}

// indexOfKind returns the first offset from start on that has one of the kinds, or the text's size.
func indexOfKind(text string, start int, kinds kind) int {
	for start+8 <= len(text) && kindOf[text[start]]&kinds == 0 && kindsInEight(text[start:])&kinds == 0 {
		start += 8
	}
	for i := start; i < len(text); i++ {
		if kindOf[text[i]]&kinds != 0 {
			return i
		}
	}
	return len(text)
}

func isAlphanumeric(b byte) bool { return textutil.IsLetter(b) || textutil.IsDigit(b) }

func upperASCII(b byte) byte {
	if textutil.IsLower(b) {
		return b - 'a' + 'A'
	}
	return b
}

// dotAbove is left after an i when İ is put in lower case.
const dotAbove = "\u0307"

// A character is what a reading needs to know of one outside ASCII.
type character struct {
	kind kind
	text string
	// folded is the same for all of its cases, and whether or not its accents are composed: SS for ß, and I for İ.
	folded string
}

const pageSize = 256

// pages are filled on first use, since folding is slow and a text keeps to few of them.
var pages [(unicode.MaxRune + 1) / pageSize]atomic.Pointer[[pageSize]character]

// firstCharacter returns the character that opens a text, and its size there. A byte that starts no UTF-8 is Latin-1.
func firstCharacter(text string) (*character, int) {
	r, size := utf8.DecodeRuneInString(text)
	if size == 1 {
		r = rune(text[0])
	}
	page := pages[r/pageSize].Load()
	if page == nil {
		page = newPage(r - r%pageSize)
		pages[r/pageSize].Store(page)
	}
	return &page[r%pageSize], size
}

func newPage(first rune) *[pageSize]character {
	page := new([pageSize]character)
	fold, upper := cases.Fold(), cases.Upper(language.Und)
	for i := range page {
		r := first + rune(i)
		folded := upper.String(fold.String(norm.NFD.String(string(r))))
		folded = strings.ReplaceAll(norm.NFD.String(folded), "I"+dotAbove, "I")
		page[i] = character{kind: kindOfCharacter(r), text: string(r), folded: folded}
	}
	return page
}
