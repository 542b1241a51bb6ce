package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/sleep"
)

// recoverEvery is how often a node tries again to record what its last stop left behind.
const recoverEvery = 500 * time.Millisecond

// recoverAtStart lets the node start even if its store takes no writes, so that a full disk can be backed up and pruned.
func (b *background) recoverAtStart(ctx context.Context) error {
	err := b.tryRecovery(ctx)
	if errors.Is(err, errors.ErrUnavailable) && ctx.Err() == nil {
		b.records.LogError("starting as not ready: calls are refused until the store takes writes", err)
		return nil
	}
	return err
}

// awaitRecovery returns once the recovery is recorded, or false if the gateway closes first.
func (b *background) awaitRecovery(open context.Context) bool {
	for b.notRecovered() != nil {
		if !sleep.For(open, recoverEvery) {
			return false
		}
		if b.records.Settings.Refresh(open) == nil && b.tryRecovery(open) == nil {
			b.records.Log.Info("the store is back")
		}
	}
	return true
}

// keepFrom returns the time from which no call may be pruned, since the recovery from a crash has yet to find those
// whose answers were lost. isWaiting means that this recovery is the node's own, and may be waiting for room.
func (b *background) keepFrom(ctx context.Context) (from time.Time, isWaiting bool) {
	if b.notRecovered() == nil {
		return b.deliveries.DeliveredBefore(), false
	}
	needed, err := b.recovery.NeedsSince(ctx)
	if err != nil {
		return time.Time{}, true
	}
	return needed, true
}

func (b *background) tryRecovery(ctx context.Context) error {
	err := b.recoverCalls(ctx)
	if err == nil {
		b.recoveryFault.Store(nil)
		return nil
	}
	b.recoveryFault.Store(&err)
	return err
}

func (b *background) recoverCalls(ctx context.Context) error {
	err := b.witness.RunOnce(ctx) // first, since whatever is written hides what is missing
	if err != nil {
		return fmt.Errorf("checking that the store has lost nothing: %w", err)
	}
	b.verifier.Reschedule(true)
	err = errors.Join(b.recovery.RunOnce(ctx), b.toolWatcher.RunOnce(ctx))
	if err != nil {
		return fmt.Errorf("recovering the calls that were running: %w", err)
	}
	return nil
}

// notRecovered returns why the node has yet to record what its last stop left behind, or nil. Until it has, it must
// claim nothing, since recovery ends its claims, and note no answer as delivered, since that would hide the lost ones.
func (b *background) notRecovered() error {
	fault := b.recoveryFault.Load()
	switch {
	case fault == nil:
		return nil
	case errors.Is(*fault, errors.ErrUnavailable):
		return *fault
	}
	return fmt.Errorf("%w: %w", errors.ErrUnavailable, *fault)
}
