package fair_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/gateway/internal/fair"
)

func TestWhateverOthersTakeANewHolderGetsSome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 1024
		pool, used := fair.NewPool(size, 1), 0
		for range rapid.IntRange(0, 300).Draw(t, "takes") {
			n := rapid.IntRange(1, 64).Draw(t, "n")
			if pool.TryTake(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "holder"), n) {
				used += n
			}
		}
		if used > size || !pool.TryTake("new", size/16) {
			t.Fatalf("the others have %d of %d", used, size)
		}
	})
}

func TestTheHolderWithTheLeastIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, served := fair.NewQueue(2), make(chan string, 10)
		pool.Force("noisy", 2)
		gone, leave := context.WithCancel(t.Context())
		wait := func(ctx context.Context, holder, name string, urgent bool) {
			go func() {
				if pool.Take(ctx, holder, 1, urgent) == nil {
					served <- name
				}
			}()
			synctest.Wait()
		}
		wait(t.Context(), "noisy", "first", false)
		wait(gone, "noisy", "gone", false)
		wait(t.Context(), "noisy", "second", false)
		wait(t.Context(), "noisy", "urgent", true)
		wait(t.Context(), "quiet", "quiet", false)
		leave()
		synctest.Wait()
		var order []string
		for _, holder := range []string{"noisy", "quiet", "noisy", "noisy"} {
			pool.Give(holder, 1)
			order = append(order, <-served)
		}
		if want := []string{"quiet", "urgent", "first", "second"}; !slices.Equal(order, want) {
			t.Fatalf("served %v, want %v", order, want)
		}
	})
}
