package delivery

import (
	"context"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// MattersIfLost reports whether a caller who misses an answer could go on to cause a second effect.
func MattersIfLost(sideEffect errors.SideEffect, code errors.Code) bool {
	return sideEffect != errors.None || code == errors.CheckFirst
}

// Lose records that no caller has a call's answer.
func (t *Tracker) Lose(call *idempotency.Call, loss idempotency.Loss) error {
	_, err := t.records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		before := call.Loss
		call.Lose(loss, tx.Now())
		switch {
		case call.Loss == before:
		case loss == idempotency.HungUp:
			tx.Write(call, call.Entry(ledger.Abandoned, call.Agent))
		default:
			tx.Write(call)
		}
	})
	return err
}

// deliver records that a call's own caller has its answer after all, or has it in another run.
// A fetch is entered in the ledger, since that is where recovery looks for the answers that a crash may have cut off.
func (t *Tracker) deliver(call *idempotency.Call, run string, fetched bool) error {
	_, err := t.records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if !call.AwaitsDelivery() && !call.IsNewTo(run) {
			return
		}
		call.Deliver(tx.Now())
		call.AnswerFor(run)
		tx.Write(call)
		if fetched {
			tx.Enter(call.Entry(ledger.Replayed, call.Agent))
		}
	})
	return err
}

// noteWarning records that a check_first was delivered, so that the calls which it covers cause no other.
func (t *Tracker) noteWarning(warning *idempotency.Call, keys []idempotency.IndexKey) ([]*idempotency.Call, error) {
	var warned []*idempotency.Call
	err := t.records.Decide(idempotency.Scope{Run: warning.RunID(), Twins: keys}, func(tx *txn.Tx) {
		warned = idempotency.CoveredBy(tx, warning, keys)
		for _, covered := range warned {
			call := tx.Copy(covered)
			call.SetWarned(true)
			tx.Write(call)
		}
	})
	return warned, err
}

// WithdrawCheckFirst records that a check_first was not delivered after all, so that its run is told again.
func WithdrawCheckFirst(ctx context.Context, records *txn.Runner, checkFirst *idempotency.Call) error {
	warned, err := records.Store.BriefCall(ctx, checkFirst.Twin)
	switch {
	case errors.Is(err, idempotency.ErrNotFound):
		return nil
	case err != nil:
		return idempotency.Unavailable(err)
	}
	return withdrawWarning(records, warned)
}

func withdrawWarning(records *txn.Runner, warned ...*idempotency.Call) error {
	return txn.Each(warned, func(call *idempotency.Call) error {
		_, err := records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
			call.SetWarned(false)
			tx.Write(call)
		})
		return err
	})
}
