package mcpapi

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors/classify"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// forwarded holds the requests that pass to a client's one server, each with the capability that offers it.
var forwarded = map[string]string{
	"resources/list": "resources", "resources/templates/list": "resources", "resources/read": "resources",
	"prompts/list": "prompts", "prompts/get": "prompts", "completion/complete": "completions",
	"resources/subscribe": "resources", "resources/unsubscribe": "resources", "logging/setLevel": "logging",
}

// mayUseWholeServer reports whether the client may have all of its server, and not only tools.
// A resource can show what any tool can, so a token that is denied one of them gets none.
func (h *Handler) mayUseWholeServer(c *client) bool {
	if mayCall := c.who.MayCall() == nil; !mayCall || !c.who.Bounded() {
		return mayCall
	}
	allowed := h.countTools(c.who, c.server)
	return allowed > 0 && allowed == h.countTools(allToolsPrincipal, c.server)
}

// mayUseServer reports whether the client may use any tool of its server. If not, the server is not started for it,
// and it is not told why the server fails, which could quote the server's stderr.
func (h *Handler) mayUseServer(ctx context.Context, c *client) bool {
	if mayCall := c.who.MayCall() == nil; !mayCall || !c.who.Bounded() {
		return mayCall
	}
	if h.countTools(allToolsPrincipal, c.server) == 0 {
		h.upstreams.Refresh(ctx, false)
	}
	return h.countTools(c.who, c.server) > 0
}

func (h *Handler) countTools(who *auth.Principal, server string) (n int) {
	for _, tool := range h.gateway.Tools(who) {
		if name, ok := strings.CutPrefix(tool.Source, tools.MCPKind); ok && name == server {
			n++
		}
	}
	return n
}

// greeting is what the client's server says of itself, as far as the client may know it.
func (h *Handler) greeting(ctx context.Context, c *client) (mcpwire.Greeting, error) {
	if !h.mayUseServer(ctx, c) {
		return mcpwire.Greeting{}, nil
	}
	greeting, err := c.upstream.Greet(ctx, c.attempt(mcpwire.Input{}))
	if !h.mayUseWholeServer(c) {
		greeting = mcpwire.Greeting{}
	}
	return greeting, err
}

// noteSetting records a request that changes which notifications the client gets.
// It returns a response if the request must not go on to the server.
func (h *Handler) noteSetting(x *exchange) *mcpwire.Message {
	switch x.Method {
	case "logging/setLevel":
		level := levelOf(x.Params)
		if !slices.Contains(logLevels, level) {
			return x.fail(jsonrpc.CodeInvalidParams, "the level must be one of "+strings.Join(logLevels, ", "))
		}
		h.clients.Update(x.id(), func(state *mcpwire.Client) { state.LogLevel = level })
	case "resources/subscribe":
		if !h.setSubscribed(x.client, x.URI, true) {
			return x.fail(jsonrpc.CodeInvalidParams, "the URI is too long, or the client has too many subscriptions")
		}
	case "resources/unsubscribe":
		h.setSubscribed(x.client, x.URI, false)
		for _, other := range h.clients.Using(x.server, mcpwire.ClientID{}) { // It may share the server's session.
			if slices.Contains(other.Resources, x.URI) {
				return x.respond(mcpwire.Object{})
			}
		}
	}
	return nil
}

// forward is the sendFunc of the forwarded methods.
func (h *Handler) forward(ctx context.Context, x *exchange, pending *pendingRequest, input mcpwire.Input) outcome {
	greeting, err := h.greeting(ctx, x.client)
	if err != nil {
		return outcome{response: x.upstreamFailed(err)}
	}
	if capability := forwarded[x.Method]; greeting.Capabilities[capability] == nil {
		text := "this server does not offer " + capability + " to this token"
		return outcome{response: x.fail(jsonrpc.CodeMethodNotFound, text)}
	}
	if response := h.noteSetting(x); response != nil {
		return outcome{response: response}
	}
	attempt := x.attempt(input)
	attempt.Ask = pending.ask
	response, err := x.upstream.Forward(ctx, attempt, x.Method, x.Of(x.Method), objectOr(x.Params))
	if err != nil {
		return outcome{response: x.upstreamFailed(err)}
	}
	result := objectOr(response.Result)
	wantsInput := string(result["resultType"]) == `"input_required"`
	switch {
	case response.Error != nil || wantsInput && x.modern:
		return outcome{response: response}
	case wantsInput:
		wanted := mcpwire.Decode[mcpwire.InputRequired](response.Result)
		return outcome{x.fail(jsonrpc.CodeInternalError, "the server needs input that this client did not give"), &wanted}
	case strings.HasSuffix(x.Method, "/list") || x.Method == "resources/read":
		result = x.uncached(result)
	}
	return outcome{response: x.respond(result)}
}

func (x *exchange) upstreamFailed(err error) *mcpwire.Message {
	return x.fail(jsonrpc.CodeInternalError, x.server+" can't be reached: "+classify.Transport(err, false).Cause)
}
