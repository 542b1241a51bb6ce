package gateway

import (
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// defaultMaxResult bounds the result of a tool that is gone.
const defaultMaxResult = 64 << 10

// answer is what a model is told of a call.
func (g *Gateway) answer(call *idempotency.Call) Answer {
	a := wholeAnswer(call)
	if call.Status == errors.Failed && call.Code != errors.InputRequired {
		a.Result = "" // the message has the gist, and the handle
	}
	g.preview(&a)
	return a
}

func (g *Gateway) preview(a *Answer) {
	if limit := g.maxResult(a.Tool); len(a.Result) > limit {
		a.Result, a.Truncated = tools.Preview(a.Result, limit, a.ID), true
	}
}

func (g *Gateway) maxResult(name string) int {
	if tool := g.registry.Lookup(name); tool != nil {
		return int(tool.MaxResult)
	}
	return defaultMaxResult
}

// lookedUp is all that is known of a call.
func lookedUp(call *idempotency.Call) Answer {
	a := wholeAnswer(call)
	a.Arguments, a.DecidedBy, a.SettledBy = call.Arguments.Text, call.DecidedBy, call.SettledBy
	return a
}

func wholeAnswer(call *idempotency.Call) Answer {
	if call.Status == errors.Unknown && !call.Resumable(time.Now()) { // the upstream may have forgotten its key
		call = beyondResending(call)
	}
	a := Answer{
		ID: call.ID, Tool: call.Tool, Status: call.Status, SideEffect: call.SideEffect, Next: call.Next, Code: call.Code,
		Message: call.Message.Text, Warning: call.Warning, Result: plain(call.Result.Text, call.Native),
		RetryAfter: call.RetryAfter, Attempts: call.Attempts, ServedBy: call.ServedBy, Twin: call.Twin,
		Agent: call.Agent, Key: call.Key, Run: call.Run, ToolCallID: call.ToolCallID, Created: call.Created, Ended: call.Ended,
		Erased: call.Arguments.Erased() || call.Result.Erased(),
	}
	if call.Native {
		a.Native = call.Result.Text
	}
	if call.Result.Erased() && call.Status == errors.Succeeded {
		a.Warning = "The call succeeded, but its result has since been erased."
	}
	if a.Message == "" && call.Status != errors.Succeeded {
		a.Message = messageOf(call, errors.Report{}).Text
	}
	return a
}

// beyondResending is how an unknown call is told once the advice to retry no longer holds.
func beyondResending(call *idempotency.Call) *idempotency.Call {
	if call.Next != errors.Retry {
		return call
	}
	told := *call
	told.Next, told.RetryAfter = errors.Stop, 0
	told.Message = messageOf(&told, errors.Report{})
	return &told
}

func plain(result string, native bool) string {
	if native && result != "" {
		return tools.Plain(result)
	}
	return result
}

// messageOf words a call's answer. The report holds what the record does not.
func messageOf(call *idempotency.Call, report errors.Report) ledger.Payload {
	if call.Status == errors.Succeeded {
		return ledger.Payload{}
	}
	report.Tool, report.Call, report.Twin = call.Tool, call.ID, call.Twin
	report.Status, report.SideEffect, report.Next, report.Code = call.Status, call.SideEffect, call.Next, call.Code
	report.Wait = call.RetryAfter
	return ledger.NewPayload(report.Message())
}

func reportOf(failure *errors.Failure) errors.Report {
	return errors.Report{Code: failure.Code, Cause: failure.Cause, Hint: failure.Hint, Wait: failure.Wait}
}

// detailOf is the engineer's version of a failure, which may be nil.
func detailOf(failure *errors.Failure) ledger.Payload {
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
