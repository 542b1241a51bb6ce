package server

import (
	"context"
	"net/http"

	"github.com/toolgate/toolgate/gateway/mcpapi"
	"github.com/toolgate/toolgate/internal/app/catalog"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/mcptool"
)

func (s *server) serveMCP(mux *http.ServeMux) {
	endpoint := mcpapi.New(s.gateway, s.admin.Editor(), mcpUpstreams{s.catalog}, Version())
	endpoint.Challenge = s.mcpChallenge
	s.listeners.http.RegisterOnShutdown(endpoint.Close)
	// Naming the methods keeps these from clashing with a pattern such as "GET /".
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		mux.Handle(method+" /mcp", endpoint)
		mux.Handle(method+" /mcp/{$}", endpoint)
	}
}

// mcpUpstreams shows /mcp the catalog's MCP servers.
type mcpUpstreams struct{ catalog *catalog.Catalog }

func (u mcpUpstreams) Server(name string) mcpapi.Upstream {
	if server, ok := u.catalog.MCPServers()[name]; ok {
		return mcpUpstream{server, u.catalog}
	}
	return nil
}

// mcpUpstream is one server, for a client of that server alone.
type mcpUpstream struct {
	*mcptool.Server
	catalog *catalog.Catalog
}

func (u mcpUpstream) ListFor(ctx context.Context, attempt tools.Attempt) map[string]bool {
	offered := u.Server.ListFor(ctx, attempt)
	u.catalog.AwaitNames(ctx, tools.MCPKind+u.Name)
	return offered
}

func (u mcpUpstreams) Clients() *mcpwire.Clients { return &u.catalog.Clients }

func (u mcpUpstreams) Refresh(ctx context.Context, inDoubt bool) {
	u.catalog.Refresh(ctx, "", inDoubt)
}

func (u mcpUpstreams) RootsChanged(caller tools.Caller) {
	for _, server := range u.catalog.MCPServers() {
		server.RootsChanged(caller)
	}
}

func (u mcpUpstreams) Leave(caller tools.Caller) {
	for _, server := range u.catalog.MCPServers() {
		server.Leave(caller)
	}
}
