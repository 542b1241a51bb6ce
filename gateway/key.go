package gateway

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// checkKey decides on a new call whose key stands for an earlier one: it joins, replays, resends or is refused.
func (a *admission) checkKey(tx *txn.Tx, call *idempotency.Call) (_ decision, bound bool) {
	if a.origin != newCall || call.Key == "" {
		return decision{}, false
	}
	binding, bound := idempotency.Bound(tx, call.KeyIndex())
	holder := binding.Holder
	// The model has yet to read why its turn's approval came to nothing, and nobody has asked for another.
	bound = bound || holder != nil && holder.EndedItsApproval() && a.request.isResendableTurn() && a.twins.Matches(binding.Made)
	if !bound {
		return decision{}, false
	}
	switch {
	case holder.Tool == tools.ReadResult && a.twins.Matches(binding.Made): // reading again checks who may see the page
		return decision{}, false
	case holder.Tool != tools.ReadResult && !a.maySee(holder):
		return a.refuse(tx, call, errors.Report{Code: errors.KeyReused}), true
	case !a.twins.Matches(binding.Made):
		return a.refuse(tx, call, errors.Report{Code: errors.KeyReused, Cause: a.difference(binding.Made, call)}), true
	case a.request.Continues && holder.Code == errors.InputRequired: // the answer to a question goes on under its key
		return decision{}, false
	case holder.Resumable(tx.Now()) && a.request.skipped == nil && !a.request.onlyReplays:
		return decision{next: resendCall, call: holder}, true
	case a.mayAskAfter(holder):
		return decision{next: askAfter, call: holder}, true
	}
	return a.replay(tx, holder), true
}

// maySee is false for a call that a token of the same name, with other tools, has made.
func (a *admission) maySee(call *idempotency.Call) bool {
	return !a.who.Bounded() || a.g.records.Settings.Current().ViewOf(a.who).Tool(call.Tool)
}

// replay answers the request with a call that an earlier request made.
func (a *admission) replay(tx *txn.Tx, holder *idempotency.Call) decision {
	a.replayed = true
	tx.Enter(a.replayEntry(holder))
	if holder.State.Pending() {
		return decision{next: joinCall, call: holder}
	}
	// Recovery from a crash reads only the replays of lost answers, so any other need not wait for its entry.
	tx.Change.Lazy = holder.Loss == idempotency.NotLost
	return decision{next: answerNow, call: holder}
}

func (a *admission) replayEntry(holder *idempotency.Call) ledger.Entry {
	entry := holder.Entry(ledger.Replayed, a.who.Name)
	entry.Key, entry.ToolCallID = a.draft.Key, a.draft.ToolCallID
	return entry
}

// difference says how a request differs from the call that its key was first used for. Of another user's, it says nothing.
func (a *admission) difference(first, request *idempotency.Call) string {
	switch {
	case !first.SameCaller(request):
		return ""
	case first.Tool != request.Tool:
		return "it was first used for " + first.Tool
	}
	size := first.Arguments.Size() + request.Arguments.Size()
	word := func(first *idempotency.Call) string { return differingArguments(first, request) }
	return a.wordings.of(first, size, word).Text
}

func differingArguments(first, request *idempotency.Call) string {
	names := schema.Differences(jsontext.Value(first.Arguments.Text), jsontext.Value(request.Arguments.Text))
	if len(names) == 0 {
		return ""
	}
	return "the arguments differ in " + redact.QuoteUntrusted(strings.Join(names, ", "), 120)
}
