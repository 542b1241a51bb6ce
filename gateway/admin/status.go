package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Saturation is a token that has used up its share of a resource.
type Saturation = fair.Saturation

// Resources has the name of everything of which a token has a share.
var Resources = slices.Sorted(maps.Keys(fair.Resources))

// Status is how this node is doing, and what waits for a person.
type Status struct {
	Node    string
	Started time.Time
	// NotReady is why calls are not accepted, if they are not.
	NotReady error
	InFlight int
	Backlog  idempotency.Backlog
	// Contradicted has the ids of the calls whose settlement a late reply contradicts, until that is acknowledged.
	Contradicted []string
	Tools        int
	// Troubled has the tools that are paused, or whose breaker is not closed.
	Troubled []*tools.Tool
	Problems []string
	// HistoryLost holds from when the store is found to have gone back until an operator resumes the guarded tools.
	HistoryLost bool
	// Saturated has the shares that tokens have used up in the last minute.
	Saturated []Saturation
	// Space is nil if the store can't be measured just now.
	Space *idempotency.Space
}

// Status reports on this node, as far as the principal's tools go. The backlog is zero if the store is away.
func (a *Admin) Status(ctx context.Context, who *auth.Principal) (Status, error) {
	if err := who.MayAudit(); err != nil {
		return Status{}, err
	}
	records := a.parts.Records
	all := a.gateway.AllTools(who)
	backlog, err := a.backlog(ctx, who)
	status := Status{
		Node: records.Store.Node(), Started: a.started, NotReady: a.gateway.Ready(ctx), Backlog: backlog, Tools: len(all),
		InFlight: int(a.parts.InFlight.Running.Load()),
		Problems: a.problems(who),
	}
	status.HistoryLost = settings.HistoryLost(records.Settings.Current().Stored)
	status.Contradicted = a.Contradicted(who)
	if status.NotReady == nil {
		status.NotReady = idempotency.Unavailable(err)
	}
	if !who.Bounded() {
		status.Saturated = a.parts.Saturation.Recent()
		if space, err := records.Store.Space(ctx); err == nil {
			status.Space = &space
		}
	}
	for _, tool := range all {
		if a.Health(tool) != (Health{Breaker: Closed}) {
			status.Troubled = append(status.Troubled, tool)
		}
	}
	return status, nil
}

// problems may name any tool, token or upstream, so a principal with only some tools is shown none.
func (a *Admin) problems(who *auth.Principal) []string {
	if who.Bounded() {
		return nil
	}
	problems := slices.Concat(a.parts.Records.Settings.Current().Problems, a.parts.Advice())
	if a.Problems != nil {
		problems = append(problems, a.Problems()...)
	}
	return problems
}

// backlog counts the unsettled calls that the principal sees.
func (a *Admin) backlog(ctx context.Context, who *auth.Principal) (backlog idempotency.Backlog, err error) {
	if !who.Bounded() {
		return a.parts.Records.Store.Backlog(ctx)
	}
	view := a.viewOf(who)
	count := func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if view.Call(call) {
				backlog.Add(call)
			}
		}
		return nil
	}
	for _, status := range []errors.Status{errors.Unknown, errors.Pending} {
		if err := a.parts.Records.EachPage(ctx, idempotency.Filter{Status: status}, count); err != nil {
			return idempotency.Backlog{}, err
		}
	}
	return backlog, nil
}
