package redact

import (
	"strings"
)

// A value that is too long to compare whole is found by its head. Its tail only says where the mask may end.
const (
	headSize = 512
	tailSize = 66
)

// A sighting says how far the matches of a long value's head and tail reach in one text.
type sighting struct{ head, tail span }

// A sample is the head or the tail of a long value.
type sample struct {
	// of numbers the value, from 1.
	of     int
	isTail bool
}

func (k *privateKeys) addSamples(value string) {
	id := len(k.values)
	// A head of spaces and tags reads as a word or two, which is not enough.
	k.addLong(value[:safeCut(value, headSize)], rule{sample: sample{of: id}, minSize: headSize / 8})
	tail := strings.TrimSpace(value[safeCut(value, len(value)-tailSize):])
	// One that the value repeats could end the mask in the middle of an echo that is cut short.
	if len(tail) >= MinSecret && strings.Index(value, tail) == len(value)-len(tail) {
		k.addLong(tail, rule{sample: sample{of: id, isTail: true}})
	}
	k.long.longest = max(k.long.longest, len(value))
}

// safeCut moves an offset back out of any character or escape that it may be in.
func safeCut(value string, offset int) int {
	offset = characterStart(value, offset)
	if open := lastOpener(value[:offset]); open != noEscape {
		return open
	}
	return offset
}

// sightings are the long values of which one text has a sample.
type sightings map[int]sighting

func (all *sightings) add(s sample, part span) {
	if *all == nil {
		*all = sightings{}
	}
	seen := (*all)[s.of]
	reach := &seen.head
	if s.isTail {
		reach = &seen.tail
	}
	if reach.end > 0 {
		part = span{min(reach.start, part.start), max(reach.end, part.end)}
	}
	*reach = part
	(*all)[s.of] = seen
}

// values returns the parts of a text that hold long values. An echo with no tail may reach as far as the text does.
func (all sightings) values(textSize int) (found []span) {
	for _, seen := range all {
		switch {
		case seen.head.end == 0:
		case seen.tail.end >= seen.head.end:
			found = append(found, span{seen.head.start, seen.tail.end})
		default:
			found = append(found, span{seen.head.start, textSize})
		}
	}
	return found
}
