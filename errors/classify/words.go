package classify

import (
	"iter"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// words rewrites text for matching: in lower case, with camelCase and snake_case split, a space
// on each side of every word, and " . " between clauses.
func words(text string) string {
	var out strings.Builder
	out.Grow(len(text) + 8)
	out.WriteByte(' ')
	if strings.ContainsAny(text, "'/") || textutil.ContainsAny(text, contractionCues) {
		text = contractions.Replace(text)
	}
	runes := append([]rune(text), ' ')
	inWord := false
	for i, r := range runes {
		isWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		if inWord && (!isWord || startsInnerWord(runes, i)) {
			out.WriteByte(' ')
		}
		inWord = isWord
		if isWord {
			out.WriteRune(unicode.ToLower(r))
		} else if r == '\n' || strings.ContainsRune(".;!?", r) && runes[i+1] == ' ' {
			out.WriteString(". ")
		}
	}
	return out.String()
}

// clauses splits the output of words.
func clauses(said string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for clause := range strings.SplitSeq(said, " . ") {
			if !yield(" " + clause + " ") {
				return
			}
		}
	}
}

// contractionCues spare most texts the replacer, which is slow.
var contractionCues = []string{"not", "’", "OAuth"}

var contractions = strings.NewReplacer("can't", "cannot", "can not", "cannot", "not been ", "not ", "not yet been ",
	"not yet ",
	"n't been ", " not ", "n't", " not", "n’t", " not", "OAuth", "Oauth",
	"/sec", " per sec", "/min", " per min", "/hour", " per hour", "/day", " per day", "/month", " per month", " / ", " per ")

// startsInnerWord finds the K of apiKey and of APIKey.
func startsInnerWord(runes []rune, i int) bool {
	return unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || unicode.IsLower(runes[i+1]))
}
