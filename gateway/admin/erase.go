package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Erase removes a settled call's payloads, and those of the refusals and escalations that quoted it.
// The chain still verifies, and the key still blocks a repeat.
func (a *Admin) Erase(ctx context.Context, who *auth.Principal, id, reason string) error {
	call, reason, err := a.operateOn(ctx, who, id, reason)
	if err != nil {
		return err
	}
	var refusal error
	_, err = a.parts.Records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		var calls []*idempotency.Call
		calls, refusal = erasedWith(tx, call)
		for _, call := range calls {
			tx.Enter(erasedEntry(call, who, reason))
			tx.Change.Erase = append(tx.Change.Erase, call.ID)
		}
	})
	if err != nil {
		return err
	}
	return refusal
}

// erasedWith returns a call and those that quote it, or why they can't be erased yet.
func erasedWith(view idempotency.View, call *idempotency.Call) ([]*idempotency.Call, error) {
	calls := []*idempotency.Call{call}
	for quoting := range view.Indexed(idempotency.ByQuote(call.ID)) {
		if quoting.State.Pending() {
			return nil, fmt.Errorf("%w: the escalation %s quotes call %s, and is still being sent; wait for it, or cancel it",
				errors.ErrConflict, quoting.ID, call.ID)
		}
		calls = append(calls, quoting)
	}
	if !call.Settled() {
		return nil, fmt.Errorf("%w: call %s is %s; settle it first, since that needs its arguments",
			errors.ErrConflict, call.ID, call.Status())
	}
	return calls, nil
}

func erasedEntry(call *idempotency.Call, who *auth.Principal, reason string) ledger.Entry {
	entry := call.Entry(ledger.Erased, who.Actor())
	entry.Reason = reason
	return entry
}

// maxLeft is the most calls that an Erasure names.
const maxLeft = 1000

// Erasure is what came of erasing a user.
type Erasure struct {
	// Erased counts the calls that still had a payload.
	Erased int
	// Left counts those that can't be erased yet, and LeftIDs names the newest.
	Left    int
	LeftIDs []string
}

// EraseUser removes the payloads of all of a user's settled calls, by any agent, and of the user's recovered turns.
// It also forgets their aliases. It goes in steps, and is safe to repeat. A dry run only counts.
func (a *Admin) EraseUser(ctx context.Context, who *auth.Principal, user, reason string, dryRun bool) (Erasure, error) {
	reason, err := a.beginOnSettings(ctx, who.MayAdminister(), reason)
	if err != nil {
		return Erasure{}, err
	}
	records := a.parts.Records
	if user == "" {
		return Erasure{}, fmt.Errorf("%w: user is required", errors.ErrInvalid)
	}
	if err := label.Check(records.Secrets, "user", user); err != nil {
		return Erasure{}, err
	}
	e := &userEraser{records: records, who: who, reason: reason, dryRun: dryRun}
	err = records.EachPage(ctx, idempotency.Filter{User: &user}, e.eraseCalls)
	if err != nil || dryRun {
		return e.total, err
	}
	entry := configured(who, "user.erase", reason)
	entry.User = user
	err = records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		tx.Change.EraseTurnsOf = user
		tx.Change.Settings = records.Settings.Current().Access.Forget(user)
		tx.Enter(entry)
	})
	if err != nil {
		return e.total, err
	}
	return e.total, records.Settings.Refresh(ctx)
}

type userEraser struct {
	records *txn.Runner
	who     *auth.Principal
	reason  string
	dryRun  bool
	total   Erasure
}

// eraseCalls takes one commit for a page of calls, since an erasure holds up all others on bbolt.
func (e *userEraser) eraseCalls(page []*idempotency.Call) error {
	var scope idempotency.Scope
	for _, call := range page {
		scope.MoreCalls = append(scope.MoreCalls, call.ID)
		scope.Expect = append(scope.Expect, idempotency.ByQuote(call.ID))
	}
	var step Erasure
	err := e.records.Decide(scope, func(tx *txn.Tx) {
		step = e.decide(tx, scope.MoreCalls)
		if e.dryRun {
			tx.Discard()
		}
	})
	if err != nil {
		return err
	}
	e.total.Erased, e.total.Left = e.total.Erased+step.Erased, e.total.Left+len(step.LeftIDs)
	e.total.LeftIDs = append(e.total.LeftIDs, step.LeftIDs...)
	e.total.LeftIDs = e.total.LeftIDs[:min(len(e.total.LeftIDs), maxLeft)]
	return nil
}

func (e *userEraser) decide(tx *txn.Tx, ids []string) (step Erasure) {
	for _, id := range ids {
		call := tx.Call(id)
		if call == nil { // retention has just removed it
			continue
		}
		calls, refusal := erasedWith(tx, call)
		if refusal != nil {
			step.LeftIDs = append(step.LeftIDs, id)
			continue
		}
		// The user's own refusals have their turn in the listing.
		isListed := func(other *idempotency.Call) bool { return other != call && other.User == call.User }
		for _, call := range slices.DeleteFunc(calls, isListed) {
			tx.Change.Erase = append(tx.Change.Erase, call.ID) // its entries may have payloads even if it has none
			if call.HasPayloads() {
				tx.Enter(erasedEntry(call, e.who, e.reason))
				step.Erased++
			}
		}
	}
	return step
}
