package classify

import (
	_ "embed" // for phrases.txt
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// phraseFile holds every phrase that the classifier knows. Its head describes its format.
//
//go:embed phrases.txt
var phraseFile string

// sections holds the lines of each section of phraseFile.
var sections = func() map[string][]string {
	byName, name := map[string][]string{}, ""
	for line := range strings.Lines(strings.NewReplacer("\r\n  ", " ", "\n  ", " ").Replace(phraseFile)) {
		switch line := strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			name = strings.Trim(line, "[]")
		default:
			byName[name] = append(byName[name], line)
		}
	}
	return byName
}()

// phraseSets holds every section that has been asked for, so that a test can take a phrase out of it.
var phraseSets = map[string]phraseSet{}

// A phraseSet is one section of phrases.txt. It matches the output of words if any of its rules does.
type phraseSet []phraseRule

// A phraseRule matches any phrase of first. If it has a second list, one of those must be within gap words.
type phraseRule struct {
	first, second []string
	gap           int
	// ordered means that the second comes after the first. Otherwise they are in one clause, in either order.
	ordered bool
}

var pairLine = regexp.MustCompile(`^(.*) ([<>])(\d+)> (.*)$`)

// phrases returns a section. It panics if there is none of that name, so it is for package variables.
func phrases(name string) phraseSet {
	if phraseSets[name] == nil {
		phraseSets[name] = parseSection(name)
	}
	return phraseSets[name]
}

func parseSection(name string) (set phraseSet) {
	if len(sections[name]) == 0 {
		panic("phrases.txt has no section " + name)
	}
	for _, line := range sections[name] {
		switch pair := pairLine.FindStringSubmatch(line); {
		case pair != nil:
			gap, _ := strconv.Atoi(pair[3])
			set = append(set, phraseRule{phraseList(pair[1]), phraseList(pair[4]), gap, pair[2] == ">"})
		case line[0] == '@' && !strings.Contains(line, ","):
			set = append(set, parseSection(line[1:])...)
		default:
			set = append(set, phraseRule{first: phraseList(line)})
		}
	}
	return set
}

// phraseList reads a list with commas. Each phrase gets a space at both ends, except where it has a star.
func phraseList(line string) (list []string) {
	for phrase := range strings.SplitSeq(line, ",") {
		phrase = strings.TrimSpace(phrase)
		if name, ok := strings.CutPrefix(phrase, "@"); ok {
			list = append(list, parseSection(name)[0].first...)
			continue
		}
		list = append(list, strings.TrimSuffix(strings.TrimPrefix(" "+phrase+" ", " *"), "* "))
	}
	return list
}

func (s phraseSet) in(words string) bool {
	return slices.ContainsFunc(s, func(r phraseRule) bool { return r.in(words) })
}

// opens reports whether the words begin with one of the set's phrases.
func (s phraseSet) opens(words string) bool {
	return slices.ContainsFunc(s[0].first, func(phrase string) bool { return strings.HasPrefix(words, phrase) })
}

// precedes reports whether one of the set's phrases comes before any of the other's.
func (s phraseSet) precedes(other phraseSet, words string) bool {
	for start := range spans(s[0].first, words) {
		if !other.in(words[:start+1]) {
			return true
		}
	}
	return false
}

// without blanks out every phrase of a set that has no pairs.
func (s phraseSet) without(words string) string {
	for _, rule := range s {
		for _, phrase := range rule.first {
			words = strings.ReplaceAll(words, phrase, " _ ")
		}
	}
	return words
}

func (r phraseRule) in(words string) bool {
	if r.second == nil {
		return textutil.ContainsAny(words, r.first)
	}
	for start, end := range spans(r.first, words) {
		from, to := end-1, len(words)
		if !r.ordered {
			from, to = clauseAround(words, start, end)
		}
		for otherStart, otherEnd := range spans(r.second, words[from:to]) {
			lo, hi := min(end, from+otherEnd), max(start, from+otherStart)
			if lo > hi || strings.Count(words[lo:hi+1], " ") <= r.gap {
				return true
			}
		}
	}
	return false
}

// clauseAround returns the bounds of the clause that holds words[start:end].
func clauseAround(words string, start, end int) (from, to int) {
	from, to = strings.LastIndex(words[:start+1], " . ")+1, len(words)
	if i := strings.Index(words[end-1:], " . "); i >= 0 {
		to = end + i
	}
	return from, to
}

// spans yields the start and end of every match of every phrase.
func spans(list []string, words string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for _, phrase := range list {
			for at := 0; ; at++ {
				i := strings.Index(words[at:], phrase)
				if i < 0 {
					break
				}
				at += i
				if !yield(at, at+len(phrase)) {
					return
				}
			}
		}
	}
}
