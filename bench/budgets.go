package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/preload"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/idempotency/pgstore"
)

// twoBudgets has a sum for each user and a count for all. No load reaches either.
const twoBudgets = rig.OneTool + `budgets:
  refunds: {tools: [refund], sum: args.amount, max: 1000000000000, per: 24h, by: user}
  shop: {tools: ["*"], max: 10000000, per: 1s}
`

// budgetEntrants compares calls under two budgets with the same users' calls under none, on the same store.
func budgetEntrants(postgres bool) (entrants []entrant) {
	for _, size := range []struct {
		name  string
		users int
	}{{"1-user", 1}, {"1M-users", 1_000_000}} {
		free, charged := "no-budget-"+size.name, "two-budgets-"+size.name
		entrants = append(entrants,
			enter(free, withChargedUsers(rig.OneTool, size.users, postgres), writesFor(size.users)),
			enter(charged, withChargedUsers(twoBudgets, size.users, postgres), chargedWritesFor(size.users), free))
	}
	return entrants
}

// withChargedUsers starts toolgate on a store in which each user has been charged already.
func withChargedUsers(config string, users int, postgres bool) rig.Recipe {
	return func(ctx context.Context, s *rig.System) error {
		if err := (rig.Toolgate{Config: config, Postgres: postgres}).Lay(ctx, s); err != nil {
			return err
		}
		store, err := openStore(ctx, s)
		if err != nil {
			return err
		}
		return errors.Join(preload.Charge(ctx, store, "refunds", users), store.Close())
	}
}

func openStore(ctx context.Context, s *rig.System) (idempotency.Store, error) {
	if err := os.MkdirAll(string(s.Data()), 0o700); err != nil {
		return nil, err
	}
	if s.DatabaseURL != "" {
		return pgstore.Open(ctx, s.DatabaseURL, string(s.Data()))
	}
	return boltstore.Open(s.Data().Store())
}

// writesFor sends each fresh call for one of the users, at random.
func writesFor(users int) workload {
	return func(_ context.Context, s *rig.System, _ int) (load.Work, error) {
		return func(ctx context.Context, _ int) error {
			call := fresh(s)
			call.User = preload.User(rand.N(users))
			return s.REST.Confirm(ctx, call)
		}, nil
	}
}

// chargedWritesFor first requires that toolgate finds what was preloaded.
func chargedWritesFor(users int) workload {
	return func(ctx context.Context, s *rig.System, callers int) (load.Work, error) {
		var list struct {
			Budgets []struct {
				Used float64 `json:"used"`
			} `json:"budgets"`
		}
		if err := s.FetchJSON(ctx, http.MethodGet, "/v1/budgets?by="+preload.User(users-1), &list); err != nil {
			return nil, err
		}
		if len(list.Budgets) != 2 || list.Budgets[0].Used == 0 {
			return nil, fmt.Errorf("the last user's budgets are %+v", list.Budgets)
		}
		return writesFor(users)(ctx, s, callers)
	}
}
