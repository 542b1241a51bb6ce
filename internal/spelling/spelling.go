// Package spelling finds the name that a misspelt one may have meant.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// longestName bounds the work of comparing. No name of a tool or an argument is longer.
const longestName = 64

// Nearest returns up to three of the names that a misspelt one may have meant, best first.
func Nearest(misspelt string, names []string) []string {
	type candidate struct {
		name     string
		distance int
	}
	wanted := Fold(misspelt)
	if wanted == "" || len(wanted) > 2*longestName {
		return nil
	}
	var near []candidate
	for _, name := range names {
		folded := Fold(name)
		shorter, longer := min(len(folded), len(wanted)), max(len(folded), len(wanted))
		if isSlip(wanted, folded) {
			near = append(near, candidate{name, distance(wanted, folded)})
		} else if shorter >= 4 && (strings.Contains(folded, wanted) || strings.Contains(wanted, folded)) {
			near = append(near, candidate{name, longestName + longer - shorter}) // after every slip
		}
	}
	slices.SortFunc(near, func(a, b candidate) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.name, b.name)) })
	var best []string
	for _, c := range near[:min(len(near), 3)] {
		best = append(best, c.name)
	}
	return best
}

// IsSlip reports whether a name differs from another only as a slip of the hand would make it.
func IsSlip(typed, name string) bool { return isSlip(Fold(typed), Fold(name)) }

// Alike reports whether two names differ only in letter case and punctuation.
func Alike(a, b string) bool { return Fold(a) == Fold(b) }

func isSlip(typed, name string) bool {
	allowed := min(max(1, len(typed)/4), len(typed)-1, 3)
	return max(len(typed)-len(name), len(name)-len(typed)) <= allowed && distance(typed, name) <= allowed
}

// DidYouMean returns ` (did you mean "name"?)` for the nearest name, or nothing if none is near.
func DidYouMean(misspelt string, names []string) string {
	if near := Nearest(misspelt, names); len(near) > 0 {
		return fmt.Sprintf(" (did you mean %q?)", near[0])
	}
	return ""
}

// Fold makes orderId, order_id and ORDER-ID alike.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// distance counts the insertions, deletions, changes and swaps of neighbours between two names.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(row[j], previous[j+1], previous[j]) + 1
			if a[i] == b[j] {
				row[j+1] = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
