package redact

// A rule says which matches of a key count, and how much they cover.
type rule struct {
	// minSize is the least text that a match takes. The key of `%41%42` is AB, but those two letters are not the secret.
	minSize int
	// The key has no backslashes, so these say whether those beside a match belong to it.
	takesBackslashesBefore, takesBackslashesAfter bool
	// hasBackslash means that the value has one, so a match may have some that escape nothing.
	hasBackslash bool
	// isBase64 means that a match may lie anywhere in a longer text, on any number of lines.
	isBase64 bool
	// keepsSpacing means that a match has the value's spaces, and one more line break at most.
	keepsSpacing bool
	// isPhrase means that the value has several words, and lacksSeparators that the key runs them together.
	isPhrase, lacksSeparators bool
	// isGrouped means that the value is a number or an IBAN, whose groups may be parted in any way.
	isGrouped bool
	// identifies means that it has too many digits to be a part of another number by chance.
	identifies bool
	// isNumber means that the key is how a float prints the value.
	isNumber bool
	// followsOpener means that the key's start is an escape, made of a stray opener and the value's start.
	followsOpener bool
	// short is set if the key counts only as a word.
	short *shortValue
	// sample is set if the key is only a part of a long value.
	sample sample
}

// judge applies a key's rule to a match, and returns the part of the text to cover.
func (s *scan) judge(k *key, m *match, member string) (part span, counts bool) {
	inner := m.part
	if k.short != nil || k.isNumber {
		s.work.spend(m.takeZeros())
	}
	if k.short != nil && !m.isWord() { // most matches of a short value end here, so they must be cheap
		s.work.spend(1)
		return span{}, false
	}
	s.work.spend(matchWork)
	// Overlapping matches may each look at the same long gap.
	s.work.spend(max(0, inner.end-inner.start-len(k.text)))
	if !s.isValue(k, m) {
		return span{}, false
	}
	if k.short != nil && !s.isMeant(k.short, member, m.around[:m.part.start]) {
		return span{}, false
	}
	s.work.spend(m.takeBackslashes(&k.rule))
	part = m.traceToText(m.part)
	return part, part.end-part.start >= k.minSize
}

// isValue tells a value from other text that a reading has made like it.
func (s *scan) isValue(k *key, m *match) bool {
	switch {
	case k.isBase64:
		return true
	case k.followsOpener && !m.takeOpening(k.lost, &s.work):
		return false
	case k.isNumber && !m.isWholeNumber(&s.work):
		return false
	case k.sample.of != 0: // it may be cut inside a word
		return true
	case m.cutsCharacter():
		return false
	case k.isGrouped && amount.MatchString(m.around[m.part.start:m.part.end]): // a lone dot is a decimal point
		return false
	case k.isUnmistakable:
		return true
	case !k.hasBackslash && m.crossesPathSeparator():
		return false
	}
	return k.identifies || m.hasFittingGaps(k)
}
