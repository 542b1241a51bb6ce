package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// This file tells people what budgets have in store for held calls. Those are not charged until they are claimed,
// so room can go after the reason for holding one was recorded.

// BudgetWarning names the budgets that have no room just now for a call that is held or approved, or is empty.
func (g *Gateway) BudgetWarning(ctx context.Context, who *auth.Principal, id string) string {
	call, err := g.findBrief(ctx, who, id)
	if err != nil {
		return unreadBudgets
	}
	return g.budgetWarning(who, call)
}

const unreadBudgets = "Its budgets can't be read just now."

func (g *Gateway) budgetWarning(who *auth.Principal, call *idempotency.Call) string {
	if who.MayAudit() != nil || !g.isHeldUnderBudget(call) {
		return ""
	}
	shortages, err := g.shortagesOfHeld(call)
	if err != nil {
		return unreadBudgets
	}
	lead := "It is over budget now: "
	if call.State == idempotency.Queued {
		lead = "It needs room in a budget: "
		shortages = slices.DeleteFunc(shortages, func(s *shortage) bool { return s.mayBeOverdrawn() })
	}
	if len(shortages) == 0 {
		return ""
	}
	return lead + g.hideSharedBudgets(who, describeAll(shortages)) + "."
}

// isHeldUnderBudget reports whether a call awaits approval or is approved, and a budget is yet to charge it.
func (g *Gateway) isHeldUnderBudget(call *idempotency.Call) bool {
	if !call.ForApproval() {
		return false
	}
	current := g.records.Settings.Current()
	tool := current.ToolOfCall(call)
	return tool != nil && len(current.BudgetsOf(tool)) > 0
}

func (g *Gateway) shortagesOfHeld(call *idempotency.Call) (shortages []*shortage, err error) {
	a := prepareQueued(g, call)
	if len(a.spending.demands) == 0 {
		return nil, a.unread
	}
	err = g.records.Decide(idempotency.Scope{Tallies: a.spending.tallies()}, func(tx *txn.Tx) {
		shortages = nil // a decision may be made again
		for _, d := range a.spending.demands {
			if short := d.weigh(tx, call); short != nil {
				shortages = append(shortages, short)
			}
		}
	})
	return shortages, err
}

// Overdraft is a call that would take a budget past its max.
type Overdraft struct {
	ID string
	// Shortage says which budgets, and what each would have left by the call's turn.
	Shortage string
}

// Overdrafts returns those of some calls that would overdraw a budget if all were approved now, oldest first.
// It changes nothing, and passes over an id that names no call which awaits approval.
func (g *Gateway) Overdrafts(ctx context.Context, who *auth.Principal, ids []string) ([]Overdraft, error) {
	if err := who.MayDecide(); err != nil {
		return nil, err
	}
	return g.overdrafts(ctx, who, ids)
}

// ShortageOf is Overdrafts for one call, and for anyone who may see it. It is empty if the call would overdraw nothing.
func (g *Gateway) ShortageOf(ctx context.Context, who *auth.Principal, id string) (string, error) {
	overdrafts, err := g.overdrafts(ctx, who, []string{id})
	if len(overdrafts) == 0 {
		return "", err
	}
	return overdrafts[0].Shortage, nil
}

func (g *Gateway) overdrafts(ctx context.Context, who *auth.Principal, ids []string) (overdrafts []Overdraft, err error) {
	if len(g.records.Settings.Current().Budgets) == 0 {
		return nil, nil
	}
	chosen, err := g.chosenDemands(ctx, who, ids)
	if err != nil || len(chosen) == 0 {
		return nil, err
	}
	// A call that is claimed between these two readings counts twice. In the other order it would be missed.
	promised, err := g.promisedAmounts(ctx)
	if err != nil {
		return nil, err
	}
	left, err := g.amountsLeft(chosen, promised)
	if err != nil {
		return nil, err
	}
	for _, id := range idempotency.OldestFirst(ids) {
		if shortages := left.take(chosen[id]); len(shortages) > 0 {
			overdrafts = append(overdrafts, Overdraft{ID: id, Shortage: g.hideSharedBudgets(who, describeAll(shortages))})
		}
	}
	return overdrafts, nil
}

// amounts has an amount for each of some tallies.
type amounts map[idempotency.IndexKey]idempotency.Amount

// take subtracts one call's demands, down to zero, and returns those that did not fit.
func (left amounts) take(demands []demand) (shortages []*shortage) {
	for _, d := range demands {
		if d.amount > left[d.tally] {
			shortages = append(shortages, &shortage{demand: d, left: left[d.tally]})
		}
		left[d.tally] = max(left[d.tally]-d.amount, 0)
	}
	return shortages
}

// chosenDemands returns, by id, what calls that await approval ask of the budgets that an approval may overdraw.
func (g *Gateway) chosenDemands(ctx context.Context, who *auth.Principal, ids []string) (map[string][]demand, error) {
	chosen := map[string][]demand{}
	for _, id := range ids {
		call, err := g.findBrief(ctx, who, id)
		switch {
		case errors.Is(err, errors.ErrNotFound):
			continue
		case err != nil:
			return nil, err
		case call.State != idempotency.Awaiting:
			continue
		}
		demands, err := g.overdrawableDemands(call)
		if err != nil {
			return nil, err
		}
		if len(demands) > 0 {
			chosen[id] = demands
		}
	}
	return chosen, nil
}

func (g *Gateway) overdrawableDemands(call *idempotency.Call) ([]demand, error) {
	if !g.isHeldUnderBudget(call) {
		return nil, nil
	}
	a := prepareQueued(g, call)
	return slices.DeleteFunc(a.spending.demands, func(d demand) bool { return !d.mayBeOverdrawn() }), a.unread
}

// promisedAmounts adds up what the calls that are already approved, and not yet claimed, are going to be charged.
func (g *Gateway) promisedAmounts(ctx context.Context) (amounts, error) {
	promised := amounts{}
	addUp := func(calls []*idempotency.Call) error {
		for _, call := range calls {
			demands, err := g.overdrawableDemands(call)
			if err != nil {
				return err
			}
			for _, d := range demands {
				promised[d.tally] = min(promised[d.tally]+d.amount, d.budget.Limit) // more could overflow
			}
		}
		return nil
	}
	for _, code := range []errors.Code{errors.Running, errors.Ready} { // a queued call has one of these
		if err := g.records.EachPage(ctx, idempotency.Filter{Status: errors.Pending, Code: code}, addUp); err != nil {
			return nil, err
		}
	}
	return promised, nil
}

// amountsLeft reads the tallies that some demands are on, and returns the room in each that is not promised.
func (g *Gateway) amountsLeft(chosen map[string][]demand, promised amounts) (amounts, error) {
	budgets := map[idempotency.IndexKey]*settings.Budget{}
	for _, demands := range chosen {
		for _, d := range demands {
			budgets[d.tally] = d.budget
		}
	}
	left := amounts{}
	for keys := range slices.Chunk(slices.Collect(maps.Keys(budgets)), settings.MaxBudgets) {
		err := g.records.Decide(idempotency.Scope{Tallies: keys}, func(tx *txn.Tx) {
			for _, key := range keys {
				used := tx.TallyOf(key).Used(budgets[key].Window, tx.Now())
				left[key] = max(budgets[key].Limit-promised[key]-used, 0)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return left, nil
}
