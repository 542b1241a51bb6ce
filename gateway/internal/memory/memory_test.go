package memory_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/tools"
)

func TestRepliesThatGrowAllEndWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(new(fair.Log))
		var atTheLimit atomic.Int32
		var replies sync.WaitGroup
		for range 1000 {
			replies.Go(func() {
				room := budget.NewRoom("noisy")
				defer room.Leave()
				for _, size := range tools.ReplySteps {
					time.Sleep(time.Millisecond)
					if err := room.Fit(t.Context(), size, false); err != nil {
						t.Error(err)
					}
				}
				if n := atTheLimit.Add(1); n > 2 {
					t.Errorf("%d replies of the largest size are held", n)
				}
				time.Sleep(time.Second)
				atTheLimit.Add(-1)
			})
		}
		time.Sleep(time.Second / 2)
		quiet := budget.NewRoom("quiet")
		if budget.CheckReplies("noisy") == nil || budget.CheckReplies("quiet") != nil || !quiet.TryFit(tools.MaxReply) {
			t.Error("only the noisy token should be refused")
		}
		quiet.Leave()
		replies.Wait()
	})
}

func TestStalledReadersAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(new(fair.Log))
		start := func(agent string) (*memory.Transfer, *atomic.Bool) {
			cut := new(atomic.Bool)
			time.Sleep(time.Millisecond)
			return budget.StartTransfer(agent, memory.MaxUnread/2, time.Minute, func() { cut.Store(true) }), cut
		}
		_, ofAnother := start("quiet")
		slow, slowCut := start("noisy")
		_, stalledCut := start("noisy")
		time.Sleep(time.Second)
		slow.Moved()
		last, lastCut := start("noisy")
		synctest.Wait()
		if !stalledCut.Load() || slowCut.Load() || ofAnother.Load() {
			t.Fatal("only the token's own stillest reader should make way")
		}
		last.Done()
		time.Sleep(2 * time.Minute)
		if !slowCut.Load() || !ofAnother.Load() || lastCut.Load() {
			t.Fatal("every unfinished transfer, and no other, should have run out of time")
		}
	})
}
