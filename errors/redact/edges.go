package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A match is a place where the reader's last reading has a key.
type match struct {
	*reader
	// inReading is its place in that reading.
	inReading span
	// around is what the reading was made from. Nothing is left out of it, so it shows best what stands beside the match.
	around string
	// part is its place in around.
	part span
}

func (r *reader) matchAt(inReading span) match {
	return match{r, inReading, r.simplified.source, r.simplified.trace(inReading)}
}

// beside returns the characters before and after an offset of around. There are none where a tag or an escape parts them.
func (m *match) beside(offset int) (before, after rune) {
	if offset == 0 || offset == len(m.around) || endsInEscape(m.around[:offset]) || m.hasMarkup(span{offset - 1, offset + 1}) {
		return 0, 0
	}
	before, _ = utf8.DecodeLastRuneInString(m.around[:offset])
	after, _ = utf8.DecodeRuneInString(m.around[offset:])
	return before, after
}

// hasMarkup reports whether a tag or a colour stood inside a part of around.
func (m *match) hasMarkup(part span) bool {
	if m.last.drops == asWritten {
		return false
	}
	for range m.unescaper.omissions(part) {
		return true
	}
	return false
}

// hasCharacters reports whether the match has at least some number of them.
func (m *match) hasCharacters(count int) bool {
	end := min(m.part.end, m.part.start+count*utf8.UTFMax)
	return utf8.RuneCountInString(m.around[m.part.start:end]) >= count
}

// isWord reports whether no letter or digit touches the match.
func (m *match) isWord() bool {
	before, _ := m.beside(m.part.start)
	if inWord(before) {
		return false
	}
	_, after := m.beside(m.part.end)
	return !inWord(after)
}

// cutsWord reports whether either end of the match lies inside a word or a number.
func (m *match) cutsWord() bool {
	return continues(m.beside(m.part.start)) || continues(m.beside(m.part.end))
}

// fillsCells reports whether the match has a table's delimiter on each side.
func (m *match) fillsCells() bool {
	before, _ := m.beside(m.part.start)
	_, after := m.beside(m.part.end)
	return before == after && strings.ContainsRune(",;|\t", before)
}

// startsInProse reports whether the match starts inside a word, in lower case: "getting help" has no Ting He.
func (m *match) startsInProse() bool {
	before, first := m.beside(m.part.start)
	return continues(before, first) && unicode.IsLower(first)
}

// continues reports whether two characters surely belong to one word or number.
// Scripts that have no capitals often put no space between words, so nothing is sure of them.
func continues(first, second rune) bool {
	switch {
	case unicode.IsDigit(first):
		return unicode.IsDigit(second)
	case unicode.IsUpper(first):
		return unicode.IsUpper(second) || unicode.IsLower(second)
	}
	return unicode.IsLower(first) && unicode.IsLower(second)
}

// cutsCharacter reports whether the match takes only some of what a character is folded to, as か does of が.
func (m *match) cutsCharacter() bool {
	if !m.last.anyCase {
		return false
	}
	start, end := m.inReading.start, m.inReading.end
	isFollowedByAccent := end < len(m.lastText) && !norm.NFC.PropertiesString(m.lastText[end:]).BoundaryBefore()
	return isFollowedByAccent || m.simplified.splitsEdit(start) || m.simplified.splitsEdit(end)
}

// takeZeros extends a number over the zeros that pad its fraction, and returns how many it looked at.
func (m *match) takeZeros() (count int) {
	if !strings.Contains(m.around[m.part.start:m.part.end], ".") {
		return 0
	}
	count = leadingZeros(m.around[m.part.end:])
	m.part.end += count
	return count
}

// isWholeNumber reports whether the match is all of a number. It may have a fraction of zeros, as a float prints.
func (m *match) isWholeNumber(work *budget) bool {
	before, after := m.around[:m.part.start], m.around[m.part.end:]
	if whole, isFraction := strings.CutSuffix(before, "."); isFraction && whole != "" && textutil.IsDigit(whole[len(whole)-1]) {
		return false
	}
	if fraction, hasFraction := strings.CutPrefix(after, "."); hasFraction {
		zeros := leadingZeros(fraction)
		work.spend(zeros)
		if zeros < len(fraction) && textutil.IsDigit(fraction[zeros]) {
			return false
		}
	}
	return !m.cutsWord()
}

func leadingZeros(text string) int { return len(text) - len(strings.TrimLeft(text, "0")) }

// takeOpening extends the match back to the escape that has swallowed its value's start, and reports whether there is one.
// lost is what the reading leaves out of that escape and of what follows it.
func (m *match) takeOpening(lost string, work *budget) bool {
	if lost == "" {
		return m.isEscape(m.part.start)
	}
	escape := lost[:1]
	if escape == `\` {
		escape = lost[:min(2, len(lost))]
	}
	gapStart := 0
	if m.inReading.start > 0 {
		gapStart = m.simplified.sourceOf(m.inReading.start - 1).end
	}
	least := len(lost) - strings.Count(lost, `\`) // an escape may have taken its backslashes
	for at := gapStart; at < m.part.start && at+least <= m.part.start; at++ {
		work.spend(1)
		if strings.EqualFold(m.around[at:at+len(escape)], escape) && m.isEscape(at) {
			m.part.start = at
			return true
		}
	}
	return false
}

// isEscape reports whether the byte at an offset of around starts with an opener in the text.
func (m *match) isEscape(offset int) bool {
	return kindOf[m.text[m.traceToText(span{offset, offset + 1}).start]]&opener != 0
}

// takeBackslashes extends the match over the backslashes that its rule gives it, and returns how many they are.
func (m *match) takeBackslashes(r *rule) (count int) {
	size := m.part.end - m.part.start
	if r.takesBackslashesBefore {
		m.part.start = len(strings.TrimRight(m.around[:m.part.start], `\`))
	}
	if r.takesBackslashesAfter {
		m.part.end = len(m.around) - len(strings.TrimLeft(m.around[m.part.end:], `\`))
	}
	return m.part.end - m.part.start - size
}
