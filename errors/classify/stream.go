package classify

import (
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// isStream recognises server-sent events.
func isStream(text string) bool {
	return strings.HasPrefix(text, "data:") || strings.HasPrefix(text, "event:")
}

// cutLastData splits off the data of a stream's last event, short of the customary end mark.
func cutLastData(stream string) (before, data string) {
	stream = strings.TrimSuffix(strings.TrimRight(stream, textutil.JSONSpace), "data: [DONE]")
	at := strings.LastIndex(stream, "\ndata:") + 1
	data, _, _ = strings.Cut(strings.TrimPrefix(stream[at:], "data:"), "\n")
	return stream[:at], strings.Trim(data, textutil.JSONSpace)
}

// inspectStream decides whether a 2xx stream broke off with an error. After other events, the last one must
// be named "error" too, since the stream may be a log.
func inspectStream(text string, changes bool) finding {
	before, data := cutLastData(text)
	if !value(data).isObject() || !isRPCError(value(data)) && shapeOfJSON(value(data), changes) != failed {
		return finding{}
	}
	if !strings.Contains(before, "data:") {
		return finding{shape: failed, part: strings.Clone(data)}
	}
	if name := strings.TrimRight(before, textutil.JSONSpace); strings.HasSuffix(name, "event: error") ||
		strings.HasSuffix(name, "event:error") {
		return finding{shape: brokeOff, part: strings.Clone(data)}
	}
	return finding{}
}
