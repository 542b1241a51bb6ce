package txn

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// Tx gathers one atomic change from what it reads. It may be thrown away and made again,
// so a decision must do nothing that lasts outside it.
type Tx struct {
	idempotency.View
	Change idempotency.Change

	runner    *Runner
	now       time.Time
	originals []*idempotency.Call // of the copies that it has handed out
	run       *runs.Run           // written only if it is made Change.Run
	events    []Event
	// tallies are the scope's. unnamedTallies are any others that the decision has asked for, which voids it.
	tallies, unnamedTallies []idempotency.IndexKey
}

// Now is the time of the decision, on the store's clock.
func (tx *Tx) Now() time.Time { return tx.now }

// Load returns a copy of a stored call to change, or nil if there is none.
func (tx *Tx) Load(id string) *idempotency.Call {
	if stored := tx.Call(id); stored != nil {
		return tx.Copy(stored)
	}
	return nil
}

// Copy returns a copy of a call to change. Any other call that is written counts as new.
func (tx *Tx) Copy(call *idempotency.Call) *idempotency.Call {
	tx.originals = append(tx.originals, call)
	return new(*call)
}

// Write adds a call, and entries about it, to the change.
func (tx *Tx) Write(call *idempotency.Call, entries ...ledger.Entry) {
	tx.Change.Calls = append(tx.Change.Calls, call)
	tx.Enter(entries...)
}

// Writes reports whether the change has this version of a call.
func (tx *Tx) Writes(call *idempotency.Call) bool { return slices.Contains(tx.Change.Calls, call) }

// Discard drops all that has been decided so far.
func (tx *Tx) Discard() { tx.Change, tx.events = idempotency.Change{}, nil }

// Enter adds entries to the change.
func (tx *Tx) Enter(entries ...ledger.Entry) {
	tx.Change.Entries = append(tx.Change.Entries, entries...)
}

// checkEdges holds every commit to the state machine.
func (tx *Tx) checkEdges() error {
	for _, call := range tx.Change.Calls {
		if err := idempotency.CheckEdge(tx.stateBefore(call), call.State); err != nil {
			return fmt.Errorf("call %s: %w", call.ID, err)
		}
	}
	return nil
}

func (tx *Tx) stateBefore(call *idempotency.Call) idempotency.State {
	from := idempotency.New
	for _, original := range tx.originals {
		if original.ID == call.ID {
			from = original.State
		}
	}
	return from
}

// endsFirst reports whether the change gives a pending call its first ending. A resend's call has ended before.
func (tx *Tx) endsFirst(call *idempotency.Call) bool {
	before := tx.stateBefore(call)
	return !call.State.Pending() && before.Pending() && !before.InDoubt()
}

// Announce tells whoever waits for the committed change.
func (tx *Tx) Announce() {
	for _, event := range tx.events {
		tx.runner.OnEvent(event)
	}
	for _, call := range tx.Change.Calls {
		if tx.endsFirst(call) {
			tx.runner.OnEnd(call)
		}
		if !call.State.Pending() || call.AwaitsCaller() {
			tx.runner.Waiters.Tell(call.ID, call)
		}
		if !call.Due.IsZero() && !call.Due.After(tx.now) {
			tx.runner.Due.Send(call.DueQueue())
		}
	}
}
