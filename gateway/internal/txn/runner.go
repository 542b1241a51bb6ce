// Package txn commits changes to calls. Each is one decision on the store's state, written whole or not at all
// together with its run's counters, its ledger entries and any escalation.
package txn

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/ledger"
)

// Runner runs transactions on one node's store.
type Runner struct {
	Store    idempotency.Store
	Settings *settings.Live
	Secrets  *redact.Secrets
	Log      *slog.Logger
	// Waiters hear of each call that a commit ends.
	Waiters *waiters.Set
	// OnEvent hears of each event once it is committed.
	OnEvent func(Event)
	// OnEnd hears of each pending call once, when a commit ends it.
	OnEnd func(*idempotency.Call)
	// Due gets a signal for a queue when a commit makes a call due in it.
	Due Signals
	// Open is done once the gateway is closed.
	Open context.Context
	// Failing is set when a commit fails, until whoever watches the store's health clears it.
	Failing atomic.Bool

	entered   sync.Mutex // guards lastEntry
	lastEntry time.Time
	retrying  atomic.Int64
	keys      atomic.Pointer[StoreKeys]
}

// Decide commits a decision and announces it.
func (r *Runner) Decide(scope idempotency.Scope, decide func(*Tx)) error {
	tx, err := r.Commit(scope, decide)
	if err == nil {
		tx.Announce()
	}
	return err
}

// Commit is Decide that leaves Announce to its caller.
// It takes no context: a caller's leaving must not put a commit in doubt.
func (r *Runner) Commit(scope idempotency.Scope, decide func(*Tx)) (*Tx, error) {
	tx, tallies := new(Tx), scope.Tallies
	var illegal error
	err := r.Store.Update(context.Background(), scope, func(view idempotency.View) idempotency.Change {
		*tx = Tx{View: view, runner: r, now: view.Now(), tallies: tallies}
		decide(tx)
		tx.settleCharges()
		tx.keepErased()
		illegal = tx.checkEdges()
		if illegal != nil || len(tx.unnamedTallies) > 0 {
			return idempotency.Change{}
		}
		return tx.Change
	})
	if err != nil {
		if !errors.Is(err, idempotency.ErrNoRoom) { // that is this call's trouble alone
			r.Failing.Store(true)
		}
		return tx, idempotency.Unavailable(err)
	}
	if len(tx.unnamedTallies) > 0 { // few changes give a charge back, so most lock no tally
		scope.Tallies = slices.Concat(tallies, tx.unnamedTallies)
		return r.Commit(scope, decide)
	}
	if len(tx.Change.Entries) > 0 {
		r.noteEntry(tx.now)
	}
	return tx, illegal
}

func (r *Runner) noteEntry(at time.Time) {
	r.entered.Lock()
	defer r.entered.Unlock()
	if at.After(r.lastEntry) { // commits return in any order
		r.lastEntry = at
	}
}

// LastEntry is when this node last wrote to the ledger, on the store's clock. It is zero if it has not since it started.
func (r *Runner) LastEntry() time.Time {
	r.entered.Lock()
	defer r.entered.Unlock()
	return r.lastEntry
}

// Revise decides on a brief copy of a call as it now is. Writing it is up to revise.
// It returns that copy, with the large texts that call has at hand.
func (r *Runner) Revise(call *idempotency.Call, revise func(*Tx, *idempotency.Call)) (*idempotency.Call, error) {
	var current *idempotency.Call
	err := r.Decide(call.Scope(), func(tx *Tx) {
		current = tx.Load(call.ID)
		if current != nil {
			revise(tx, current)
		}
	})
	switch {
	case err != nil:
		return current, err
	case current == nil:
		return nil, fmt.Errorf("%w: call %s", errors.ErrNotFound, call.ID)
	}
	return current.WithTextsOf(call), nil
}

// GroupSize is how many calls are dealt with side by side, so that they share commits.
const GroupSize = 256

// ReviseAll revises each call that a filter selects and that passes a test.
func (r *Runner) ReviseAll(
	ctx context.Context, filter idempotency.Filter, test func(*idempotency.Call) bool, revise func(*Tx, *idempotency.Call),
) error {
	return r.EachPage(ctx, filter, func(calls []*idempotency.Call) error { return r.ReviseEach(calls, test, revise) })
}

