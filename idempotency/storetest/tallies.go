package storetest

import (
	"sync"
	"time"

	"github.com/toolgate/toolgate/idempotency"
)

func tallyScope(key idempotency.IndexKey) scope { return scope{Tallies: []idempotency.IndexKey{key}} }

// charge adds one to a tally, as of some time ago.
func charge(key idempotency.IndexKey, window, ago time.Duration) idempotency.Decision {
	return func(v view) change {
		now, tally := v.Now().Add(-ago), v.Tally(key)
		if tally == nil {
			tally = idempotency.NewTally(key, now)
		}
		tally, _ = tally.Add(idempotency.One, window, now)
		return change{Tallies: []*idempotency.Tally{tally}}
	}
}

func (f *fixture) tally(key idempotency.IndexKey) (tally *idempotency.Tally) {
	f.update(tallyScope(key), func(v view) change {
		tally = v.Tally(key)
		return change{}
	})
	return tally
}

func noLostCharge(f *fixture) {
	const callers, each = 8, 12
	key := idempotency.NoKey.ByBudget("refunds", "")
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for range each {
				if err := f.store.Update(f.Context(), tallyScope(key), charge(key, time.Hour, 0)); err != nil {
					f.Error(err)
				}
			}
		})
	}
	group.Wait()
	before := f.tally(key)
	equal(f, "the sum", before.Used(time.Hour, time.Now()), callers*each*idempotency.One)
	f.acrossRestart(func() { equal(f, "the tally", f.tally(key), before) })
	equal(f, "another's", f.tally(idempotency.NoKey.ByBudget("refunds", "u_1")), nil)
}

func pruneTallies(f *fixture) {
	old, renewed := idempotency.NoKey.ByBudget("old", ""), idempotency.NoKey.ByBudget("renewed", "")
	for _, key := range []idempotency.IndexKey{old, renewed} {
		f.update(tallyScope(key), charge(key, time.Hour, 5*time.Hour))
	}
	f.acrossRestart(func() {
		f.pruneAll(idempotency.Retention{BudgetWindow: 6 * time.Hour})
		equal(f, "a tally whose window was raised", f.tally(old) != nil, true)
	})
	f.update(tallyScope(renewed), charge(renewed, time.Hour, 0))
	f.acrossRestart(func() {
		f.pruneAll(idempotency.Retention{Before: time.Now().Add(time.Hour), BudgetWindow: time.Hour})
		equal(f, "a tally that counts for nothing", f.tally(old), nil)
		equal(f, "one that counts", f.tally(renewed).Used(time.Hour, time.Now()), idempotency.One)
	})
}
