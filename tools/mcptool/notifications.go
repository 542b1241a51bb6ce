package mcptool

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
)

// clients returns the MCP clients that use the session.
func (n *session) clients() []mcpwire.Client {
	if n.caller.Agent == "" && !n.server.Config.Shared { // It only lists the tools.
		return nil
	}
	caller := mcpwire.ClientID{Agent: n.caller.Agent, Process: n.caller.Client, User: n.caller.User}
	return n.server.Clients.Using(n.server.Name, caller)
}

// broadcast sends a notification to the session's clients. Each one's stream drops what it did not ask for.
func (n *session) broadcast(m *mcpwire.Message) {
	clean := &mcpwire.Message{Method: m.Method}
	if m.Params != nil {
		clean.Params = mcpwire.WithSubscription(n.scrub(fixEncoding(m.Params)), nil)
	}
	for _, client := range n.clients() {
		if client.Stream != nil {
			client.Stream.Notify(clean)
		}
	}
}

// tellCaller passes on a notification that is for one caller's eyes: with the call that it came in, if that is known,
// and else only if the session is one stdio client's own.
func (n *session) tellCaller(m *mcpwire.Message, c *call) {
	if c == nil {
		c = n.soleCaller()
	}
	if c != nil && c.attempt.Ask != nil && !c.attempt.Approved {
		_, _ = c.attempt.Ask(c.ctx, m.Method, n.scrub(fixEncoding(m.Params)))
	} else if n.caller.Client != "" {
		n.broadcast(m)
	}
}

// subscribedURIs returns the resources that the session's clients have subscribed to.
func (n *session) subscribedURIs() (uris []string) {
	for _, client := range n.clients() {
		uris = append(uris, client.Resources...)
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

// subscribe asks a server that has just started for the notifications that the gateway and its clients want.
func (n *session) subscribe() {
	if n.modern() {
		n.keepOpen(n.listenOnce)
		return
	}
	n.link.listen()
	// These repeat what clients asked of an earlier session. A refusal was reported to them then.
	for _, uri := range n.subscribedURIs() {
		_, _ = ask[struct{}](n.ctx, n, "resources/subscribe", mcpwire.Object{"uri": mcpwire.Encode(uri)})
	}
	for _, client := range n.clients() {
		if client.LogLevel != "" && n.greeting.Capabilities["logging"] != nil {
			_, _ = ask[struct{}](n.ctx, n, "logging/setLevel", mcpwire.Object{"level": mcpwire.Encode(client.LogLevel)})
			break
		}
	}
}

// listenOnce holds a modern server's subscription open, and renews it whenever the clients' resources change.
func (n *session) listenOnce() (again bool) {
	offered := mcpwire.Decode[mcp.ServerCapabilities](mcpwire.Encode(n.greeting.Capabilities))
	var listen mcpwire.Listen
	wanted := &listen.Notifications
	wanted.Tools = offered.Tools != nil && offered.Tools.ListChanged
	wanted.Prompts = offered.Prompts != nil && offered.Prompts.ListChanged
	wanted.Resources = offered.Resources != nil && offered.Resources.ListChanged
	for n.ctx.Err() == nil {
		wanted.URIs = n.subscribedURIs()
		ctx, cancel := context.WithCancel(n.ctx)
		ended := make(chan error, 1)
		if !listen.IsEmpty() {
			go func(params mcpwire.Object) {
				_, err := ask[struct{}](ctx, n, "subscriptions/listen", params)
				ended <- err
			}(mcpwire.Decode[mcpwire.Object](mcpwire.Encode(listen)))
		}
		select {
		case err := <-ended:
			cancel()
			_, refused := errors.AsType[mcpwire.Fault](err)
			return !refused
		case <-n.resubscribe:
		case <-ctx.Done():
		}
		cancel()
	}
	return false
}

// translate answers a legacy client's request that the modern revision has replaced, or returns nil.
func (n *session) translate(method string) *mcpwire.Message {
	if !n.modern() {
		return nil
	}
	switch method {
	case "resources/subscribe", "resources/unsubscribe":
		signal(n.resubscribe)
	case "logging/setLevel": // The level goes with each request instead.
	default:
		return nil
	}
	return &mcpwire.Message{Result: jsontext.Value("{}")}
}

// keepOpen runs a stream of notifications in the background, and again with backoff while it asks to be.
func (n *session) keepOpen(stream func() (again bool)) {
	n.server.running.Go(func() {
		wait := time.Second
		for stream() && sleep.For(n.ctx, wait) {
			signal(n.stale) // The tools may have changed while no stream was open.
			wait = min(2*wait, time.Minute)
		}
	})
}

// signal wakes whoever waits on a channel with room for one, and never blocks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
