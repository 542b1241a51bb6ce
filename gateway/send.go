package gateway

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/watchdog"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// send makes one attempt and classifies it. After the last attempt at a guarded tool has
// timed out, the call is recorded as unknown while the attempt listens on for the grace.
func (e *execution) send(t target, notAfter time.Time, last bool) idempotency.Outcome {
	began, secrets := time.Now(), e.attempt.Secrets
	w := &watchdog.Watchdog{
		Tool: t.tool, NotAfter: notAfter, Secrets: secrets, OnProgress: e.passOnProgress, Room: e.room,
		Draining: e.g.inFlight.Draining(),
	}
	if last && t.tool.Effect.Guarded() && t.tool.Grace > 0 {
		permit := t.permit
		w.OnTimeout = func(timeout *errors.Failure) {
			permit.Report(timeout)
			_ = panics.Guard(e.g.records.Log, "timing an attempt out", func() { e.recordTimeout(timeout) })
		}
	}
	reply, failure := e.attemptUnder(w, t)
	e.g.trace(AfterSend)
	e.room.Shrink(max(len(reply.Body), len(reply.Result)))

	var out idempotency.Outcome
	if failure != nil {
		out = e.outcomeOf(scrubbed(secrets, failure))
	} else {
		out = e.judge(t, reply)
	}
	blameUser(t.tool, out.Failure)
	t.permit.Report(out.Failure)
	if out.Failure == nil || out.Failure.Code == errors.NotFound {
		e.g.background.verifier.Answered(t.tool.Name)
	}
	e.g.observer.Attempted(t.tool.Name, out.Failure, time.Since(began))
	return out
}

// judge gives the outcome of an attempt that has had a whole reply.
func (e *execution) judge(t target, reply tools.Reply) idempotency.Outcome {
	if t.tool.ParsesReplies() {
		defer e.room.StartParsing(len(t.arguments) + len(reply.Body) + len(reply.Result))()
		reply.To = txn.ForConditions(e.call, nil)
	}
	if checking := &e.admitted.request.checking; checking.isCheck() {
		return checking.judge(e.outcomeOf(nil), t.tool, reply, e.attempt.Secrets, e.g.records.Secrets)
	}
	out := classifyReply(e.outcomeOf(nil), t.tool, reply, e.attempt.Secrets)
	e.checkJob(t, reply, &out)
	// An MCP client checks the schema itself, so a large result is not parsed here as well.
	if !e.admitted.request.OverMCP || !out.IsMCPResult || len(out.Result.Text) <= maxCheckedTwice {
		checkOutput(t.tool, &out)
	}
	return out
}

// attemptUnder counts the attempt, and notes whether it was sent even if the executor panics.
func (e *execution) attemptUnder(w *watchdog.Watchdog, t target) (tools.Reply, *errors.Failure) {
	e.attempts++
	defer func() { e.sent = e.sent || w.Sent() }()
	ctx, done := e.stoppable(t.tool)
	defer done()
	reply, failure := w.Run(ctx, t.prepared, e.attempt)
	if failure != nil && failure.Code == errors.Cancelled && errors.Is(context.Cause(ctx), tools.ErrStopped) {
		failure = stopped(t.tool, failure.Reach)
	}
	return reply, failure
}

func (e *execution) passOnProgress(progress tools.Progress) {
	progress.Message = e.attempt.Secrets.ScrubString(progress.Message)
	e.g.records.Waiters.Progress(e.attempt.Call, progress)
}

// checkJob has a success followed if it is a 202, or names a job. An API may do small work at once, and then names none.
func (e *execution) checkJob(t target, reply tools.Reply, out *idempotency.Outcome) {
	if t.tool.Job == nil || out.Failure != nil || e.call.Agent == auth.Self.Name {
		return
	}
	accepted := jsontext.Value(plainResult(out.Result.Text, out.IsMCPResult))
	_, err := t.tool.JobArguments(t.arguments, accepted, out.Headers)
	out.StartsJob = err == nil || reply.Status == http.StatusAccepted
	if !out.StartsJob {
		out.Warning = "The reply names no job to follow. If the work goes on, it may yet fail."
	}
}

