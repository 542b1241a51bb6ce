package redact

import (
	"strings"
)

// sampleSize is about how many bytes are compared of each sample of a value that is too long to compare whole.
const sampleSize = 66

// A longValue is found where a text has all of its samples. Its start alone may be any document's, as a doctype is.
type longValue struct {
	// has says which samples have a key. One of only spaces has none.
	has [places]bool
}

// A place is where a sample is taken.
type place int

const (
	atStart place = iota
	atMiddle
	atEnd
	places
)

type sample struct {
	of    *longValue
	place place
}

func (k *privateKeys) addSamples(value string) {
	long := new(longValue)
	middle := (len(value) - sampleSize) / 2
	for at, start := range [places]int{0, middle, len(value) - sampleSize} {
		text := strings.TrimSpace(value[safeCut(value, start):safeCut(value, start+sampleSize)])
		if place(at) == atStart && len(text) < MinSecret { // nothing is masked without it, so it keeps its spaces
			text = value[:characterStart(value, sampleSize)]
		}
		if len(text) >= MinSecret {
			long.has[at] = true
			k.addLong(text, rule{sample: sample{long, place(at)}})
		}
	}
	k.long.longest = max(k.long.longest, len(value))
}

// safeCut moves an offset back out of any character or escape that it may be in.
func safeCut(value string, offset int) int {
	offset = characterStart(value, offset)
	if open := lastOpener(value[:offset]); open != noEscape && offset < len(value) {
		return open
	}
	return offset
}

// sightings say how far the matches of each sample reach in one text. A sample that was not seen has an empty span.
type sightings map[*longValue][places]span

func (all *sightings) add(s sample, part span) {
	if *all == nil {
		*all = sightings{}
	}
	seen := (*all)[s.of]
	if earlier := seen[s.place]; earlier.end > 0 {
		part = span{min(earlier.start, part.start), max(earlier.end, part.end)}
	}
	seen[s.place] = part
	(*all)[s.of] = seen
}

// values returns the parts of a text that hold long values. If the search did not finish, a start is enough.
func (all sightings) values(textSize int, isFinished bool) (found []span) {
	for long, seen := range all {
		start := seen[atStart]
		follows := func(at place) bool { return !long.has[at] || seen[at].end > start.start }
		switch {
		case start.end == 0:
		case isFinished && (!follows(atMiddle) || !follows(atEnd)):
		case isFinished && long.has[atEnd]:
			found = append(found, span{start.start, max(start.end, seen[atEnd].end)})
		default:
			found = append(found, span{start.start, textSize})
		}
	}
	return found
}
