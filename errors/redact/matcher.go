package redact

import (
	"cmp"
	"slices"
)

// minStart is the number of characters from which a value's start counts as an echo that was cut short.
// Unrelated documents may share a shorter one, such as a doctype.
const minStart = 128

// A matcher finds a set of secrets. It simplifies a text in a few ways, looks in each of these readings
// for the secrets simplified likewise, and traces what it finds back to the text.
type matcher struct {
	indexes []*index // one for each reading
	// longest is the size of the longest spelling of any secret.
	longest int
	// findsStarts is never set for credentials, since how much it masks would let a caller guess one a character at a time.
	findsStarts bool
}

// newMatcher is for secrets that count only in their own letter case.
func newMatcher(secrets []string) *matcher {
	keys := newKeySet(false)
	for _, secret := range secrets {
		keys.addText(secret, rule{keepsSpacing: true})
		keys.addBase64(secret, rule{})
	}
	return keys.matcher()
}

// mayBeIn rules out a clean text, with no allocation.
func (m *matcher) mayBeIn(text string) bool {
	if len(m.indexes) == 0 {
		return false
	}
	r := newReader(text, false)
	defer r.close()
	var work budget
	for _, x := range m.indexes {
		if !r.needs(x.reading) {
			continue
		}
		read := r.read(x.reading)
		work.allow(text)
		for at := x.nextStart(read, 0); at < len(read); at = x.nextStart(read, at+1) {
			if i, agrees := x.longestAt(read[at:], &work); i >= 0 || m.mayBeStart(x, agrees) || work.isSpent() {
				return true
			}
		}
	}
	return false
}

// mayBeStart reports whether some bytes that agree with a key may be enough of it. As written, escapes would count too.
func (m *matcher) mayBeStart(x *index, size int) bool {
	return size >= minStart && m.findsStarts && x.drops != asWritten
}

// find returns the parts of a text that hold secrets, in order. Overlapping ones are one part.
func (m *matcher) find(text string) []span {
	s := scan{matcher: m}
	return s.find("", text)
}

// A scan looks for a matcher's secrets in one text, or in each of its tokens, on one budget.
type scan struct {
	*matcher
	work       budget
	forResults bool
	samples    sightings // those in the current text
}

// replace covers the secrets in a text. In JSON that is one token, and member is the name of the member that it is in.
func (s *scan) replace(member, text string) string { return covered(text, s.find(member, text)) }

func covered(text string, parts []span) string {
	c := cover{text: text}
	for _, part := range parts {
		c.hide(part.start, part.end)
	}
	return c.result()
}

func (s *scan) find(member, text string) (found []span) {
	if len(s.indexes) == 0 {
		return nil
	}
	r := newReader(text, true)
	defer r.close()
	for _, x := range s.indexes {
		if r.needs(x.reading) {
			s.work.allow(text)
			found = merged(s.appendMatches(found, x, r, member))
		}
	}
	if len(s.samples) > 0 {
		found = merged(append(found, s.samples.values(len(text))...))
		clear(s.samples)
	}
	return found
}

// appendMatches searches one reading. Once the work is spent, the rest of the text counts as a match, since it may hold one.
func (s *scan) appendMatches(found []span, x *index, r *reader, member string) []span {
	read := r.read(x.reading)
	for at := x.nextStart(read, 0); at < len(read); at = x.nextStart(read, at+1) {
		longest, agrees := x.longestAt(read[at:], &s.work)
		if s.mayBeStart(x, agrees) {
			if m := r.matchAt(span{at, at + agrees}); m.hasCharacters(minStart) {
				found = append(found, r.traceToText(m.part))
			}
		}
		for i := longest; i >= 0; i = x.shorter[i] {
			k := x.keys[i]
			m := r.matchAt(span{at, at + len(k.text)})
			part, counts := s.judge(k, &m, member)
			if counts && k.sample.of != 0 {
				s.samples.add(k.sample, part)
			} else if counts {
				found = append(found, part)
			}
		}
		if s.work.isSpent() {
			start := r.traceToText(r.simplified.trace(span{at, at + 1})).start
			return append(found, span{start, len(r.text)})
		}
	}
	return found
}

// merged sorts spans, and makes one of those that overlap.
func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	kept := spans[:0]
	for _, next := range spans {
		if last := len(kept) - 1; last >= 0 && next.start < kept[last].end {
			kept[last].end = max(kept[last].end, next.end)
		} else {
			kept = append(kept, next)
		}
	}
	return kept
}
