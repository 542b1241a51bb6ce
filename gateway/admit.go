package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// claimMargin is the time that an owner has to record its answer, after its last attempt has timed out.
const claimMargin = 5 * time.Second

// next is what admission says to do with the call that it returns.
type next uint8

const (
	answerNow     next = iota // it is a refusal or a stored answer, or a stored call that stays as it is
	sendCall                  // it is claimed
	joinCall                  // it is pending, and answers for the request
	resendCall                // it is unknown, and may be sent again under its upstream key
	waitForTwin               // it is another call, which must end first
	waitForHolder             // it is another run's function, which is this job only if its answer is lost
	askAfter                  // it is an earlier call, whose check or poll has waited for this request's credentials
	renewLease                // it is claimed under the request's own lease already
	waitForSlot               // the tool is at its concurrency limit
	waitForBudget             // a budget has no room for it yet
	turnAway                  // the gateway is draining, and has no stored answer for the request
	recoverFirst              // a node has departed, so the store does not yet show which answers are lost
	compareFirst              // the store may have lost history since it was last compared
	wordFirst                 // its refusal needs words from a large payload
	otherStore                // the call's digests were made with another key than the store now has
)

var errOtherStore = fmt.Errorf("%w: the store has only just been opened or replaced", errors.ErrUnavailable)

// decision is what admission came to.
type decision struct {
	next next
	call *idempotency.Call
	// heldBy is the unknown call that keeps the conversation from the tool, if one does.
	heldBy *idempotency.Call
	// metTwin means that a twin rule stopped a fallback.
	metTwin bool
}

// admit is the one way to a claim, for new, approved, resent and fallback calls. It checks and claims in one transaction.
func (a *admission) admit(ctx context.Context) (decision, error) {
	if err := cmp.Or(a.g.background.notRecovered(), a.unread); err != nil {
		return decision{}, err
	}
	a.claimed = time.Now()
	call := a.admitLoneRead()
	if call != nil {
		return decision{next: sendCall, call: call}, nil
	}
	decided, err := a.decideOnSoundStore(ctx)
	if decided.next != sendCall && decided.next != waitForSlot {
		a.permit.Release() // no other wait may keep a slot, or the breaker's probe, from the calls that can use it
		a.slotWaited = false
	}
	a.noteBudgets(decided)
	if err != nil {
		return a.afterStoreError(ctx, decided, err)
	}
	a.noteRefusal(decided)
	return decided, nil
}

// decideOnSoundStore commits a decision, after any work that the store needs before it can be believed.
func (a *admission) decideOnSoundStore(ctx context.Context) (decision, error) {
	for mayRecover := true; ; {
		decided, err := a.commitDecision(ctx, mayRecover)
		switch {
		case err != nil:
		case decided.next == otherStore:
			err = errOtherStore
		case decided.next == compareFirst:
			err = a.g.background.witness.RunOnce(ctx)
		case decided.next == wordFirst:
			err = a.wordMissing(ctx)
		case decided.next == recoverFirst:
			mayRecover = false
			err = a.g.background.recovery.RunOnce(ctx)
		default:
			return decided, nil
		}
		if err != nil {
			return decided, err
		}
		a.claimed = time.Now() // that work must not use up the claim's time
	}
}

// admitLoneRead admits a read with no key, run or wait. Nothing can look it up, so it needs only its final commit.
func (a *admission) admitLoneRead() *idempotency.Call {
	unnamed := a.draft.Key == "" && a.draft.Run == ""
	standsAlone := a.origin == newCall && a.draft.Effect == errors.Read && unnamed && a.request.Wait == nil &&
		a.request.function == nil && !a.draft.Masked && a.spending.isFree()
	if !standsAlone || a.request.onlyReplays || !a.ownKeys.None() || a.g.records.Failing.Load() {
		return nil
	}
	if a.checkToken() != nil || a.checkRequest() != nil || a.checkPause() != nil || a.checkBehalf() != nil {
		return nil
	}
	blocked := a.takeCapacity()
	if blocked != nil {
		return nil
	}
	call := a.newCall(a.claimed.Truncate(time.Microsecond))
	call.Claim(a.claimFrom(call.Created), call.Created)
	return call
}

