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
func (g *Gateway) recoverAtStart(ctx context.Context) error {
	err := g.tryRecovery(ctx)
	if errors.Is(err, errors.ErrUnavailable) && ctx.Err() == nil {
		g.records.LogError("starting as not ready: calls are refused until the store takes writes", err)
		return nil
	}
	return err
}

// awaitRecovery returns once the recovery is recorded, or false if the gateway closes first.
func (g *Gateway) awaitRecovery(open context.Context) bool {
	for g.notRecovered() != nil {
		if !sleep.For(open, recoverEvery) {
			return false
		}
		if g.records.Settings.Refresh(open) == nil && g.tryRecovery(open) == nil {
			g.records.Log.Info("the store is back")
		}
	}
	return true
}

// keepFrom returns the time from which no call may be pruned, since the recovery from a crash has yet to find those
// whose answers were lost. isWaiting means that this recovery is the node's own, and may be waiting for room.
func (g *Gateway) keepFrom(ctx context.Context) (from time.Time, isWaiting bool) {
	if g.notRecovered() == nil {
		return g.deliveries.DeliveredBefore(), false
	}
	needed, err := g.background.recovery.NeedsSince(ctx)
	if err != nil {
		return time.Time{}, true
	}
	return needed, true
}

func (g *Gateway) tryRecovery(ctx context.Context) error {
	err := g.recoverCalls(ctx)
	if err == nil {
		g.recoveryFault.Store(nil)
		return nil
	}
	g.recoveryFault.Store(&err)
	return err
}

// notRecovered returns why the node has yet to record what its last stop left behind, or nil. Until it has, it must
// claim nothing, since recovery ends its claims, and note no answer as delivered, since that would hide the lost ones.
func (g *Gateway) notRecovered() error {
	fault := g.recoveryFault.Load()
	switch {
	case fault == nil:
		return nil
	case errors.Is(*fault, errors.ErrUnavailable):
		return *fault
	}
	return fmt.Errorf("%w: %w", errors.ErrUnavailable, *fault)
}
