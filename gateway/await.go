package gateway

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"

	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/idempotency"
)

// pollEvery is how often a waiter asks the store, in case the news from another node was lost.
const pollEvery = 500 * time.Millisecond

// waitDeadline is when a caller wants its answer at the latest. The zero value waits until the call ends or needs approval.
type waitDeadline struct {
	at time.Time
	// lease is the caller's, if it has one. It never waits for a call that it is to run itself.
	lease idempotency.IndexKey
}

func deadlineAfter(wait *time.Duration) waitDeadline {
	if wait == nil {
		return waitDeadline{}
	}
	return waitDeadline{at: time.Now().Add(*wait)}
}

// within returns the deadline, or one after limit if that is sooner.
func (d waitDeadline) within(limit time.Duration) waitDeadline {
	if d.at.IsZero() || d.left() > limit {
		d.at = time.Now().Add(limit)
	}
	return d
}

func (d waitDeadline) left() time.Duration { return max(time.Until(d.at), 0) }

// passed returns a channel that delivers at the deadline. It is nil if there is none.
func (d waitDeadline) passed() <-chan time.Time {
	if d.at.IsZero() {
		return nil
	}
	return time.After(d.left())
}

// isAnswer reports whether a call answers its caller even before the deadline.
func (d waitDeadline) isAnswer(call *idempotency.Call) bool {
	needsCaller := call.AwaitsCaller() || call.HeldBy(d.lease)
	return !call.State.Pending() || needsCaller || call.State == idempotency.Awaiting && d.at.IsZero()
}

// await returns the call when it ends, or as it is at the deadline. It removes the waiter.
func (g *Gateway) await(
	ctx context.Context, w *waiters.Waiter, call *idempotency.Call, deadline waitDeadline,
) (*idempotency.Call, error) {
	call = waitForNews(ctx, g.records, g.inFlight.Draining(), w, call, deadline)
	hungUp := ctx.Err()
	w.Aborted = hungUp != nil && errors.Is(context.Cause(ctx), ErrAborted)
	g.records.Waiters.Remove(w, hungUp == nil)
	if hungUp != nil {
		return nil, hungUp
	}
	return call, nil
}

func waitForNews(
	ctx context.Context, records *txn.Runner, draining <-chan struct{},
	w *waiters.Waiter, call *idempotency.Call, deadline waitDeadline,
) *idempotency.Call {
	var poll <-chan time.Time
	shutdown := draining
	if w.Role == waiters.Sender || deadline.isAnswer(call) { // a sender is always told, and a shutdown waits for it
		draining = nil
	} else {
		call, poll = subscribe(ctx, records, call), time.Tick(pollEvery)
	}
	passed := deadline.passed()
	for !deadline.isAnswer(call) {
		select {
		case ended := <-w.News:
			if ended != nil {
				return ended
			}
			call, poll = reread(ctx, records, call), time.Tick(pollEvery)
			draining = shutdown // it may no longer run here, as when its job is followed
		case <-poll:
			call = reread(ctx, records, call)
		case <-draining:
			if !records.Waiters.RunsHere(call.ID) {
				return call
			}
			draining = nil
		case <-passed:
			if !call.State.Claimed() { // it may have been sent since, so that its side effect is no longer none
				return reread(ctx, records, call)
			}
			return call
		case <-ctx.Done():
			return call
		}
	}
	return call
}

// subscribe catches up with a call that may have ended before its waiter was added,
// and asks to hear of it if it runs elsewhere.
func subscribe(ctx context.Context, records *txn.Runner, call *idempotency.Call) *idempotency.Call {
	if call.Watched || call.Node == records.Store.Node() && !call.IsFunction() {
		return reread(ctx, records, call)
	}
	current, err := records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if call.State.Pending() && !call.Watched {
			call.Watched = true
			tx.Write(call)
		}
	})
	if err != nil {
		return call
	}
	return current
}

func reread(ctx context.Context, records *txn.Runner, call *idempotency.Call) *idempotency.Call {
	if current, err := records.Store.BriefCall(ctx, call.ID); err == nil && current.Claims >= call.Claims {
		return current.WithTextsOf(call)
	}
	return call
}
