package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
)

// Run is a run with the stops and holds that are in force.
type Run struct {
	*runs.Run
	Holds []runs.Hold
}

// Version changes when the run gains or loses a stop or a hold, which is what resuming it lifts.
func (r Run) Version() string {
	var parts []string
	for _, stop := range r.Stops {
		parts = append(parts, fmt.Sprint(stop.Tool, stop.Call, stop.At))
	}
	for _, hold := range r.Holds {
		parts = append(parts, hold.Call)
	}
	slices.Sort(parts)
	return digestOf(strings.Join(parts, "\n"))
}

// GetRun returns a run and its handover. Where several have that name, the agent and the principal's user say which.
func (a *Admin) GetRun(ctx context.Context, who *auth.Principal, agent, name string) (Run, runs.Handover, error) {
	run, err := a.findRun(ctx, who, agent, name)
	if err != nil {
		return Run{}, runs.Handover{}, err
	}
	handover, err := a.gateway.Handover(ctx, who, run.ID())
	if err != nil {
		return Run{}, runs.Handover{}, err
	}
	seen, err := a.runAsSeen(ctx, a.viewOf(who), run)
	return Run{seen, handover.Holds}, handover, err
}

// findRun returns the run that has exactly this agent, user and name, or else the only one that fits.
func (a *Admin) findRun(ctx context.Context, who *auth.Principal, agent, name string) (*runs.Run, error) {
	if name == "" {
		return nil, fmt.Errorf("%w: a run must be named", errors.ErrInvalid)
	}
	var found []*runs.Run
	filter := idempotency.RunFilter{Agent: agent, Name: name}
	for {
		page, err := a.storedRuns(ctx, who, filter)
		if err != nil {
			return nil, err
		}
		for _, run := range page.Items {
			if run.ID() == who.RunOf(agent, name) {
				return run, nil
			}
		}
		found, filter.PageToken = append(found, page.Items...), page.Next
		if page.Next == "" {
			break
		}
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%w: no run is named %q",
			errors.ErrNotFound, label.Text(a.parts.Records.Secrets, name, label.Max))
	case len(found) == 1:
		return found[0], nil
	case found[0].Agent == found[1].Agent:
		return nil, fmt.Errorf("%w: several users of %s have a run of that name, so give the user",
			errors.ErrInvalid, found[0].Agent)
	}
	return nil, fmt.Errorf("%w: %s and %s both have a run of that name, so give the agent",
		errors.ErrInvalid, found[0].Agent, found[1].Agent)
}

func (a *Admin) storedRuns(
	ctx context.Context, who *auth.Principal, filter idempotency.RunFilter,
) (page idempotency.Page[*runs.Run], err error) {
	filter.Agent, filter.User, err = who.Narrow(filter.Agent)
	if err != nil {
		return page, err
	}
	filter.PageSize, err = pageSize(filter.PageSize)
	if err != nil {
		return page, err
	}
	stored, err := a.parts.Records.Store.Runs(ctx, filter)
	if err != nil {
		return page, idempotency.Unavailable(err)
	}
	page.Next = stored.Next
	view := a.viewOf(who)
	for _, run := range stored.Items {
		seen, err := a.sees(ctx, view, run)
		if err != nil {
			return page, err
		}
		if seen {
			page.Items = append(page.Items, run.At(time.Now()))
		}
	}
	return page, nil
}

// sees reports whether a run is the principal's own, or has called one of its tools.
func (a *Admin) sees(ctx context.Context, view auth.View, run *runs.Run) (bool, error) {
	if !view.Who.Bounded() || view.Who.Owns(run.Agent, run.User) {
		return true, nil
	}
	return a.hasCall(ctx, run, view.Call)
}

// errFound ends a search of a run's calls.
var errFound = errors.New("a call was found")

