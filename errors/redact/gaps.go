package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A gap is a place inside a key, or a match, where a reading has left out spaces, line breaks or separators.
// That makes "went and" hold Wen Tan, so a match is judged by how its gaps differ from its key's.
type gap struct {
	offset       int
	hasLineBreak bool
}

// gapsIn returns the gaps in a part of a traced view, in order.
func gapsIn(v *view, part span) (gaps []gap) {
	for at, omitted := range v.omissions(part) {
		text := v.source[omitted.start:omitted.end]
		hasLineBreak := strings.ContainsAny(text, "\n\rnrNR") // a letter is left out only as part of an escape
		if !hasLineBreak && !strings.ContainsAny(text, "tfvTFV") && !strings.ContainsFunc(text, partsWords) {
			continue
		}
		offset := at - part.start
		if last := len(gaps) - 1; last >= 0 && gaps[last].offset == offset {
			gaps[last].hasLineBreak = gaps[last].hasLineBreak || hasLineBreak
		} else {
			gaps = append(gaps, gap{offset, hasLineBreak})
		}
	}
	return gaps
}

func partsWords(r rune) bool { return kindOfCharacter(r)&(blank|space|separator) != 0 }

// without returns the gaps that stand where none of the others does.
func without(gaps, others []gap) []gap {
	return slices.DeleteFunc(slices.Clone(gaps), func(g gap) bool {
		_, isShared := slices.BinarySearchFunc(others, g.offset, func(other gap, offset int) int { return other.offset - offset })
		return isShared
	})
}

// hasFittingGaps reports whether a match is the key's value, spaced in another way at most, and not other words.
func (m *match) hasFittingGaps(k *key) bool {
	gaps := gapsIn(&m.simplified, m.inReading)
	added, missing := without(gaps, k.gaps), without(k.gaps, gaps)
	hasMarkup := m.hasMarkup(m.part)
	isJoined := len(missing) > 0 && !hasMarkup // a tag may stand for a space
	isWrapped := len(added) == 1 && added[0].hasLineBreak
	isSplit := len(added) > 0 && !isWrapped
	switch {
	case k.keepsSpacing && (isJoined || isSplit):
		return false
	case isJoined && isSplit: // "and you" is not Andy Ou
		return false
	case k.isGrouped && isWrapped && m.fillsCells(): // one row ends, and the next begins
		return false
	case k.lacksSeparators || hasMarkup || len(added)+len(missing) > 0:
		return !m.cutsWord()
	}
	return !k.isPhrase || !m.startsInProse()
}

// crossesPathSeparator reports whether the reading has left out a backslash of the match that escapes nothing.
func (m *match) crossesPathSeparator() bool {
	for _, omitted := range m.simplified.omissions(m.inReading) {
		next, _ := utf8.DecodeRuneInString(m.around[omitted.end:])
		if m.around[omitted.end-1] == '\\' && inWord(next) && !m.isEscape(omitted.end) {
			return true
		}
	}
	return false
}
