package mcptool

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

const (
	// maxQuestions is the most requests of a server that are being answered at once in one session.
	maxQuestions = 64
	// clientWait is how long a session waits for its client outside a call.
	clientWait = 2 * time.Second
	// rootsSettling is how long a server gets to check the folders of its roots. No message says that it has.
	rootsSettling = 50 * time.Millisecond
)

// receive handles a message from the server. during is the call on whose HTTP stream it came, or nil.
func (n *session) receive(m *mcpwire.Message, during *call) {
	switch {
	case m.IsResponse():
		if c := n.call(m.ID); c != nil {
			c.awaitRoom(len(m.Result))
			c.finish(outcome{response: m})
		}
	case m.IsRequest():
		n.answerLater(m, during)
	case m.Method == "notifications/progress":
		p := mcpwire.Decode[mcpwire.Progress](m.Params)
		if c := n.call(p.Token); c != nil {
			done, total := n.number(p.Progress, jsontext.Value("0")), n.number(p.Total, nil)
			c.alive(&tools.Progress{Done: done, Total: total, Message: n.secrets.ScrubString(p.Message)})
		}
	case m.Method == mcpwire.ToolsChanged:
		signal(n.stale)
	case m.Method == mcpwire.PromptsChanged ||
		m.Method == mcpwire.ResourcesChanged || m.Method == mcpwire.ResourceUpdated:
		n.broadcast(m)
	case m.Method == mcpwire.LogMessage || m.Method == mcpwire.ElicitationDone:
		if during != nil && during.attempt.Caller.Agent == "" { // It came with a request of the gateway's own.
			during = nil
		}
		n.tellCaller(m, during)
	}
}

// number returns a value that is a number, and no secret. Clients refuse progress with anything else.
func (n *session) number(value, otherwise jsontext.Value) jsontext.Value {
	if n.scrub(value).Kind() != '0' {
		return otherwise
	}
	return value
}

// call finds a running call by its id, which some servers send back as a string.
func (n *session) call(id jsontext.Value) *call {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.calls[string(bytes.Trim(id, `"`))]
}

// answerLater never blocks, since the server may be unable to read until it has finished writing.
func (n *session) answerLater(request *mcpwire.Message, during *call) {
	if n.questions.Add(1) > maxQuestions {
		n.questions.Add(-1)
		return
	}
	if request.Method == "roots/list" && n.firstCaller.Capabilities.Roots != nil {
		n.askedForRoots.Store(true)
	}
	go func() {
		defer n.questions.Add(-1)
		n.post(n.answer(request, during))
	}()
}

func (n *session) answer(request *mcpwire.Message, c *call) *mcpwire.Message {
	if request.Method == "ping" {
		return &mcpwire.Message{ID: request.ID, Result: jsontext.Value("{}")}
	}
	ctx, ask := n.askerFor(request.Method, c)
	if ask == nil {
		return mcpwire.Fail(request.ID, jsonrpc.CodeMethodNotFound,
			"the gateway has no client that can answer this request")
	}
	result, err := ask(ctx, request.Method, n.scrub(request.Params))
	if err != nil {
		return mcpwire.Fail(request.ID, jsonrpc.CodeInternalError, err.Error())
	}
	return &mcpwire.Message{ID: request.ID, Result: result}
}

// askerFor finds who can answer a server's request: the caller of the running call, or else the session's own client.
// For an approved call the client comes first, since its caller has left, and may not be back for a while.
func (n *session) askerFor(method string, c *call) (context.Context, tools.Ask) {
	if c == nil {
		c = n.soleCaller()
	}
	if c == nil || c.attempt.Ask == nil || !n.server.continuationOf(c.attempt).Capabilities.Answers(method) {
		return n.ctx, n.clientAsker(method)
	}
	ask := c.attempt.Ask
	if c.attempt.Approved {
		if client := n.clientAsker(method); client != nil {
			ask = client
		}
	}
	return c.ctx, func(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
		defer c.keepAlive()()
		return ask(ctx, method, params)
	}
}

// clientAsker returns the way to ask the session's stdio client outside any request of its own, or nil.
func (n *session) clientAsker(method string) tools.Ask {
	if n.caller.Client == "" || !n.firstCaller.Legacy || !n.firstCaller.Capabilities.Answers(method) {
		return nil
	}
	// A bridge opens its stream only once it has found the gateway, so the stream may be a moment late.
	for began := time.Now(); time.Since(began) < clientWait && n.ctx.Err() == nil; {
		for _, client := range n.clients() {
			if client.Stream != nil && client.Stream.Ask != nil {
				return client.Stream.Ask
			}
		}
		sleep.For(n.ctx, 10*time.Millisecond)
	}
	return nil
}

// awaitRoots holds a new session's first call back until the server has the roots that it asked for as it started.
// It reports whether the server asked.
func (n *session) awaitRoots() bool {
	if !n.askedForRoots.Load() {
		return false
	}
	for began := time.Now(); n.questions.Load() > 0 && time.Since(began) < clientWait; {
		sleep.For(n.ctx, 2*time.Millisecond)
	}
	sleep.For(n.ctx, rootsSettling)
	return true
}

// soleCaller finds whom a question is for, which stdio does not say. If the running calls
// may be different people's, it is nobody: one person must not be shown another's question.
func (n *session) soleCaller() (found *call) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.calls {
		caller := c.attempt.Caller
		switch {
		case caller.Agent == "":
		case found != nil && (caller.Client == "" || caller != found.attempt.Caller):
			return nil
		default:
			found = c
		}
	}
	return found
}

// keepAlive keeps the idle watchdog from taking a person's thinking for a hung server.
func (c *call) keepAlive() (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-ticks:
				c.alive(nil)
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}
