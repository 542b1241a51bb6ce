package gateway

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// Finish is how one run of a function ended. Exactly one of Result, Error and Suspended is set.
type Finish struct {
	ID, Lease string
	// Attempt is the number that the caller was given with its leave to run.
	Attempt int
	Result  string // JSON
	Error   *FunctionError
	// Suspended means that the function's framework paused it, and will run it again from its start.
	Suspended bool
	// CallerLeft means that nobody waits for the function any more, so its answer is lost.
	CallerLeft bool
}

func (r *Finish) check() error {
	given := 0
	for _, isGiven := range []bool{r.Result != "", r.Error != nil, r.Suspended} {
		if isGiven {
			given++
		}
	}
	switch {
	case given != 1:
		return fmt.Errorf("%w: give exactly one of result, error and suspended; a result may be null", errors.ErrInvalid)
	case r.Attempt < 1:
		return fmt.Errorf("%w: attempt is the number that came with next: run, from 1", errors.ErrInvalid)
	case r.Error != nil:
		return r.Error.check()
	}
	return nil
}

func (r *Finish) size() int {
	if r.Error != nil {
		return len(r.Error.Message) + len(r.Error.Body)
	}
	return len(r.Result)
}

// Extend gives a call's holder another timeout from now. If the call has ended, it returns that answer instead.
// callerLeft is as in a Finish.
func (f *Functions) Extend(ctx context.Context, who *auth.Principal, id, lease string, callerLeft bool) (Answer, error) {
	call, holder, err := f.findLeased(ctx, who, id, lease)
	if err != nil {
		return Answer{}, err
	}
	call, err = renew(f.g.records, call, holder, callerLeft)
	if err != nil {
		return Answer{}, err
	}
	return f.answerTo(holder, call), nil
}

// renew moves the end of a lease, and returns the call as it then is.
func renew(
	records *txn.Runner, call *idempotency.Call, holder idempotency.IndexKey, callerLeft bool,
) (*idempotency.Call, error) {
	return records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if !call.HeldBy(holder) {
			return
		}
		if callerLeft {
			call.Lose(idempotency.HungUp, tx.Now())
		}
		call.Renew(tx.Now())
		tx.Write(call)
	})
}

// findLeased returns a call that the principal has claimed under a lease. The lease stands in for the call's user.
func (f *Functions) findLeased(
	ctx context.Context, who *auth.Principal, id, lease string,
) (_ *idempotency.Call, holder idempotency.IndexKey, _ error) {
	if err := cmp.Or(who.MayCall(), f.g.background.notRecovered()); err != nil {
		return nil, holder, err
	}
	if lease == "" {
		return nil, holder, fmt.Errorf("%w: lease is required", errors.ErrInvalid)
	}
	holder = idempotency.ByLease(who.Name, lease)
	call, err := f.g.Find(ctx, auth.Self, id)
	switch {
	case err != nil:
		return nil, holder, err
	case !f.g.records.Settings.Current().ViewOf(who).Tool(call.Tool), who.Person != nil && call.User != who.User:
		return nil, holder, noSuchCall(f.g.records.Secrets, id)
	case call.ClaimUnder(holder) > 0:
		return call, holder, nil
	case !who.Owns(call.Agent, call.User):
		return nil, holder, noSuchCall(f.g.records.Secrets, id)
	}
	return nil, holder, fmt.Errorf("%w: call %s was not begun under this lease", errors.ErrConflict, id)
}

func (f *Functions) answerTo(holder idempotency.IndexKey, call *idempotency.Call) Answer {
	answer := f.g.AnswerOf(call)
	if call.HeldBy(holder) {
		answer.tellToRun(call)
	}
	return answer
}

