package jobs

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

func TestTheSweeperDealsWithEachCallWhenItIsDue(t *testing.T) {
	onNode(t, settings.Config{}, func(n *node) {
		var started []string
		start := func(_ context.Context, call *idempotency.Call) error {
			started = append(started, call.ID)
			return nil
		}
		sweeper := &Sweeper{Records: n.records, InFlight: inflight.NewCounter(new(fair.Log)), Start: start}
		sweeper.SharesRoom = func(*idempotency.Call) bool { return false }
		sweepAfter := func(wait time.Duration) {
			time.Sleep(wait)
			for queue := range idempotency.Queues {
				_, err := sweeper.RunOnce(n.t.Context(), queue)
				n.check(err)
			}
		}
		claimed := n.running("other")
		awaiting := n.add(func(call *idempotency.Call, now time.Time) {
			call.AwaitApproval(idempotency.Held{}, now.Add(time.Hour))
		})
		queued := n.add(func(call *idempotency.Call, now time.Time) { call.Queue(now.Add(30 * time.Minute)) })

		sweepAfter(59 * time.Second)
		n.want(claimed, idempotency.Running, idempotency.NotLost)
		sweepAfter(2 * time.Second)
		n.want(claimed, idempotency.Unknown, idempotency.ToldToWait)
		n.want(awaiting, idempotency.Awaiting, idempotency.NotLost)
		sweepAfter(time.Hour)
		n.want(awaiting, idempotency.Refused, idempotency.NotLost)
		if !slices.Equal(started, []string{queued.ID}) {
			n.t.Errorf("it started %v", started)
		}
	})
}
