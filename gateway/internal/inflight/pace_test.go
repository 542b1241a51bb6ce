package inflight

import (
	"testing"
	"time"
)

func TestOnlyAFloodInCompanyIsPaced(t *testing.T) {
	p, now := pacer{floods: map[tokenAndTool]flood{}}, time.Now()
	hung := tokenAndTool{"noisy", "hung"}
	waits := func(why string, key tokenAndTool, want time.Duration) {
		t.Helper()
		p.arrive(key.agent, now)
		if got := p.begin(key); got != want {
			t.Fatalf("%s: a wait of %v, not %v", why, got, want)
		}
	}
	for range 2 * burst {
		waits("alone", hung, 0)
	}
	waits("another token", tokenAndTool{"quiet", "hung"}, 0)
	waits("in company", hung, pace)
	waits("behind that", hung, 2*pace)
	waits("another tool", tokenAndTool{"noisy", "fast"}, 0)
	p.end(hung)
	for range burst {
		waits("once a call has ended", hung, 0)
	}
	waits("past a new burst", hung, pace)
	now = now.Add(company)
	waits("alone again", hung, 0)
}
