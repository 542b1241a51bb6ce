package jobs

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// ToolWatcher brings the store up to date after the tools have changed: by a reload, through the API,
// or because an upstream that was slow to start has listed them.
type ToolWatcher struct {
	Records  *txn.Runner
	Verifier *Verifier
	// Bind ties a held call from format 1 to its token and its request as they are now.
	// It reports false if its tool is not there.
	Bind func(*idempotency.Call) bool

	mu      sync.Mutex
	changed atomic.Bool
}

// Changed has the next RunOnce do its work.
func (w *ToolWatcher) Changed() { w.changed.Store(true) }

// RunOnce does nothing unless the tools have changed since it last succeeded.
func (w *ToolWatcher) RunOnce(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.changed.Swap(false) {
		return nil
	}
	err := errors.Join(w.saveHistories(ctx), w.bindApprovals(ctx))
	w.Verifier.Reschedule(false)
	if err != nil {
		w.Changed()
	}
	return err
}

func (w *ToolWatcher) saveHistories(ctx context.Context) error {
	if err := w.Records.Settings.Refresh(ctx); err != nil { // another node may have added to them
		return err
	}
	changes, err := w.Records.Settings.Current().HistoryChanges()
	if err != nil || len(changes) == 0 {
		return err
	}
	return w.Records.Set(ctx, changes)
}

func (w *ToolWatcher) bindApprovals(ctx context.Context) error {
	unbound := func(call *idempotency.Call) bool { return call.ForApproval() && call.Held.Request.IsZero() }
	return w.Records.EachPage(ctx, idempotency.Filter{Status: errors.Pending}, func(calls []*idempotency.Call) error {
		return txn.Each(calls, func(stored *idempotency.Call) error {
			bound := *stored
			if !unbound(stored) || !w.Bind(&bound) {
				return nil
			}
			_, err := w.Records.Revise(stored, func(tx *txn.Tx, call *idempotency.Call) {
				if unbound(call) {
					call.Held = bound.Held
					call.Lose(idempotency.ToldToWait, tx.Now())
					tx.Write(call)
				}
			})
			return err
		})
	})
}
