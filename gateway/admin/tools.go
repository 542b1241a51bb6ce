package admin

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// PutTool registers a tool, or replaces one that was registered. Running calls finish under the old definition.
func (a *Admin) PutTool(ctx context.Context, who *auth.Principal, name, definition, reason string) (*tools.Tool, error) {
	reason, err := a.beginOnSettings(ctx, who.MayAdminister(), reason)
	if err != nil {
		return nil, err
	}
	tool, err := a.build(name, definition)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errors.ErrInvalid, err)
	}
	records := a.parts.Records
	entry := toolEntry(who, "tool.apply", name, reason)
	entry.Arguments = records.Payload(string(tool.Shown()))
	registration := []idempotency.Setting{{Kind: settings.ToolSetting, Name: name, Value: definition}}
	if err := records.Set(ctx, registration, entry); err != nil {
		return nil, err
	}
	records.LogError("catching up with the tools", a.parts.ToolWatcher.RunOnce(ctx))
	return a.gateway.Tool(auth.Self, name)
}

func (a *Admin) build(name, definition string) (*tools.Tool, error) {
	records := a.parts.Records
	if !utf8.ValidString(definition) {
		return nil, errors.New("the definition is not UTF-8")
	}
	if records.Secrets.ScrubString(definition) != definition {
		return nil, errors.New("the definition holds a secret's value, and would be stored; write ${NAME} in its place")
	}
	tool, err := records.Settings.BuildTool(name, []byte(definition))
	if err != nil {
		return nil, err
	}
	return tool, records.Settings.Registry.CheckLinks(tool)
}

// DeleteTool removes a registered tool, and what tokens have declared under its name. The keys of its calls still replay.
func (a *Admin) DeleteTool(ctx context.Context, who *auth.Principal, name, reason string) error {
	reason, err := a.beginOnSettings(ctx, who.MayAdminister(), reason)
	if err != nil {
		return err
	}
	registers := func(s idempotency.Setting) bool { return s.Kind == settings.ToolSetting && s.Name == name }
	current := a.parts.Records.Settings.Current()
	removal := current.UndeclareChanges(name)
	if slices.ContainsFunc(current.Stored, registers) {
		removal = append(removal, idempotency.Setting{Kind: settings.ToolSetting, Name: name})
	}
	if len(removal) == 0 {
		tool, err := a.gateway.Tool(auth.Self, name)
		if err != nil {
			return err
		}
		return fmt.Errorf("%w: %s comes from the configuration (%s), so remove it there",
			errors.ErrConflict, name, tool.Source)
	}
	return a.parts.Records.Set(ctx, removal, toolEntry(who, "tool.remove", name, reason))
}

func toolEntry(who *auth.Principal, action, tool, reason string) ledger.Entry {
	entry := configured(who, action, reason)
	entry.Tool = tool
	return entry
}
