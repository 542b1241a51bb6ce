package redact

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

const (
	// gramSize is how many bytes in a row the filter knows.
	gramSize = 4
	// maxStride bounds how many grams of each key it holds.
	maxStride = 8
	// bitsPerGram keeps it so sparse that it rules out nearly every offset.
	bitsPerGram   = 256
	maxFilterBits = 1 << 22
)

// A key is one spelling of a secret, in one reading.
type key struct {
	text string
	rule
	gaps []gap
	// lost is what the reading has left out before the text, if the rule says that it follows an opener.
	lost string
	// isUnmistakable means that it is too long for other words to spell.
	isUnmistakable bool
}

func (k *key) equals(other *key) bool {
	return k.text == other.text && k.rule == other.rule && k.lost == other.lost && slices.Equal(k.gaps, other.gaps)
}

// An index finds any of many keys in a text, at a cost that hardly grows with their number.
type index struct {
	reading
	// keys are sorted. For each, shorter has the last one before it that it starts with, or -1.
	keys    []*key
	shorter []int
	// opens marks the bytes that a key can start with.
	opens [256]bool
	// filter has a bit for each of a key's first stride grams, so a probe at every stride-th offset meets one of them.
	// There is none if a key is shorter than a gram.
	filter []uint64
	stride int
}

func newIndex(as reading, keys []*key) *index {
	slices.SortStableFunc(keys, func(a, b *key) int { return cmp.Compare(a.text, b.text) })
	x := &index{reading: as, keys: slices.CompactFunc(keys, (*key).equals), stride: maxStride}
	for i, k := range x.keys {
		shorter := i - 1
		for shorter >= 0 && !strings.HasPrefix(k.text, x.keys[shorter].text) {
			shorter = x.shorter[shorter]
		}
		x.shorter = append(x.shorter, shorter)
		x.opens[k.text[0]] = true
		x.stride = min(x.stride, len(k.text)-gramSize+1)
	}
	if x.stride > 0 {
		x.fillFilter()
	}
	return x
}

func (x *index) fillFilter() {
	size := 1 << bits.Len(uint(len(x.keys)*x.stride*bitsPerGram)) // a power of two
	x.filter = make([]uint64, min(size, maxFilterBits)/64)
	for _, k := range x.keys {
		for at := range x.stride {
			word, bit := x.slot(k.text[at:])
			x.filter[word] |= bit
		}
	}
}

// slot places the gram that opens a text in the filter, whatever the case of its letters.
func (x *index) slot(text string) (word int, bit uint64) {
	gram := uint32(text[3])<<24 | uint32(text[2])<<16 | uint32(text[1])<<8 | uint32(text[0]) | 0x20202020
	hash := uint64(gram) * 0x9e3779b97f4a7c15
	return int(hash>>32) & (len(x.filter) - 1), 1 << (hash >> 58)
}

func (x *index) hasGram(text string) bool {
	word, bit := x.slot(text)
	return x.filter[word]&bit != 0
}

// nextStart returns the first offset from start on at which a key may begin, or the text's size.
func (x *index) nextStart(text string, start int) int {
	if x.filter == nil {
		for start < len(text) && !x.opens[x.folded(text[start])] {
			start++
		}
		return start
	}
	for probe := start + x.stride - 1; probe+gramSize <= len(text); probe += x.stride {
		if !x.hasGram(text[probe:]) {
			continue
		}
		for at := probe - x.stride + 1; at <= probe; at++ {
			if x.opens[x.folded(text[at])] && x.hasGram(text[at:]) {
				return at
			}
		}
	}
	return len(text)
}

// longestAt returns the longest key that opens a text, or -1. The other keys that do are those shorter than it.
// It also returns how many bytes of the text agree with the start of any key.
func (x *index) longestAt(text string, work *budget) (longest, agreed int) {
	// The search ends at the last key that sorts no later than the text. Those between two keys agree with it as far as both do.
	low, high := -1, len(x.keys)
	lowAgrees, highAgrees := 0, 0
	for high-low > 1 {
		middle := (low + high) / 2
		known, key := min(lowAgrees, highAgrees), x.keys[middle].text
		agrees := known + x.commonStart(key[known:], text[known:])
		work.spend(agrees - known + 1)
		if agrees == len(key) || agrees < len(text) && key[agrees] < x.folded(text[agrees]) {
			low, lowAgrees = middle, agrees
		} else {
			high, highAgrees = middle, agrees
		}
	}
	for low >= 0 && len(x.keys[low].text) > lowAgrees {
		work.spend(1)
		low = x.shorter[low]
	}
	return low, max(lowAgrees, highAgrees)
}

func (x *index) commonStart(key, text string) int {
	size := min(len(key), len(text))
	for i := range size {
		if key[i] != x.folded(text[i]) {
			return i
		}
	}
	return size
}
