package boltstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
)

// users is more than a page of tallies.
const users = 1500

func talliesOfUsers() (keys []idempotency.IndexKey) {
	for user := range users {
		keys = append(keys, idempotency.NoKey.ByBudget("refunds", fmt.Sprint(user)))
	}
	return keys
}

func chargeAll(t *testing.T, s *boltstore.Store) {
	keys := talliesOfUsers()
	ok(t, s.Update(ctx, idempotency.Scope{Tallies: keys}, func(v view) (c change) {
		for _, key := range keys {
			tally := v.Tally(key)
			if tally == nil {
				tally = idempotency.NewTally(key, v.Now())
			}
			tally, _ = tally.Add(1, time.Hour, v.Now())
			c.Tallies = append(c.Tallies, tally)
		}
		return c
	}))
}

func wantCharged(t *testing.T, s *boltstore.Store, each idempotency.Amount) {
	t.Helper()
	var sum idempotency.Amount
	ok(t, s.Update(ctx, idempotency.Scope{Tallies: talliesOfUsers()}, func(v view) change {
		for _, key := range talliesOfUsers() {
			if tally := v.Tally(key); tally != nil {
				sum += tally.Used(time.Hour, v.Now())
			}
		}
		return change{}
	}))
	if sum != each*users {
		t.Fatalf("%d users were charged %d, want %d each", users, sum, each)
	}
}

func TestTalliesOutliveCrashesBackupsAndRetention(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	chargeAll(t, s)
	ok(t, s.Flush(1024))
	chargeAll(t, s)
	ok(t, s.Flush(500)) // some of the second versions are indexed only in memory
	chargeAll(t, s)     // and the third are only in the redo log
	wantCharged(t, s, 3)
	wantCharged(t, open(t, crashedCopy(t, path)), 3)

	restored := newPath(t)
	ok(t, boltstore.Restore(backUp(t, s), restored))
	s = open(t, restored)
	chargeAll(t, s)
	pruneAll(t, s, idempotency.Retention{Before: now(t, s)})
	ok(t, s.Close())
	ok(t, boltstore.Compact(restored, nil))
	s = open(t, restored)
	ok(t, s.Flush(1024))
	pruneAll(t, s, idempotency.Retention{Before: now(t, s)})
	wantCharged(t, s, 4)

	s.RunAhead(2 * time.Hour)
	pruneAll(t, s, idempotency.Retention{})
	if left := s.KeyCounts()["tallies"]; left > 0 {
		t.Errorf("%d tallies are left after their window", left)
	}
	chargeAll(t, s)
	wantCharged(t, s, 1)
}
