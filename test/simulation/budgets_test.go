package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

const (
	budgetWindow = 5 * time.Second
	// amount is that of every job.
	amount = 500
)

// chooseBudgets gives some histories a sum for each agent, and a count of all calls or of the fallbacks'.
func chooseBudgets(d dice) (budgets []*settings.Budget) {
	if !d.chance(30) {
		return nil
	}
	for i, def := range []settings.BudgetDefinition{
		{Tools: []string{"*"}, Sum: "int(args.amount)", Max: pick(d, 1.0, 2.5) * amount, By: "agent"},
		pick(d, settings.BudgetDefinition{Tools: []string{"*"}, Max: 2}, settings.BudgetDefinition{Tools: []string{"*_b"}, Max: 1}),
	} {
		def.Per, def.Over = tools.Duration(budgetWindow), pick(d, settings.Refuse, settings.Wait, settings.Approve)
		budget, err := settings.CompileBudget(fmt.Sprint("budget-", i), def)
		if err != nil {
			panic(err)
		}
		budgets = append(budgets, budget)
	}
	return budgets
}

// claims are the times of a call's first claim and of its latest, by which an effect is placed in a window.
type claims struct{ first, latest time.Time }

func (w *world) noteClaims(calls []*idempotency.Call) {
	for _, call := range calls {
		if call.State.Claimed() {
			w.claimedAt[call.ID] = claims{cmp.Or(w.claimedAt[call.ID].first, call.Sent), call.Sent}
		}
	}
}

// checkBudgets requires that no effect but an approved one leaves a window with more than its budget allows.
// What counts is what the upstream did: a charge that was wrongly given back shows as one effect too many.
func (w *world) checkBudgets() {
	var effects []*effect
	for _, j := range w.jobs {
		effects = append(effects, j.effects...)
	}
	for _, b := range w.budgets {
		covered := slices.DeleteFunc(slices.Clone(effects), func(e *effect) bool { return !tools.Match(b.Tools, e.tool) })
		for _, last := range covered {
			held := windowEndingWith(last, covered, b.By != "")
			size := 1.0
			if b.Sum != "" {
				size = amount
			}
			switch total := size * float64(len(held)); {
			case total > b.Max && b.Over == settings.Approve && wasApprovedBeside(last, held):
				w.counts["overdraws a budget with approval"]++
			case total > b.Max:
				w.fail("overdrawn: %s allows %v, and the window that ends with %s holds %v", b.Name, b.Max, last.try.id, triesOf(held))
			case total+size > b.Max && last.try.job.tool.effect != errors.Read:
				w.counts["fills a budget"]++
			}
		}
	}
}

func windowEndingWith(last *effect, effects []*effect, byAgent bool) (held []*effect) {
	for _, e := range effects {
		age := last.claimed.latest.Sub(e.claimed.latest)
		sameValue := !byAgent || e.try.job.caller.who.Name == last.try.job.caller.who.Name
		if sameValue && age >= 0 && age < budgetWindow {
			held = append(held, e)
		}
	}
	return held
}

// wasApprovedBeside also excuses a resend, which keeps the room that it had before an approval overdrew the window.
func wasApprovedBeside(last *effect, held []*effect) bool {
	return slices.ContainsFunc(held, func(e *effect) bool {
		return e.try.approved && !e.claimed.latest.Before(last.claimed.first)
	})
}

func triesOf(effects []*effect) (tries []string) {
	for _, e := range effects {
		tries = append(tries, e.try.id)
	}
	return tries
}
