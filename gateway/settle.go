package gateway

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// maxReason is the most bytes of an operator's reason.
const maxReason = 2000

// Resolution is an operator's word on an unknown call.
type Resolution struct {
	ID      string
	Applied bool
	// Result is the JSON that the key replays from now on, if the call was applied. It may be empty.
	Result string
	Reason string
	// DryRun answers as if it were done, and changes nothing.
	DryRun bool
}

// Resolve settles an unknown call. It sends nothing. Changed is false if the call was already settled that way.
func (g *Gateway) Resolve(ctx context.Context, who *Principal, r Resolution) (answer Answer, changed bool, err error) {
	call, reason, err := g.operateOn(ctx, who, r.ID, r.Reason)
	if err != nil {
		return Answer{}, false, err
	}
	out, err := g.resolvedOutcome(r)
	if err != nil {
		return Answer{}, false, err
	}
	call, err = g.revise(call, func(d *decision, call *idempotency.Call) {
		if changed = call.Status == errors.Unknown; changed {
			d.settle(call, out, who.Name, reason)
		}
		if r.DryRun {
			d.change = idempotency.Change{}
		}
	})
	if err != nil {
		return Answer{}, false, err
	}
	if call.SettledBy == "" || call.Status == errors.Pending || (call.Status == errors.Succeeded) != r.Applied {
		return Answer{}, false, fmt.Errorf("%w: call %s is not unknown: its status is %s, with the side effect %s",
			ErrConflict, call.ID, call.Status, call.SideEffect)
	}
	return lookedUp(call), changed, nil
}

func (g *Gateway) resolvedOutcome(r Resolution) (outcome, error) {
	result := jsontext.Value(r.Result)
	switch {
	case !r.Applied && r.Result != "" && r.Result != "null":
		return outcome{}, fmt.Errorf("%w: a call that was not applied has no result", ErrInvalid)
	case !r.Applied:
		return notApplied(), nil
	case r.Result == "":
		result = jsontext.Value(`{"applied":true}`)
	}
	if err := result.Compact(); err != nil || !result.IsValid() {
		return outcome{}, fmt.Errorf("%w: result is not valid JSON", ErrInvalid)
	}
	return outcome{result: g.payloadOf(string(result))}, nil
}

func notApplied() outcome {
	return outcome{failure: errors.Fail(errors.NotApplied, errors.Rejected, "")}
}

// operateOn finds the call that an operator's action is about, and cleans the reason given.
func (g *Gateway) operateOn(ctx context.Context, who *Principal, id, reason string) (*idempotency.Call, string, error) {
	reason, err := g.operate(who, reason)
	if err != nil {
		return nil, "", err
	}
	call, err := g.find(ctx, who, id)
	return call, reason, err
}

func (g *Gateway) operate(who *Principal, reason string) (string, error) {
	if err := who.may(operate); err != nil {
		return "", err
	}
	if len(reason) > maxReason {
		return "", fmt.Errorf("%w: the reason is longer than %d bytes", ErrInvalid, maxReason)
	}
	return g.storable(reason, maxReason), nil
}

// settle makes a call's outcome known: its key then replays the success, or is free.
func (d *decision) settle(call *idempotency.Call, out outcome, by, reason string) {
	d.write(call, d.settlement(call, out, ledger.Settled, by, reason))
}

func (d *decision) settlement(call *idempotency.Call, out outcome, kind ledger.Kind, by, reason string) ledger.Entry {
	out.servedBy, out.attempts, out.sent = call.ServedBy, 0, true
	if call.InDoubt, call.SettledBy = false, by; call.Attempts == 0 {
		out.attempts = 1 // its owner did not live to count
	}
	call.Message = messageOf(call, out.applyTo(call, d.now))
	d.release(call)
	d.schedule(call)
	entry := outcomeEntry(call, kind, by, out)
	entry.Reason = reason
	return entry
}

// lateReply takes the outcome of a claim that the call has moved on from.
func (d *decision) lateReply(call *idempotency.Call, claim int, out outcome) {
	const by = "late reply"
	applied := out.failure == nil
	// A failure speaks only for its own attempt, so it is conclusive only if there was no other.
	conclusive := applied || call.Claims == claim && !out.inDoubt && out.failure.Reach != errors.Unclear
	overruled := call.SettledBy != "" && call.SettledBy != by && call.Status != errors.Pending
	switch {
	case conclusive && call.InDoubt && call.Effect.Guarded(),
		applied && call.Code == errors.Interrupted: // its caller may have had this answer while the store was away
		d.settle(call, out, by, "")
	case conclusive && overruled && applied && call.Status != errors.Succeeded:
		// It did happen, so its key and its twins must be refused again.
		d.contradicted(call)
		call.Abandoned = d.now
		d.write(call, d.settlement(call, out, ledger.Contradicted, by, "it was settled as not applied, and was applied"))
	case conclusive && overruled && !applied && call.Status == errors.Succeeded:
		d.contradicted(call)
		d.enter(lateEntry(call, ledger.Contradicted, out, "it was settled as applied, and the upstream reports a failure"))
	case conclusive && (overruled || call.Code == errors.Interrupted):
		d.enter(lateEntry(call, ledger.Checked, out, "a late reply came after the call had ended"))
	}
}

func lateEntry(call *idempotency.Call, kind ledger.Kind, out outcome, reason string) ledger.Entry {
	entry := call.Entry(kind, call.Agent)
	entry.Result, entry.Detail, entry.Reason = out.result, detailOf(out.failure), reason
	return entry
}

func (d *decision) contradicted(call *idempotency.Call) {
	d.escalate(Event{Event: "contradiction", Agent: call.Agent, Run: call.Run, Tool: call.Tool, Call: call.ID,
		Text: fmt.Sprintf("A late reply contradicts how %s settled call %s to %s. See `toolgate calls show`.", call.SettledBy, call.ID, call.Tool)})
}