// Finish records how a function ended, and returns the call's answer, or the leave to run it again.
// It is safe to repeat, and is taken even while the gateway is full or draining, since the function has run.
func (f *Functions) Finish(ctx context.Context, who *auth.Principal, r Finish) (Answer, error) {
	if err := r.check(); err != nil {
		return Answer{}, err
	}
	f.g.inFlight.Running.Add(1) // a shutdown waits for it
	defer f.g.inFlight.Running.Add(-1)
	stored, holder, err := f.findLeased(ctx, who, r.ID, r.Lease)
	if err != nil {
		return Answer{}, err
	}
	if stored.ClaimUnder(holder) == stored.Claims && r.Attempt > stored.Lease.Finished+1 {
		return Answer{}, fmt.Errorf("%w: attempt %d of call %s has not begun", errors.ErrConflict, r.Attempt, r.ID)
	}
	unsealed, err := f.g.records.Unseal(ctx, stored)
	sealedGone := errors.Is(err, txn.ErrSealedGone)
	if err != nil && !sealedGone {
		return Answer{}, err
	}
	unsealed.Secrets = unsealed.Secrets.With(who.Credentials.Private()...)
	ending := f.judge(stored, holder, &r, unsealed)
	if sealedGone {
		ending.out = withheld(ending.out)
	}

	listening, hangUp := context.WithCancel(ctx)
	defer hangUp()
	if r.CallerLeft {
		hangUp()
	}
	reply := f.g.deliveries.NewReply(listening, nil)
	defer reply.Close()
	keys := stored.Twins.All()
	caller := reply.Add(keys)
	// If this finish was sent before, that request's hang-up must be recorded first. A failure is no reason to drop it.
	_, _ = caller.CatchUp(ctx, keys)
	if !ending.retries {
		caller.Attach(stored, stored.Guarded())
	}
	f.g.trace(BeforeRecord)
	call, err := f.g.records.Revise(stored, ending.record)
	if err != nil {
		return Answer{}, err
	}
	f.g.trace(AfterRecord)
	caller.Answer(call, call.Run)

	answer := f.answerTo(holder, call)
	answer.Replayed = ending.replayed && answer.Next != errors.Run
	if !ending.replayed {
		f.followUp(ctx, who, ending, call, &answer)
	}
	return answer, nil
}

// followUp tells the breaker and the observer of an attempt that has just been recorded.
func (f *Functions) followUp(ctx context.Context, who *auth.Principal, e *ending, call *idempotency.Call, answer *Answer) {
	g, failure := f.g, e.out.Failure
	if failure == nil || failure.Code != errors.Suspended {
		g.limiters.Of(e.tool).Report(sourceOf(call), failure, e.attempt > 1)
	}
	g.observer.Attempted(e.tool.Name, failure, e.took)
	if call.State.Pending() {
		return
	}
	f.releasePermit(call)
	if failure == nil {
		g.background.verifier.Answered(e.tool.Name)
	}
	if call.Next == errors.Stop {
		answer.Handover = g.handoverNote(ctx, who.For(call.User), call)
	}
	request := &Request{Tool: call.Tool, Key: call.Key, Run: call.Run, function: &invocation{tool: e.tool}}
	g.observer.Calling(ctx, who.For(call.User), request)(*answer, nil)
}

// ending is one attempt of a function, judged and ready to record.
type ending struct {
	records *txn.Runner
	tool    *tools.Tool
	holder  idempotency.IndexKey
	attempt int
	out     idempotency.Outcome
	// retries means that the holder is to run the function again, after the pause.
	retries bool
	pause   time.Duration

	// These are set by record.

	replayed bool
	took     time.Duration // since the claim
}