func (a *Admin) hasCall(ctx context.Context, run *runs.Run, wanted func(*idempotency.Call) bool) (bool, error) {
	filter := idempotency.Filter{Agent: run.Agent, User: &run.User, Run: run.Name}
	err := a.parts.Records.EachPage(ctx, filter, func(calls []*idempotency.Call) error {
		if slices.ContainsFunc(calls, wanted) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// ListRuns lists runs, most recently changed first. The filter's user is the principal's.
func (a *Admin) ListRuns(
	ctx context.Context, who *auth.Principal, filter idempotency.RunFilter,
) (idempotency.Page[Run], error) {
	stored, err := a.storedRuns(ctx, who, filter)
	page := idempotency.Page[Run]{Next: stored.Next, Items: make([]Run, len(stored.Items))}
	if err != nil || len(stored.Items) == 0 {
		return page, err
	}
	view := a.viewOf(who)
	byID := make(map[runs.ID]*Run, len(stored.Items))
	for i, run := range stored.Items {
		page.Items[i].Run, err = a.runAsSeen(ctx, view, run)
		if err != nil {
			return page, err
		}
		byID[run.ID()] = &page.Items[i]
	}
	unknown := idempotency.Filter{Status: errors.Unknown, Agent: filter.Agent, Run: filter.Name}
	return page, a.parts.Records.EachPage(ctx, unknown, func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if run := byID[call.RunID()]; run != nil && view.Call(call) {
				run.Holds = append(run.Holds, call.Holds(run.Run, time.Now())...)
			}
		}
		return nil
	})
}

// ResumeRun lifts a run's stops and holds, and refills its budgets.
func (a *Admin) ResumeRun(ctx context.Context, who *auth.Principal, agent, name, reason string) (Run, error) {
	return a.ResumeRunAsSeen(ctx, who, agent, name, "", reason)
}

var errRunChanged = fmt.Errorf("%w: the run has changed, so it was not resumed; look at it again", errors.ErrConflict)

// ResumeRunAsSeen is ResumeRun, refused unless the run still has the Version that the operator saw, if that is given.
func (a *Admin) ResumeRunAsSeen(ctx context.Context, who *auth.Principal, agent, name, version, reason string) (Run, error) {
	reason, err := a.operate(who, reason)
	if err != nil {
		return Run{}, err
	}
	run, err := a.findRun(ctx, who, agent, name)
	if err != nil {
		return Run{}, err
	}
	if err := a.checkWhollySeen(ctx, a.viewOf(who), run); err != nil {
		return Run{}, err
	}
	if version != "" {
		handover, err := a.gateway.Handover(ctx, who, run.ID())
		if err != nil {
			return Run{}, err
		}
		if (Run{a.viewOf(who).Run(run), handover.Holds}).Version() != version {
			return Run{}, errRunChanged
		}
	}
	wasChecked := who.Bounded() || version != ""
	entry := configured(who, "run.resume", reason)
	entry.Agent, entry.User, entry.Run = run.Agent, run.User, run.Name
	var resumed *runs.Run
	err = a.parts.Records.Decide(idempotency.Scope{Run: run.ID()}, func(tx *txn.Tx) {
		resumed = nil
		if now := tx.Run(); wasChecked && now != nil && now.Updated != run.Updated {
			return
		}
		resumed = runs.Continue(tx.Run(), run.ID(), run.Inferred, tx.Now())
		resumed.Resume()
		tx.Change.Run = resumed
		tx.Enter(entry)
	})
	if err == nil && resumed == nil {
		err = errRunChanged
	}
	return Run{Run: resumed}, err
}

// checkWhollySeen refuses a run that has called others' tools, since resuming lifts their holds and refills their budgets.
func (a *Admin) checkWhollySeen(ctx context.Context, view auth.View, run *runs.Run) error {
	if !view.Who.Bounded() {
		return nil
	}
	unseen := func(call *idempotency.Call) bool { return !view.Call(call) && !auth.ReachedNoTool(call) }
	found, err := a.hasCall(ctx, run, unseen)
	if found {
		return fmt.Errorf("%w: the run has also called tools that are not this token's", errors.ErrForbidden)
	}
	return err
}
