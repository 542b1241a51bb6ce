package gateway

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// queuedPause is how long a queued call waits before it tries again to get past a pause, a breaker or a full tool.
const queuedPause = 2 * time.Second

// queue leaves a call for any node to claim, from a time on.
func queue(call *idempotency.Call, from time.Time) {
	call.Status, call.SideEffect, call.Next, call.Code = errors.Pending, errors.None, errors.Wait, errors.Running
	call.Stage, call.Due, call.Ended, call.Message = idempotency.Queued, from, time.Time{}, ledger.Payload{}
}

// launch claims and starts a queued call whose time has come. The claim makes sure that one node does.
func (g *Gateway) launch(queued *idempotency.Call) error {
	r := g.newRelaunch(queued)
	throttled := queued.Agent == self.Name && !g.escalations.Allow()
	request := &Request{Client: queued.Client, Folder: queued.Folder, Continuation: jsontext.Value(queued.Continuation)}
	_, f, err := r.claim(queued, request, func(d *decision, call *idempotency.Call) bool {
		if call.Stage != idempotency.Queued || call.Due.After(d.now) {
			return false
		}
		refusal, pause := r.hindrance(d, call, throttled)
		switch {
		case refusal != nil:
			d.refuseHeld(call, ledger.Refused, self.Name, "", *refusal)
		case pause > 0:
			call.Due = d.now.Add(pause)
			d.write(call)
		default:
			d.claim(call, r.leg.tool, call.Agent, "")
		}
		return call.Stage == idempotency.Claimed
	})
	if f != nil {
		f.start()
	}
	return err
}

// hindrance says why a queued call must be refused, or how long it must wait.
func (r *relaunch) hindrance(d *decision, call *idempotency.Call, throttled bool) (*errors.Report, time.Duration) {
	waited := d.now.Sub(call.Created)
	if r.fault != nil {
		return r.fault, 0
	}
	if twins := idempotency.RuleOnHeld(d, call); twins.Action != idempotency.Run {
		return new(r.g.twinRefusal(call, twins)), 0
	}
	if refusal := d.checkHold(call); refusal != nil {
		return refusal, 0
	}
	switch {
	case throttled && waited > escalationPatience:
		return &errors.Report{Code: errors.RateLimited, Cause: "too many escalations came at once"}, 0
	case throttled:
		return nil, escalationPatience / 2
	}
	obstacle := r.obstacle()
	switch {
	case obstacle == nil:
		return nil, 0
	case waited > time.Duration(r.leg.tool.ApprovalTTL):
		return new(reportOf(obstacle)), 0
	}
	return nil, max(obstacle.Wait, queuedPause, min(waited/10, time.Minute))
}

// refuseHeld ends a call that was awaiting approval or queued.
func (d *decision) refuseHeld(call *idempotency.Call, kind ledger.Kind, actor, reason string, report errors.Report) {
	d.refuse(call, d.g.storedStep(call), call.Created, report)
	if call.Abandoned = (time.Time{}); kind == ledger.Denied && canOnlyAskAgain(call) {
		call.Abandoned, call.Due = d.now, d.now.Add(idempotency.AbandonedFor) // until it hears the reason
	}
	entry := call.Entry(kind, actor)
	entry.Message, entry.Reason = call.Message, reason
	d.write(call, entry)
}
