package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
)

const (
	pruneEvery = time.Minute
	// largePayload is the size past which payloads can go before their calls.
	largePayload = 4 << 10
)

// Pruner applies the retention in small steps, resting between them so that live calls come first.
type Pruner struct {
	Records *txn.Runner
	// KeepFrom returns a time from which no call may go, however short the retention,
	// and whether the node is waiting for the room that pruning makes.
	KeepFrom func(context.Context) (from time.Time, isWaiting bool)

	stepping sync.Mutex // held for a step, and guards readers
	readers  map[*Reader]bool
}

func (p *Pruner) retention(keepFrom time.Time, isWaiting bool) idempotency.Retention {
	config := p.Records.Settings.Current()
	retention := idempotency.Retention{
		Before:  slices.MinFunc([]time.Time{cutoff(config.Retention), keepFrom}, time.Time.Compare),
		Windows: config.Windows(), BudgetWindow: config.LongestBudgetWindow(), LargePayload: largePayload,
		ReadsBefore: cutoff(config.ReadRetention), WritesBefore: cutoff(config.WriteRetention),
	}
	if isWaiting { // the calls that must stay can do without payloads that are past the retention
		retention.ReadsBefore = latest(retention.ReadsBefore, cutoff(config.Retention))
		retention.WritesBefore = latest(retention.WritesBefore, cutoff(config.Retention))
	}
	return retention
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Run repeats RunOnce until ctx is done.
func (p *Pruner) Run(ctx context.Context) {
	for rest := time.Second; sleep.For(ctx, rest); {
		rest = p.RunOnce(ctx)
	}
}

// RunOnce takes one step, and returns how long to rest before the next.
func (p *Pruner) RunOnce(ctx context.Context) (rest time.Duration) {
	keepFrom, isWaiting := p.KeepFrom(ctx)
	retention := p.retention(keepFrom, isWaiting)
	p.stepping.Lock()
	defer p.stepping.Unlock()
	if !p.overrideReaders(retention.Before) {
		return time.Second
	}
	began := time.Now()
	more, err := p.Records.Store.Prune(ctx, retention)
	p.Records.LogError("pruning", err)
	switch {
	case more && err == nil && isWaiting:
		return 0
	case more && err == nil:
		return 3 * time.Since(began)
	}
	config := p.Records.Settings.Current()
	rest = pruneEvery
	for _, kept := range []time.Duration{config.Retention, config.WriteRetention} {
		if kept > 0 {
			rest = min(rest, max(kept/2, time.Second))
		}
	}
	return rest
}

func cutoff(retention time.Duration) time.Time {
	if retention == 0 {
		return time.Time{}
	}
	return time.Now().Add(-retention)
}
