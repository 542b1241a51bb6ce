package gateway

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// Withdraw is Cancel for a queued call alone. It never stops one that has been claimed, and so may be half done.
func (g *Gateway) Withdraw(ctx context.Context, who *auth.Principal, id, reason string) (Answer, error) {
	call, reason, err := g.beginCancel(ctx, who, id, reason)
	if err != nil {
		return Answer{}, err
	}
	call, withdrawn, err := withdrawIfQueued(g.records, who, call, reason)
	if err != nil {
		return Answer{}, err
	}
	if !withdrawn {
		return Answer{}, fmt.Errorf("%w: call %s is not queued, so it was not withdrawn: its status is %s",
			errors.ErrConflict, id, call.Status())
	}
	return g.RecordFor(who, call), nil
}

// withdrawIfQueued returns the call as it then stands. A claim decides on the same record, so only one of the two wins.
func withdrawIfQueued(
	records *txn.Runner, who *auth.Principal, call *idempotency.Call, reason string,
) (_ *idempotency.Call, withdrawn bool, err error) {
	call, err = records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		withdrawn = call.State == idempotency.Queued
		if !withdrawn {
			return
		}
		tx.Enter(cancelEntry(call, who, reason))
		if call.ForApproval() && !who.Owns(call.Agent, call.User) {
			// Its agent may send it again to learn how it went. Only a denial answers that, and keeps it from running.
			tx.Deny(call, who.Actor(), reason, "its approval was withdrawn before it was sent")
			return
		}
		tx.RefuseHeld(call, errors.Report{Code: errors.Cancelled, Next: errors.Stop, Cause: "it was withdrawn by " + who.Actor()})
	})
	return call, withdrawn, err
}
