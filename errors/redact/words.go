package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPunctuation is how much may lie in and after a name, besides its own. Two quotes in five layers of JSON take 32 bytes.
const maxPunctuation = 40

// shortValue is a private value under MinSecret.
type shortValue struct {
	Private
	nameLetters string
}

// asWord reports whether a part of a text is a whole word that stands for a short value, and returns that word.
func (s *scan) asWord(v *shortValue, text string, part span, member string) (word span, counts bool) {
	if strings.Contains(v.Value, ".") { // a fraction takes the zeros that pad it
		padding := len(text[part.end:]) - len(strings.TrimLeft(text[part.end:], "0"))
		s.work.spend(padding)
		part.end += padding
	}
	before, after := text[:part.start], text[part.end:]
	return part, endsWord(before) && !startsInWord(after) && s.isMeant(v, member, before)
}

// isMeant reports whether a word that spells a short value stands for it. In a result that may be another number
// by chance, so there it must follow its name, or be in a member of that name.
func (s *scan) isMeant(v *shortValue, member, before string) bool {
	isCommon := s.forResults || len(v.Value) < minWord || v.Value == "true" || v.Value == "false"
	needsName := isCommon && v.Name != ""
	return !needsName || s.endsInName(member, v) || s.endsInName(before, v)
}

// endsInName reports whether a value's name is the last thing in a text, in any letter case and with any punctuation.
func (s *scan) endsInName(text string, v *shortValue) bool {
	const characterWork = 2
	text = text[max(0, len(text)-len(v.Name)-maxPunctuation):]
	letters := v.nameLetters
	for letters != "" && text != "" {
		s.work.spend(characterWork)
		last, size := utf8.DecodeLastRuneInString(text)
		text = text[:len(text)-size]
		if !inWord(last) {
			continue
		}
		wanted, size := utf8.DecodeLastRuneInString(letters)
		if unicode.ToLower(last) != wanted {
			return false
		}
		letters = letters[:len(letters)-size]
	}
	return letters == ""
}

func endsWord(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return !inWord(last) || endsInEscape(before)
}

// endsInEscape reports whether a text's last letter belongs to an escape such as `\n`, and so to no word.
func endsInEscape(text string) bool {
	n := len(text)
	return n >= 2 && text[n-2] == '\\' && strings.IndexByte(controlLetters, text[n-1]) >= 0
}

func startsInWord(after string) bool {
	first, _ := utf8.DecodeRuneInString(after)
	return inWord(first)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if !inWord(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
