package txn

import (
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const byLateReply = "late reply"

// NotApplied is the outcome of an unknown call that is found to have had no effect.
func NotApplied() idempotency.Outcome {
	return idempotency.Outcome{Failure: errors.Fail(errors.NotApplied, errors.Rejected, "")}
}

// Settle makes a call's outcome known: its key then replays the success, or is free.
func (tx *Tx) Settle(call *idempotency.Call, out idempotency.Outcome, by, reason string) {
	tx.settle(call, out, ledger.Settled, by, reason)
}

func (tx *Tx) settle(call *idempotency.Call, out idempotency.Outcome, kind ledger.Kind, by, reason string) {
	call.Settle(out, by, tx.now)
	call.Message = call.Word(ReportOf(call, out))
	entry := OutcomeEntry(call, kind, by, out)
	entry.Reason = reason
	tx.Write(call, entry)
}

// recordLateReply takes the outcome of a claim that the call has moved on from.
func (tx *Tx) recordLateReply(call *idempotency.Call, claim int, out idempotency.Outcome) {
	applied := out.Failure == nil
	// A failure speaks only for its own attempt, so it is conclusive only if there was no other.
	conclusive := applied || call.Claims == claim && !out.InDoubt && out.Failure.Reach != errors.Unclear
	if !conclusive {
		return
	}
	settledByOther := call.SettledBy != "" && call.SettledBy != byLateReply && !call.State.Pending()
	switch {
	case call.State.InDoubt() && out.StartsJob:
		tx.follow(call, out)
	case call.State.InDoubt():
		tx.Settle(call, out, byLateReply, "")
	case applied && call.Code == errors.Interrupted: // its caller may have had this answer while the store was away
		tx.Settle(call, out, byLateReply, "")
	case settledByOther && applied && call.State != idempotency.Succeeded:
		tx.escalateContradiction(call)
		tx.settle(call, out, ledger.Contradicted, byLateReply, "it was settled as not applied, and was applied")
		call.Lose(idempotency.ToldToWait, tx.now) // it did happen, so its twins must be refused again
	case settledByOther && !applied && call.State == idempotency.Succeeded:
		tx.escalateContradiction(call)
		tx.Enter(lateEntry(call, ledger.Contradicted, out, "it was settled as applied, and the upstream reports a failure"))
	case settledByOther || call.Code == errors.Interrupted:
		tx.Enter(lateEntry(call, ledger.Checked, out, "a late reply came after the call had ended"))
	}
}

func lateEntry(call *idempotency.Call, kind ledger.Kind, out idempotency.Outcome, reason string) ledger.Entry {
	entry := call.Entry(kind, call.Agent)
	entry.Result, entry.Detail, entry.Reason = out.Result, Detail(out.Failure), reason
	return entry
}

func (tx *Tx) escalateContradiction(call *idempotency.Call) {
	tx.Change.Settings = append(tx.Change.Settings, settings.MarkContradicted(call))
	tx.Escalate("contradiction", call, fmt.Sprintf(
		"A late reply contradicts how %s settled call %s to %s. See `toolgate calls show`.",
		call.SettledBy, call.ID, call.Tool))
}