// judge classifies what a holder reports, and decides whether it should try again.
func (f *Functions) judge(call *idempotency.Call, holder idempotency.IndexKey, r *Finish, sent txn.Unsealed) *ending {
	records := f.g.records
	e := &ending{records: records, tool: f.toolOf(call), holder: holder, attempt: r.Attempt}
	e.out = idempotency.Outcome{Attempts: 1, Sent: true}
	if e.tool.ParsesReplies() {
		defer f.g.memory.StartParsingFirst(call.Agent, len(sent.Arguments)+r.size())()
	}
	switch {
	case r.Suspended && call.Lease.PausesFirst:
		e.out.Failure = errors.Fail(errors.Suspended, errors.Rejected, "")
	case r.Suspended:
		e.out.Failure = errors.Fail(errors.Suspended, errors.Reported, "")
	case r.Error != nil:
		e.out = r.Error.classify(e.out, e.tool, txn.ForConditions(call, nil), sent.Secrets)
	default:
		reply := e.tool.Shaped(jsontext.Value(sent.Arguments), returned(r.Result))
		reply.To = txn.ForConditions(call, nil)
		e.out = classifyReply(e.out, e.tool, reply, sent.Secrets)
		e.out.Failure = ofWholeFunction(e.out.Failure, false)
		checkOutput(e.tool, &e.out)
	}
	if call.HeldBy(holder) && !r.CallerLeft && e.mayRetry(call) && f.g.limiters.Of(e.tool).Closed(sourceOf(call)) {
		e.pause = pauseBefore(r.Attempt-1, e.tool, e.out.Failure.Wait)
		keyIsForgotten := time.Until(cmp.Or(call.ResumeUntil, call.Sent.Add(time.Duration(e.tool.KeyTTL)))) < e.pause
		e.retries = call.Effect != errors.Keyed || !keyIsForgotten
	}
	return e
}

// toolOf returns a leased call's tool. If that is gone, or no longer fits the call, the call is judged by the defaults.
func (f *Functions) toolOf(call *idempotency.Call) *tools.Tool {
	tool := f.g.records.Settings.Current().ToolOfCall(call)
	if tool != nil && tool.Function != nil && tool.Effect == call.Effect {
		return tool
	}
	plain := fmt.Sprintf(`{"effect": %q, "retry": {"retries": 0}}`, call.Effect)
	tool, _ = tools.Declare(call.Agent, call.Tool, plain, nil) // the name and the effect have been a tool's
	return tool
}

func (e *ending) mayRetry(call *idempotency.Call) bool {
	if e.out.Failure == nil || e.attempt > *e.tool.Retry.Retries {
		return false
	}
	failure := *e.out.Failure
	if call.Effect == errors.Keyed { // each request of a keyed function is under the key, so it may all be sent again
		failure.Reach = errors.Unclear
	}
	return retriable(e.tool, &failure)
}

// record applies the attempt, unless it has been recorded before.
func (e *ending) record(tx *txn.Tx, call *idempotency.Call) {
	claim := call.ClaimUnder(e.holder)
	isLatest := claim == call.Claims
	// After a timeout, the same attempt may yet end with an answer.
	settles := call.State == idempotency.Unknown && !e.retries && e.attempt == call.Lease.Finished
	e.replayed, e.took = isLatest && e.attempt <= call.Lease.Finished && !settles, tx.Now().Sub(call.Sent)
	switch {
	case e.replayed:
	case !isLatest:
		tx.Record(call, claim, e.records.StoredStep(call), e.out)
	case e.retries && call.State.Claimed():
		call.TryAgain(e.out.Failure, e.pause, tx.Now())
		tx.Write(call, *failedAttempt(call, e.out.Failure, call.Attempts, "retrying in "+e.pause.Round(time.Millisecond).String()))
	default:
		isNews := e.attempt > call.Lease.Finished
		call.NoteFinished(e.attempt)
		tx.Record(call, claim, e.records.StoredStep(call), call.Lease.Covering(e.out))
		if isNews && !tx.Writes(call) { // a late report that changes nothing else
			tx.Write(call)
		}
	}
	e.replayed = e.replayed || len(tx.Change.Calls)+len(tx.Change.Entries) == 0
	if e.replayed && !call.State.Pending() { // recovery looks in the ledger for the answers that a crash may cut off
		tx.Enter(call.Entry(ledger.Replayed, call.Agent))
	}
}
