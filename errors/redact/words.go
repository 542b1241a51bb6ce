package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPunctuation is how much may lie in and after a name, besides its own.
const maxPunctuation = 16

// shortValue is a private value under MinSecret.
type shortValue struct {
	Private
	nameLetters string
}

// A wordScan looks for short values in one text, or in each of its tokens.
type wordScan struct {
	*privateMatcher
	comparer
	forResults bool
}

// replace covers the short values in one pass, and the rest of the text once the work is spent.
func (w *wordScan) replace(member, text string) string {
	if len(w.short) == 0 {
		return text
	}
	w.allow(text, privateWorkPerByte)
	c := cover{text: text}
	for start := range len(text) {
		mayOpen := w.startsShort[text[start]] || opensEscape[text[start]] && w.hidesStart(text[start:])
		if !mayOpen || !endsWord(text[:start]) {
			continue
		}
		end := w.endOfValue(member, text, start)
		if w.isSpent() {
			c.hide(start, len(text))
			break
		}
		if end > start {
			c.hide(start, end)
		}
	}
	return c.result()
}

// hidesStart reports whether the text opens with an escape of something that a short value starts with.
func (w *wordScan) hidesStart(text string) bool {
	var buffer [utf8.UTFMax]byte
	meant, _ := unescapeCharacter(buffer[:0], text)
	return w.startsShort[meant[0]]
}

// endOfValue returns the end of the longest value that is meant at the start of a word, or that start.
func (w *wordScan) endOfValue(member, text string, start int) int {
	w.restart()
	w.compare(w.short, text[start:], reading{opener: verbatim, anyCase: true})
	if w.met != 0 {
		w.compare(w.short, text[start:], reading{opener: nested, anyCase: true})
	}
	longest := start
	for _, h := range w.hits {
		end := start + h.size
		if strings.Contains(h.text, ".") { // a fraction takes the zeros that pad it
			padding := len(text[end:]) - len(strings.TrimLeft(text[end:], "0"))
			w.work += int64(padding)
			end += padding
		}
		if !w.isSpent() && !startsInWord(text[end:]) && w.isMeant(h.short, member, text[:start]) {
			longest = max(longest, end)
		}
	}
	return longest
}

// isMeant reports whether a word that spells a short value stands for it. In a result that may be another number
// by chance, so there it must follow its name, or be in a member of that name.
func (w *wordScan) isMeant(v *shortValue, member, before string) bool {
	isCommon := w.forResults || len(v.Value) < minWord || v.Value == "true" || v.Value == "false"
	needsName := isCommon && v.Name != ""
	return !needsName || w.endsInName(member, v) || w.endsInName(before, v)
}

// endsInName reports whether a value's name is the last thing in a text, in any letter case and with any punctuation.
func (w *wordScan) endsInName(text string, v *shortValue) bool {
	const characterWork = 4
	text = text[max(0, len(text)-len(v.Name)-maxPunctuation):]
	letters := v.nameLetters
	for letters != "" && text != "" {
		w.work += characterWork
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

// endsInEscape reports whether a text's last letter or digit belongs to an escape, and so to no word.
func endsInEscape(text string) bool {
	n := len(text)
	if n >= 2 && text[n-2] == '\\' && strings.IndexByte("nrt", text[n-1]) >= 0 {
		return true
	}
	return n >= 3 && readEscape(text[n-3:], '%').size > 0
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
