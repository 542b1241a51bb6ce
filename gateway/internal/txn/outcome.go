package txn

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// longOutput is the size of a failed tool's output past which the model is told how to read it all.
const longOutput = 300

// Record applies the outcome of a claim. If the call has moved on since that claim, the outcome is a late reply.
func (tx *Tx) Record(call *idempotency.Call, claim int, step Step, out idempotency.Outcome) {
	if !call.State.Claimed() || call.Claims != claim {
		tx.recordLateReply(call, claim, out)
		return
	}
	if out.StartsJob {
		tx.follow(call, out)
		return
	}
	tx.end(call, step, out)
}

// follow records that the upstream has accepted a call, whose job is now to be polled.
func (tx *Tx) follow(call *idempotency.Call, accepted idempotency.Outcome) {
	call.Follow(accepted, tx.now)
	entry := OutcomeEntry(call, ledger.Attempted, call.Agent, accepted)
	entry.Reason = "accepted; following its job"
	tx.Write(call, entry)
}

// EndJob gives a call the outcome of its job.
func (tx *Tx) EndJob(call *idempotency.Call, out idempotency.Outcome) {
	out.ServedBy, out.Sent = call.ServedBy, true
	tx.end(call, tx.runner.StoredStep(call), out)
}

func (tx *Tx) end(call *idempotency.Call, step Step, out idempotency.Outcome) {
	wasUnknown := call.State.InDoubt()
	call.End(out, tx.now)
	if mustRequeue(call) {
		tx.requeue(call, out)
		return
	}
	tx.countAndWord(call, step, ReportOf(call, out))
	isUnknown := call.State == idempotency.Unknown
	switch {
	case isUnknown && !wasUnknown:
		tx.Escalate("unknown", call, fmt.Sprintf(
			"Call %s to %s may or may not have taken effect. Check it, then settle it with `toolgate calls resolve`.",
			call.ID, call.Tool))
	case wasUnknown && !isUnknown:
		call.SettledBy = "resend"
	}
	if isUnknown && tx.runner.Verifiable(call) != nil {
		call.StartChecks(tx.now)
	}
	tx.Write(call, OutcomeEntry(call, ledger.Ended, call.Agent, out))
}

// Interrupt ends a claim whose owner will not. A guarded call becomes unknown, and is never run again.
func (tx *Tx) Interrupt(call *idempotency.Call, cause string) {
	out := idempotency.Outcome{
		Failure: errors.Fail(errors.Interrupted, errors.Unclear, cause), ServedBy: call.ServedBy, Attempts: 1, Sent: true,
	}
	tx.Record(call, call.Claims, tx.runner.StoredStep(call), out)
}

// EndIfExpired interrupts a claim that has run out.
func (tx *Tx) EndIfExpired(call *idempotency.Call) {
	switch {
	case !call.Expired(tx.now):
	case call.IsFunction():
		tx.Interrupt(call, "the program that was running it stopped answering")
	default:
		tx.Interrupt(call, "the gateway that was running it stopped answering")
	}
}

// Refuse ends a call that was never sent. It is left for the caller to write.
func (tx *Tx) Refuse(call *idempotency.Call, step Step, report errors.Report) {
	call.Refuse(report, tx.now)
	tx.countAndWord(call, step, report)
}

// RefuseHeld ends a call that was awaiting approval or queued.
func (tx *Tx) RefuseHeld(call *idempotency.Call, report errors.Report) {
	tx.Refuse(call, tx.runner.StoredStep(call), report)
	entry := call.Entry(ledger.Refused, auth.Self.Name)
	entry.Message = call.Message
	tx.Write(call, entry)
}

// Deny ends a held call, on a person's word. The cause is what the model is told of the reason.
func (tx *Tx) Deny(call *idempotency.Call, by, reason, cause string) {
	call.Deny(by, tx.now)
	tx.countAndWord(call, tx.runner.StoredStep(call), errors.Report{Cause: cause})
	entry := call.Entry(ledger.Denied, by)
	entry.Message, entry.Reason = call.Message, reason
	tx.Write(call, entry)
}

// Verifiable returns the tool whose verify check covers a call, or nil.
// A fallback's effect is not what the check looks for.
func (r *Runner) Verifiable(call *idempotency.Call) *tools.Tool {
	tool := r.Settings.Current().ToolOfCall(call)
	if tool == nil || tool.Verify == nil || call.ServedBy != "" || call.Scrubbed {
		return nil
	}
	return tool
}

// ReportOf returns what the message of a call with this outcome needs, beyond the call's record.
func ReportOf(call *idempotency.Call, out idempotency.Outcome) errors.Report {
	if out.Failure == nil {
		return errors.Report{}
	}
	report := out.Failure.Report()
	isQuoted := len(out.Result.Text) <= longOutput || report.Output != "" && len(out.Result.Text) <= errors.MaxOutput
	if out.Failure.Reach == errors.Reported && !isQuoted {
		report.Extra = fmt.Sprintf(`For its whole output, call %s with {"handle":"%s"}.`, tools.ReadResult, call.ID)
	}
	return report
}

// OutcomeEntry is the ledger's entry for a call that has just been given an outcome.
func OutcomeEntry(call *idempotency.Call, kind ledger.Kind, actor string, out idempotency.Outcome) ledger.Entry {
	entry := call.Entry(kind, actor)
	entry.Result, entry.Message, entry.Detail = out.Result, call.Message, Detail(out.Failure)
	if call.Warning != "" {
		entry.Message = ledger.NewPayload(strings.TrimSpace(call.Message.Text + " " + call.Warning))
	}
	if call.Effect == errors.Read { // it has no claim in the ledger
		entry.Arguments = call.Arguments
	}
	return entry
}

// Detail is the engineer's version of a failure, which may be nil.
func Detail(failure *errors.Failure) ledger.Payload {
	if failure == nil {
		return ledger.Payload{}
	}
	lines := []string{strings.TrimSuffix(failure.Error(), ": ")}
	if failure.Rule != "" {
		lines = append(lines, "decided by: "+failure.Rule)
	}
	if failure.Detail != "" {
		lines = append(lines, failure.Detail)
	}
	return ledger.NewPayload(strings.ToValidUTF8(strings.Join(lines, "\n"), "?"))
}

// ForConditions returns a call as its tool's conditions see it, with the arguments that it has for that tool.
func ForConditions(call *idempotency.Call, arguments jsontext.Value) *tools.Call {
	return &tools.Call{ID: call.ID, Agent: call.Agent, User: call.User, Run: call.Run, Arguments: arguments}
}
