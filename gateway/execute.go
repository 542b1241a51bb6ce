package gateway

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// execution is a claimed call that this node is sending. It has a goroutine of its own, so that it outlives its callers.
type execution struct {
	g        *Gateway
	admitted *admission        // for its first tool
	first    target            // that tool, with the permit that admission took
	call     *idempotency.Call // as last claimed
	ownKeys  idempotency.TwinKeys
	step     txn.Step
	attempt  tools.Attempt
	room     *memory.Room
	ctx      context.Context // done if every caller of a read leaves

	// These add up its attempts so far.

	attempts      int
	tool          *tools.Tool // of the latest
	sent, inDoubt bool
	fallbacks     []string // those that have had their turn
	mayHaveTwin   bool     // a fallback may have done this job already, so no other may do it again
	toldUnknown   bool     // its callers were, before its outcome was recorded
}

// start hands a claimed call and its permit over to a new execution.
func (a *admission) start(call *idempotency.Call) {
	g, r := a.g, a.request
	e := &execution{
		g: g, admitted: a, first: a.target, call: call, ownKeys: call.Twins, step: a.step(call),
		inDoubt: call.State.InDoubt(), sent: call.State.InDoubt(), ctx: context.Background(),
		attempt: tools.Attempt{
			Call: call.ID, Caller: tools.Caller{Agent: call.Agent, User: call.User, Client: r.Client, Folder: r.Folder},
			Behalf: a.behalf(), Secrets: a.secrets,
			Continuation: r.Continuation, Ask: r.Ask, TraceParent: r.TraceParent,
		},
	}
	if a.origin == queuedCall {
		e.attempt.Approved = true
		e.attempt.Ask = g.records.Waiters.Asker(call.ID, time.Duration(a.tool.Timeout)/2)
	}
	a.permit = nil
	cancel := context.CancelFunc(func() {})
	if call.Effect == errors.Read {
		e.ctx, cancel = context.WithCancel(e.ctx)
	}
	g.inFlight.Running.Add(1)
	ticket := g.inFlight.Join(r.ticket, call.Agent, call.Tool)
	release := g.memory.Hold(call.Agent, len(a.arguments))
	e.room = a.joinRoom()
	g.records.Waiters.Started(call.ID, cancel)
	g.workers.Go(func() {
		defer ticket.Leave()
		defer g.inFlight.Running.Add(-1)
		defer release()
		defer e.room.Leave()
		defer g.records.Waiters.Finished(call.ID)
		defer cancel()
		_ = panics.Guard(g.records.Log, "recording a call", func() {
			g.trace(AfterClaim)
			e.record(e.run())
		})
	})
}

// joinRoom returns the request's room, or a new one if it has none. The caller must leave it.
func (a *admission) joinRoom() *memory.Room {
	if a.request.room == nil {
		return a.g.memory.NewRoom(a.draft.Agent)
	}
	return a.request.room.Join()
}

// run tries the tool and its fallbacks. A panic fails this call alone.
func (e *execution) run() (out idempotency.Outcome) {
	caught := panics.Catch(func() { out = e.runWithFallbacks(e.first) })
	if caught == nil {
		return out
	}
	caught.Log(e.g.records.Log.With("call", e.call.ID), "sending a call")
	out = e.outcomeOf(errors.Fail(errors.Internal, errors.Unsent, ""))
	out.Failure.Detail, out.InDoubt = label.Text(e.attempt.Secrets, caught.Error(), label.MaxDetail), out.Sent
	return out
}

func (e *execution) outcomeOf(failure *errors.Failure) idempotency.Outcome {
	return idempotency.Outcome{
		Failure: failure, ServedBy: e.call.ServedBy, Attempts: e.attempts, Sent: e.sent, InDoubt: e.inDoubt,
	}
}

// runWithFallbacks tries a tool, and then its fallbacks for as long as nothing has happened and no request is at fault.
// If they all fail that way, the answer is the tool's own failure, since that is the tool to call again.
func (e *execution) runWithFallbacks(t target) idempotency.Outcome {
	own := e.runWithRetries(t)
	latest := own
	for _, fallback := range t.tool.Fallbacks() {
		if !e.mayFallBack(latest) {
			return latest
		}
		if e.mayHaveTwin {
			break
		}
		next, admitted := e.fallBack(t, fallback, latest.Failure)
		if admitted {
			latest = e.runWithFallbacks(next)
		}
	}
	if !e.mayFallBack(latest) {
		return latest
	}
	own.Attempts, own.Sent = latest.Attempts, latest.Sent
	return own
}

func (e *execution) mayFallBack(out idempotency.Outcome) bool {
	if out.Failure == nil || !out.Failure.Code.Policy().Fallback || e.toldUnknown {
		return false
	}
	if out.Failure.OfUser { // a fallback could do, with the gateway's credential, what the user may not
		return false
	}
	return e.call.Effect == errors.Read || !out.InDoubt && !mayHaveApplied(out.Failure)
}

