package pgstore

import (
	"fmt"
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

func TestTwinsInABatchShareAMarkInEitherRole(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	order := idempotency.ArgumentsMark("support", "refund", [16]byte{1})
	worded := mustClaim(t, s, "worded", func(c *idempotency.Call) { c.Identity = order })
	finds := func(same idempotency.Mark) func() {
		return func() {
			var found []string
			must(t, s.Update(t.Context(), idempotency.Scope{Same: same, Identity: order}, func(v idempotency.View) (none idempotency.Change) {
				for twin := range v.Open() {
					found = append(found, twin.ID)
				}
				return none
			}))
			if len(found) != 1 || found[0] != worded.ID {
				t.Errorf("with Same %x, found the twins %v, want %s", same, found, worded.ID)
			}
		}
	}
	inOneBatch(t, s, finds(worded.Same), finds(order))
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