func (a *admission) commitDecision(ctx context.Context, mayRecover bool) (decided decision, err error) {
	scope := a.scope()
	if a.caller != nil && a.twins.Guarded {
		earlier, err := a.caller.CatchUp(ctx, scope.Twins)
		if err != nil {
			return decision{}, err
		}
		a.twins.Undelivered, a.twins.Heard = earlier.Undelivered, earlier.Heard
	}
	sinceArrival := a.request.batch.age()
	witness, guarded := a.g.background.witness, a.tool != nil && a.tool.Effect.Guarded()
	var decidedAt time.Time
	err = a.g.records.Decide(scope, func(tx *txn.Tx) {
		if guarded && !witness.Trusts() {
			decided = decision{next: compareFirst}
			return
		}
		if a.storeKeys.Own() != a.g.records.Keys().Own() {
			decided = decision{next: otherStore}
			return
		}
		if mayRecover && a.twins.Guarded && len(tx.Departed()) > 0 {
			decided = decision{next: recoverFirst}
			return
		}
		a.wordings.missing = nil
		decided, decidedAt = a.decide(tx, sinceArrival), tx.Now()
		switch {
		case a.wordings.missing != nil:
			tx.Discard()
			decided = decision{next: wordFirst}
		case a.request.onlyAsks():
			decided = a.keepOnlyApproval(tx, decided)
		}
	})
	if decided.call != nil {
		decided.call = decided.call.WithTextsOf(&a.draft)
	}
	if err == nil && guarded && decided.next == sendCall {
		witness.Claimed(decidedAt)
	}
	return decided, err
}

func (a *admission) scope() idempotency.Scope {
	a.twins.Call = &a.draft
	scope := a.twins.Scope()
	scope.Tallies = a.spending.tallies()
	switch {
	case a.origin != newCall:
		scope.Call, scope.Twins = a.draft.ID, a.twins.Keys.With(a.draft.Twins).All()
	case a.draft.Key != "":
		scope.Key = a.draft.KeyIndex()
	default: // a begin that is sent twice must not be claimed twice
		scope.Key = a.request.lease()
	}
	if a.request.hasLease() {
		scope.Expect = append(scope.Expect, a.request.lease())
	}
	return scope
}

// decide takes the steps of admission in their order.
func (a *admission) decide(tx *txn.Tx, sinceArrival time.Duration) decision {
	a.replayed, a.refusedBefore, a.unavailable, a.spending.stoppedAt = false, false, nil, nil
	call, ready := a.load(tx)
	if !ready {
		return decision{next: answerNow, call: call}
	}
	a.twins.Call, a.twins.Arrived = call, a.request.batch.arrival(call, tx.Now().Add(-sinceArrival))

	if blocked := a.checkToken(); blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	decided, sentBefore := a.checkLease(tx)
	if sentBefore {
		return decided
	}
	decided, bound := a.checkKey(tx, call)
	if bound {
		return decided
	}
	if a.request.onlyReplays {
		return decision{next: turnAway}
	}
	if blocked := a.checkRequest(); blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	ruling := a.twins.Rule(tx)
	if ruling.Action != idempotency.Proceed && ruling.Action != idempotency.CheckFirst {
		return a.stopAt(tx, call, &obstacle{twin: &ruling})
	}
	blocked := a.checkRun(tx, call)
	if blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	if blocked := cmp.Or(a.checkPause(), a.checkCrowding()); blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	if ruling.Action == idempotency.CheckFirst { // it invites the call to be sent again, so a stop or a pause comes first
		return a.stopAt(tx, call, &obstacle{twin: &ruling})
	}
	if blocked := a.checkBehalf(); blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	if blocked := a.checkBudgetsAndApproval(tx, call, ruling.Repeated); blocked != nil {
		return a.stopAt(tx, call, blocked)
	}
	blocked = a.takeCapacity()
	if blocked != nil {
		if !a.leavesToFallbacks(blocked.later) {
			return a.stopAt(tx, call, blocked)
		}
		a.unavailable = blocked.later
	}
	a.claim(tx, call, ruling.Repeated)
	return decision{next: sendCall, call: call}
}

// load returns the record to decide on. A stored call is not ready if it has moved on since it was last seen.
func (a *admission) load(tx *txn.Tx) (call *idempotency.Call, ready bool) {
	if a.origin == newCall {
		return a.newCall(tx.Now()), true
	}
	call = loadOrCopy(tx, &a.draft)
	switch a.origin {
	case queuedCall:
		isTaken := a.caller != nil
		return call, call.State == idempotency.Queued && (isTaken || !call.Due.After(tx.Now()))
	case resentCall:
		return call, call.Resumable(tx.Now())
	}
	return call, call.State == idempotency.Running && call.Claims == a.draft.Claims
}

// newCall makes the request's record. It keeps the time of the first decision, however long the request then waits.
func (a *admission) newCall(now time.Time) *idempotency.Call {
	if a.draft.ID == "" {
		a.draft.ID, a.draft.Created = idempotency.NewID(now), now
	}
	call := a.draft
	call.Window = a.twins.Window
	return &call
}

