// Package mcpapi serves the gateway's tools over MCP's streamable HTTP, to clients of every revision.
//
// It keeps no sessions, so a client outlasts a restart and may reach any node. The SDK answers the
// protocol's own requests. Calls and lists are answered here, since their payloads must pass as text.
package mcpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/workers"
	"github.com/toolgate/toolgate/tools"
)

// Gateway is the part of *gateway.Gateway that is served.
type Gateway interface {
	Authenticate(secret string) (*auth.Principal, error)
	Call(ctx context.Context, who *auth.Principal, request gateway.Request) (gateway.Answer, error)
	GetCall(ctx context.Context, who *auth.Principal, lookup gateway.Lookup) (gateway.Answer, error)
	LoseAnswer(ctx context.Context, who *auth.Principal, id string)
	Tools(who *auth.Principal) []*tools.Tool
	OnToolsChange(changed func()) (cancel func())
	StorableID(id string) string
	ScrubEcho(message string, request ...string) string
}

// Upstreams are the MCP servers that the gateway fronts.
type Upstreams interface {
	// Server returns one by its name, or nil.
	Server(name string) Upstream
	// Refresh waits a short while for the servers whose tools are not listed yet, are out of date or are in doubt.
	Refresh(ctx context.Context, inDoubt bool)
	// Clients is what the servers' sessions know of the clients.
	Clients() *mcpwire.Clients
	// RootsChanged tells a stdio client's sessions to ask for its roots again.
	RootsChanged(caller tools.Caller)
	// Leave closes a stdio client's sessions.
	Leave(caller tools.Caller)
}

// Upstream is one fronted server, for what is not a tool call.
type Upstream interface {
	Greet(ctx context.Context, attempt tools.Attempt) (mcpwire.Greeting, error)
	// ListFor lists the tools again, and returns the names that this caller is offered, or nil if it can't tell.
	ListFor(ctx context.Context, attempt tools.Attempt) map[string]bool
	Forward(ctx context.Context, attempt tools.Attempt, method,
		name string, params mcpwire.Object) (*mcpwire.Message, error)
}

// Handler is the /mcp endpoint. With ?server=NAME it stands in for that one upstream.
type Handler struct {
	// Challenge returns the WWW-Authenticate header for a request with no valid token.
	Challenge func() string

	gateway   Gateway
	editor    Editor
	upstreams Upstreams
	clients   *mcpwire.Clients
	identity  *mcp.Implementation
	sdk       http.Handler

	index atomic.Pointer[index]
	// closing ends the streams that would otherwise last for ever.
	closing context.Context
	close   context.CancelFunc
	streams atomic.Int32
	workers workers.Pool

	requests  table[context.CancelCauseFunc] // by session and id
	listeners table[context.CancelFunc]      // of running calls, by session and id
	answers   table[sentAnswer]              // of the calls that have just ended, by session and id
	questions table[chan *mcpwire.Message]
	suspended table[*question]
}

// New returns the endpoint. Host and Origin are for its caller to check.
func New(g Gateway, editor Editor, upstreams Upstreams, version string) *Handler {
	h := &Handler{gateway: g, editor: editor, upstreams: upstreams, clients: upstreams.Clients()}
	h.Challenge = func() string { return "Bearer" }
	h.identity = &mcp.Implementation{Name: "toolgate", Version: version}
	h.closing, h.close = context.WithCancel(context.Background())
	h.sdk = h.newSDK()
	h.index.Store(newIndex(g))
	g.OnToolsChange(func() { close(h.index.Swap(newIndex(g)).outdated) })
	return h
}

// Close ends the streams of notifications, which would hold up a shutdown. Calls go on.
func (h *Handler) Close() {
	h.close()
	h.workers.Close()
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, err := h.identify(r)
	if err != nil {
		h.writeError(w, r, err)
		return
	}
	switch r.Method {
	case http.MethodPost:
		h.post(w, r, c)
	case http.MethodGet:
		h.get(w, r, c)
	case http.MethodDelete:
		h.clients.Remove(c.id())
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		http.Error(w, "MCP takes GET, POST and DELETE", http.StatusMethodNotAllowed)
	}
}

func (h *Handler) writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, fault := grpcapi.HTTPStatusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", h.Challenge())
	}
	http.Error(w, h.gateway.ScrubEcho(fault.Message(), grpcapi.Echoable(r)...), status)
}

func (h *Handler) post(w http.ResponseWriter, r *http.Request, c *client) {
	if !strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "application/json") {
		http.Error(w, "Content-Type must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, gateway.MaxRequest))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		w.Header().Set("Connection", "close") // or else net/http waits for the rest before it answers
		text := fmt.Sprintf("the request is over the limit of %d MiB", gateway.MaxRequest>>20)
		http.Error(w, text, http.StatusRequestEntityTooLarge)
		return
	} else if errors.Is(err, errors.ErrUnavailable) {
		h.writeError(w, r, err)
		return
	}
	out := &reply{w: w}
	messages, batch, err := mcpwire.ParseAll(body)
	if err == nil {
		err = checkValues(messages)
	}
	switch {
	case err != nil:
		response := mcpwire.Fail(jsontext.Value("null"), jsonrpc.CodeParseError, h.gateway.ScrubEcho(err.Error(), string(body)))
		out.json(http.StatusBadRequest, response.Append(nil))
	case batch && r.Header.Get(mcpwire.VersionHeader) > lastBatching:
		http.Error(w, "only revision "+lastBatching+" has batches", http.StatusBadRequest)
	case batch:
		out.batch(h.answerBatch(r, c, messages))
	case messages[0].Method == mcpwire.StoppedListening:
		h.stopListening(w, c, messages[0])
	case messages[0].Method == "notifications/cancelled" && c.caller.Client != "":
		h.cancelForBridge(w, c, messages[0])
	case !messages[0].IsRequest():
		h.receive(c, messages[0])
		w.WriteHeader(http.StatusAccepted)
	default:
		switch x := h.newExchange(r, c, messages[0], out); {
		case x == nil:
			h.delegate(w, r, c, messages[0], body)
		case x.disagreement != nil:
			out.json(http.StatusBadRequest, h.answer(r.Context(), x).Append(nil))
		default:
			out.finish(h.answer(r.Context(), x), c.modern)
		}
	}
}

// receive takes a notification, or a legacy client's response to a question.
func (h *Handler) receive(c *client, m *mcpwire.Message) {
	if m.IsResponse() {
		if answer, ok := h.questions.take(c.key(mcpwire.Decode[string](m.ID))); ok {
			answer <- m
		}
	} else if m.Method == "notifications/roots/list_changed" {
		h.upstreams.RootsChanged(c.caller)
	} else if m.Method == "notifications/cancelled" {
		h.cancel(c, m)
	}
}
