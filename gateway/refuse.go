package gateway

import (
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func markRefused(call *idempotency.Call, code errors.Code) {
	call.Status, call.SideEffect, call.Code, call.Next = errors.Refused, errors.None, code, code.Policy().Verdict
}

// refuse records a refusal, unless it only repeats one and adds nothing.
func (a *admission) refuse(d *decision, call *idempotency.Call, report errors.Report) (move, *idempotency.Call) {
	d.refuse(call, a.step(), a.request.beginning(call), report)
	// Where the run counts a refusal, its limits bound the repeats, but none comes before the refusal for an unknown call.
	if !call.Bound && (d.change.Run == nil || call.Code == errors.OutcomeUnknown && len(d.events) == 0) {
		if first := a.g.repeats.first(call); first != "" {
			call.ID, a.repeated = first, true
			return answerNow, call
		}
	}
	entry := call.Entry(ledger.Refused, a.who.Name)
	entry.Arguments, entry.Message = call.Arguments, call.Message
	d.write(call, entry)
	return answerNow, call
}

// twinRefusal points a call at the twin for whose sake it is refused, and returns what to tell the model.
func (g *Gateway) twinRefusal(call *idempotency.Call, ruling idempotency.Ruling) errors.Report {
	if call.Twin = ruling.Twin.ID; ruling.Action == idempotency.RefuseUnknown {
		call.Bound = call.Key != ""
		return errors.Report{Code: errors.OutcomeUnknown, SideEffect: errors.Possible}
	}
	if call.Run != "" { // with no run, the twin may be another person's
		call.Result = ledger.NewPayload(g.answer(ruling.Twin).Result)
	}
	return errors.Report{Code: errors.Duplicate, SideEffect: ruling.Twin.SideEffect, Extra: call.Result.Text}
}
