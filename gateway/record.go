package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// longOutput is the size of a failed tool's output past which the model is told how to read it all.
const longOutput = 300

// record commits a flight's outcome, which is what releases its callers.
// If the store fails, the answer is kept until the store takes it.
func (f *flight) record(out outcome) {
	f.g.trace(BeforeRecord)
	if !f.recordOnce(out) {
		f.g.persist(func() error { return f.commit(out) })
	}
}

// recordOnce makes one try. If that fails, callers hear what can be said without a record: of a guarded call, that it is unknown.
func (f *flight) recordOnce(out outcome) bool {
	err := f.commit(out)
	if err == nil {
		return true
	}
	f.g.log.Error("a call's answer could not be recorded", "call", f.call.ID, "error", err)
	call := new(*f.call)
	if call.Effect.Guarded() && (out.failure == nil || mayHaveApplied(out.failure)) {
		out = outcome{failure: errors.Fail(errors.Internal, errors.Unclear, "the gateway could not record its answer"), attempts: out.attempts, sent: true}
	}
	call.Message = messageOf(call, out.applyTo(call, time.Now()))
	f.toldUnknown = call.Status == errors.Unknown
	f.g.rooms.tell(call.ID, call)
	return false
}

func (f *flight) commit(out outcome) error {
	d, err := f.g.commit(f.call.Scope(), func(d *decision) {
		call := f.current(d)
		if f.toldUnknown {
			call.Abandoned = d.now
		}
		d.record(call, f.call.Claims, f.step, out)
	})
	if err == nil {
		f.g.trace(AfterRecord)
		d.announce()
		if len(d.change.Calls) == 0 { // another node has ended it, perhaps unheard here
			f.g.rooms.tell(f.call.ID, nil)
		}
	}
	return err
}

// current is a copy of the call as it now is. A read may have no record yet.
func (f *flight) current(d *decision) *idempotency.Call {
	if stored := d.Call(f.call.ID); stored != nil {
		return new(*stored)
	}
	return new(*f.call)
}

// record applies the outcome of a claim. If the call has moved on since that claim, the outcome is a late reply.
func (d *decision) record(call *idempotency.Call, claim int, step runs.Step, out outcome) {
	if call.Stage != idempotency.Claimed || call.Claims != claim {
		d.lateReply(call, claim, out)
		return
	}
	began, wasUnknown := cmp.Or(out.began, call.Sent), call.InDoubt
	report := out.applyTo(call, d.now)
	if d.requeue(call, out) {
		return
	}
	d.count(call, step, began, &report)
	call.Message = messageOf(call, report)
	if call.Status == errors.Unknown && !wasUnknown {
		d.becameUnknown(call)
	} else if wasUnknown && call.Status != errors.Unknown {
		call.SettledBy = "resend"
		d.release(call)
	}
	d.schedule(call)
	d.write(call, outcomeEntry(call, ledger.Ended, call.Agent, out))
}

// applyTo gives a call its answer, and returns what its message needs beyond that.
func (out outcome) applyTo(call *idempotency.Call, now time.Time) errors.Report {
	call.InDoubt = call.InDoubt || out.inDoubt && call.Effect != errors.Read
	call.Attempts += out.attempts
	call.Result, call.Native, call.Warning, call.ServedBy = out.result, out.native, out.warning, out.servedBy
	if !out.sent && !call.InDoubt {
		call.Sent = time.Time{}
	}
	if call.Conclude(out.failure, now); out.failure == nil {
		return errors.Report{}
	}
	if code := out.failure.Code; call.Attempts == 0 && (code == errors.CircuitOpen || code == errors.Busy) {
		call.Status = errors.Refused
	}
	report := reportOf(out.failure)
	if out.failure.Reach == errors.Reported && len(out.result.Text) > longOutput {
		report.Extra = fmt.Sprintf(`For its whole output, call %s with {"handle":"%s"}.`, tools.ReadResult, call.ID)
	}
	return report
}

func outcomeEntry(call *idempotency.Call, kind ledger.Kind, actor string, out outcome) ledger.Entry {
	entry := call.Entry(kind, actor)
	entry.Result, entry.Message, entry.Detail = out.result, call.Message, detailOf(out.failure)
	if call.Warning != "" {
		entry.Message = ledger.NewPayload(strings.TrimSpace(call.Message.Text + " " + call.Warning))
	}
	if call.Effect == errors.Read { // it has no claim in the ledger
		entry.Arguments = call.Arguments
	}
	return entry
}

// becameUnknown holds the tool, and any fallback that was sent the call, in the call's run, and asks for a person.
func (d *decision) becameUnknown(call *idempotency.Call) {
	if run := d.runOf(call); run != nil && !call.Twinless && call.Identity.IsZero() {
		if run.Hold(call.Tool, call.ID); call.ServedBy != "" {
			run.Hold(call.ServedBy, call.ID)
		}
		d.change.Run = run
	}
	d.escalate(Event{Event: "unknown", Agent: call.Agent, Run: call.Run, Tool: call.Tool, Call: call.ID,
		Text: fmt.Sprintf("Call %s to %s may or may not have taken effect. Check it, then settle it with `toolgate calls resolve`.", call.ID, call.Tool)})
}

// release ends the hold of a call that is no longer unknown.
func (d *decision) release(call *idempotency.Call) {
	if run := d.runOf(call); run != nil {
		run.Release(call.ID)
		d.change.Run = run
	}
}

// schedule says when a call that has ended must next be looked at.
func (d *decision) schedule(call *idempotency.Call) {
	if call.Twinless || !call.TookEffect() {
		call.Abandoned = time.Time{}
	}
	switch {
	case call.Status == errors.Unknown && d.g.verifiable(call) != nil:
		call.Due, call.Checks = d.now, 0
	case call.Status != errors.Unknown && !call.Abandoned.IsZero():
		call.Abandoned, call.Due = d.now, d.now.Add(idempotency.AbandonedFor)
	}
}
