package admin

import (
	"maps"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// Budget is how a budget stands.
type Budget struct {
	*settings.Budget
	// Use is nil for a budget with `by`, unless a value that it can have was given.
	Use *Use
	// Met counts the calls that it has refused, delayed or held for approval, on this node since it started.
	Met int
}

// Use is what a budget's window holds now.
type Use struct {
	Used, Left idempotency.Amount
	// MoreIn is when more will be left, or zero if nothing is used.
	MoreIn time.Duration
}

// Budgets lists by name those that are within the principal's tools. Any that has a `by` is shown for the given value.
func (a *Admin) Budgets(who *auth.Principal, by string) (list []Budget, err error) {
	if err := who.MayAudit(); err != nil {
		return nil, err
	}
	records := a.parts.Records
	tallies := map[string]idempotency.IndexKey{}
	for _, budget := range records.Settings.Current().Budgets {
		if !who.Includes(&auth.Principal{Tools: budget.Tools}) { // its sum would tell of other tools' calls
			continue
		}
		list = append(list, Budget{Budget: budget, Met: a.parts.Limiters.Budgets.Met(budget.Name)})
		if value, ok := budget.ReadBy(by); ok {
			tallies[budget.Name] = records.Keys().Own().ByBudget(budget.Name, value)
		}
	}
	if len(tallies) == 0 {
		return list, nil
	}
	scope := idempotency.Scope{Tallies: slices.Collect(maps.Values(tallies))}
	err = records.Decide(scope, func(tx *txn.Tx) {
		for i, b := range list {
			if key, shown := tallies[b.Name]; shown {
				list[i].Use = useOf(b.Budget, tx.TallyOf(key), tx.Now())
			}
		}
	})
	return list, err
}

func useOf(b *settings.Budget, tally *idempotency.Tally, now time.Time) *Use {
	use := &Use{Used: tally.Used(b.Window, now)}
	use.Left = max(b.Limit-use.Used, 0)
	if use.Used > 0 {
		use.MoreIn = tally.WaitUntilUsed(min(use.Used, b.Limit)-1, b.Window, now)
	}
	return use
}
