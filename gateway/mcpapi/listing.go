package mcpapi

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// pageSize is large, because some clients read only the first page.
const pageSize = 1000

// index is every tool, until they next change.
type index struct {
	// tools holds each tool by its own name and alias, and an MCP server's also by its name there.
	tools    func() map[toolKey]*listedTool
	outdated chan struct{}
}

// allToolsPrincipal may use every tool.
var allToolsPrincipal = &auth.Principal{Role: auth.Operator}

type toolKey struct{ server, name string }

// listedTool is a tool with its entry in tools/list, which is made when first needed.
type listedTool struct {
	*tools.Tool
	outputSchema func() jsontext.Value
	entry        func() jsontext.Value // without the name
}

func newIndex(g Gateway) *index {
	return &index{outdated: make(chan struct{}), tools: sync.OnceValue(func() map[toolKey]*listedTool {
		all := map[toolKey]*listedTool{}
		for _, tool := range g.Tools(allToolsPrincipal) {
			l := &listedTool{Tool: tool}
			l.outputSchema, l.entry = sync.OnceValue(l.usableOutputSchema), sync.OnceValue(l.describe)
			all[toolKey{"", tool.Name}], all[toolKey{"", tool.Alias}] = l, l
			if server, ok := strings.CutPrefix(tool.Source, tools.MCPKind); ok {
				all[toolKey{server, tool.UpstreamName}] = l
			}
		}
		return all
	})}
}

// find returns the gateway's name for what a client calls, and the tool if there is one.
// A client of one server also has the gateway's own tools, and no other's.
func (h *Handler) find(server, name string) (string, *listedTool) {
	all := h.index.Load().tools()
	if tool := all[toolKey{server, name}]; tool != nil {
		return tool.Name, tool
	}
	if own := all[toolKey{"", name}]; own != nil && own.Source == tools.BuiltinSource {
		return name, own
	} else if server != "" {
		return server + "/" + name, nil // No tool has such a name.
	}
	return name, nil
}

// namedTool is a tool under the name that one client knows it by.
type namedTool struct {
	name string
	*listedTool
}

// visible returns the tools that a client may use, by name.
func (h *Handler) visible(who *auth.Principal, server string) (list []namedTool) {
	for _, tool := range h.gateway.Tools(who) {
		name := tool.Alias
		if server != "" && tool.Source == tools.MCPKind+server {
			name = tool.UpstreamName
		}
		if own, l := h.find(server, name); l != nil && own == tool.Name {
			list = append(list, namedTool{name, l})
		}
	}
	slices.SortFunc(list, func(a, b namedTool) int { return strings.Compare(a.name, b.name) })
	return list
}

func (s namedTool) json() jsontext.Value {
	return slices.Concat([]byte(`{"name":`), mcpwire.Encode(s.name), []byte(","), s.entry()[1:])
}

func digestOf(list []namedTool) (digest [sha256.Size]byte) {
	hash := sha256.New()
	for _, tool := range list {
		hash.Write(tool.json())
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// relist brings the client's tools up to date, or waits for those of a new server. For a client of one server, it
// returns the names that a direct connection would be offered, or nil if they are not known.
func (h *Handler) relist(ctx context.Context, c *client, inDoubt bool) (offered map[string]bool, _ error) {
	if c.upstream == nil {
		h.upstreams.Refresh(ctx, inDoubt)
		return nil, nil
	}
	if _, err := h.greeting(ctx, c); err != nil || !h.mayUseServer(ctx, c) {
		return nil, err
	}
	return c.upstream.ListFor(ctx, c.attempt(mcpwire.Input{})), nil
}

// hides reports whether a tool is left out of the client's list.
func (c *client) hides(tool namedTool, offered map[string]bool) bool {
	if offered != nil && tool.Source != tools.BuiltinSource {
		return !offered[tool.name]
	}
	return c.Capabilities.Extensions.Apps == nil && tool.AppOnly // Such a client would offer it to its model.
}

func (h *Handler) listTools(ctx context.Context, x *exchange) *mcpwire.Message {
	after, err := base64.RawURLEncoding.DecodeString(x.Cursor)
	if err != nil {
		return x.fail(jsonrpc.CodeInvalidParams, "the cursor is not one that this server gave")
	}
	offered, failure := h.relist(ctx, x.client, false)
	list := h.visible(x.who, x.server)
	if failure != nil && !slices.ContainsFunc(list, func(s namedTool) bool { return s.Source != tools.BuiltinSource }) {
		return x.upstreamFailed(failure)
	}
	list = slices.DeleteFunc(list, func(s namedTool) bool { return s.name <= string(after) || x.hides(s, offered) })
	result := mcpwire.Object{}
	if len(list) > pageSize {
		list = list[:pageSize]
		result["nextCursor"] = mcpwire.Encode(base64.RawURLEncoding.EncodeToString([]byte(list[pageSize-1].name)))
	}
	entries := make([]jsontext.Value, len(list))
	for i, tool := range list {
		entries[i] = tool.json()
	}
	result["tools"] = mcpwire.Encode(entries)
	return x.respond(x.uncached(result))
}
