package pgstore

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/pgtest"
)

// inOneBatch holds the writer until each piece of work has queued its first update, in order.
func inOneBatch(t *testing.T, s *Store, work ...func()) {
	var all sync.WaitGroup
	defer all.Wait()
	must(t, s.Update(t.Context(), idempotency.Scope{}, func(idempotency.View) (none idempotency.Change) {
		for i, do := range work {
			all.Go(do)
			eventually(t, func() error {
				s.queue.mu.Lock()
				defer s.queue.mu.Unlock()
				if queued := len(s.queue.waiting); queued <= i {
					return fmt.Errorf("%d updates are queued", queued)
				}
				return nil
			})
		}
		return none
	}))
}

func TestDecisionsInABatchSeeEachOthersOpenKeys(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	order := idempotency.NoKey.ByArguments("support", "", "refund", [16]byte{1})
	c := mustClaim(t, s, "k", func(c *idempotency.Call) { c.Twins.Identity = []idempotency.IndexKey{order} })
	setIdentity := func(keys ...idempotency.IndexKey) func() {
		return func() {
			must(t, s.Update(t.Context(), idempotency.Scope{Call: c.ID}, func(v idempotency.View) idempotency.Change {
				next := *v.Call(c.ID)
				next.Twins.Identity = keys
				return idempotency.Change{Calls: []*idempotency.Call{&next}}
			}))
		}
	}
	other := idempotency.IndexKey{7}
	finds := func(key idempotency.IndexKey, want int) func() {
		return func() {
			var found int
			must(t, s.Update(t.Context(), idempotency.Scope{Twins: []idempotency.IndexKey{key}}, func(v idempotency.View) (none idempotency.Change) {
				found = len(slices.Collect(v.Open(key)))
				return none
			}))
			if found != want {
				t.Errorf("found %d calls under %x, want %d", found, key, want)
			}
		}
	}
	inOneBatch(t, s, finds(order, 1), finds(other, 0), setIdentity(other), finds(order, 0), finds(other, 1),
		setIdentity(order, other), finds(order, 1), finds(other, 1))
	must(t, end(t, s, c, nil))
	pgtest.Exec(t, s.pool.Config().ConnString(), `DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM toolgate_more_twins); END $$`)
}

func TestAWriteIsAdmittedWithOneRead(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	c := idempotency.Call{Run: "r", Twins: idempotency.TwinKeys{
		Equal: []idempotency.IndexKey{{1}}, Identity: []idempotency.IndexKey{{2}}, Reworded: []idempotency.IndexKey{{3}},
	}}
	candidate, decisions := idempotency.Candidate{Call: &c, Keys: c.Twins, Guarded: true}, 0
	must(t, s.Update(t.Context(), candidate.Scope(), func(v idempotency.View) (none idempotency.Change) {
		decisions++
		v.Departed()
		candidate.Rule(v)
		return none
	}))
	if decisions != 1 {
		t.Errorf("the decision ran %d times", decisions)
	}
}

func TestCallWrittenAsItIsPrunedKeepsItsKey(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	c := mustClaim(t, s, "k")
	must(t, end(t, s, c, nil))
	inOneBatch(t, s,
		func() { must(t, end(t, s, c, nil)) },
		func() {
			_, err := s.pruneCalls(t.Context(), idempotency.Retention{Before: time.Now().Add(time.Hour)})
			must(t, err)
		})
	_, err := s.Call(t.Context(), c.ID)
	must(t, err)
	if _, isNew, err := claim(t, s, "k"); isNew || err != nil {
		t.Errorf("the call is kept, but its key is free (%v)", err)
	}
}