// ReviseEach revises those of some calls that pass a test.
func (r *Runner) ReviseEach(
	calls []*idempotency.Call, test func(*idempotency.Call) bool, revise func(*Tx, *idempotency.Call),
) error {
	fails := func(call *idempotency.Call) bool { return !test(call) }
	return Each(slices.DeleteFunc(calls, fails), func(call *idempotency.Call) error {
		_, err := r.Revise(call, func(tx *Tx, current *idempotency.Call) {
			if test(current) {
				revise(tx, current)
			}
		})
		return err
	})
}

// EntriesOf yields the entries that a node wrote between two times, oldest first. An error ends them.
func (r *Runner) EntriesOf(ctx context.Context, node string, since, until time.Time) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		query := ledger.Query{Since: since, Until: until, PageSize: GroupSize}
		for more := true; more; more = query.PageToken != "" {
			page, err := r.Store.Entries(ctx, query)
			if err != nil {
				yield(nil, idempotency.Unavailable(err))
				return
			}
			for i := range page.Entries {
				if page.Entries[i].Chain == node && !yield(&page.Entries[i], nil) {
					return
				}
			}
			query.PageToken = page.Next
		}
	}
}

// EachPage visits the calls that a filter selects, newest first, until visit fails. They are brief.
func (r *Runner) EachPage(ctx context.Context, filter idempotency.Filter, visit func([]*idempotency.Call) error) error {
	filter.PageSize, filter.Brief = GroupSize, true
	for {
		page, err := r.Store.Calls(ctx, filter)
		if err != nil {
			return idempotency.Unavailable(err)
		}
		if err := visit(page.Items); err != nil || page.Next == "" {
			return err
		}
		filter.PageToken = page.Next
	}
}

// Whole returns a call that may be brief with all its texts.
func (r *Runner) Whole(ctx context.Context, call *idempotency.Call) (*idempotency.Call, error) {
	whole, err := r.Store.Whole(ctx, call)
	return whole, idempotency.Unavailable(err)
}

// Each does something for every item, side by side, and returns the first error.
func Each[T any](items []T, do func(T) error) error {
	if len(items) == 1 {
		return do(items[0])
	}
	var group errgroup.Group
	group.SetLimit(GroupSize)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// Enter commits entries that depend on nothing.
func (r *Runner) Enter(entries ...ledger.Entry) error {
	return r.Decide(idempotency.Scope{}, func(tx *Tx) { tx.Enter(entries...) })
}

// Set commits settings with the entries that say who changed them, and puts them in force on this node.
func (r *Runner) Set(ctx context.Context, changes []idempotency.Setting, entries ...ledger.Entry) error {
	err := r.Decide(idempotency.Scope{}, func(tx *Tx) {
		tx.Change.Settings = changes
		tx.Enter(entries...)
	})
	if err != nil {
		return err
	}
	return r.Settings.Refresh(ctx)
}

// Retry repeats a commit until the store takes it or the gateway closes.
func (r *Runner) Retry(commit func() error) {
	pause := 50 * time.Millisecond
	for errors.Is(commit(), errors.ErrUnavailable) && sleep.For(r.Open, pause) {
		pause = min(2*pause, time.Second)
	}
}

// maxRetrying bounds the commits that a long outage of the store leaves waiting in the background.
const maxRetrying = settings.DefaultMaxInFlight

// RetryAsync is Retry in the background. It reports false, and does nothing, if too many commits are waiting already.
func (r *Runner) RetryAsync(commit func() error) bool {
	if r.retrying.Add(1) > maxRetrying {
		r.retrying.Add(-1)
		return false
	}
	go func() {
		defer r.retrying.Add(-1)
		_ = panics.Guard(r.Log, "repeating a commit", func() { r.Retry(commit) })
	}()
	return true
}

// LogError logs an error that nobody is waiting for. It may be nil.
func (r *Runner) LogError(doing string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		r.Log.Error(doing, "error", err)
	}
}

// Payload makes JSON from outside fit to store.
func (r *Runner) Payload(json string) ledger.Payload {
	return ledger.NewPayload(r.Secrets.ScrubString(json))
}
