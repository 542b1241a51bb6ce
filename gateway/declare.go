package gateway

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// sentDefinition is a definition as its caller sent it, and is kept only in memory. The tool that is made from it
// lacks the defaults that are sensitive, and all of them if the operator's tool has a schema.
type sentDefinition struct {
	text     string
	listed   *tools.Tool // the operator's tool under which it was read, or nil
	storable string
	defaults *schema.Schema
}

// toolToBegin returns the tool that a begin is judged by, and stores its definition if that is new.
// With no definition, it is nil if the token has no tool of that name. The defaults are nil if they are the tool's.
func (f *Functions) toolToBegin(
	ctx context.Context, who *auth.Principal, name, definition string,
) (tool *tools.Tool, defaults *schema.Schema, err error) {
	if definition == "" {
		return f.g.toolFor(who, name), nil, nil
	}
	if err := who.MayDeclare(); err != nil {
		return nil, nil, err
	}
	current := f.g.records.Settings.Current()
	listed := current.Listed(name)
	if listed != nil {
		name = listed.Name
	}
	if !who.MayUse(&tools.Tool{Name: name}) {
		return nil, nil, fmt.Errorf("%w: %q is not among this token's tools",
			errors.ErrForbidden, label.Text(f.g.records.Secrets, name, MaxLabel))
	}
	if err := checkNotHosted(listed); err != nil {
		return nil, nil, err
	}
	if listed == nil || listed.InputSchema == nil {
		if tool := current.KnownFunction(who.Name, name, definition, listed); tool != nil {
			return tool, nil, nil
		}
	}
	if len(definition) > settings.MaxDefinition {
		return nil, nil, fmt.Errorf("%w: the definition is over %d bytes", errors.ErrTooLarge, settings.MaxDefinition)
	}
	id := tools.DeclaredID(who.Name, name)
	sent := f.readDefinition(id, definition, listed)
	if tool = current.KnownFunction(who.Name, name, sent.storable, listed); tool == nil {
		if tool, err = f.declare(ctx, who, name, sent.storable, listed); err != nil {
			return nil, nil, err
		}
	}
	f.sent.Store(id, sent)
	return tool, sent.defaults, nil
}

func (f *Functions) readDefinition(id, text string, listed *tools.Tool) *sentDefinition {
	latest, _ := f.sent.Load(id)
	if sent, ok := latest.(*sentDefinition); ok && sent.text == text && sent.listed == listed {
		return sent
	}
	return &sentDefinition{text, listed, tools.WithoutSensitiveDefaults(text, listed), tools.DefaultsIn(text)}
}

func checkNotHosted(tool *tools.Tool) error {
	if tool == nil || tool.Function != nil {
		return nil
	}
	return fmt.Errorf("%w: the name %s is held by a tool that the gateway runs itself (%s): call that, or use another name",
		errors.ErrConflict, tool.Name, tool.Source)
}

// declare compiles and stores a definition. Its identity is in the store before any call is made under it.
func (f *Functions) declare(
	ctx context.Context, who *auth.Principal, name, definition string, listed *tools.Tool,
) (*tools.Tool, error) {
	records := f.g.records
	if records.Secrets.ScrubString(name+" "+definition) != name+" "+definition {
		return nil, fmt.Errorf("%w: the definition holds a configured secret, and would be stored", errors.ErrInvalid)
	}
	tool, err := tools.Declare(who.Name, name, definition, listed)
	if err != nil {
		return nil, fmt.Errorf("%w: definition: %w", errors.ErrInvalid, err)
	}

	if err := f.declaring.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.declaring.Release(1)
	if err := records.Settings.Refresh(ctx); err != nil {
		return nil, err
	}
	current := records.Settings.Current()
	if known := current.KnownFunction(who.Name, name, definition, listed); known != nil {
		return known, nil
	}
	changes, err := current.DeclareChanges(tool, definition)
	if err != nil {
		return nil, err
	}
	return tool, records.Set(ctx, changes, ledger.Entry{
		Kind: ledger.Configured, Actor: who.Name, Agent: who.Name, Action: "tool.declare", Tool: name,
		Arguments: records.Payload(string(tool.Shown())),
	})
}
