package memory_test

import (
	"strings"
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
		budget := memory.NewBudget(new(fair.Log), alone)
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
		budget := memory.NewBudget(new(fair.Log), alone)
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

func alone(string) (int, bool) { return 0, false }

func TestLargePayloadsArePacedOnlyInCompany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, inCompany := 0, false
		budget := memory.NewBudget(new(fair.Log), func(string) (int, bool) { return calls, inCompany })
		// Each reply takes room for the largest size, as one of no stated length does.
		timeOf := func(agent string, size int, urgent bool) time.Duration {
			began := time.Now()
			for range 1000 {
				room := budget.NewRoom(agent)
				if err := room.Fit(t.Context(), tools.MaxReply, urgent); err != nil {
					t.Fatal(err)
				}
				room.Shrink(size)
				room.Leave()
			}
			return time.Since(began)
		}
		if timeOf("noisy", tools.MaxReply, false) > 0 {
			t.Error("a token that is alone was paced")
		}
		inCompany = true
		paced := timeOf("noisy", tools.MaxReply, false)
		if paced == 0 {
			t.Error("large reads were not paced")
		}
		calls = 10_000
		if timeOf("flooding", tools.MaxReply, false) < 5*paced {
			t.Error("a token with many calls in flight was paced like any other")
		}
		calls = 0
		if timeOf("quiet", 100<<10, false) > 0 || timeOf("noisy", tools.MaxReply, true) > 0 {
			t.Error("small replies, or those of writes, were paced")
		}
		if budget.AwaitPace(t.Context(), "noisy", strings.Repeat("0,", 10_000)) == nil {
			t.Error("a request of many values was let in far ahead of its token's pace")
		}
		if err := budget.AwaitPace(t.Context(), "noisy", strings.Repeat("x", 100<<10)); err != nil {
			t.Errorf("a small request was refused: %v", err)
		}
	})
}

func TestHeavyJSONIsParsedInTurnsAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(new(fair.Log), alone)
		heavy := memory.Weigh(strings.Repeat("0,", 1_000_000))
		var parsing sync.WaitGroup
		for range 10 {
			parsing.Go(func() {
				defer budget.StartParsing("noisy", heavy)()
				time.Sleep(time.Second)
			})
		}
		synctest.Wait()
		began := time.Now()
		budget.StartParsing("quiet", memory.Weigh(strings.Repeat("x", 200<<10)))()
		if time.Since(began) > 0 {
			t.Error("light JSON waited for heavy JSON")
		}
		budget.StartParsing("quiet", heavy)()
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("another token waited %v, behind the whole queue", waited)
		}
		parsing.Wait()
		if took := time.Since(began); took != 10*time.Second {
			t.Errorf("ten turns of a second took %v", took)
		}
	})
}
