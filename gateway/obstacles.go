package gateway

import (
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// This file has the checks that admission.decide takes in order. Each returns nil if the call may go on.

// obstacle is why a call can't be claimed now. Exactly one of its fields is set.
type obstacle struct {
	refusal  *errors.Report      // it can't run as it is
	twin     *idempotency.Ruling // a twin rule stops it
	approval string              // why a person must approve it
	later    *errors.Failure     // a pause, a breaker or a limit, any of which may pass
	// needsHolder means that only a caller can run it, and none offers to.
	needsHolder bool
}

// checkToken stops a call whose token was revoked while it waited, for an approval or for the rest of its batch.
func (a *admission) checkToken() *obstacle {
	if a.who != nil && a.g.records.Settings.Current().Access.Find(a.who.Name, a.who.TokenID) != nil {
		return nil
	}
	cause := "its token has been revoked, or has expired"
	if a.draft.ByPerson() {
		cause = "the rule that gave its caller a role has been changed or removed"
	}
	return &obstacle{refusal: &errors.Report{Code: errors.Denied, Cause: cause}}
}

// checkRequest stops a call that its batch skips, that does not fit its tool,
// or that would no longer go where it was meant to.
func (a *admission) checkRequest() *obstacle {
	switch {
	case a.request.skipped != nil && a.origin == newCall:
		return &obstacle{refusal: a.request.skipped}
	case a.fault != nil:
		return &obstacle{refusal: a.fault}
	case a.origin == queuedCall && a.draft.ForApproval() && !a.isAsApproved():
		return &obstacle{refusal: &errors.Report{Code: errors.ApprovalExpired, Cause: errors.RequestChanged}}
	case a.origin == resentCall && !a.upstreamKnowsKey():
		return &obstacle{refusal: &errors.Report{Code: errors.OutcomeUnknown}}
	}
	return nil
}

// checkRun applies the run's limits.
// An approved call has passed them already, and an operator's resend is not bound by them.
func (a *admission) checkRun(tx *txn.Tx, call *idempotency.Call) *obstacle {
	run := tx.RunOf(call)
	if run == nil {
		return nil
	}
	stopped := &errors.Report{Code: errors.BudgetExhausted}
	switch {
	case a.origin == newCall:
		refusal := tx.CheckLimits(run, a.step(call))
		if refusal != nil {
			return &obstacle{refusal: refusal}
		}
	case a.origin == resentCall && a.caller != nil && run.StopOn(a.step(call).Step) != nil:
		return &obstacle{refusal: stopped}
	case a.origin == fallbackCall && !run.AllowsFallback(a.tool.Name, a.tool.MaxCallsPerRun):
		return &obstacle{refusal: stopped}
	}
	return nil
}

func (a *admission) checkPause() *obstacle {
	if a.g.records.Settings.Current().PausedFor(a.draft.Agent, a.tool) {
		return &obstacle{later: errors.Fail(errors.Paused, errors.Unsent, "")}
	}
	return nil
}

// checkCrowding stops a new call that could be left waiting for a person, if its token has too many of those.
func (a *admission) checkCrowding() *obstacle {
	mayStayOpen := a.origin == newCall && (a.tool.Effect.Guarded() || a.approval != "")
	if !mayStayOpen || !a.g.background.crowding.Full(a.draft.Agent) {
		return nil
	}
	cause := "too many of this agent's calls are pending or unknown, and a person must settle some"
	return &obstacle{refusal: &errors.Report{Code: errors.Busy, Next: errors.Stop, Cause: cause}}
}

// checkApproval stops a call that a person has yet to approve. No approval covers a fallback's own rule.
func (a *admission) checkApproval(call *idempotency.Call, repeated []*idempotency.Call) *obstacle {
	switch {
	case a.origin == queuedCall || a.origin == resentCall:
	case a.approval != "":
		return &obstacle{approval: a.approval}
	case a.modelRepeats && len(repeated) > 0 && len(a.tool.Identity) > 0 && call.DecidedBy == "":
		why := "the model asks to repeat " + call.RepeatOf + ", which has the same identity"
		return &obstacle{approval: "approval is required: " + why}
	}
	return nil
}

// takeCapacity takes one of the tool's slots, if its breaker lets the call through. It never blocks, and may be repeated.
func (a *admission) takeCapacity() *obstacle {
	if a.permit == nil {
		a.permit = a.g.limiters.Of(a.tool).NewPermit(sourceOf(&a.draft))
	}
	failure := a.permit.Take()
	if failure != nil {
		return &obstacle{later: failure}
	}
	return nil
}

func sourceOf(call *idempotency.Call) limiter.Source {
	return limiter.Source{Agent: call.Agent, User: call.User, Run: call.Run}
}

// leavesToFallbacks reports whether a new call is claimed even though its tool is unavailable,
// so that a fallback can serve it.
func (a *admission) leavesToFallbacks(failure *errors.Failure) bool {
	return a.origin == newCall && len(a.tool.Fallbacks()) > 0 && !a.mayWaitForSlot(failure)
}

func (a *admission) mayWaitForSlot(failure *errors.Failure) bool {
	return failure.Code == errors.Busy && !a.slotWaited
}
