package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
)

// This file has the ways in which the gateway itself finds out what became of an unknown call.

// resend sends an unknown keyed call again, for a request that it answers.
// If it can't be sent now, the unknown is replayed.
func (a *admission) resend(
	ctx context.Context, unknown *idempotency.Call, deadline waitDeadline,
) (*idempotency.Call, error) {
	again := prepareResend(a.g, unknown, a.who, a.request)
	again.caller, again.resendBy = a.caller, a.who.Name
	decided, err := again.admit(ctx)
	if err != nil {
		return nil, err
	}
	if decided.next == sendCall {
		return again.startAndWait(ctx, decided.call, deadline)
	}
	a.replayed = true
	a.g.records.LogError("recording a replay", a.g.records.Enter(a.replayEntry(decided.call)))
	return a.join(ctx, decided.call, deadline)
}

func prepareResend(g *Gateway, call *idempotency.Call, who *auth.Principal, r *Request) *admission {
	tool := g.records.Settings.Current().ToolOfCall(call)
	if r.FunctionTool() == call.Tool { // the caller runs the version that it described
		tool = r.function.tool
	}
	return prepareStored(g, resentCall, call, who, r, tool)
}

// upstreamKnowsKey checks the tool as it is now, since the operator may have moved it, or learnt better of its keys.
func (a *admission) upstreamKnowsKey() bool {
	call := &a.draft
	samePlace := call.IsFunction() || call.Destination.IsZero() || call.Destination == a.tool.KeyScope
	inTime := call.DecidedBy != "" || time.Since(call.Created) < time.Duration(a.tool.KeyTTL)
	sameKind := call.IsFunction() == (a.tool.Function != nil)
	return a.tool.Effect == errors.Keyed && sameKind && samePlace && inTime
}

// unresent returns an unknown call as it is told to a caller for whom it could not be resent. That is not stored.
func unresent(call *idempotency.Call, blocked *obstacle) *idempotency.Call {
	if blocked.refusal != nil && blocked.refusal.OfUser {
		call.Message = call.Word(errors.Report{Cause: "only its caller can send it again, with the user's own credential"})
		return call
	}
	if blocked.later == nil || blocked.later.Code == errors.Paused {
		call.Next, call.RetryAfter = errors.Stop, 0
		call.Message = call.Word(errors.Report{Cause: "it was not sent again, because " + whyUnresent(blocked)})
		return call
	}
	call.RetryAfter = blocked.later.Wait
	call.Message = call.Word(errors.Report{Cause: "it can't be sent again just now"})
	return call
}

// whyUnresent words an obstacle that waiting a moment won't remove.
func whyUnresent(blocked *obstacle) string {
	switch {
	case blocked.later != nil:
		return "the tool is paused"
	case blocked.needsHolder:
		return "only its caller can run the function"
	case blocked.refusal == nil:
		return "another call stands in its way"
	}
	switch refusal := blocked.refusal; refusal.Code {
	case errors.UnknownTool:
		return "the tool is gone, or is no longer among its caller's"
	case errors.InvalidArguments:
		return "the tool no longer takes its arguments"
	case errors.NotAllowed:
		return "a rule now forbids it"
	case errors.OutcomeUnknown:
		return "the tool has changed, so its upstream may not know the key"
	case errors.BudgetExhausted:
		return "its run is stopped"
	default:
		return cmp.Or(refusal.Cause, "it would be refused as "+string(refusal.Code))
	}
}

// CheckAndResend runs an unknown call's verify check now, and if that does not settle it, its keyed resend.
// It returns the call as it then is. The agent has still not had its answer.
func (g *Gateway) CheckAndResend(
	ctx context.Context, call *idempotency.Call, operator, reason string,
) (*idempotency.Call, error) {
	ticket, err := g.enter(auth.Self, call.Tool)
	if err != nil {
		return nil, err
	}
	defer ticket.Leave()
	request := &Request{ticket: ticket, room: g.memory.NewRoom(call.Agent)}
	defer request.room.Leave()
	if err := g.background.verifier.CheckNow(ctx, call, operator, reason); err != nil {
		return nil, err
	}
	current := g.records.Settings.Current()
	a := prepareResend(g, call, current.Access.Behind(call, current.ToolOfCall(call)), request)
	a.resendBy, a.resendReason = operator, reason
	decided, err := a.admit(ctx)
	if decided.next != sendCall {
		return decided.call, err
	}
	call, err = a.startAndWait(ctx, decided.call, waitDeadline{})
	if err != nil {
		return nil, err
	}
	return a.withTexts(ctx, call), nil
}
