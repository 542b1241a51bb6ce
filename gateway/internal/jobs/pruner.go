package jobs

import (
	"cmp"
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
	// largePayload is the size past which a read's payloads go early.
	largePayload = 4 << 10
)

// Pruner applies the retention in small steps, resting between them so that live calls come first.
type Pruner struct {
	Records *txn.Runner
	// KeepFrom returns a time from which nothing may go, however short the retention.
	KeepFrom func() time.Time

	readers sync.RWMutex
}

// Pause stops pruning until resume is called, for a reader of the whole ledger, in which it would leave a gap.
func (p *Pruner) Pause() (resume func()) {
	p.readers.RLock()
	return p.readers.RUnlock
}

// MakeRoom prunes what is past the retention and older than a time, until none is left.
func (p *Pruner) MakeRoom(ctx context.Context, olderThan time.Time) (err error) {
	for more := true; more && err == nil; err = cmp.Or(err, ctx.Err()) {
		p.readers.Lock()
		more, err = p.Records.Store.Prune(ctx, p.retention(olderThan))
		p.readers.Unlock()
	}
	return err
}

func (p *Pruner) retention(keepFrom time.Time) idempotency.Retention {
	config := p.Records.Settings.Current()
	before := slices.MinFunc([]time.Time{cutoff(config.Retention), keepFrom}, time.Time.Compare)
	return idempotency.Retention{
		Before: before, Windows: config.Windows(),
		ReadsBefore: cutoff(config.ReadRetention), LargePayload: largePayload,
	}
}

// Run repeats RunOnce until ctx is done.
func (p *Pruner) Run(ctx context.Context) {
	for rest := time.Second; sleep.For(ctx, rest); {
		rest = p.RunOnce(ctx)
	}
}

// RunOnce takes one step, and returns how long to rest before the next.
func (p *Pruner) RunOnce(ctx context.Context) (rest time.Duration) {
	if !p.readers.TryLock() {
		return time.Second
	}
	defer p.readers.Unlock()
	config, began := p.Records.Settings.Current(), time.Now()
	more, err := p.Records.Store.Prune(ctx, p.retention(p.KeepFrom()))
	p.Records.LogError("pruning", err)
	switch {
	case more && err == nil:
		return 3 * time.Since(began)
	case config.Retention > 0:
		return min(pruneEvery, max(config.Retention/2, time.Second))
	}
	return pruneEvery
}

func cutoff(retention time.Duration) time.Time {
	if retention == 0 {
		return time.Time{}
	}
	return time.Now().Add(-retention)
}
