package txn

import (
	"context"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const historyLost = "history_lost"

// Setback is how a store came to forget its latest changes.
type Setback struct {
	// Cause is told to the callers of the calls that become unknown, and Detail only to the ledger.
	Cause, Detail string
	// Unplanned means that no operator asked for it, so it is reported until one has resumed the guarded tools.
	Unplanned bool
}

// PauseAfter makes a store that has gone back safe to serve. Every guarded tool is paused, and a guarded call
// that was only waiting its turn becomes unknown: it may have been sent since.
func (r *Runner) PauseAfter(ctx context.Context, setback Setback) error {
	stored, _, err := r.Store.Settings(ctx, 0)
	if err != nil {
		return idempotency.Unavailable(err)
	}
	pause := ledger.Entry{
		Kind: ledger.Configured, Actor: auth.Self.Name, Action: "tool.pause", Tool: settings.AllGuarded, Reason: setback.Cause,
	}
	if setback.Detail != "" {
		pause.Reason += ": " + setback.Detail
	}
	changes := append(settings.PauseChanges(stored, settings.AllGuarded, true), settings.NewBranch(setback.Unplanned))
	err = r.Decide(idempotency.Scope{}, func(tx *Tx) {
		tx.Change.Settings = changes
		if setback.Unplanned {
			tx.Enter(ledger.Entry{Kind: ledger.Configured, Actor: auth.Self.Name, Action: historyLost, Reason: setback.Detail})
		}
		tx.Enter(pause)
	})
	if err != nil {
		return err
	}
	reported := settings.HistoryLost(stored) // by another node, whose escalation may be queued
	mayHaveBeenSent := func(call *idempotency.Call) bool {
		return call.State == idempotency.Queued && call.Effect.Guarded() && (!reported || call.Agent != auth.Self.Name)
	}
	pending := idempotency.Filter{Status: errors.Pending}
	return r.ReviseAll(ctx, pending, mayHaveBeenSent, func(tx *Tx, call *idempotency.Call) {
		out := idempotency.Outcome{Failure: errors.Fail(errors.Interrupted, errors.Unclear, setback.Cause), Sent: true}
		call.Sent = tx.Now()
		call.End(out, tx.Now())
		call.Message = call.Word(ReportOf(call, out))
		tx.Write(call, OutcomeEntry(call, ledger.Ended, auth.Self.Name, out))
	})
}

// ReportLostHistory is PauseAfter for a loss that this node has found, and asks for a person.
func (r *Runner) ReportLostHistory(ctx context.Context, missing string) error {
	const cause = "the store has lost history"
	r.Log.Error(cause+", so guarded tools are paused", "event", historyLost, "detail", missing)
	if err := r.PauseAfter(ctx, Setback{Cause: cause, Detail: missing, Unplanned: true}); err != nil {
		return err
	}
	text := "The gateway's store has lost history: " + missing + ". Guarded tools are paused. See `toolgate status`."
	return r.Decide(idempotency.Scope{}, func(tx *Tx) { tx.escalate(Event{Event: historyLost, Text: text}) })
}
