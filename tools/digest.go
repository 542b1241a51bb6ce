package tools

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// digest identifies a value whatever its order, spacing, escapes and spelling of numbers.
// Stores keep digests, so the canonical form must never change.
func (v *value) digest() [16]byte {
	var scratch [512]byte
	return truncatedSum(v.appendCanonical(scratch[:0]))
}

func truncatedSum(data []byte) [16]byte {
	sum := sha256.Sum256(data)
	return [16]byte(sum[:16])
}

// rawDigest identifies text that is not JSON. No canonical form starts with its mark.
func rawDigest(text string) [16]byte { return truncatedSum([]byte("?" + text)) }

// appendCanonical writes the kind, then a form that shows where it ends: text and lists are counted.
func (v *value) appendCanonical(dst []byte) []byte {
	dst = append(dst, byte(v.kind))
	switch v.kind {
	case '"':
		dst = appendCounted(dst, v.text)
	case '0':
		dst = append(readDecimal(v.text).append(dst), ';')
	case '[':
		dst = binary.AppendUvarint(dst, uint64(len(v.kids)))
		for i := range v.kids {
			dst = v.kids[i].appendCanonical(dst)
		}
	case '{':
		dst = binary.AppendUvarint(dst, uint64(len(v.kids)))
		order := make([]int, 0, 16)
		for i := range v.kids {
			order = append(order, i)
		}
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(v.kids[a].name, v.kids[b].name) })
		for _, i := range order {
			dst = v.kids[i].appendCanonical(appendCounted(dst, v.kids[i].name))
		}
	}
	return dst
}

func appendCounted(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// decimal is the exact number digits × 10^exponent, where digits has no zero at either end.
type decimal struct {
	negative bool
	digits   string
	exponent int64
	// vast holds, as written, an exponent too long to add to. Such numbers are equal only if spelt alike.
	vast string
}

// readDecimal reads a valid JSON number.
func readDecimal(literal string) (d decimal) {
	literal, d.negative = strings.CutPrefix(literal, "-")
	if at := strings.IndexAny(literal, "eE"); at >= 0 {
		var err error
		if d.exponent, err = strconv.ParseInt(literal[at+1:], 10, 62); err != nil {
			d.exponent, d.vast = 0, literal[at:]
		}
		literal = literal[:at]
	}
	whole, fraction, _ := strings.Cut(literal, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if d.digits = strings.TrimRight(digits, "0"); d.digits == "" {
		return decimal{}
	}
	d.exponent += int64(len(digits) - len(d.digits) - len(fraction))
	return d
}

func (d decimal) append(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	dst = append(append(dst, d.digits...), 'e')
	return append(strconv.AppendInt(dst, d.exponent, 10), d.vast...)
}

// maxDigits bounds the numbers that arithmetic is done on, as they would be written out in full.
const maxDigits = 1000

func (d decimal) tractable() bool {
	return d.vast == "" && int64(len(d.digits))+max(d.exponent, -d.exponent) <= maxDigits
}

// Differences lists, sorted, the top-level names whose values differ between two JSON objects.
func Differences(a, b jsontext.Value) []string {
	left, _ := parse(string(a))
	right, _ := parse(string(b))
	unmatched := make(map[string][16]byte, len(left.kids))
	for i := range left.kids {
		unmatched[left.kids[i].name] = left.kids[i].digest()
	}
	var names []string
	for i := range right.kids {
		name := right.kids[i].name
		if unmatched[name] != right.kids[i].digest() {
			names = append(names, name)
		}
		delete(unmatched, name)
	}
	for name := range unmatched {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
