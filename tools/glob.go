package tools

import (
	"slices"
	"strings"
)

// Match reports whether a name fits any of the globs, in which * stands for any text and ? for one byte.
func Match(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matches(glob, name) })
}

// MatchAll reports whether one of the globs fits every name that another glob does. Where that is not plain, it says no.
func MatchAll(globs []string, other string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		if strings.Contains(glob, "?") && strings.Contains(other, "*") { // the ? could take the * for one byte
			return glob == other
		}
		return matches(glob, other)
	})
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

// Search returns the tools whose name or description holds every word of a query, in any letter case.
func Search(all []*Tool, query string) []*Tool {
	words := strings.Fields(strings.ToLower(query))
	if len(words) == 0 {
		return all
	}
	slices.Sort(words)
	words = slices.Compact(words)
	return slices.DeleteFunc(slices.Clone(all), func(t *Tool) bool {
		text := strings.ToLower(t.Name + " " + t.Description)
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}
