package gateway

import (
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// This file keeps a call's sensitive arguments out of its record. The real ones are sealed apart while they may be needed.

var errTooManySensitive = fmt.Errorf("its sensitive arguments hold more than %d values", tools.MaxSensitive)

// noteSensitive adds the sensitive values among some arguments to the call's secrets.
func (a *admission) noteSensitive(arguments schema.Arguments) error {
	if len(a.tool.Sensitive) == 0 {
		return nil
	}
	masked, values := tools.Mask(arguments.Tree(), a.tool.Sensitive)
	if len(values) > tools.MaxSensitive {
		return errTooManySensitive
	}
	if len(values) > 0 {
		a.masked, a.secrets = string(masked.JSON()), a.secrets.With(values...)
	}
	return nil
}

// mayHoldSensitive reports whether arguments that do not fit the tool may hold a sensitive value, under any name.
// A call to an unknown tool may have been meant for any other.
func (a *admission) mayHoldSensitive() bool {
	hasSensitive := func(tool *tools.Tool) bool { return len(tool.Sensitive) > 0 }
	if a.tool == nil {
		return slices.ContainsFunc(a.g.AllTools(auth.Self), hasSensitive)
	}
	return hasSensitive(a.tool) || a.draft.Masked
}

// namesOnly is what is recorded of such arguments. They are absent if they could not be read.
func namesOnly(arguments jsontree.Value) string { return string(tools.MaskAll(arguments).JSON()) }

// maskArguments returns a new call's arguments as they are recorded. Another argument may repeat a sensitive one.
func (a *admission) maskArguments() string {
	masked, _ := a.secrets.ScrubResult(a.requestSecrets().ScrubString(a.masked))
	return masked
}

// seal keeps a new call's real arguments if anything may need them after its request has gone:
// an approval, a resend, a verify check, a job's polls, or the finish of a function.
func (a *admission) seal(tx *txn.Tx, call *idempotency.Call) {
	if !call.Masked || a.origin != newCall {
		return
	}
	mayOutlast := a.tool.Job != nil || len(a.tool.Fallbacks()) > 0 || call.IsFunction()
	if mayOutlast || call.Effect.Guarded() || call.State == idempotency.Awaiting {
		tx.Seal(call, a.unmasked, a.tool.Sensitive)
	}
}

// withheld is an outcome with none of the upstream's words, for a call whose sensitive values are no longer known.
func withheld(out idempotency.Outcome) idempotency.Outcome {
	if out.Result.Text != "" {
		out.Result, out.IsMCPResult = ledger.NewPayload(tools.JSONString(redact.Marker)), false
	}
	out.Headers, out.Warning = "", "The result is left out, since it may repeat a sensitive argument."
	if out.Failure != nil {
		failure := errors.Fail(out.Failure.Code, out.Failure.Reach, "")
		failure.Verdict, failure.Wait = out.Failure.Verdict, out.Failure.Wait
		out.Failure, out.Warning = failure, ""
	}
	return out
}
