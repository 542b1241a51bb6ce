package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// maxToldReason is the most characters of a denial's reason that the model reads.
const maxToldReason = 600

// Approve lets a call that awaits approval run, once. Changed is false if it was already approved.
func (a *Admin) Approve(ctx context.Context, who *auth.Principal, id, reason string) (_ gateway.Answer, changed bool, err error) {
	call, reason, err := a.beginOn(ctx, who.MayDecide(), who, id, reason)
	if err != nil {
		return gateway.Answer{}, false, err
	}
	if err := who.MayApprove(call.Agent, call.User); err != nil {
		return gateway.Answer{}, false, err
	}
	return a.approve(ctx, who, call, reason)
}

func (a *Admin) approve(
	ctx context.Context, who *auth.Principal, call *idempotency.Call, reason string,
) (_ gateway.Answer, changed bool, err error) {
	return a.decideOn(ctx, who, call, true, func(tx *txn.Tx, call *idempotency.Call) {
		call.Approve(who.Actor(), tx.Now())
		entry := call.Entry(ledger.Approved, who.Actor())
		entry.Reason = reason
		tx.Write(call, entry)
	})
}

// Deny refuses a call that awaits approval, and for a day its equals. The model reads the reason.
// Changed is false if it was already denied.
func (a *Admin) Deny(ctx context.Context, who *auth.Principal, id, reason string) (_ gateway.Answer, changed bool, err error) {
	call, reason, err := a.beginOn(ctx, who.MayDecide(), who, id, reason)
	if err != nil {
		return gateway.Answer{}, false, err
	}
	var cause string
	if reason != "" {
		cause = redact.QuoteUntrusted(reason, maxToldReason)
	}
	return a.deny(ctx, who, call, reason, cause)
}

// deny records the reason in the ledger, and tells the model the cause.
func (a *Admin) deny(
	ctx context.Context, who *auth.Principal, call *idempotency.Call, reason, cause string,
) (_ gateway.Answer, changed bool, err error) {
	return a.decideOn(ctx, who, call, false, func(tx *txn.Tx, call *idempotency.Call) {
		tx.Deny(call, who.Actor(), reason, cause)
	})
}

// decideOn applies a decision if the call still awaits one, and fails unless the call then stands as decided.
func (a *Admin) decideOn(
	ctx context.Context, who *auth.Principal, call *idempotency.Call, approve bool, apply func(*txn.Tx, *idempotency.Call),
) (_ gateway.Answer, changed bool, err error) {
	call, err = a.parts.Records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		changed = false // a decision may be made again
		switch {
		case call.State != idempotency.Awaiting:
		case tx.Now().After(call.Due):
			tx.RefuseHeld(call, errors.Report{Code: errors.ApprovalExpired})
		default:
			apply(tx, call)
			changed = true
		}
	})
	if err != nil {
		return gateway.Answer{}, false, err
	}
	if call.DecidedBy == "" || (call.Code == errors.Denied) == approve {
		state := strings.TrimSpace(fmt.Sprintf("does not await approval: its status is %s %s", call.Status(), call.Code))
		return gateway.Answer{}, false, a.tooLate(ctx, who, call.ID, state, ledger.Approved, ledger.Denied)
	}
	return a.gateway.RecordFor(who, call), changed, nil
}

// LiftDenial takes back a mistaken denial. The call does not run, but its key is free, and an equal call can ask again.
func (a *Admin) LiftDenial(ctx context.Context, who *auth.Principal, id, reason string) (gateway.Answer, error) {
	call, reason, err := a.operateOn(ctx, who, id, reason)
	if err != nil {
		return gateway.Answer{}, err
	}
	call, err = a.parts.Records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if call.State == idempotency.Denied {
			call.LiftDenial()
			entry := call.Entry(ledger.Configured, who.Actor())
			entry.Action, entry.Reason = "denial.lift", reason
			tx.Write(call, entry)
		}
	})
	switch {
	case err != nil:
		return gateway.Answer{}, err
	case call.Code == errors.Denied && call.Twin != "":
		return gateway.Answer{}, fmt.Errorf("%w: call %s was only told of a denial: lift that of %s",
			errors.ErrConflict, call.ID, call.Twin)
	case call.Code != errors.Denied:
		return gateway.Answer{}, fmt.Errorf("%w: call %s was not denied: its status is %s",
			errors.ErrConflict, call.ID, call.Status())
	}
	return a.gateway.RecordFor(who, call), nil
}
