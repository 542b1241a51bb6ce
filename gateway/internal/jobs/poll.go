package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

const (
	longestPollPause = 30 * time.Second
	// pollTime is how long other nodes leave a job to the poll that has begun. A second poll does no harm.
	pollTime = 10 * time.Second
)

// nextPoll waits a tenth of the job's age, so that its end is noticed soon whatever its length.
func nextPoll(call *idempotency.Call, now time.Time) time.Time {
	return now.Add(min(max(now.Sub(call.Sent)/10, sweepEvery/2), longestPollPause))
}

// poll asks after a call's job, and ends the call if the job has ended or its time is up.
// A caller who brings credentials need not wait until the call is due.
func (v *Verifier) poll(ctx context.Context, due *idempotency.Call, credentials tools.Credentials) error {
	var began time.Time
	call, err := v.records.Revise(due, func(tx *txn.Tx, call *idempotency.Call) {
		began = time.Time{}
		if call.State == idempotency.Following && (credentials != nil || !call.Due.After(tx.Now())) {
			began = tx.Now()
			call.BeginCheck(began.Add(pollTime))
			tx.Write(call)
		}
	})
	if err != nil || began.IsZero() {
		return err
	}
	call, err = v.records.Whole(ctx, call)
	if err != nil {
		return err
	}
	tool, timeout := v.records.Settings.Current().ToolOf(cmp.Or(call.ServedBy, call.Tool)), tools.JobTimeout
	if tool != nil && tool.Job != nil {
		timeout = time.Duration(tool.Job.Timeout)
	}
	out, ended, failure := v.askAfterJob(ctx, tool, call, credentials)
	if ctx.Err() != nil {
		return nil // the gateway is stopping, and its next life polls again
	}
	deadline := call.Sent.Add(timeout)
	if !ended && !began.Before(deadline) {
		out, ended = v.timedOut(call, timeout, failure), true
	}
	_, err = v.records.Revise(call, func(tx *txn.Tx, now *idempotency.Call) {
		switch {
		case now.State != idempotency.Following || now.Claims != call.Claims:
		case ended:
			tx.EndJob(now, out)
		default:
			next := nextPoll(now, tx.Now())
			if v.waitsForCaller(now) || next.After(deadline) {
				next = deadline
			}
			now.PutOff(next)
			tx.Write(now)
			if failure != nil && !errors.Is(failure, errWaitsForCaller) && call.Checks&(call.Checks-1) == 0 { // the 1st, 2nd, 4th and so on
				entry := now.Entry(ledger.Checked, auth.Self.Name)
				entry.Detail = ledger.NewPayload(v.describeFailedPoll(failure))
				tx.Enter(entry)
			}
		}
	})
	return err
}

// askAfterJob makes one poll. An error says nothing of the job, which may well be running.
func (v *Verifier) askAfterJob(
	ctx context.Context, tool *tools.Tool, call *idempotency.Call, credentials tools.Credentials,
) (out idempotency.Outcome, ended bool, err error) {
	if tool == nil || tool.Job == nil || tool.Job.Tool == "" {
		return out, false, errors.New("its tool is gone, or has no job that can be followed")
	}
	if credentials == nil && v.waitsForCaller(call) {
		return out, false, errWaitsForCaller
	}
	sent, err := v.records.Unseal(ctx, call)
	if err != nil {
		return out, false, err
	}
	arguments, accepted := jsontext.Value(sent.Arguments), call.Result.Text
	if call.IsMCPResult {
		accepted = tools.Plain(accepted)
	}
	question, err := v.inTurn(call.Agent, len(arguments)+len(accepted), func() (jsontext.Value, error) {
		return tool.JobArguments(arguments, jsontext.Value(accepted), call.Headers)
	})
	if err != nil {
		return out, false, fmt.Errorf("job.arguments: %w", sent.Secrets.ScrubError(err))
	}
	_, report, err := v.read(ctx, Question{
		Tool: tool.Job.Tool, Arguments: question, OfJob: true, About: call, Secrets: sent.Secrets, Credentials: credentials,
	})
	if err != nil {
		return out, false, err
	}
	out.Result = ledger.NewPayload(string(report))
	defer v.memory.StartParsing(call.Agent, len(arguments)+len(report))()
	ended, out.Failure, err = tool.JudgeJob(txn.ForConditions(call, arguments), report, time.Now())
	if err != nil {
		return out, false, fmt.Errorf("job.done: %w", sent.Secrets.ScrubError(err))
	}
	return out, ended, nil
}

// timedOut is the outcome of a job that has not ended. It keeps the reply that names the job, for whoever settles the call.
func (v *Verifier) timedOut(call *idempotency.Call, timeout time.Duration, lastPoll error) idempotency.Outcome {
	cause := fmt.Sprintf("it was accepted, but its job was not seen to end within %v", tools.Duration(timeout))
	failure := errors.Fail(errors.Timeout, errors.Unclear, cause)
	failure.Rule = "job.timeout"
	if lastPoll != nil {
		failure.Detail = v.describeFailedPoll(lastPoll)
	}
	return idempotency.Outcome{Failure: failure, Result: call.Result, IsMCPResult: call.IsMCPResult, Headers: call.Headers}
}

func (v *Verifier) describeFailedPoll(err error) string {
	return label.Text(v.records.Secrets, "a poll of its job failed: "+err.Error(), label.MaxDetail)
}
