package delivery

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
)

// reportEvery leaves a node, whose reports lag by one round, half a second before it is taken for silent.
const reportEvery = idempotency.SilentAfter / 3

// ReportRegularly tells other nodes that this one keeps up with its callers' hang-ups, until ctx is done.
// It is to them what CatchUp is to this node's own requests.
func (t *Tracker) ReportRegularly(ctx context.Context) {
	// A report speaks for the round before, since a node that wakes from a stall has yet to notice who hung up in it.
	previous := time.Now()
	for rest := time.Duration(0); sleep.For(ctx, rest); rest = time.Until(previous.Add(reportEvery)) {
		present := time.Now()
		standing := idempotency.Standing{CaughtUp: t.caughtUp(previous), NeedsSince: t.DeliveredBefore()}
		_ = t.records.Store.Report(ctx, standing) // a failing store is logged by whoever watches its health
		previous = present
	}
}

// caughtUp returns when the first caller left whose leaving is not yet recorded, or else latest if that is earlier.
func (t *Tracker) caughtUp(latest time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, callers := range t.byKey {
		for _, c := range callers {
			if c.leaving && c.leftAt.Before(latest) {
				latest = c.leftAt
			}
		}
	}
	return latest
}
