package jobs

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/gateway/internal/position"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
)

const (
	// saveEvery spaces out the syncs of the position. The node's own claims are saved apart, each at once.
	saveEvery = 5 * time.Second
	// othersReport is how long a node waits on a new database server for the other nodes to find their own commits
	// missing. It covers several of their health checks.
	othersReport = 4 * healthEvery
)

// Witness notices when the store has lost history, by comparing it with what this node has seen it hold.
type Witness struct {
	Records *txn.Runner
	Files   *position.Files

	// trusted is the store's continuity when it was last compared. It is nil until then, and while a loss is dealt with.
	trusted     atomic.Pointer[idempotency.Continuity]
	claimErrors rate.Sometimes

	mu         sync.Mutex // guards the rest
	seen       position.Saved
	saved      position.Saved
	savedAt    time.Time
	oldClaim   position.Claim // from the node's earlier life, until it has been looked for
	continuity idempotency.Continuity
	waitUntil  time.Time // for the other nodes
}

// Load reads what the node's earlier life saw. It comes before any other method.
func (w *Witness) Load() (err error) {
	w.claimErrors.Interval = time.Minute
	w.seen, w.oldClaim, err = w.Files.Load()
	w.saved = w.seen
	return err
}

// Trusts reports whether the store has been compared since it last may have changed. No guarded call is claimed otherwise.
func (w *Witness) Trusts() bool {
	trusted := w.trusted.Load()
	return trusted != nil && *trusted == w.Records.Store.Continuity()
}

// Claimed notes that a guarded call's claim was committed at this time. It comes before the call is sent.
func (w *Witness) Claimed(at time.Time) {
	err := w.Files.SaveClaim(position.Claim{Node: w.Records.Store.Node(), At: at})
	if err != nil {
		w.claimErrors.Do(func() { w.Records.LogError("saving the store's position", err) })
	}
}

// RunOnce compares the store with what was seen, and deals with any loss.
func (w *Witness) RunOnce(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		if err := w.compare(ctx); err != nil {
			return err
		}
		wait := time.Until(w.waitUntil)
		if wait <= 0 {
			return w.trust(ctx)
		}
		if !sleep.For(ctx, wait) {
			return ctx.Err()
		}
	}
}

// trust lets guarded calls go on. A store that may have changed may have another key, or none yet.
func (w *Witness) trust(ctx context.Context) error {
	if w.Trusts() {
		return nil
	}
	if err := w.Records.LoadKeys(ctx); err != nil {
		return err
	}
	w.trusted.Store(new(w.continuity))
	return nil
}

func (w *Witness) compare(ctx context.Context) error {
	w.followConnection()
	now, err := w.observe(ctx)
	if err != nil {
		return err
	}
	w.seen.Loss = cmp.Or(w.seen.Loss, w.seen.MissingFrom(now))
	missingClaim, err := w.lookForOldClaim(ctx, now)
	if err != nil {
		return err
	}
	w.seen.Loss = cmp.Or(w.seen.Loss, missingClaim)
	if w.seen.Loss != "" {
		return w.reportLoss(ctx)
	}
	newBranch := len(now.Branches) != len(w.seen.Branches)
	w.seen.Position = now
	if newBranch || time.Since(w.savedAt) >= saveEvery {
		w.save()
	}
	return nil
}

// followConnection takes in what the store found when it connected again.
func (w *Witness) followConnection() {
	now := w.Records.Store.Continuity()
	if now.Moves != w.continuity.Moves {
		w.waitUntil = time.Now().Add(othersReport)
	}
	if now.Losses != w.continuity.Losses {
		w.seen.Loss = cmp.Or(w.seen.Loss, "it lacks the latest commits of node "+w.Records.Store.Node())
	}
	w.continuity = now
}

func (w *Witness) observe(ctx context.Context) (position.Position, error) {
	if !w.Trusts() {
		if err := w.Records.Settings.Reread(ctx); err != nil {
			return position.Position{}, err
		}
	}
	heads, err := w.Records.Store.Heads(ctx)
	branches := settings.Branches(w.Records.Settings.Current().Stored)
	return position.Position{Heads: heads, Branches: branches}, idempotency.Unavailable(err)
}

func (w *Witness) lookForOldClaim(ctx context.Context, now position.Position) (missing string, err error) {
	switch w.oldClaim.Node {
	case "":
	case w.Records.Store.Node():
		missing, err = w.lookInOwnChain(now)
	default: // the node has a new name, after a migration or in a copy of its data folder
		missing, err = w.lookInLedger(ctx, now)
	}
	if err == nil {
		w.oldClaim = position.Claim{}
	}
	return missing, err
}

func (w *Witness) lookInOwnChain(now position.Position) (missing string, err error) {
	err = w.Records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		for _, departed := range tx.Departed() {
			if departed.Node == w.oldClaim.Node {
				missing = w.oldClaim.MissingFrom(now, departed.LastEntry)
			}
		}
	})
	return missing, err
}

// lookInLedger looks for the claim's own entry, unless retention may have removed that.
func (w *Witness) lookInLedger(ctx context.Context, now position.Position) (missing string, err error) {
	claim, retention := w.oldClaim, w.Records.Settings.Current().Retention
	if retention > 0 && time.Since(claim.At) > retention {
		return claim.MissingFrom(now, claim.At), nil
	}
	for entry, err := range w.Records.EntriesOf(ctx, claim.Node, claim.At, claim.At.Add(time.Second)) {
		if err != nil {
			return "", err
		}
		return claim.MissingFrom(now, entry.Time), nil
	}
	return claim.MissingFrom(now, time.Time{}), nil
}

// reportLoss saves the loss first. What it then writes makes the ledger longer, which would hide the loss after a crash.
func (w *Witness) reportLoss(ctx context.Context) error {
	w.trusted.Store(nil)
	w.save()
	if err := w.Records.ReportLostHistory(ctx, w.seen.Loss); err != nil {
		return err
	}
	now, err := w.observe(ctx)
	if err != nil {
		return err
	}
	w.Records.LogError("saving the store's position", w.Files.ForgetClaim())
	w.seen = position.Saved{Position: now}
	w.save()
	return nil
}

// save only logs an error: a full data folder must not stop a node whose store works.
func (w *Witness) save() {
	if w.seen.Loss == w.saved.Loss && w.seen.Equal(w.saved.Position) {
		return
	}
	w.savedAt = time.Now()
	err := w.Files.Save(w.seen)
	if err == nil {
		w.saved = w.seen
	}
	w.Records.LogError("saving the store's position", err)
}

// Close saves the position at which the node stops. It leaves any loss for the next start to report.
func (w *Witness) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	w.followConnection()
	now, err := w.observe(ctx)
	if err == nil {
		w.seen.Loss = cmp.Or(w.seen.Loss, w.seen.MissingFrom(now))
		w.seen.Position = now
	}
	w.save()
	w.Files.Close()
}