func checkOutput(tool *tools.Tool, out *idempotency.Outcome) {
	if out.Failure == nil && !out.StartsJob && len(tool.OutputSchema) > 0 {
		out.Warning = strings.TrimSpace(out.Warning + " " + tool.CheckOutput(plainResult(out.Result.Text, out.IsMCPResult)))
	}
}

const maxCheckedTwice = 1 << 20 // bytes

const redactedNote = "NOTE: a secret in this result was replaced by " + redact.Marker + ". Do not save that text."

// classifyReply adds to an outcome what a whole reply says, free of secrets.
func classifyReply(
	out idempotency.Outcome, tool *tools.Tool, reply tools.Reply, secrets *redact.Secrets,
) idempotency.Outcome {
	payloadOf := func(json string) ledger.Payload { return ledger.NewPayload(secrets.ScrubString(json)) }
	reply = reply.CutSafely(secrets)
	if reply.NeedsInput {
		out.Failure = errors.Fail(errors.InputRequired, errors.Reported, "") // it has run, and may have begun
		out.Result, out.IsMCPResult = payloadOf(reply.JSON()), reply.IsMCPResult
		return out
	}
	failure := tool.Judge(reply, time.Now())
	if failure == nil {
		result, changed := secrets.ScrubResult(reply.JSON())
		out.Result, out.IsMCPResult = ledger.NewPayload(result), reply.IsMCPResult
		out.Warning = secrets.ScrubString(reply.Warning())
		if changed || reply.Redacted {
			out.Warning = strings.TrimSpace(out.Warning + " " + redactedNote)
		}
		out.Headers = secrets.ScrubString(reply.KeptHeaders())
		return out
	}
	out.Failure = scrubbed(secrets, reworded(failure, tool, reply, secrets))
	if failure.Code == errors.InputRequired { // an MCP client is given the server's own error
		out.Result = payloadOf(reply.JSON())
		return out
	}
	failedInside2xx := failure.Reach == errors.Reported && reply.Status/100 == 2 // its body may name what was done
	if !failedInside2xx && (!reply.Reported || len(reply.Result) == 0) {
		return out
	}
	output := secrets.ScrubString(tools.Text(plainResult(reply.JSON(), reply.IsMCPResult)))
	out.Result = ledger.NewPayload(tools.JSONString(redact.Text(output)))
	if media := tools.Media(reply); media != "" {
		out.Result = payloadOf(`{"isError":true,"content":[{"type":"text","text":` + out.Result.Text + `},` + media + `]}`)
		out.IsMCPResult = true
	}
	return out
}

// reworded takes a failure's words from its reply without secrets, since shortening could cut one in half.
func reworded(failure *errors.Failure, tool *tools.Tool, reply tools.Reply, secrets *redact.Secrets) *errors.Failure {
	reply, changed := reply.Scrubbed(secrets)
	if !changed {
		return failure
	}
	again := tool.Judge(reply, time.Now())
	if again == nil { // the very word that showed the failure is masked
		const maxQuote = 400
		again = &errors.Failure{Cause: redact.QuoteUntrusted(reply.JSON(), maxQuote)}
	}
	failure.Cause, failure.Output, failure.Detail = again.Cause, again.Output, again.Detail
	return failure
}

// scrubbed returns a copy of a failure with no secret in it.
func scrubbed(secrets *redact.Secrets, failure *errors.Failure) *errors.Failure {
	clean := *failure
	clean.Cause, clean.Hint = secrets.ScrubString(clean.Cause), secrets.ScrubString(clean.Hint)
	clean.Output = secrets.ScrubString(clean.Output)
	clean.Detail = label.Text(secrets, clean.Detail, label.MaxDetail)
	return &clean
}
