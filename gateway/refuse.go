package gateway

import (
	"cmp"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// stopAt says what becomes of a call that admission can't claim, which depends on its origin.
func (a *admission) stopAt(tx *txn.Tx, call *idempotency.Call, blocked *obstacle) decision {
	switch a.origin {
	case newCall:
		return a.stopNew(tx, call, blocked)
	case queuedCall:
		call = a.stopQueued(tx, call, blocked)
	case resentCall:
		call = unresent(call, blocked)
	case fallbackCall: // it is passed over
		return decision{next: answerNow, call: call, metTwin: blocked.twin != nil}
	}
	return decision{next: answerNow, call: call}
}

func (a *admission) stopNew(tx *txn.Tx, call *idempotency.Call, blocked *obstacle) decision {
	switch {
	case blocked.twin != nil:
		return a.stopForTwin(tx, call, *blocked.twin)
	case blocked.approval != "":
		return a.holdForApproval(tx, call, blocked.approval)
	case blocked.needsHolder:
		return decision{next: answerNow} // see keepOnlyApproval
	case blocked.later != nil && a.mayWaitForBudget():
		return decision{next: waitForBudget}
	case blocked.later != nil && a.mayWaitForSlot(blocked.later):
		return decision{next: waitForSlot}
	case blocked.later != nil:
		return a.refuse(tx, call, blocked.later.Report())
	case blocked.refusal == a.fault:
		return a.refuseFault(tx, call)
	}
	return a.refuse(tx, call, *blocked.refusal)
}

// refuse records a new call's refusal. A repeat of a recent one is only counted.
func (a *admission) refuse(tx *txn.Tx, call *idempotency.Call, report errors.Report) decision {
	call.Twins = idempotency.TwinKeys{} // it is nobody's twin
	tx.Refuse(call, a.step(call), report)
	// A run's limits bound the refusals that it counts. They don't bound outcome_unknown, which is decided before them.
	unbounded := tx.Change.Run == nil || call.Code == errors.OutcomeUnknown && !tx.Escalates()
	isLookedUp := call.Bound || call.Code == errors.CheckFirst || call.RemembersDuplicate()
	if unbounded && !isLookedUp {
		if recorded := a.g.refusals.Recorded(call); recorded != "" {
			call.ID, a.refusedBefore = recorded, true
			return decision{next: answerNow, call: call}
		}
	}
	if len(call.Arguments.Text) > label.MaxDetail { // they were never sent, so nothing needs them whole
		call.Arguments = ledger.NewPayload(tools.JSONString(clip.Text(call.Arguments.Text, label.MaxDetail)))
	}
	entry := call.Entry(ledger.Refused, call.Agent)
	entry.Arguments, entry.Message = call.Arguments, call.Message
	if call.Code == errors.NotAllowed {
		entry.Detail = ledger.NewPayload(label.Text(a.secrets, a.denial, label.MaxDetail))
	}
	tx.Write(call, entry)
	return decision{next: answerNow, call: call}
}

// noteRefusal follows up a new call's refusal, once it is committed.
func (a *admission) noteRefusal(decided decision) {
	if a.origin != newCall || decided.next != answerNow || a.replayed || decided.call.State != idempotency.Refused {
		return
	}
	if a.request.onlyAsks() { // it was not recorded
		return
	}
	a.g.refusals.Note(decided.call, a.refusedBefore)
	tool := ""
	if a.tool != nil {
		tool = a.tool.Name
	}
	observeEnding(a.g.observer, tool, decided.call)
	if decided.heldBy != nil && decided.heldBy.Anonymous() {
		a.g.advice.noteAnonymousHold(decided.heldBy)
	}
}

// refuseFault refuses an unknown tool or bad arguments, unless a stop of the run outranks that.
func (a *admission) refuseFault(tx *txn.Tx, call *idempotency.Call) decision {
	if run := tx.RunOf(call); run != nil {
		step := a.step(call)
		refusal := tx.CheckLimits(run, step)
		if refusal != nil {
			return a.refuse(tx, call, *refusal)
		}
		step.Budget = 0 // it never reached the tool
		run.Spend(step.Step)
	}
	return a.refuse(tx, call, *a.fault)
}

// stopForTwin follows a ruling that keeps a new call from running.
func (a *admission) stopForTwin(tx *txn.Tx, call *idempotency.Call, ruling idempotency.Ruling) decision {
	twin := ruling.Twin
	waits := ruling.Action == idempotency.WaitForTwin || ruling.Action == idempotency.WaitForReworded
	switch {
	case ruling.Action == idempotency.ResendTwin:
		a.bindKey(tx, call, twin)
		return decision{next: resendCall, call: twin}
	case a.mayAskAfter(twin):
		return decision{next: askAfter, call: twin}
	case ruling.Action == idempotency.TellFailure:
		return a.tellFailure(tx, call, twin)
	case ruling.Action == idempotency.WaitForHolder && !a.waitIsOver:
		return decision{next: waitForHolder, call: twin}
	case waits && endsSoon(twin) && !a.waitIsOver:
		return decision{next: waitForTwin, call: twin}
	case ruling.Action == idempotency.WaitForTwin && twin.SameCaller(call):
		a.bindKey(tx, call, twin)
		if twin.NeedsCaller() && twin.ForApproval() { // the request may wait for the approval, and then take the call
			a.replayed = true
			return decision{next: joinCall, call: twin}
		}
		return decision{next: answerNow, call: twin}
	}
	decided := a.refuse(tx, call, a.twinRefusal(tx, call, ruling))
	if ruling.Action == idempotency.RefuseReworded {
		decided.heldBy = twin
	}
	return decided
}

// endsSoon reports whether a pending call is worth waiting for: it needs no person, job or other caller.
func endsSoon(call *idempotency.Call) bool {
	return call.State != idempotency.Awaiting && call.State != idempotency.Following && !call.AwaitsCaller()
}

// tellFailure answers a call with its twin's failure. A caller who may be anybody gets none of the upstream's words.
func (a *admission) tellFailure(tx *txn.Tx, call, twin *idempotency.Call) decision {
	a.replayed = true
	tx.Enter(a.replayEntry(twin))
	told := *twin
	if call.Anonymous() {
		told.Message, told.Result = told.Word(errors.Report{}), ledger.Payload{}
	}
	return decision{next: answerNow, call: &told}
}

// bindKey makes a call's key stand for the twin that answers for it. Only a record can do that.
func (a *admission) bindKey(tx *txn.Tx, call, twin *idempotency.Call) {
	if call.Key != "" {
		call.Twin, call.Bound = twin.ID, true
		a.refuse(tx, call, errors.Report{Code: errors.Resumed, SideEffect: twin.SideEffect})
	}
}

// twinRefusal points a call at the twin for whose sake it is refused, and returns what to tell the model.
// Of another caller's twin it shows nothing. To a caller who may be anybody, it names the twin and quotes nothing.
func (a *admission) twinRefusal(tx *txn.Tx, call *idempotency.Call, ruling idempotency.Ruling) (report errors.Report) {
	twin := ruling.Twin
	own := twin.SameCaller(call)
	mayQuote := own && !call.Anonymous()
	if own {
		call.Twin, report.TwinStatus, report.TwinAge = twin.ID, twin.Status(), tx.Now().Sub(twin.Ended)
	}
	switch ruling.Action {
	case idempotency.RefuseUnknown:
		report.Code, report.SideEffect = errors.OutcomeUnknown, errors.Possible
		call.Bound = own && call.Key != ""
	case idempotency.RefuseReworded:
		report.Code = errors.OutcomeUnknown
	case idempotency.RefuseDenied:
		report.Code = errors.Denied
		if mayQuote {
			report.Retold = twin.Message.Text
		}
	case idempotency.RefuseDuplicate:
		report.Code, report.SideEffect = errors.Duplicate, twin.SideEffect
		report.ByIdentity = own && !a.twins.HasArgumentsOf(twin)
		report.OnlySimilar = a.twins.IsOnlySimilarTo(twin) || a.twins.IsEqualOnlyAsWritten(twin)
		if mayQuote {
			report.Extra = a.quote(call, twin)
		}
	case idempotency.CheckFirst:
		report.Code = errors.CheckFirst
		if mayQuote && twin.Settled() {
			report.Extra = a.quote(call, twin)
		}
	default: // it has waited as long as it may
		report.Code, report.Wait = errors.InProgress, time.Second
	}
	return report
}

// quote gives a refusal its twin's result, and returns what its message should say that the twin answered.
func (a *admission) quote(refused, twin *idempotency.Call) string {
	refused.Result = a.wordings.of(twin, twin.Result.Size(), func(twin *idempotency.Call) string {
		answer := wholeAnswer(twin)
		a.g.shorten(&answer)
		return answer.Result
	})
	return cmp.Or(refused.Result.Text, twin.Message.Text)
}

// unkeepable refuses a call that would need approval, since its record could not be run as it was sent.
var unkeepable = errors.Report{
	Code:  errors.InvalidArguments,
	Extra: "the arguments hold one of the gateway's secrets or the user's, so they can't be kept for approval",
}

// holdForApproval records a call that will run, as exactly this request, only if an operator says so in time.
func (a *admission) holdForApproval(tx *txn.Tx, call *idempotency.Call, why string) decision {
	if call.Scrubbed {
		a.fault = &unkeepable
		return a.refuseFault(tx, call)
	}
	secrets := a.secrets
	a.spend(tx, call)
	call.AwaitApproval(idempotency.Held{
		Token: a.who.TokenID, Request: a.fingerprint(a.storeKeys.Own()),
		Client: a.request.Client, Folder: a.request.Folder, Continues: a.request.Continues,
		Continuation: secrets.ScrubString(string(a.request.Continuation)), NeedsCredential: a.tool.Needs.Credentials(),
	}, tx.Now().Add(time.Duration(a.tool.ApprovalTTL)))
	call.Lose(idempotency.ToldToWait, tx.Now()) // until its caller has the answer, which may be days from now
	call.Message = call.Word(errors.Report{Rejoins: a.twins.Guarded})

	a.seal(tx, call)

	entry := call.Entry(ledger.Held, call.Agent)
	entry.Arguments, entry.Message = call.Arguments, call.Message
	entry.Detail = ledger.NewPayload(label.Text(secrets, why+"\n"+a.repairNote(), label.MaxDetail))
	tx.Write(call, entry)
	tx.Escalate("approval", call, fmt.Sprintf(
		"Call %s by %s to %s waits for approval. Decide with `toolgate calls approve` or `deny`.",
		call.ID, call.Agent, call.Tool))
	return decision{next: joinCall, call: call}
}
