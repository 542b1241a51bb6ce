package gateway

import (
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// record commits an execution's outcome, which is what releases its callers.
// If the store fails, the answer is kept until the store takes it.
func (e *execution) record(out idempotency.Outcome) {
	e.g.trace(BeforeRecord)
	if !e.recordOnce(out) {
		e.g.records.Retry(func() error { return e.commit(out) })
	}
}

// recordTimeout records a guarded call as unknown, while its attempt goes on listening for a late reply.
func (e *execution) recordTimeout(timeout *errors.Failure) {
	e.sent = true
	e.recordOnce(e.outcomeOf(timeout))
	e.toldUnknown = true
}

// recordOnce makes one try. If that fails, its callers are answered without a record,
// and a guarded call that may have taken effect is told as unknown.
func (e *execution) recordOnce(out idempotency.Outcome) bool {
	err := e.commit(out)
	if err == nil {
		return true
	}
	e.g.records.Log.Error("a call's answer could not be recorded", "call", e.call.ID, "error", err)
	if e.call.Effect.Guarded() && (out.Failure == nil || mayHaveApplied(out.Failure)) {
		unrecorded := errors.Fail(errors.Internal, errors.Unclear, "the gateway could not record its answer")
		out = idempotency.Outcome{Failure: unrecorded, Attempts: out.Attempts, Sent: true}
	}
	told := endedWith(e.call, out)
	e.toldUnknown = told.State == idempotency.Unknown
	told.Lapse() // the store knows of no loss, so its callers must record one as they leave
	e.g.records.Waiters.Tell(told.ID, told)
	return false
}

// endedWith returns a claimed call as an outcome would leave it, outside any store or run.
func endedWith(claimed *idempotency.Call, out idempotency.Outcome) *idempotency.Call {
	call := *claimed
	call.End(out, time.Now())
	call.Message = call.Word(txn.ReportOf(&call, out))
	return &call
}

// commit leaves out a result that the store has no room for, since the outcome matters more. Its callers still get it.
func (e *execution) commit(out idempotency.Outcome) error {
	tx, err := e.tryCommit(out)
	if errors.Is(err, idempotency.ErrNoRoom) && !out.StartsJob {
		e.g.records.Log.Error("a call is recorded without its large payloads", "call", e.call.ID, "error", err)
		tx, err = e.commitWithoutLargeTexts(out)
	}
	if err != nil {
		return err
	}
	e.g.trace(AfterRecord)
	tx.Announce()
	if len(tx.Change.Calls) == 0 { // another node has ended it, perhaps unheard here
		e.g.records.Waiters.Tell(e.call.ID, nil)
	}
	return nil
}

func (e *execution) tryCommit(out idempotency.Outcome) (*txn.Tx, error) {
	scope := e.call.Scope()
	if out.Failure != nil { // its charges may be given back
		scope.Tallies = e.call.Tallies()
	}
	return e.g.records.Commit(scope, func(tx *txn.Tx) {
		known := e.call
		if e.wasPruned(tx) {
			if out.Failure != nil {
				return
			}
			known = new(*e.call)
			known.Erased = true // it may have been, and retention has taken its payloads in any case
		}
		call := loadOrCopy(tx, known)
		if e.toldUnknown {
			call.Lose(idempotency.ToldToWait, tx.Now())
		}
		tx.Record(call, e.call.Claims, e.step, out)
	})
}

// wasPruned reports whether the call was settled, and then removed by a short retention, while it listened for a late reply.
// A record that is missing for any other reason is made again, so that it stops its twins.
func (e *execution) wasPruned(tx *txn.Tx) bool {
	retention := e.g.records.Settings.Current().Retention
	return e.toldUnknown && retention > 0 && tx.Now().Sub(e.call.Sent) > retention && tx.Call(e.call.ID) == nil
}

func (e *execution) commitWithoutLargeTexts(out idempotency.Outcome) (*txn.Tx, error) {
	result := out.Result
	if result.Size() > idempotency.MaxInline {
		out.Result.Erase()
	}
	e.call = idempotency.Erasure{Keep: idempotency.MaxInline}.Call(e.call) // it is stored now if it is a lone read
	tx, err := e.tryCommit(out)
	for _, call := range tx.Change.Calls {
		if err == nil && call.ID == e.call.ID && call.Result == out.Result {
			told := *call
			told.Result = result
			e.g.records.Waiters.Tell(told.ID, &told)
		}
	}
	return tx, err
}

// loadOrCopy returns a copy of the call as it now is. A read may have no record yet.
func loadOrCopy(tx *txn.Tx, call *idempotency.Call) *idempotency.Call {
	if stored := tx.Load(call.ID); stored != nil {
		return stored
	}
	return tx.Copy(call)
}
