// Package jobs is the gateway's background work. It has no queue of its own: a call's record says when it is next due.
// Every node runs every job, and each step checks again in its own commit that it is still needed, so it happens once.
package jobs

import (
	"context"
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
}

// Run sweeps every second, and whenever a commit makes a call due, until a shutdown begins.
func (s *Sweeper) Run(ctx context.Context) {
	tick := time.Tick(sweepEvery)
	for {
		select {
		case <-tick:
		case <-s.Records.Due:
		case <-s.InFlight.Draining():
			return
		}
		more, err := s.RunOnce(ctx)
		for err == nil && more && !s.Verifier.Full() {
			more, err = s.RunOnce(ctx)
		}
		if !s.Records.Failing.Load() { // a failing store is logged once, not every second
			s.Records.LogError("sweeping", err)
		}
	}
}

// RunOnce deals with one group of due calls, and reports whether there may be more.
func (s *Sweeper) RunOnce(ctx context.Context) (more bool, err error) {
	s.InFlight.Sweeps.Add(1) // a shutdown waits for whatever this starts
	defer s.InFlight.Sweeps.Add(-1)
	due, err := s.Records.Store.Due(ctx, txn.GroupSize)
	if err != nil || s.InFlight.IsDraining() {
		return false, err
	}
	return len(due) == txn.GroupSize, txn.Each(due, func(call *idempotency.Call) (err error) {
		panicked := panics.Guard(s.Records.Log, "dealing with a call that was due", func() { err = s.handleDue(ctx, call) })
		return errors.Join(err, panicked)
	})
}

func (s *Sweeper) handleDue(ctx context.Context, due *idempotency.Call) error {
	switch due.State {
	case idempotency.Queued:
		return s.Start(ctx, due)
	case idempotency.Unknown, idempotency.Following:
		return s.Verifier.CheckAsync(ctx, due)
	}
	_, err := s.Records.Revise(due, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case call.Due.IsZero() || call.Due.After(tx.Now()):
		case call.State.Claimed() && call.IsFunction():
			tx.Interrupt(call, "the program that was running it stopped answering")
		case call.State.Claimed():
			tx.Interrupt(call, "the gateway that was running it stopped answering")
		case call.State == idempotency.Awaiting:
			tx.RefuseHeld(call, errors.Report{Code: errors.ApprovalExpired})
		case call.Settled():
			call.Lapse()
			tx.Write(call)
		}
	})
	return err
}
