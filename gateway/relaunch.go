package gateway

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// relaunch is a call that is claimed from its record: one that was queued, or an unknown keyed one.
type relaunch struct {
	g   *Gateway
	who *Principal
	leg leg
	// fault is why it can never be sent as things are configured.
	fault *errors.Report
}

// newRelaunch rebuilds a call's request from exactly the arguments that were recorded.
func (g *Gateway) newRelaunch(call *idempotency.Call) *relaunch {
	r := &relaunch{g: g, who: g.principal(call.Agent)}
	if r.who == nil {
		r.fault = &errors.Report{Code: errors.Denied, Cause: "its token has been revoked"}
		return r
	}
	tool := g.toolFor(r.who, call.Tool)
	if tool == nil {
		r.fault = &errors.Report{Code: errors.UnknownTool}
		return r
	}
	r.leg = g.newLeg(tool, jsontext.Value(call.Arguments.Text))
	_, err := checked(tool, call.Arguments.Text)
	if err == nil {
		r.leg.request, err = tool.Executor.Prepare(r.leg.arguments)
	}
	if err != nil {
		r.fault = &errors.Report{Code: errors.InvalidArguments, Extra: err.Error()}
	}
	return r
}

// obstacle takes the permit, or says what is in the way for now.
func (r *relaunch) obstacle() *errors.Failure {
	if r.g.paused(r.leg.tool) {
		return errors.Fail(errors.Paused, errors.Unsent, "")
	}
	return r.leg.permit.take()
}

// claim lets decide claim the call, and returns the call as it then is, with its flight if it was claimed.
func (r *relaunch) claim(call *idempotency.Call, request *Request, decide func(*decision, *idempotency.Call) bool) (*idempotency.Call, *flight, error) {
	var claimed *idempotency.Call
	call, err := r.g.revise(call, func(d *decision, call *idempotency.Call) {
		if claimed = nil; decide(d, call) {
			claimed = call
		}
	})
	if err == nil && claimed != nil {
		return call, r.g.newFlight(call, r.who, request, r.leg), nil
	}
	if r.leg.permit.release(); claimed != nil {
		r.g.withdraw(claimed)
	}
	return call, nil, err
}

// resume sends an unknown keyed call again for a request that it answers. If it can't be sent now, the unknown is replayed.
func (g *Gateway) resume(ctx context.Context, a *admission, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	call, f, err := g.claimResend(call, a.who.Name, a.request, "", func(d *decision, call *idempotency.Call) bool {
		if run := d.runOf(call); run != nil && run.StopOn(g.storedStep(call)) != nil {
			return false
		}
		return a.tool != nil
	})
	if err != nil {
		return nil, err
	}
	if f != nil {
		return g.fly(ctx, f, a.request, p)
	}
	a.replayed = true
	g.logError("recording a replay", g.enterAlone(a.replayEntry(call)))
	return a.join(ctx, call, p)
}

// claimResend claims an unknown call for a resend under its upstream key, if that is safe and allowed says so.
func (g *Gateway) claimResend(call *idempotency.Call, actor string, request *Request, reason string,
	allowed func(*decision, *idempotency.Call) bool,
) (*idempotency.Call, *flight, error) {
	r := g.newRelaunch(call)
	return r.claim(call, request, func(d *decision, call *idempotency.Call) bool {
		if !call.Resumable(d.now) {
			return false
		}
		if r.fault != nil || !honoursKey(r.leg.tool, call, d.now) || g.paused(r.leg.tool) || !allowed(d, call) {
			*call = *beyondResending(call)
			return false
		}
		if obstacle := r.obstacle(); obstacle != nil {
			call.RetryAfter = obstacle.Wait
			call.Message = messageOf(call, errors.Report{Cause: "it can't be sent again just now"})
			return false
		}
		d.claim(call, r.leg.tool, actor, "resent under its upstream key")
		d.change.Entries[0].Reason = reason
		return true
	})
}

// honoursKey checks the tool as it is now, since the operator may have learnt better than when the call was made.
func honoursKey(tool *tools.Tool, call *idempotency.Call, now time.Time) bool {
	return tool.Effect == errors.Keyed && (call.DecidedBy != "" || now.Sub(call.Created) < time.Duration(tool.KeyTTL))
}