// claim writes the intent to send, counts the call in its run and its budgets, and lifts the duplicates that it repeats.
func (a *admission) claim(tx *txn.Tx, call *idempotency.Call, repeated []*idempotency.Call) {
	a.spend(tx, call)
	a.spending.charge(tx, call)
	for _, twin := range repeated {
		if twin.Settled() && twin.Loss != idempotency.NotLost {
			lifted := tx.Copy(twin)
			lifted.Lapse()
			tx.Write(lifted)
		}
	}
	switch a.origin {
	case fallbackCall:
		tx.Enter(*a.fallbackEntry)
		call.FallBack(a.tool.Name, a.draft.Twins.With(a.ownKeys), a.twins.Window, a.claimFrom(tx.Now()), tx.Now())
	case queuedCall:
		call.Twins, call.Window = call.Twins.With(a.ownKeys), a.twins.Window // its tool may have changed while it waited
		fallthrough
	default:
		call.Claim(a.claimFrom(tx.Now()), tx.Now())
	}

	if a.caller != nil { // a function's finish does not say in which run it was resent
		call.AnswerFor(a.request.Run)
	}
	a.seal(tx, call)
	detail := a.repairNote()
	if a.tool.Effect == errors.Read && a.origin == newCall && detail == "" {
		// A read's claim is no ledger entry, and need not be on disk first, unless it is charged or leased.
		tx.Change.Lazy = !call.IsFunction() && a.spending.isFree()
		tx.Write(call)
		return
	}
	entry := call.Entry(ledger.Claimed, call.Agent)
	if a.origin == resentCall {
		entry.Actor, entry.Reason, detail = a.resendBy, a.resendReason, "resent under its upstream key"
	}
	detail = strings.TrimSpace(detail + "\n" + a.spending.overdraftNote())
	entry.Arguments, entry.Detail = call.Arguments, ledger.NewPayload(detail)
	tx.Write(call, entry)
}

func (a *admission) claimFrom(now time.Time) idempotency.Claim {
	claim := idempotency.Claim{
		Node: a.g.records.Store.Node(), Effect: a.tool.Effect, Until: now.Add(a.tool.SendingTime() + claimMargin),
		KeyTTL: time.Duration(a.tool.KeyTTL), Destination: a.tool.KeyScope,
		Place: a.g.records.Secrets.ScrubString(a.tool.Place),
	}
	if a.tool.Function != nil {
		claim.Holder, claim.Timeout = a.request.lease(), time.Duration(a.tool.Timeout)
		claim.Process = a.request.function.process
		claim.Until, claim.PausesFirst = now.Add(claim.Timeout), a.tool.Function.PausesFirst
	}
	return claim
}

// spend counts a new call against its run's budgets, and a fallback against its own tool's.
func (a *admission) spend(tx *txn.Tx, call *idempotency.Call) {
	run := tx.RunOf(call)
	switch {
	case run == nil:
	case a.origin == newCall:
		run.Spend(a.step(call).Step)
		tx.Change.Run = run
	case a.origin == fallbackCall:
		run.SpendOnTool(a.tool.Name, a.tool.MaxCallsPerRun)
		tx.Change.Run = run
	}
}

func (a *admission) step(call *idempotency.Call) txn.Step {
	return a.g.records.StepOf(call, a.tool, a.who, a.request.beginning(call))
}

// repairNote says how a new call's arguments were repaired, if they were.
func (a *admission) repairNote() string {
	if len(a.repairs) == 0 || a.origin != newCall {
		return ""
	}
	return label.Text(a.secrets, "repaired: "+strings.Join(a.repairs, "; "), label.MaxDetail)
}

// afterStoreError deals with a decision whose commit failed, and which may or may not be in the store.
func (a *admission) afterStoreError(ctx context.Context, decided decision, err error) (decision, error) {
	switch {
	case decided.next == answerNow && a.replayed && a.draft.Key != "":
		// A replay that can't be entered in the ledger is still better than no answer.
		if stored, readErr := a.g.records.Store.BriefCall(ctx, decided.call.ID); readErr == nil && !stored.State.Pending() {
			return decision{next: answerNow, call: stored}, nil
		}
	case decided.next == sendCall:
		a.permit.Release()
		if a.origin != fallbackCall { // a fallback's call is ended by the execution that asked
			withdraw(a.g.records, decided.call)
		}
	}
	return decision{}, err
}

// withdraw ends a claim that may have been committed, and was never sent. Left alone, it would become unknown.
func withdraw(records *txn.Runner, claimed *idempotency.Call) {
	out := idempotency.Outcome{
		Failure: errors.Fail(errors.Interrupted, errors.Unsent, "the gateway's store failed before it was sent"),
	}
	out.InDoubt = claimed.State.InDoubt() // a resend that was not sent says nothing of the first try
	records.RetryAsync(func() error {
		_, err := records.Revise(claimed, func(tx *txn.Tx, call *idempotency.Call) {
			// If the claim was lost, the next one has the same number, and only its time tells it apart.
			isOurs := call.Node == claimed.Node && call.Claims == claimed.Claims && call.Sent.Equal(claimed.Sent)
			// A lease that has been renewed was begun again, and its function may be running.
			if isOurs && (!call.IsFunction() || call.Lease.Finished == 0 && call.Due.Equal(claimed.Due)) {
				tx.Record(call, claimed.Claims, records.StoredStep(call), out)
			}
		})
		return err
	})
}
