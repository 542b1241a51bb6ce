package mcpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/mcpwire"
)

// keepAlive is how often a quiet stream says something, so that no proxy or client takes it for dead.
const keepAlive = 15 * time.Second

// reply is the answer to one HTTP request: plain JSON, unless something must go before the response.
// A nil *reply drops what goes before.
type reply struct {
	w         http.ResponseWriter
	streaming bool
}

func (r *reply) json(status int, body []byte) {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.w.WriteHeader(status)
	_, _ = r.w.Write(body) // A client that has gone cancels the request's context.
}

func (r *reply) batch(responses []byte) {
	if responses == nil {
		r.w.WriteHeader(http.StatusAccepted)
		return
	}
	r.json(http.StatusOK, responses)
}

func (r *reply) stream(event []byte) {
	if r == nil {
		return
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache, no-transform")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	_, _ = r.w.Write(event)
	_ = http.NewResponseController(r.w).Flush()
}

func (r *reply) comment() { r.stream([]byte(":\n\n")) }

func (r *reply) send(m *mcpwire.Message) {
	r.stream(append(m.Append([]byte("event: message\ndata: ")), "\n\n"...))
}

// finish sends the response. A cancelled request has none, and gets an empty stream.
func (r *reply) finish(response *mcpwire.Message, modern bool) {
	switch {
	case response == nil:
		r.comment()
	case r.streaming:
		r.send(response)
	case modern && response.Error != nil:
		r.json(statusOf(mcpwire.Decode[mcpwire.Fault](response.Error).Code), response.Append(nil))
	default:
		r.json(http.StatusOK, response.Append(nil))
	}
}

// statusOf is the HTTP status that the modern revision gives an error.
func statusOf(code int64) int {
	switch code {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeInvalidParams, mcp.CodeMissingRequiredClientCapabilities:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
