package catalog

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/mcptool"
)

func (c *Catalog) mcpPlans(file *config.File) (plans []plan) {
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		server := file.MCPServers[name]
		options := mcptool.Options{Name: name, Config: server, Dir: file.Dir, Log: c.log, Clients: &c.Clients}
		options.Doubted, options.SecretsIn = file.Doubted[name], secretsIn
		options.Config.Selection = tools.Selection{} // A change to these is no reason to restart the server.
		if c.dataDir != "" {
			options.Cache, options.Logins = filepath.Join(c.dataDir, "mcp"), datadir.Dir(c.dataDir).Logins()
		}
		plans = append(plans, plan{
			source: tools.MCPKind + name, path: []string{"mcp_servers", name},
			address:   server.URL + tools.ProgramAddress(append([]string{server.Command}, server.Args...), server.Dir, server.Env),
			envelope:  tools.EnvelopeOf("", server.Headers),
			selection: server.Selection, settings: options.Config,
			open: func(_ context.Context, secrets *redact.Secrets, changed func()) (upstream, error) {
				options.Secrets, options.OnChange = secrets, changed
				opened, err := mcptool.New(options)
				return mcpUpstream{opened}, err
			},
		})
	}
	return plans
}

// secretsIn sorts an editor's variable as an import would.
func secretsIn(name, value string) (secret, doubted []string) {
	switch {
	case config.IsPlainVariable(name, value):
		return nil, nil
	case config.IsSecret(name, value):
		return config.SecretParts(value), nil
	}
	return nil, config.SecretParts(value)
}

type mcpUpstream struct{ *mcptool.Server }

func (u mcpUpstream) Offers() ([]tools.Offer, []tools.Skipped) { return u.Server.Offers(), nil }

// Refresh waits a short while for the MCP server of one source, or with none for all, to be listed again if that is due.
func (c *Catalog) Refresh(ctx context.Context, source string, inDoubt bool) {
	var refreshing sync.WaitGroup
	for name, server := range c.MCPServers() {
		if source == "" || source == tools.MCPKind+name {
			refreshing.Go(func() { server.Refresh(ctx, inDoubt) })
		}
	}
	refreshing.Wait()
	if source == "" && ctx.Err() == nil { // the caller is about to read the tools, and has waited for every new server
		c.release()
	}
}

// MCPServers returns the MCP servers in service, by name.
func (c *Catalog) MCPServers() map[string]*mcptool.Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := make(map[string]*mcptool.Server)
	for _, s := range c.sources {
		if u, ok := s.upstream.(mcpUpstream); ok {
			servers[u.Name] = u.Server
		}
	}
	return servers
}
