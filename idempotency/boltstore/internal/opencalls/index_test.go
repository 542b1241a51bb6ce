package opencalls

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/idempotency"
)

// TestYoungCallsAreFoundLikeAnyOther compares an index that follows changes with one that is built from their result.
func TestYoungCallsAreFoundLikeAnyOther(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Unix(1e9, 0)
	states := []idempotency.State{idempotency.Running, idempotency.Running, idempotency.Unknown, idempotency.Succeeded}
	last, key := idempotency.RawID{0xff}, idempotency.IndexKey{7}
	searches := []func(*Index) any{
		func(x *Index) any { return x.Len() },
		func(x *Index) any { return x.Count(Pending) },
		func(x *Index) any { return x.Oldest(Pending) },
		func(x *Index) any { return len(x.Crowded(1)) },
		func(x *Index) any { return x.Twins(key) },
		func(x *Index) any { return x.Below(Pending, last, new(idempotency.Filter), 1e6) },
		func(x *Index) any { return x.Due(idempotency.Deadlines, start.UnixMicro(), 1e6) },
	}
	for _, size := range []int{20, 4 * maxYoung} {
		for i, search := range searches {
			followed, built, calls := New(), New(), make([]*idempotency.Call, size)
			for range 3 * size {
				n := random.IntN(size)
				next := &idempotency.Call{
					ID: idempotency.NewID(start.Add(time.Duration(n) * time.Second)), State: states[random.IntN(len(states))],
					Due: start, Twins: idempotency.TwinKeys{Equal: []idempotency.IndexKey{{byte(n % 8)}}},
				}
				if calls[n] != nil {
					next.ID = calls[n].ID
				}
				if next.State == idempotency.Succeeded {
					next.Due = time.Time{}
				}
				followed.Replace(calls[n], next)
				calls[n] = next
			}
			for _, c := range slices.DeleteFunc(calls, func(c *idempotency.Call) bool { return c == nil || !c.Open() }) {
				built.Add(rawID(c), Summarize(c))
			}
			if got, want := search(followed), search(built); !reflect.DeepEqual(got, want) {
				t.Errorf("search %d among %d calls finds %v, want %v", i, size, got, want)
			}
		}
	}
}
