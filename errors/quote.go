package errors

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Quote returns untrusted text as data for a message: redacted, on one line, in double quotes
// that it cannot close, and at most limit characters long with them.
func Quote(text string, limit int) string { return enquote(sanitize(text, limit), limit) }

// sanitize redacts the start of the text and puts it on one line. It reads well past limit,
// so that a later cut never leaves the first half of a secret.
func sanitize(text string, limit int) string {
	const lookahead = 512
	line, whole := flatten(text, max(limit, 0)+lookahead)
	if whole {
		return Redact(line)
	}
	if i := strings.LastIndexByte(line, ' '); i > len(line)-lookahead/2 && i > 0 {
		line = line[:i]
	}
	return Redact(line) + ellipsis
}

func enquote(line string, limit int) string {
	line = clip(strings.ReplaceAll(line, `"`, "'"), limit-2)
	return `"` + strings.TrimRight(line, `\`) + `"`
}

// flatten returns up to about limit characters as one line of valid UTF-8 with nothing
// invisible in it, and whether that is all of the text.
func flatten(text string, limit int) (line string, whole bool) {
	var out strings.Builder
	count, gap := 0, false
	for _, r := range text {
		switch {
		case unicode.IsSpace(r) || unicode.IsControl(r):
			gap = count > 0
		case r > unicode.MaxASCII && unicode.Is(unicode.Cf, r):
		case count >= limit:
			return out.String(), false
		default:
			if gap {
				out.WriteByte(' ')
				count, gap = count+1, false
			}
			out.WriteRune(r)
			count++
		}
	}
	return out.String(), true
}

// oneLine is flatten with the cut marked.
func oneLine(text string, limit int) string {
	line, _ := flatten(text, limit+1)
	return clip(line, limit)
}

// clip cuts text to at most limit characters, the last of which then marks the cut.
func clip(text string, limit int) string {
	if length(text) <= limit {
		return text
	}
	for i := range text {
		if limit--; limit == 0 {
			return strings.TrimRight(text[:i], " ") + ellipsis
		}
	}
	return ""
}

// clipQuoted is clip for text with quotations in it: it closes one that the cut left open.
func clipQuoted(text string, limit int) string {
	if length(text) <= limit {
		return text
	}
	text = clip(text, limit-1)
	if (strings.Count(text, `"`)-strings.Count(text, `\"`))%2 == 1 {
		return text + `"`
	}
	return text
}

func length(text string) int { return utf8.RuneCountInString(text) }
