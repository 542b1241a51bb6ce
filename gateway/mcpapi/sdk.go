package mcpapi

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// delegated is what the SDK's handlers are told of a request.
type delegated struct {
	*client
	// request ends when the client hangs up.
	request context.Context
}

type delegatedKey struct{}

func (h *Handler) newSDK() http.Handler {
	server := mcp.NewServer(h.identity, &mcp.ServerOptions{Capabilities: toolsOnly()})
	server.AddReceivingMiddleware(h.intercept)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: gateway.MaxRequest,
	})
}

func toolsOnly() *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}}
}

func (h *Handler) delegate(w http.ResponseWriter, r *http.Request, c *client, m *mcpwire.Message, body []byte) {
	if m.Method == "initialize" {
		hello := mcpwire.Decode[struct {
			Capabilities mcpwire.Capabilities `json:"capabilities"`
			Info         clientInfo           `json:"clientInfo"`
		}](m.Params)
		c.clientFeatures = featuresOf(hello.Info, hello.Capabilities)
		w.Header().Set(mcpwire.SessionHeader, c.newSession())
	} else if !c.modern && !slices.Contains(Methods(), m.Method) { // The SDK would answer 400, which ends some clients' connections.
		response := mcpwire.Fail(m.ID, jsonrpc.CodeMethodNotFound, "the gateway does not serve this method")
		(&reply{w: w}).finish(response, false)
		return
	}
	r = r.WithContext(context.WithValue(r.Context(), delegatedKey{}, delegated{c, r.Context()}))
	r.Body = io.NopCloser(bytes.NewReader(body))
	h.sdk.ServeHTTP(w, r)
}

// Methods lists the requests that the endpoint serves.
func Methods() []string {
	own := []string{"initialize", "ping", "server/discover", "subscriptions/listen", "tools/call", "tools/list"}
	return slices.AppendSeq(own, maps.Keys(forwarded))
}

func (h *Handler) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		d := ctx.Value(delegatedKey{}).(delegated)
		switch method {
		case "tools/call", "tools/list", "subscriptions/listen": // newExchange declined it, and the SDK has no tools.
			return nil, &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: "the request's headers and _meta disagree"}
		}
		result, err := next(ctx, method, request)
		switch r := result.(type) {
		case *mcp.InitializeResult:
			if err == nil {
				r.Capabilities, r.Instructions = h.capabilitiesFor(d.request, d.client)
			}
		case *mcp.DiscoverResult:
			if err == nil {
				r.Capabilities, r.Instructions = h.capabilitiesFor(d.request, d.client)
				r.CacheScope = "private"
			}
		}
		return result, err
	}
}

// capabilitiesFor is what a client is told at its start. A broken server is explained when its tools are listed.
func (h *Handler) capabilitiesFor(ctx context.Context, c *client) (_ *mcp.ServerCapabilities, instructions string) {
	if c.upstream == nil {
		return toolsOnly(), ""
	}
	greeting, _ := h.greeting(ctx, c)
	passed := mcpwire.Object{"tools": mcpwire.Encode(toolsOnly().Tools)}
	for _, name := range forwarded {
		if value := greeting.Capabilities[name]; value != nil {
			passed[name] = value
		}
	}
	if extensions := mcpwire.Decode[mcpwire.Extensions](greeting.Capabilities["extensions"]); extensions.Apps != nil {
		passed["extensions"] = mcpwire.Encode(extensions)
	}
	return new(mcpwire.Decode[mcp.ServerCapabilities](mcpwire.Encode(passed))), greeting.Instructions
}
