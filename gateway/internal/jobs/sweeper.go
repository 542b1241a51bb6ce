// Package jobs is the gateway's background work. A call's record says when it is next due, and in which queue.
// Every node runs every job, and each step checks again in its own commit that it is still needed, so it happens once.
package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
)

const sweepEvery = time.Second

// Sweeper deals with the calls whose time has come.
type Sweeper struct {
	Records  *txn.Runner
	InFlight *inflight.Counter
	Verifier *Verifier
	// Start admits a queued call, and sends it if it may go.
	Start func(context.Context, *idempotency.Call) error
	// SharesRoom reports whether a queued call needs room in a budget, which an older call may need too.
	SharesRoom func(*idempotency.Call) bool
}

// Run works off each queue on a goroutine of its own, until a shutdown begins.
func (s *Sweeper) Run(ctx context.Context) {
	var queues sync.WaitGroup
	for queue := range idempotency.Queues {
		queues.Go(func() { s.workOff(ctx, queue) })
	}
	queues.Wait()
}

// workOff sweeps a queue every second, and whenever a commit makes a call due in it.
func (s *Sweeper) workOff(ctx context.Context, queue idempotency.Queue) {
	tick := time.Tick(sweepEvery)
	for {
		select {
		case <-tick:
		case <-s.Records.Due[queue]:
		case <-s.InFlight.Draining():
			return
		}
		more, err := s.RunOnce(ctx, queue)
		for err == nil && more {
			more, err = s.RunOnce(ctx, queue)
		}
		if !s.Records.Failing.Load() { // a failing store is logged once, not every second
			s.Records.LogError("sweeping", err)
		}
	}
}

// RunOnce deals with one group of each tool's due calls in a queue, and reports whether there may be more to do now.
func (s *Sweeper) RunOnce(ctx context.Context, queue idempotency.Queue) (more bool, err error) {
	s.InFlight.Sweeps.Add(1) // a shutdown waits for whatever this starts
	defer s.InFlight.Sweeps.Add(-1)
	asksUpstream, limit := queue == idempotency.Checks || queue == idempotency.Polls, txn.GroupSize
	if asksUpstream {
		limit = 2 * maxChecks // a check that has only just begun is still due
	}
	due, err := s.Records.Store.Due(ctx, queue, limit)
	if err != nil || s.InFlight.IsDraining() {
		return false, err
	}
	if asksUpstream {
		for _, call := range due {
			s.Verifier.CheckAsync(ctx, call)
		}
		return false, nil
	}
	return len(due) >= limit, txn.Each(s.lines(due), func(line []*idempotency.Call) error { return s.handleLine(ctx, line) })
}

// lines puts the calls that share room in one line, oldest first. Any other call is a line of its own.
func (s *Sweeper) lines(due []*idempotency.Call) (lines [][]*idempotency.Call) {
	var sharing []*idempotency.Call
	for _, call := range due {
		if call.State == idempotency.Queued && s.SharesRoom(call) {
			sharing = append(sharing, call)
		} else {
			lines = append(lines, []*idempotency.Call{call})
		}
	}
	if len(sharing) == 0 {
		return lines
	}
	slices.SortFunc(sharing, func(a, b *idempotency.Call) int { return cmp.Compare(a.ID, b.ID) })
	return append(lines, sharing)
}

// handleLine deals with calls one after another. One that fails holds up none of the rest.
func (s *Sweeper) handleLine(ctx context.Context, line []*idempotency.Call) (first error) {
	for _, call := range line {
		var err error
		panicked := panics.Guard(s.Records.Log, "dealing with a call that was due", func() { err = s.handleDue(ctx, call) })
		first = cmp.Or(first, err, panicked)
	}
	return first
}

func (s *Sweeper) handleDue(ctx context.Context, due *idempotency.Call) error {
	if due.State == idempotency.Queued {
		return s.Start(ctx, due)
	}
	_, err := s.Records.Revise(due, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case call.Due.IsZero() || call.Due.After(tx.Now()):
		case call.State.Claimed():
			tx.EndIfExpired(call)
		case call.State == idempotency.Awaiting:
			tx.RefuseHeld(call, errors.Report{Code: errors.ApprovalExpired})
		case call.Settled():
			call.Lapse()
			tx.Write(call)
		}
	})
	return err
}
