package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// briefLength is the most bytes of a caller's name or value that a message repeats.
const briefLength = 40

// brief shows a value on one short line.
func (v value) brief() string {
	switch v.kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return strconv.Quote(clip(v.text, briefLength))
	default:
		return clip(v.text, briefLength)
	}
}

// fieldName shows a place in the arguments, such as "items[2].price".
func fieldName(path []string) string {
	if len(path) == 0 {
		return "the arguments"
	}
	var name strings.Builder
	for i, step := range path {
		if _, err := strconv.ParseUint(step, 10, 32); err == nil && i > 0 {
			name.WriteString("[" + step + "]")
			continue
		}
		if i > 0 {
			name.WriteByte('.')
		}
		name.WriteString(clip(step, maxName))
	}
	return strconv.Quote(clip(name.String(), 2*maxName))
}

const ellipsis = "…"

// clip cuts text to at most limit bytes, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:runeStart(text, max(limit-len(ellipsis), 0))] + ellipsis
}

// runeStart moves an offset back to the start of the character that it is in.
func runeStart(text string, offset int) int {
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// listWithin joins as many items as fit in limit bytes, and counts the rest.
func listWithin(items []string, limit int) string {
	if all := strings.Join(items, ", "); len(all) <= limit || len(items) == 1 {
		return clip(all, limit)
	}
	limit -= len(", and 1000000 more")
	list, shown := clip(items[0], limit), 1
	for ; len(list)+len(", ")+len(items[shown]) <= limit; shown++ {
		list += ", " + items[shown]
	}
	if len(items) > maxFaults { // past which they are not all counted
		return list + ", and many more"
	}
	return fmt.Sprintf("%s, and %d more", list, len(items)-shown)
}

// Nearest returns up to three of the names that a misspelt one may have meant, best first.
func Nearest(misspelt string, names []string) []string {
	type candidate struct {
		name     string
		distance int
	}
	wanted := fold(misspelt)
	if wanted == "" || len(wanted) > 2*maxName {
		return nil
	}
	var near []candidate
	for _, name := range names {
		folded := fold(name)
		if isSlip(wanted, folded) {
			near = append(near, candidate{name, distance(wanted, folded)})
		} else if min(len(folded), len(wanted)) >= 4 && (strings.Contains(folded, wanted) || strings.Contains(wanted, folded)) {
			near = append(near, candidate{name, maxName + max(len(folded), len(wanted)) - min(len(folded), len(wanted))})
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
func IsSlip(typed, name string) bool { return isSlip(fold(typed), fold(name)) }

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

// fold makes orderId, order_id and ORDER-ID alike.
func fold(name string) string {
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

// Match reports whether a name fits any of the globs, in which * stands for any text and ? for one byte.
func Match(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matches(glob, name) })
}

func matches(glob, name string) bool {
	g, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case g < len(glob) && glob[g] == '*':
			star, resume = g, n
			g++
		case g < len(glob) && (glob[g] == '?' || glob[g] == name[n]):
			g, n = g+1, n+1
		case star >= 0:
			resume++
			g, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}
