package redact

import (
	"cmp"
	"slices"
	"strings"
)

// A matcher finds a set of secrets. It simplifies a text in a few ways, looks in each of these readings
// for the secrets simplified likewise, and traces what it finds back to the text.
type matcher struct {
	indexes []*index // one for each reading
	// longest is the size of the longest spelling of any secret.
	longest int
}

// newMatcher is for secrets that count only in their own letter case.
func newMatcher(secrets []string) *matcher {
	keys := newKeySet(false)
	for _, secret := range secrets {
		keys.addText(secret, rule{})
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
			if x.longestAt(read[at:], &work) >= 0 || work.isSpent() {
				return true
			}
		}
	}
	return false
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
	return found
}

// appendMatches searches one reading. Once the work is spent, the rest of the text counts as a match, since it may hold one.
func (s *scan) appendMatches(found []span, x *index, r *reader, member string) []span {
	read := r.read(x.reading)
	for at := x.nextStart(read, 0); at < len(read); at = x.nextStart(read, at+1) {
		for i := x.longestAt(read[at:], &s.work); i >= 0; i = x.shorter[i] {
			k := &x.keys[i]
			part, counts := s.judge(k, r, span{at, at + len(k.text)}, member)
			if counts && k.isStart {
				return append(found, span{part.start, len(r.text)})
			}
			if counts {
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

// judge applies a key's rule to its match in the last reading, and returns the part of the text to cover.
func (s *scan) judge(k *key, r *reader, match span, member string) (part span, counts bool) {
	s.work.spend(matchWork)
	// What stands beside a match is best seen with the escapes undone, but nothing left out.
	around, inner := r.simplified.source, r.simplified.trace(match)
	part = inner
	if k.takesBackslashesBefore {
		part.start = len(strings.TrimRight(around[:part.start], `\`))
	}
	if k.takesBackslashesAfter {
		part.end = len(around) - len(strings.TrimLeft(around[part.end:], `\`))
	}
	s.work.spend(inner.start - part.start + part.end - inner.end)
	if k.short != nil {
		if part, counts = s.asWord(k.short, around, part, member); !counts {
			return span{}, false
		}
	}
	part = r.traceToText(part)
	return part, part.end-part.start >= k.minSize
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
