package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// SetPaused pauses or resumes a tool, or settings.AllGuarded, on every node and across restarts.
func (a *Admin) SetPaused(ctx context.Context, who *auth.Principal, name string, pause bool, reason string) error {
	refusal := who.MayOperate()
	if name == settings.AllGuarded {
		refusal = who.MayAdminister()
	}
	reason, err := a.beginOnSettings(ctx, refusal, reason)
	if err != nil {
		return err
	}
	current := a.parts.Records.Settings.Current()
	changes := settings.PauseChanges(current.Stored, settings.AllGuarded, pause)
	if name != settings.AllGuarded {
		tool, err := a.toolToControl(who, name)
		if err != nil {
			return err
		}
		if !pause && who.Bounded() && current.PausedWithAll(tool) {
			return fmt.Errorf("%w: every guarded tool is paused, and only an operator of all tools may exempt one",
				errors.ErrForbidden)
		}
		name, changes = tool.Name, current.ToolPauseChanges(tool, pause)
	}
	action := "tool.resume"
	if pause {
		action = "tool.pause"
	}
	return a.parts.Records.Set(ctx, changes, toolEntry(who, action, name, reason))
}

// toolToControl returns one of the principal's tools. read_result is everyone's to use, but not to stop.
func (a *Admin) toolToControl(who *auth.Principal, name string) (*tools.Tool, error) {
	tool, err := a.gateway.Tool(who, name)
	if err == nil && !a.viewOf(who).Tool(tool.Name) {
		return nil, who.MayAdminister()
	}
	return tool, err
}

// SetBreaker holds a tool's breaker open on this node until it is reset, or resets it.
func (a *Admin) SetBreaker(_ context.Context, who *auth.Principal, name string, open bool, reason string) error {
	reason, err := a.operate(who, reason)
	if err != nil {
		return err
	}
	tool, err := a.toolToControl(who, name)
	if err != nil {
		return err
	}
	action, apply := "breaker.reset", (*limiter.Limiter).Reset
	if open {
		action, apply = "breaker.open", (*limiter.Limiter).HoldOpen
	}
	if err := a.parts.Records.Enter(toolEntry(who, action, tool.Name, reason)); err != nil {
		return err
	}
	for _, namesake := range a.parts.Records.Settings.Current().Namesakes(tool) {
		apply(a.parts.Limiters.Of(namesake))
	}
	return nil
}

// BreakerState is where a breaker stands.
type BreakerState string

// The states of a breaker.
const (
	Closed   BreakerState = "closed"
	Open     BreakerState = "open"
	HalfOpen BreakerState = "half_open"
)

var breakerStates = map[gobreaker.State]BreakerState{
	gobreaker.StateClosed: Closed, gobreaker.StateOpen: Open, gobreaker.StateHalfOpen: HalfOpen,
}

// Health is whether a tool takes calls on this node.
type Health struct {
	Paused  bool
	Breaker BreakerState
	// OpenUntil is when an open breaker lets a probe through. It is zero if an operator holds it open.
	OpenUntil time.Time
}

// Health returns a tool's health. Of a function that several tokens have declared, it shows a breaker that is not closed.
func (a *Admin) Health(tool *tools.Tool) Health {
	current := a.parts.Records.Settings.Current()
	health := Health{Paused: current.Paused(tool), Breaker: Closed}
	for _, namesake := range current.Namesakes(tool) {
		if state, until := a.parts.Limiters.State(namesake); state != gobreaker.StateClosed {
			health.Breaker, health.OpenUntil = breakerStates[state], until
		}
	}
	return health
}

// PauseOf returns the entry that says who paused a name, or settings.AllGuarded, and why.
// It is nil if that name is not paused, or the ledger does not say.
func (a *Admin) PauseOf(ctx context.Context, who *auth.Principal, name string) *ledger.Entry {
	if !a.parts.Records.Settings.Current().PausedByName(name) {
		return nil
	}
	const enough = 20 // to get past its breaker's entries
	page, _ := a.Entries(ctx, who, ledger.Query{Kind: ledger.Configured, Tool: name, NewestFirst: true, PageSize: enough})
	for _, entry := range page.Entries {
		switch entry.Action {
		case "tool.pause":
			return &entry
		case "tool.resume": // the gateway has paused it since, for lost history
			return nil
		}
	}
	return nil
}
