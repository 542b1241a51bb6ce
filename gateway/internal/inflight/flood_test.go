package inflight

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
)

func TestAFloodHasASmallerShareOnlyInCompany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 20_000
		c := NewCounter(new(fair.Log))
		var last *Ticket
		takes := func(why, agent, tool string, tries, want int) {
			t.Helper()
			taken := 0
			for range tries {
				if ticket, err := c.Enter(agent, limit, tool); err == nil {
					last = ticket
					taken++
				}
			}
			if taken != want {
				t.Fatalf("%s: %d calls were taken, not %d", why, taken, want)
			}
		}
		takes("another token", "quiet", "hung", 1, 1)
		takes("in company", "noisy", "hung", 3000, limit/floodShare)
		oneOfFlood := last
		takes("another tool", "noisy", "fast", 1, 1)
		oneOfFlood.Leave()
		takes("once a call has ended", "noisy", "hung", 3000, vouchedFor)
		time.Sleep(lately)
		takes("alone", "noisy", "hung", 3000, 3000)
	})
}
