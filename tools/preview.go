package tools

import (
	"fmt"
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// Preview returns a result that is within limit bytes as it is. A longer one becomes its marked start,
// with the way to read on: a string for a string, else an object whose "preview" is the JSON cut short and closed.
func Preview(result string, limit int, handle string) string {
	if len(result) <= limit {
		return result
	}
	text := Text(result)
	note := func(offset int) string {
		return fmt.Sprintf(`Only the first %d of %d bytes are shown. To read on, call %s with {"handle":%s,"offset":%d}.`,
			offset, len(text), ReadResult, JSONString(handle), offset)
	}
	if isString(result) {
		render := func(end int) string { return JSONString(text[:end] + "\n[" + note(end) + "]") }
		overLimit := func(end int) bool { return len(render(clip.RuneStart(text, end))) > limit }
		tooLong := sort.Search(min(len(text), max(limit, 0)), overLimit)
		return render(wordStart(text, 0, max(tooLong-1, 0)))
	}
	render := func(start string, offset int) string {
		return `{"truncated":true,"note":` + JSONString(note(offset)) + `,"preview":` + start + `}`
	}
	return render(closedStart(result, limit-len(render("", len(result)))))
}

// Unshown is a preview with nothing in it, for a result that is not at hand.
func Unshown(handle string) string {
	note := fmt.Sprintf(`The result is large, and none of it is shown. To read it, call %s with {"handle":%s}.`,
		ReadResult, JSONString(handle))
	return `{"truncated":true,"note":` + JSONString(note) + `,"preview":null}`
}

// closedStart returns as much of some JSON as fits in limit bytes once its open arrays and objects are
// closed, and how much of the original that is. A string may be cut short, with a mark; a number never is.
func closedStart(text string, limit int) (start string, offset int) {
	head := text[:min(len(text), max(limit, 0)+1)] // no token that goes past this can fit
	decoder := jsontext.NewDecoder(strings.NewReader(head))
	var closers, ending string // innermost first
	for len(closers) < jsontree.MaxDepth-1 {
		from, kind := int(decoder.InputOffset()), decoder.PeekKind()
		container, count := decoder.StackIndex(decoder.StackDepth())
		isName := container == '{' && count%2 == 0
		_, err := decoder.ReadToken()
		end := int(decoder.InputOffset())
		if kind == '"' && !isName && len(head) > limit && errors.Is(err, io.ErrUnexpectedEOF) {
			end = len(head)
		} else if err != nil {
			break
		}
		if kind == '{' || kind == '[' {
			closers = string(jsontree.Closer(kind)) + closers
			continue // stopping here would show an empty value that the result does not have
		} else if kind == '}' || kind == ']' {
			closers = closers[1:]
		} else if isName {
			continue
		}
		if end+len(closers) <= limit {
			offset, ending = end, closers
			continue
		}
		if content := from + strings.IndexByte(text[from:end], '"') + 1; kind == '"' {
			if cut := stringCut(text, content, min(limit-len(closers)-len(clip.Ellipsis)-1, end-1)); cut > content {
				offset, ending = cut, clip.Ellipsis+`"`+closers
			}
		}
		break
	}
	if offset == 0 {
		return "null", 0
	}
	return text[:offset] + ending, offset
}

// stringCut finds the last place up to limit where a JSON string that starts at from can be cut:
// between characters, and outside any escape or pair of escapes.
func stringCut(text string, from, limit int) int {
	for {
		_, size := utf8.DecodeRuneInString(text[from:])
		if rest := text[from:]; strings.HasPrefix(rest, `\u`) {
			size = len(`\u0000`)
			if (rest[2] == 'd' || rest[2] == 'D') && rest[3] >= '8' { // the first of a surrogate pair
				size *= 2
			}
		} else if rest[0] == '\\' {
			size = 2
		}
		if from+size > limit {
			return from
		}
		from += size
	}
}

// Slice returns up to limit bytes of a result's Text from an offset, in whole characters, and the
// offset of what follows. At the end next is 0.
func Slice(result string, offset, limit int) (text string, next int) {
	text = Text(result)
	start := clip.RuneStart(text, min(max(offset, 0), len(text)))
	limit = max(limit, utf8.UTFMax)
	if limit >= len(text)-start {
		return text[start:], 0
	}
	next = wordStart(text, start, start+limit)
	return text[start:next], next
}

const longestWord = 64

// wordStart moves a cut back to the start of the number or id that it would split, which a model
// could take for a whole one. It stays after from, and leaves a long run of letters alone.
func wordStart(text string, from, cut int) int {
	cut = clip.RuneStart(text, cut)
	floor := max(from, cut-longestWord)
	if i := strings.LastIndexAny(text[floor:cut], " \t\n,:[{\""); i >= 0 {
		return floor + i + 1
	}
	return cut
}
