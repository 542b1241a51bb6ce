package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// ErrAborted is the cause with which a transport ends a call's context when a person has pressed stop.
// Any other end is only a hang-up, since clients also cancel when they time out.
var ErrAborted = errors.New("the caller aborted the call")

// cancelWait is how long Cancel waits for the call to end. A program has a second between TERM and KILL.
const cancelWait = 10 * time.Second

// Cancel stops a call that this node is sending to an MCP server or a command, and returns it once it has ended.
// It is for the call's own caller, or an operator. A call that has ended is returned as it is.
func (g *Gateway) Cancel(ctx context.Context, who *auth.Principal, id, reason string) (Answer, error) {
	call, err := g.Find(ctx, who, id)
	if err != nil {
		return Answer{}, err
	}
	if err := who.MayCancel(call); err != nil {
		return Answer{}, err
	}
	if !call.State.Pending() {
		return RecordOf(call), nil
	}
	secrets, err := g.records.SecretsOf(ctx, call)
	if err != nil {
		return Answer{}, err
	}
	if call.Agent == auth.Self.Name && call.State == idempotency.Queued {
		return withdrawEscalation(g.records, call, who)
	}
	if !g.records.Waiters.Stop(id) {
		call = reread(ctx, g.records, call)
		if call.State.Pending() {
			return Answer{},
				fmt.Errorf("%w: call %s %s", errors.ErrConflict, id, whyUnstoppable(call, g.records.Waiters.RunsHere(id)))
		}
		return RecordOf(call), nil
	}
	entry := call.Entry(ledger.Configured, who.Actor())
	entry.Action, entry.Reason = "call.cancel", label.Text(secrets, reason, label.MaxDetail)
	g.records.LogError("recording a cancellation",
		g.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) { tx.Enter(entry) }))
	return g.GetCall(ctx, who, id, cancelWait)
}

// withdrawEscalation ends one that waits to be sent, and so frees the call that it quotes to be erased.
func withdrawEscalation(records *txn.Runner, call *idempotency.Call, who *auth.Principal) (Answer, error) {
	call, err := records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if call.State == idempotency.Queued {
			tx.RefuseHeld(call, errors.Report{Code: errors.Cancelled, Cause: "it was withdrawn by " + who.Actor()})
		}
	})
	if err != nil {
		return Answer{}, err
	}
	return RecordOf(call), nil
}

func whyUnstoppable(call *idempotency.Call, runsHere bool) string {
	switch {
	case runsHere:
		return "can't be stopped just now: only an MCP server or a command can be, while it runs"
	case call.State == idempotency.Following:
		return "has started a job, which only its upstream can stop"
	case call.State == idempotency.Awaiting:
		return "has not been sent; deny it instead"
	case call.IsFunction():
		return "is to a function, which only its own program can stop"
	}
	return "is not running on this node"
}

// stoppable lets an attempt be stopped, if its tool's kind can be. The attempt must call done.
func (e *execution) stoppable(tool *tools.Tool) (_ context.Context, done func()) {
	if !tool.CanBeStopped() {
		return e.ctx, func() {}
	}
	ctx, stop := context.WithCancelCause(e.ctx)
	waiters := e.g.records.Waiters
	waiters.SetStop(e.call.ID, func() { stop(tools.ErrStopped) }, tool.OnCancel == tools.StopOnCancel)
	return ctx, func() {
		waiters.SetStop(e.call.ID, nil, false)
		stop(nil)
	}
}

// stopped is the failure of an attempt that was stopped on purpose, and gave no answer.
// If the tool has a way to find out what happened, the call is left unknown for that.
func stopped(tool *tools.Tool, reach errors.Reach) *errors.Failure {
	canFindOut := len(tool.Identity) > 0 || tool.Verify != nil || tool.Effect == errors.Keyed
	if reach == errors.Unclear && !canFindOut {
		reach = errors.Reported
	}
	failure := errors.Fail(errors.Cancelled, reach, "someone stopped it before it had finished")
	failure.Verdict = errors.Replan
	return failure
}
