package classify

import (
	"iter"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// isStream recognises server-sent events, which may open with comments, an id or a time to wait.
func isStream(text string) bool {
	for text != "" {
		name, _, isField := strings.Cut(text[:min(len(text), len("event:"))], ":")
		switch {
		case isField && (name == "data" || name == "event"):
			return true
		case isField && (name == "" || name == "id" || name == "retry"):
			_, rest, _ := strings.Cut(text, "\n")
			text = strings.TrimLeft(rest, "\r\n")
		default:
			return false
		}
	}
	return false
}

// An event is one of a stream's. Its data is as written, so each line after the first still has its "data:".
type event struct{ name, data string }

// isFiller recognises an event that only keeps the stream open, or marks its end.
func (e event) isFiller() bool {
	return e.name == "ping" || e.name != "error" && isAny(e.data, "", "{}", "[DONE]")
}

// events yields those that have data. It allocates nothing, since most streams are successes.
func events(stream string) iter.Seq[event] {
	return func(yield func(event) bool) {
		var name string
		var start, end, at int // of the data so far, and of the line
		flush := func() bool { return end == 0 || yield(event{name, strings.TrimSpace(stream[start:end])}) }
		for line := range strings.Lines(stream) {
			field, content, _ := strings.Cut(line, ":")
			at += len(line)
			switch field {
			case "event":
				name = strings.TrimSpace(content)
			case "data":
				if end == 0 {
					start = at - len(content)
				}
				end = at
			case "\n", "\r\n":
				if !flush() {
					return
				}
				name, end = "", 0
			}
		}
		flush()
	}
}

// lastEvent returns the last event that says something, and how many do.
func lastEvent(stream string) (last event, count int) {
	for e := range events(stream) {
		if !e.isFiller() {
			last = e
			count++
		}
	}
	last.data = strings.ReplaceAll(last.data, "\ndata:", "\n")
	return last, count
}

// inspectStream decides whether a 2xx stream is an error, or broke off with one.
func inspectStream(text string, changes bool) finding {
	last, count := lastEvent(text)
	data := value(last.data)
	switch {
	case count == 1 && data.isObject() && (isRPCError(data) || shapeOfJSON(data, changes) == failed):
		return finding{shape: failed, part: strings.Clone(last.data)}
	case last.name == "error", isRPCError(data), count > 1 && endsWork(data, changes):
		return finding{shape: brokeOff, part: strings.Clone(last.data)}
	}
	return finding{}
}

// inspectLines decides whether lines of JSON broke off with an error.
func inspectLines(text string, changes bool) finding {
	text = strings.TrimRight(text, textutil.JSONSpace)
	tail := text[max(0, len(text)-maxEnvelope):]
	at := strings.LastIndexByte(tail, '\n') + 1
	before, last := strings.TrimRight(tail[:at], textutil.JSONSpace), tail[at:]
	if strings.HasSuffix(before, "}") && endsWork(value(last), changes) { // within one value, a comma would part them
		return finding{shape: brokeOff, part: strings.Clone(last)}
	}
	return finding{}
}

// endsWork reports whether the last of several messages is the call's failure. A read may have fetched a log.
func endsWork(last value, changes bool) bool {
	return changes && last.isObject() && (isRPCError(last) || isNothingButAFailure(last))
}
