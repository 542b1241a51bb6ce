package mcptool

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// call is one request to a server.
type call struct {
	method string
	name   string // the tool, prompt or resource that it names
	params mcpwire.Object
	header http.Header
	// key is set for a tool whose server deduplicates.
	key string
	// attempt is zero for the gateway's own requests.
	attempt tools.Attempt
	// follows means that an earlier request of the same attempt has been sent.
	follows bool
	// input, if set, is what the server has asked for. It replaces the caller's input, which the server has used.
	input *mcpwire.Input
	// renewed means that it has been sent again after a login's token was replaced.
	renewed bool

	ctx     context.Context
	outcome chan outcome
	sent    atomic.Bool
	// cancelled means that the server has been told to stop.
	cancelled atomic.Bool

	// mu keeps the Monitor from being called once the attempt is over.
	mu         sync.Mutex
	over       bool
	progressed bool
}

// postTimeout bounds a message that no caller waits for.
const postTimeout = 10 * time.Second

type outcome struct {
	response *mcpwire.Message
	err      error
}

// do sends the request once and waits for its response.
func (n *session) do(ctx context.Context, c *call) (*mcpwire.Message, error) {
	response, err := n.roundTrip(ctx, c)
	if err == nil && wasStopped(ctx) && !succeeded(response) {
		return nil, tools.ErrStopped
	}
	refused := isStatusError(err) && !needsCredentials(err) || err == nil && response.Error != nil
	if refused && n.server.endpoint != nil && c.attempt.Caller.Agent != "" {
		n.suspect.Store(true)
	}
	return response, err
}

func (n *session) roundTrip(ctx context.Context, c *call) (*mcpwire.Message, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.ctx, c.outcome = ctx, make(chan outcome, 1)
	id := n.register(c)
	defer n.forget(c, id)
	ctx, done := n.outlastStop(ctx, c, id)
	defer done()
	if err := n.link.request(ctx, c, &mcpwire.Message{ID: id, Method: c.method, Params: n.paramsOf(c, id)}); err != nil {
		n.abandon(c, id)
		return nil, err
	}
	var err error
	select {
	case o := <-c.outcome:
		return o.response, o.err
	case <-n.ctx.Done():
		err = context.Cause(n.ctx)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	select {
	case o := <-c.outcome: // It came just before the end.
		return o.response, o.err
	default:
		n.abandon(c, id)
		return nil, err
	}
}

func (n *session) register(c *call) jsontext.Value {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastID++
	id := strconv.FormatInt(n.lastID, 10)
	n.calls[id] = c
	return jsontext.Value(id)
}

func (n *session) forget(c *call, id jsontext.Value) {
	n.mu.Lock()
	delete(n.calls, string(id))
	n.mu.Unlock()
	c.mu.Lock()
	c.over = true
	c.mu.Unlock()
}

// abandon tells the server of a request whose caller has given up. In modern HTTP, hanging up has said so.
func (n *session) abandon(c *call, id jsontext.Value) {
	if !c.sent.Load() || c.ctx.Err() == nil || n.ctx.Err() != nil || n.modern() && n.server.endpoint != nil {
		return
	}
	go func() {
		n.sayCancelled(c, id)
		if n.server.endpoint == nil && c.attempt.Monitor != nil {
			n.endIfHung()
		}
	}()
}

// endIfHung ends a process that has hung, which would otherwise time out every call for good.
// It pings until any response comes. A server that is busy with a caller's request is not taken for hung.
func (n *session) endIfHung() {
	if n.pinging.Swap(true) {
		return
	}
	defer n.pinging.Store(false)
	for n.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(n.ctx, n.server.pingTimeout)
		_, err := n.do(ctx, &call{method: "ping"})
		cancel()
		if err == nil {
			return
		}
		if !n.hasRunningCall(nil) {
			n.end(n.serverFault("stopped answering"))
		}
	}
}

// post sends a message whose loss the server must cope with anyway.
func (n *session) post(m *mcpwire.Message) {
	ctx, cancel := context.WithTimeout(n.ctx, postTimeout)
	defer cancel()
	_ = n.link.post(ctx, m)
}

// paramsOf adds the _meta and the caller's input.
func (n *session) paramsOf(c *call, id jsontext.Value) jsontext.Value {
	caller := n.server.continuationOf(c.attempt)
	if c.input != nil {
		caller.Input = *c.input
	}
	params, meta := mcpwire.Object{}, mcpwire.Object{}
	maps.Copy(params, c.params)
	delete(params, "_meta")
	if !c.attempt.Approved { // A call that waited for approval goes as its approver saw it.
		maps.Copy(meta, caller.Meta)
	}
	if c.attempt.Monitor != nil {
		meta["progressToken"] = id
	}
	if c.attempt.TraceParent != "" {
		meta["traceparent"] = mcpwire.Encode(c.attempt.TraceParent)
	}
	if c.key != "" {
		meta[mcpwire.KeyMeta] = mcpwire.Encode(c.key)
	}
	if n.modern() || c.method == "server/discover" {
		meta[mcp.MetaKeyProtocolVersion] = mcpwire.Encode(mcpwire.Modern)
		meta[mcp.MetaKeyClientCapabilities] = mcpwire.Encode(caller.Capabilities)
		meta[mcp.MetaKeyClientInfo] = clientInfo
		if caller.LogLevel != "" {
			meta[mcp.MetaKeyLogLevel] = mcpwire.Encode(caller.LogLevel)
		}
	}
	if len(meta) > 0 {
		params["_meta"] = mcpwire.Encode(meta)
	}
	if caller.Responses != nil {
		params["inputResponses"] = caller.Responses
	}
	if caller.State != nil {
		params["requestState"] = mcpwire.Encode(caller.State)
	}
	return mcpwire.Encode(params)
}

// sending must come just before the request's first byte.
func (c *call) sending() error {
	if c.attempt.Monitor != nil && !c.follows {
		if err := c.attempt.Monitor.Sending(); err != nil {
			return err
		}
	}
	c.sent.Store(true)
	return nil
}

func (c *call) finish(o outcome) {
	select {
	case c.outcome <- o:
	default: // A server that answers twice is believed the first time.
	}
}

// alive passes on progress. With nil it feeds the watchdog, if progress has started it.
func (c *call) alive(progress *tools.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progressed = c.progressed || progress != nil
	if c.progressed && !c.over && c.attempt.Monitor != nil {
		c.attempt.Monitor.Alive(progress)
	}
}

// hasRunningCall reports whether the server has been sent a caller's request, other than id, that it has yet to answer.
// A server with one thread reads nothing meanwhile.
func (n *session) hasRunningCall(id jsontext.Value) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for other, c := range n.calls {
		if other != string(id) && c.attempt.Caller.Agent != "" && c.sent.Load() {
			return true
		}
	}
	return false
}
