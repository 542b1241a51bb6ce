package gateway

import (
	"context"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// AllGuarded stands for every guarded tool, now or later, in place of a name to pause or resume.
const AllGuarded = "*"

// The values of a pause setting.
const (
	paused = "paused"
	exempt = "exempt" // from the pause of AllGuarded
)

func (g *Gateway) paused(tool *tools.Tool) bool {
	pauses := g.settings.Load().pauses
	if own, ok := pauses[tool.Name]; ok {
		return own == paused
	}
	return pauses[AllGuarded] == paused && tool.Effect.Guarded()
}

// SetPaused pauses or resumes a tool, or AllGuarded, on every node and across restarts.
func (g *Gateway) SetPaused(ctx context.Context, who *Principal, name string, pause bool, reason string) error {
	reason, err := g.operateOnSettings(ctx, who, reason)
	if err != nil {
		return err
	}
	if name != AllGuarded {
		tool, err := g.Tool(self, name)
		if err != nil {
			return err
		}
		name = tool.Name
	}
	entry, changes := pauseChange(who, g.settings.Load().stored, name, pause, reason)
	return g.set(ctx, entry, changes...)
}

func pauseChange(who *Principal, stored []idempotency.Setting, name string, pause bool, reason string) (ledger.Entry, []idempotency.Setting) {
	action, changes := "tool.resume", []idempotency.Setting{{Kind: pauseSetting, Name: name}}
	for _, s := range stored {
		switch {
		case s.Kind != pauseSetting:
		case name == AllGuarded && s.Value == exempt:
			changes = append(changes, idempotency.Setting{Kind: pauseSetting, Name: s.Name})
		case name != AllGuarded && s.Name == AllGuarded:
			changes[0].Value = exempt
		}
	}
	if pause {
		action, changes[0].Value = "tool.pause", paused
	}
	return toolEntry(who, action, name, reason), changes
}

// SetBreaker holds a tool's breaker open on this node until it is reset, or resets it.
func (g *Gateway) SetBreaker(_ context.Context, who *Principal, name string, open bool, reason string) error {
	reason, err := g.operate(who, reason)
	if err != nil {
		return err
	}
	tool, err := g.Tool(self, name)
	if err != nil {
		return err
	}
	action, apply := "breaker.reset", (*gate).reset
	if open {
		action, apply = "breaker.open", func(t *gate) { t.forced.Store(true) }
	}
	if err := g.enterAlone(toolEntry(who, action, tool.Name, reason)); err != nil {
		return err
	}
	apply(g.gateOf(tool))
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

// Health is whether a tool takes calls on this node.
type Health struct {
	Paused  bool
	Breaker BreakerState
	// OpenUntil is when an open breaker lets a probe through. It is zero if an operator holds it open.
	OpenUntil time.Time
}

// Health returns a tool's health.
func (g *Gateway) Health(tool *tools.Tool) Health {
	health := Health{Paused: g.paused(tool), Breaker: Closed}
	if _, used := g.gates.Load(tool.Name); !used {
		return health
	}
	switch t := g.gateOf(tool); {
	case t.forced.Load():
		health.Breaker = Open
	case t.breaker.Load().State() == gobreaker.StateOpen:
		health.Breaker, health.OpenUntil = Open, t.openUntil()
	case t.breaker.Load().State() == gobreaker.StateHalfOpen:
		health.Breaker = HalfOpen
	}
	return health
}

// Status is how this node is doing, and what waits for a person.
type Status struct {
	Node    string
	Started time.Time
	// NotReady is why calls are not accepted, if they are not.
	NotReady error
	InFlight int
	Backlog  idempotency.Backlog
	Tools    int
	// Troubled has the tools that are paused, or whose breaker is not closed.
	Troubled []*tools.Tool
	Problems []string
}

// Status reports on this node. The backlog is zero if the store is away.
func (g *Gateway) Status(ctx context.Context, who *Principal) (Status, error) {
	if err := who.may(audit); err != nil {
		return Status{}, err
	}
	all := g.registry.All()
	status := Status{
		Node: g.store.Node(), Started: g.started, NotReady: g.Ready(ctx),
		InFlight: int(g.flights.Load()), Tools: len(all), Problems: g.settings.Load().problems,
	}
	backlog, err := g.store.Backlog(ctx)
	if status.Backlog = backlog; status.NotReady == nil {
		status.NotReady = storeError(err)
	}
	for _, tool := range all {
		if g.Health(tool) != (Health{Breaker: Closed}) {
			status.Troubled = append(status.Troubled, tool)
		}
	}
	return status, nil
}
