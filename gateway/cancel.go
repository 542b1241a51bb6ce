package gateway

import (
	"cmp"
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

// Cancel withdraws a queued call, or stops one that any node is sending to an MCP server or a command.
// It returns the call once it has ended. It is for the call's own caller, or an operator.
func (g *Gateway) Cancel(ctx context.Context, who *auth.Principal, id, reason string) (Answer, error) {
	call, reason, err := g.beginCancel(ctx, who, id, reason)
	if err == nil && call.State == idempotency.Queued {
		call, _, err = withdrawIfQueued(g.records, who, call, reason)
	}
	if err != nil {
		return Answer{}, err
	}
	if !call.State.Pending() {
		return g.RecordFor(who, call), nil
	}
	return g.stop(ctx, who, call, reason)
}

// beginCancel finds a call that the principal may cancel, and returns the reason fit to store.
func (g *Gateway) beginCancel(ctx context.Context, who *auth.Principal, id, reason string) (*idempotency.Call, string, error) {
	call, err := g.Find(ctx, who, id)
	if err != nil {
		return nil, "", err
	}
	if err := who.MayCancel(call); err != nil {
		return nil, "", err
	}
	if !call.State.Pending() { // nothing will be stored
		return call, "", nil
	}
	secrets, err := g.records.SecretsOf(ctx, call)
	if err != nil {
		return nil, "", err
	}
	return call, label.Text(secrets, reason, label.MaxDetail), nil
}

func cancelEntry(call *idempotency.Call, who *auth.Principal, reason string) ledger.Entry {
	entry := call.Entry(ledger.Configured, who.Actor())
	entry.Action, entry.Reason = "call.cancel", reason
	return entry
}

// stop is Cancel for a pending call that is not queued.
func (g *Gateway) stop(ctx context.Context, who *auth.Principal, call *idempotency.Call, reason string) (Answer, error) {
	id := call.ID
	stoppedHere := g.records.Waiters.Stop(id)
	if !stoppedHere {
		call = reread(ctx, g.records, call)
		if !call.State.Pending() {
			return g.RecordFor(who, call), nil
		}
		why := whyUnstoppable(g.records, call)
		if why != "" {
			return Answer{}, fmt.Errorf("%w: call %s %s", errors.ErrConflict, id, why)
		}
	}
	g.records.LogError("recording a cancellation", g.records.Enter(cancelEntry(call, who, reason)))
	if stoppedHere {
		return g.GetCall(ctx, who, Lookup{ID: id, Wait: cancelWait, OnlyViews: true})
	}
	return g.awaitRemoteStop(ctx, who, call)
}

// awaitRemoteStop asks the node that is sending a call to stop it, until it ends. A store may drop the news of a write.
func (g *Gateway) awaitRemoteStop(ctx context.Context, who *auth.Principal, call *idempotency.Call) (Answer, error) {
	const askEvery = time.Second
	for began := time.Now(); ; {
		if err := askToStop(g.records, call); err != nil {
			return Answer{}, err
		}
		answer, err := g.GetCall(ctx, who, Lookup{ID: call.ID, Wait: askEvery, OnlyViews: true})
		if err != nil || answer.Status != errors.Pending || time.Since(began) > cancelWait {
			return answer, err
		}
	}
}

// whyUnstoppable is for a pending call that this node has not stopped. It returns "" if another node can stop it.
func whyUnstoppable(records *txn.Runner, call *idempotency.Call) string {
	tool := records.Settings.Current().ToolOf(cmp.Or(call.ServedBy, call.Tool))
	switch {
	case call.State == idempotency.Following:
		return "has started a job, which only its upstream can stop"
	case call.State == idempotency.Awaiting:
		return "has not been sent; deny it instead"
	case call.IsFunction():
		return "is to a function, which only its own program can stop"
	case !call.State.Claimed():
		return "has just been queued; cancel it again"
	case call.Node == records.Store.Node() || tool == nil || !tool.CanBeStopped():
		return "can't be stopped just now: only an MCP server or a command can be, while it runs"
	}
	return ""
}

// askToStop marks a call that another node is sending. That node hears of the write, and runs stopIfAsked.
func askToStop(records *txn.Runner, seen *idempotency.Call) error {
	_, err := records.Revise(seen, func(tx *txn.Tx, call *idempotency.Call) {
		if call.State.Claimed() && call.Claims == seen.Claims {
			call.StopClaim, call.Watched = call.Claims, true
			tx.Write(call)
		}
	})
	return err
}

// stopIfAsked looks at a call that this node is sending, and that another node has written.
func stopIfAsked(ctx context.Context, records *txn.Runner, id string) {
	call, err := records.Store.BriefCall(ctx, id)
	if err == nil && call.State.Claimed() && call.StopClaim == call.Claims {
		records.Waiters.Stop(id)
	}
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
