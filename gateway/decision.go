package gateway

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// decision gathers one atomic change from what it reads. It may be thrown away and made
// again, so it must do nothing that lasts outside its change.
type decision struct {
	idempotency.View
	g      *Gateway
	now    time.Time
	change idempotency.Change
	run    *runs.Run // written only if it is made change.Run
	events []Event
}

// decide commits a decision and tells whoever waits for its calls.
func (g *Gateway) decide(scope idempotency.Scope, decide func(*decision)) error {
	d, err := g.commit(scope, decide)
	if err == nil {
		d.announce()
	}
	return err
}

// commit takes no context: a caller's leaving must not put a commit in doubt.
func (g *Gateway) commit(scope idempotency.Scope, decide func(*decision)) (*decision, error) {
	d := new(decision)
	err := g.store.Update(context.Background(), scope, func(view idempotency.View) idempotency.Change {
		*d = decision{View: view, g: g, now: view.Now()}
		decide(d)
		return d.change
	})
	if err != nil {
		g.storeFailing.Store(true)
	}
	return d, storeError(err)
}

func (d *decision) announce() {
	for _, e := range d.events {
		d.g.notice(e)
	}
	for _, call := range d.change.Calls {
		if call.Status != errors.Pending {
			d.g.rooms.tell(call.ID, call)
		}
		if !call.Due.IsZero() && !call.Due.After(d.now) {
			d.g.wakeSweeper()
		}
	}
}

// revise decides on a copy of a call as it now is, and returns that copy. The change is revise's to write.
func (g *Gateway) revise(call *idempotency.Call, revise func(d *decision, current *idempotency.Call)) (*idempotency.Call, error) {
	var current *idempotency.Call
	err := g.decide(call.Scope(), func(d *decision) {
		current = nil
		if stored := d.Call(call.ID); stored != nil {
			current = new(*stored)
			revise(d, current)
		}
	})
	if err == nil && current == nil {
		err = fmt.Errorf("%w: call %s", ErrNotFound, call.ID)
	}
	return current, err
}

// enterAlone commits entries that depend on nothing.
func (g *Gateway) enterAlone(entries ...ledger.Entry) error {
	return g.decide(idempotency.Scope{}, func(d *decision) { d.enter(entries...) })
}

func (d *decision) enter(entries ...ledger.Entry) {
	d.change.Entries = append(d.change.Entries, entries...)
}

func (d *decision) write(call *idempotency.Call, entries ...ledger.Entry) {
	d.change.Calls = append(d.change.Calls, call)
	d.enter(entries...)
}

// runOf returns the call's run, or nil if it has none. The call's run must be the scope's.
func (d *decision) runOf(call *idempotency.Call) *runs.Run {
	if d.run == nil && call.Run != "" {
		d.run = runs.Continue(d.Run(), call.Agent, call.Run, call.Inferred, d.now)
	}
	return d.run
}

// checkHold returns the refusal of a call whose run has an unknown call to the same tool, and makes that its twin.
func (d *decision) checkHold(call *idempotency.Call) *errors.Report {
	run := d.runOf(call)
	if run == nil || call.Twinless || run.HeldBy(call.Tool) == "" {
		return nil
	}
	call.Twin = run.HeldBy(call.Tool)
	return &errors.Report{Code: errors.OutcomeUnknown}
}

// checkLimits returns the refusal of a step that its run's limits don't allow.
func (d *decision) checkLimits(run *runs.Run, step runs.Step) *errors.Report {
	stop, fresh := run.Admit(step)
	if stop == nil {
		return nil
	}
	if fresh {
		d.stopped(run, stop)
	}
	return &errors.Report{Code: stop.Code, Limit: stop.Reason}
}

// refuse ends a call that was never sent. The report's SideEffect, if set, is a twin's.
func (d *decision) refuse(call *idempotency.Call, step runs.Step, began time.Time, report errors.Report) {
	call.Conclude(errors.Fail(report.Code, errors.Unsent, ""), d.now)
	markRefused(call, report.Code)
	call.SideEffect, call.RetryAfter = cmp.Or(report.SideEffect, errors.None), report.Wait
	d.count(call, step, began, &report)
	call.Message = messageOf(call, report)
}

// count counts a call that has ended in its run. Passing a limit makes its verdict a stop.
func (d *decision) count(call *idempotency.Call, step runs.Step, began time.Time, report *errors.Report) {
	run := d.runOf(call)
	if run == nil || call.Code.Policy().Counter == errors.Uncounted || call.Status == errors.Refused && run.StopOn(step) != nil {
		return
	}
	outcome := runs.Outcome{Began: began, Next: call.Next, Code: call.Code, Answer: binary.BigEndian.Uint64(call.Result.Digest[:])}
	if call.Status != errors.Succeeded {
		outcome.Answer = xxhash.Sum64String(string(call.Code) + report.Cause + report.Extra)
	}
	passed, warning := run.Observe(step, outcome)
	d.change.Run, call.Warning = run, cmp.Or(warning, call.Warning)
	if passed != nil {
		call.Next, report.Limit = errors.Stop, passed.Reason
		d.stopped(run, passed)
	}
}

// stepOf describes a call to its run's limits. The tool and the principal are nil if they are gone.
func (g *Gateway) stepOf(call *idempotency.Call, tool *tools.Tool, who *Principal) runs.Step {
	if call.Run == "" {
		return runs.Step{}
	}
	step := runs.Step{
		Tool: call.Tool, Call: binary.BigEndian.Uint64(call.Same[:]) | 1,
		Read: call.Effect == errors.Read, Limits: g.limitsOf(who),
	}
	if tool != nil {
		own := tool.Limits
		step.Poll, step.Budget = tool.Poll, tool.MaxCallsPerRun
		step.Limits = runs.Limits{
			SameReplans: own.SameReplans, ToolRetries: own.ToolRetries, ToolReplans: own.ToolReplans,
			CycleRounds: own.CycleRounds, RepeatedReads: own.RepeatedReads,
		}.Or(step.Limits)
	}
	return step
}

// storedStep is stepOf for a call whose request is no longer at hand.
func (g *Gateway) storedStep(call *idempotency.Call) runs.Step {
	return g.stepOf(call, g.registry.Lookup(call.Tool), g.principal(call.Agent))
}

func (g *Gateway) limitsOf(who *Principal) runs.Limits {
	limits := g.settings.Load().Limits
	if who != nil {
		limits = who.Limits.Or(limits)
	}
	return limits
}

// storeError translates a store's error, which may be nil.
func storeError(err error) error {
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, idempotency.ErrPageToken):
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return fmt.Errorf("%w: the store failed: %w", ErrUnavailable, err)
}

func (g *Gateway) logError(doing string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		g.log.Error(doing, "error", err)
	}
}
