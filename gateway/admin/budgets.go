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
	// Withheld says why Use is nil though such a value was given.
	Withheld string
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
func (a *Admin) Budgets(who *auth.Principal, by string) ([]Budget, error) {
	return a.weighBudgets(who, a.parts.Records.Settings.Current().Budgets, by)
}

// BudgetsOfUser is Budgets for only those that are kept by user.
func (a *Admin) BudgetsOfUser(who *auth.Principal, user string) ([]Budget, error) {
	all := slices.Clone(a.parts.Records.Settings.Current().Budgets)
	return a.weighBudgets(who, slices.DeleteFunc(all, func(b *settings.Budget) bool { return b.By != "user" }), user)
}

func (a *Admin) weighBudgets(who *auth.Principal, budgets []*settings.Budget, by string) (list []Budget, err error) {
	if err := who.MayAudit(); err != nil {
		return nil, err
	}
	records := a.parts.Records
	tallies := map[string]idempotency.IndexKey{}
	for _, budget := range budgets {
		if !budget.IsWithin(who) {
			continue
		}
		listed := Budget{Budget: budget, Met: a.parts.Limiters.Budgets.Met(budget.Name)}
		if value, ok := budget.ReadBy(by); ok {
			tallies[budget.Name] = records.Keys().Own().ByBudget(budget.Name, value)
		}
		list = append(list, listed)
	}
	if len(tallies) == 0 {
		return list, nil
	}
	scope := idempotency.Scope{Tallies: slices.Collect(maps.Values(tallies))}
	err = records.Decide(scope, func(tx *txn.Tx) {
		for i, b := range list {
			list[i].Use, list[i].Withheld = nil, ""
			switch key, isNamed := tallies[b.Name]; {
			case !isNamed:
			case b.IsByArgument() && !idempotency.IsTallyShown(tx, key):
				list[i].Withheld = "no call that was charged to it shows that value"
			default:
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
