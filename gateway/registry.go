package gateway

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// Tools lists by name the tools that the principal may use.
func (g *Gateway) Tools(who *Principal) []*tools.Tool {
	all := g.registry.All()
	if who.Tools == nil {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(tool *tools.Tool) bool { return !who.mayUse(tool) })
}

// Tool returns a tool that the principal may use.
func (g *Gateway) Tool(who *Principal, name string) (*tools.Tool, error) {
	if tool := g.toolFor(who, name); tool != nil {
		return tool, nil
	}
	return nil, fmt.Errorf("%w: no tool is named %q", ErrNotFound, g.storable(name, MaxLabel))
}

// OnToolsChange calls changed after each change to the tools, until it is cancelled.
func (g *Gateway) OnToolsChange(changed func()) (cancel func()) { return g.registry.Subscribe(changed) }

// PutTool registers a tool, or replaces one that was registered. Running calls finish under the old definition.
func (g *Gateway) PutTool(ctx context.Context, who *Principal, name, definition, reason string) (*tools.Tool, error) {
	reason, err := g.operateOnSettings(ctx, who, reason)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(definition) {
		return nil, fmt.Errorf("%w: the definition is not UTF-8", ErrInvalid)
	}
	if g.secrets.ScrubString(definition) != definition {
		return nil, fmt.Errorf("%w: the definition holds a secret's value, and would be stored; write ${NAME} in its place", ErrInvalid)
	}
	tool, err := g.buildTool(name, []byte(definition))
	if err == nil {
		err = g.registry.CheckLinks(tool)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	entry := configured(who, "tool.apply", reason)
	entry.Tool, entry.Arguments = name, g.payloadOf(string(tool.Shown()))
	if err := g.set(ctx, entry, idempotency.Setting{Kind: toolSetting, Name: name, Value: definition}); err != nil {
		return nil, err
	}
	return g.Tool(self, name)
}

// DeleteTool removes a registered tool. The keys of its calls still replay.
func (g *Gateway) DeleteTool(ctx context.Context, who *Principal, name, reason string) error {
	reason, err := g.operateOnSettings(ctx, who, reason)
	if err != nil {
		return err
	}
	stored := func(s idempotency.Setting) bool { return s.Kind == toolSetting && s.Name == name }
	if !slices.ContainsFunc(g.settings.Load().stored, stored) {
		tool, err := g.Tool(self, name)
		if err != nil {
			return err
		}
		return fmt.Errorf("%w: %s comes from the configuration (%s), so remove it there", ErrConflict, name, tool.Source)
	}
	return g.set(ctx, toolEntry(who, "tool.remove", name, reason), idempotency.Setting{Kind: toolSetting, Name: name})
}

func toolEntry(who *Principal, action, tool, reason string) ledger.Entry {
	entry := configured(who, action, reason)
	entry.Tool = tool
	return entry
}