// fallBack claims the call for a fallback, if the token could call that tool with these arguments right now.
func (e *execution) fallBack(from target, fallback *tools.Mapping, why *errors.Failure) (_ target, admitted bool) {
	first, log := e.admitted, e.g.records.Log
	tool := e.g.toolFor(first.who, fallback.Tool)
	if tool == nil || tool.Name == e.call.Tool || slices.Contains(e.fallbacks, tool.Name) {
		return target{}, false
	}
	e.fallbacks = append(e.fallbacks, tool.Name)
	arguments, err := e.mapArguments(fallback, from.arguments)
	if err != nil {
		log.Warn("a fallback was passed over", "call", e.call.ID, "fallback", tool.Name, "error", e.attempt.Secrets.ScrubError(err))
		return target{}, false
	}
	given := txn.Unsealed{Call: e.call, Arguments: string(arguments), Secrets: e.attempt.Secrets}
	a := prepareWith(e.g, fallbackCall, first.who, first.request, tool, given)
	if a.fault != nil {
		log.Warn("a fallback was passed over", "call", e.call.ID, "fallback", tool.Name, "error", a.fault.Extra)
		return target{}, false
	}
	a.draft.Twins, a.modelRepeats = e.ownKeys, first.modelRepeats // an earlier fallback had no effect, so it has no twins
	a.fallbackEntry = e.attemptEntry(why, "falling back to "+tool.Name)
	e.g.deliveries.FallsBack(e.call.ID, a.ownKeys.All())
	decided, err := a.admit(context.Background())
	if err != nil || decided.next != sendCall {
		e.mayHaveTwin = decided.metTwin || err != nil // a failing store can't say that there is no twin
		return target{}, false
	}
	e.call, e.inDoubt = decided.call, false // only a read falls back while in doubt, and it had no effect
	e.attempt.Secrets = a.secrets
	return a.target, true
}

func (e *execution) mapArguments(fallback *tools.Mapping, arguments jsontext.Value) (jsontext.Value, error) {
	defer e.room.StartParsing(len(arguments))()
	return fallback.Apply(arguments)
}

// runWithRetries makes one tool's attempts. A write has no retries to make.
func (e *execution) runWithRetries(t target) idempotency.Outcome {
	defer t.permit.Release()
	e.tool = t.tool
	if t.unavailable != nil {
		return e.outcomeOf(t.unavailable)
	}
	notAfter := e.lastMomentToSend(t)
	for retry := 0; ; retry++ {
		last := retry == *t.tool.Retry.Retries
		out := e.send(t, notAfter, last)
		if last || !retriable(t.tool, out.Failure) {
			return out
		}
		pause := pauseBefore(retry, t.tool, out.Failure.Wait)
		if time.Until(notAfter) < pause {
			return out
		}
		e.enterAttempt(out.Failure, "retrying in "+pause.Round(time.Millisecond).String())
		e.room.Shrink(0)
		if !sleep.For(e.ctx, pause) {
			return e.outcomeOf(errors.Fail(errors.Cancelled, errors.Unsent, ""))
		}
		unavailable := t.permit.Take()
		if unavailable != nil {
			out.Failure.Wait = max(out.Failure.Wait, unavailable.Wait)
			return out
		}
		e.inDoubt = e.inDoubt || mayHaveApplied(out.Failure)
	}
}

// lastMomentToSend is when the claim ends, or sooner when the upstream may forget the call's key, on this node's clock.
func (e *execution) lastMomentToSend(t target) time.Time {
	allowed := t.tool.SendingTime()
	switch {
	case t.tool.Effect != errors.Keyed:
	case e.call.ResumeUntil.IsZero():
		allowed = min(allowed, time.Duration(t.tool.KeyTTL))
	default:
		allowed = min(allowed, e.call.ResumeUntil.Sub(e.call.Sent))
	}
	return t.claimed.Add(allowed)
}

func mayHaveApplied(failure *errors.Failure) bool {
	return failure.Reach == errors.Unclear || failure.Reach == errors.Reported
}

func retriable(tool *tools.Tool, failure *errors.Failure) bool {
	if failure == nil || failure.Verdict != errors.Retry || failure.Code.Policy().Counter == errors.Uncounted {
		return false
	}
	if failure.Blame == errors.BlameGateway { // another try would only add to the wait
		return false
	}
	mayHaveDonePart := failure.Reach == errors.Reported && tool.Effect.Guarded()
	return failure.Wait <= time.Duration(tool.Retry.MaxWait) && !mayHaveDonePart
}

// pauseBefore is the upstream's stated wait, or else a backoff that doubles. Jitter of up to a quarter is added to either.
func pauseBefore(retry int, tool *tools.Tool, stated time.Duration) time.Duration {
	pause := stated
	if pause == 0 {
		pause = time.Duration(tool.Retry.Backoff)
		for ; retry > 0 && pause < time.Duration(tool.Retry.MaxWait); retry-- {
			pause *= 2
		}
		pause = min(pause, time.Duration(tool.Retry.MaxWait))
	}
	return pause + rand.N(pause/4+1)
}

// attemptEntry is the ledger's entry for a failure that is not the call's last word.
func (e *execution) attemptEntry(failure *errors.Failure, then string) *ledger.Entry {
	return failedAttempt(e.call, failure, e.call.Attempts+e.attempts, then)
}

func failedAttempt(call *idempotency.Call, failure *errors.Failure, attempts int, then string) *ledger.Entry {
	entry := call.Entry(ledger.Attempted, call.Agent)
	entry.Code, entry.Attempts, entry.Reason = string(failure.Code), attempts, then
	entry.Detail = txn.Detail(failure)
	return &entry
}

func (e *execution) enterAttempt(failure *errors.Failure, then string) {
	entry := e.attemptEntry(failure, then)
	err := e.g.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		tx.Enter(*entry)
		tx.Change.Lazy = true
	})
	e.g.records.LogError("recording an attempt", err)
}
