package redact

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxPunctuation is how much may lie in a name, besides its own, or after it. Two quotes in five layers of JSON take 32 bytes.
	maxPunctuation = 40
	// maxMarkup is how much may lie between a name and its value, if there are tags.
	maxMarkup = 256
	// characterWork is the cost of looking at a character before a short value.
	characterWork = 2
)

// A word is a spelling of a private value that is too short, or too unlike it, to look for anywhere.
type word struct {
	text string
	// isNumber is as in a rule.
	isNumber bool
	// needsName means that it stands for the value only after its name, even in a failure.
	needsName bool
}

// shortValue is a word, with the names of all the arguments that hold it.
type shortValue struct {
	word
	// names is a tree of their letters, from the last to the first, so that one walk tries them all. Its root is node 0.
	names map[branch]int
	// isName marks the nodes at which a name is whole. The root stands for a credential, or a name with no letters.
	isName []bool
}

type branch struct {
	from   int
	letter rune
}

func newShortValue(w word) *shortValue {
	return &shortValue{word: w, names: map[branch]int{}, isName: []bool{false}}
}

func (v *shortValue) addName(name string) {
	node := 0
	for _, letter := range slices.Backward([]rune(name)) {
		if !inWord(letter) {
			continue
		}
		next := branch{node, unicode.ToLower(letter)}
		if v.names[next] == 0 {
			v.names[next] = len(v.isName)
			v.isName = append(v.isName, false)
		}
		node = v.names[next]
	}
	v.isName[node] = true
}

// isMeant reports whether a word that spells a short value stands for it. In a result that may be another number
// by chance, so there it must follow its name, or be in a member of that name.
func (s *scan) isMeant(v *shortValue, member, before string) bool {
	isCommon := s.forResults || v.needsName || len(v.text) < minWord || v.text == "true" || v.text == "false"
	return !isCommon || v.isName[0] || s.endsInName(member, v) || s.followsName(before, v)
}

// followsName reports whether only punctuation and tags lie between one of a value's names and the end of a text.
func (s *scan) followsName(text string, v *shortValue) bool {
	text = s.trimPunctuation(text)
	if s.endsInName(text, v) { // the nearest tag may itself be the name
		return true
	}
	limit := max(0, len(text)-maxMarkup)
	rest := text
	for len(rest) > limit && strings.HasSuffix(rest, ">") {
		open := strings.LastIndexByte(rest[limit:], '<')
		s.work.spend(len(rest) - limit - open)
		if open < 0 {
			return false
		}
		rest = s.trimPunctuation(rest[:limit+open])
	}
	return len(rest) < len(text) && !strings.HasSuffix(rest, ">") && s.endsInName(rest, v)
}

// trimPunctuation takes signs, spaces and escapes such as `\n` off a text's end, as far as a word or a tag.
func (s *scan) trimPunctuation(text string) string {
	for limit := max(0, len(text)-maxPunctuation); len(text) > limit; {
		last, size := utf8.DecodeLastRuneInString(text)
		if last == '>' || inWord(last) && !endsInEscape(text) {
			break
		}
		s.work.spend(characterWork)
		text = text[:len(text)-size]
	}
	return text
}

// endsInName reports whether one of a value's names is the last thing in a text, in any letter case and with any punctuation.
func (s *scan) endsInName(text string, v *shortValue) bool {
	for node, limit := 0, len(text)-maxPunctuation; !v.isName[node]; {
		var last rune
		last, text = s.lastLetter(text, max(0, limit))
		if node = v.names[branch{node, last}]; node == 0 {
			return false
		}
		limit -= utf8.RuneLen(last)
	}
	return true
}

// lastLetter returns a text's last letter or digit in lower case, with all before it. It is 0 if none lies past the limit.
func (s *scan) lastLetter(text string, limit int) (letter rune, rest string) {
	for len(text) > limit {
		s.work.spend(characterWork)
		last, size := utf8.DecodeLastRuneInString(text)
		text = text[:len(text)-size]
		if inWord(last) {
			return unicode.ToLower(last), text
		}
	}
	return 0, text
}

// endsInEscape reports whether a text's last letter belongs to an escape such as `\n`, and so to no word.
func endsInEscape(text string) bool {
	n := len(text)
	return n >= 2 && text[n-2] == '\\' && strings.IndexByte(controlLetters, text[n-1]) >= 0
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
