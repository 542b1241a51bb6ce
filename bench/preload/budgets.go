package preload

import (
	"context"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// User names the nth user, from 0.
func User(n int) string { return "u_" + strconv.Itoa(n) }

// Charge charges each of so many users once, for a day, under a budget that is kept by user. It makes no calls.
func Charge(ctx context.Context, store idempotency.Store, budget string, users int) error {
	g, err := gateway.New(ctx, gateway.Options{Store: store, Registry: tools.NewRegistry()})
	if err != nil {
		return err
	}
	defer g.Close()
	storeKey := g.Parts().Records.Keys().Own()
	const atOnce = 5000
	for first := 0; first < users && err == nil; first += atOnce {
		// Nothing else uses the store, so the scope need not lock the tallies.
		err = store.Update(ctx, idempotency.Scope{}, func(v idempotency.View) (change idempotency.Change) {
			for n := first; n < min(first+atOnce, users); n++ {
				empty := idempotency.NewTally(storeKey.ByBudget(budget, User(n)), v.Now())
				charged, _ := empty.Add(500*idempotency.One, 24*time.Hour, v.Now())
				change.Tallies = append(change.Tallies, charged)
			}
			return change
		})
	}
	return err
}
