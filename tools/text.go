package tools

import (
	"fmt"
	"strconv"
	"strings"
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
		return strconv.Quote(Clip(v.text, briefLength))
	default:
		return Clip(v.text, briefLength)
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
		name.WriteString(Clip(step, maxName))
	}
	return strconv.Quote(Clip(name.String(), 2*maxName))
}

const ellipsis = "…"

// Clip cuts text to at most limit bytes, and marks the cut.
func Clip(text string, limit int) string {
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
		return Clip(all, limit)
	}
	limit -= len(", and 1000000 more")
	list, shown := Clip(items[0], limit), 1
	for ; len(list)+len(", ")+len(items[shown]) <= limit; shown++ {
		list += ", " + items[shown]
	}
	if len(items) > maxFaults { // past which they are not all counted
		return list + ", and many more"
	}
	return fmt.Sprintf("%s, and %d more", list, len(items)-shown)
}
