package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

const (
	// shortWait is the longest wait for a budget that a model is asked to sit out,
	// and the longest that a caller is kept unless it asks for more.
	shortWait = time.Minute
	// askAgainEvery bounds a sleep for a budget, since a charge may be given back meanwhile.
	askAgainEvery = time.Second
)

// spending is what an admission has to do with budgets.
type spending struct {
	budgets []*settings.Budget // all that were in force when the rest was worked out
	demands []demand
	// fault is why no window of the budget in faultIn can ever hold the call.
	fault   *errors.Report
	faultIn *settings.Budget
	// stoppedAt is the demand at which the latest decision stopped, if it did.
	stoppedAt *shortage
	// overdrawn has the shortages that the latest decision let pass, because the call is approved.
	overdrawn []*shortage
}

// demand is what a call asks of one budget.
type demand struct {
	budget *settings.Budget
	tally  idempotency.IndexKey
	amount idempotency.Amount
	// isShown means that the tally is kept by an argument whose value the call's record shows.
	isShown bool
	// before is the tally as the latest decision read it, without any earlier charge of this call's.
	before *idempotency.Tally
}

// shortage is a demand that its budget has no room for yet.
type shortage struct {
	demand
	left idempotency.Amount
	wait time.Duration
}

// prepareBudgets works out what the call asks of each budget that covers its tool.
func (a *admission) prepareBudgets(call *tools.Call) {
	s, current := &a.spending, a.g.records.Settings.Current()
	s.budgets = current.Budgets
	for _, budget := range current.BudgetsOf(a.tool) {
		amount, by, err := budget.Measure(a.tool, call)
		if err != nil {
			s.fault, s.faultIn = a.unmeasured(budget, err), budget
			return
		}
		if amount > 0 {
			tally := a.storeKeys.Own().ByBudget(budget.Name, by)
			isShown := budget.IsByShownArgument(a.tool) && a.secrets.ScrubString(by) == by
			s.demands = append(s.demands, demand{budget: budget, tally: tally, amount: amount, isShown: isShown})
		}
	}
}

// unmeasured is the refusal of a call that a budget could not measure.
func (a *admission) unmeasured(budget *settings.Budget, err error) *errors.Report {
	cause := a.secrets.ScrubString(fmt.Sprintf("%q: %v", budget.Name, err))
	if _, isSlip := errors.AsType[settings.ArgumentsError](err); isSlip {
		return &errors.Report{Code: errors.InvalidArguments, Cause: "its arguments do not fit the budget " + cause}
	}
	return &errors.Report{Code: errors.OverBudget, Next: errors.Stop, Cause: cause}
}

func (s *spending) isFree() bool { return len(s.demands) == 0 && s.fault == nil }

func (s *spending) tallies() []idempotency.IndexKey {
	keys := make([]idempotency.IndexKey, len(s.demands))
	for i, d := range s.demands {
		keys[i] = d.tally
	}
	return keys
}

// mayAskApproval reports whether a budget could hold the call for a person.
func (s *spending) mayAskApproval() bool {
	return slices.ContainsFunc(s.demands, demand.mayBeOverdrawn)
}

// mayBeOverdrawn reports whether an approval lets the demand pass when there is no room for it.
func (d demand) mayBeOverdrawn() bool { return d.budget.Over == settings.Approve }

// checkBudgetsAndApproval goes in an order in which no person is asked in vain,
// and no call waits for room that it would not use yet.
func (a *admission) checkBudgetsAndApproval(tx *txn.Tx, call *idempotency.Call, repeated []*idempotency.Call) *obstacle {
	if a.spending.fault != nil {
		return a.stopForBudget(&shortage{demand: demand{budget: a.spending.faultIn}}, &obstacle{refusal: a.spending.fault})
	}
	toApprove, longest := a.findShortages(tx, call)
	if longest != nil && longest.budget.Over == settings.Refuse && longest.wait >= shortWait {
		return a.stopForBudget(longest, &obstacle{refusal: new(longest.failure().Report())})
	}
	if len(toApprove) > 0 {
		why := "approval is required: " + describeAll(toApprove)
		if a.approval != "" {
			why += "\n" + a.approval
		}
		return a.stopForBudget(toApprove[0], &obstacle{approval: why})
	}
	if blocked := a.checkApproval(call, repeated); blocked != nil {
		return blocked
	}
	if blocked := a.checkHolder(); blocked != nil {
		return blocked
	}
	if longest != nil {
		return a.stopForBudget(longest, &obstacle{later: longest.failure()})
	}
	return nil
}

func (a *admission) stopForBudget(short *shortage, blocked *obstacle) *obstacle {
	a.spending.stoppedAt = short
	return blocked
}

// findShortages returns the shortages that a person could allow, and the one of the others that lasts longest.
func (a *admission) findShortages(tx *txn.Tx, call *idempotency.Call) (toApprove []*shortage, longest *shortage) {
	isApproved := call.DecidedBy != "" && a.origin != fallbackCall // no approval covers a fallback
	a.spending.overdrawn = nil
	for i := range a.spending.demands {
		short := a.spending.demands[i].weigh(tx, call)
		switch {
		case short == nil:
		case short.mayBeOverdrawn() && isApproved:
			a.spending.overdrawn = append(a.spending.overdrawn, short)
		case short.mayBeOverdrawn() && a.origin == newCall:
			toApprove = append(toApprove, short)
		case longest == nil || short.wait > longest.wait:
			longest = short
		}
	}
	return toApprove, longest
}

// weigh returns nil if there is room. A resend or a fallback is the same call, so its own earlier charge leaves it room.
func (d *demand) weigh(tx *txn.Tx, call *idempotency.Call) *shortage {
	d.before = tx.TallyOf(d.tally)
	if own := call.ChargeOn(d.tally); own.Amount > 0 {
		d.before = d.before.GiveBack(own)
		if own.Counts(tx.Now()) && own.Amount >= d.amount {
			return nil
		}
	}
	b := d.budget
	wait := d.before.WaitUntilUsed(b.Limit-d.amount, b.Window, tx.Now())
	if wait == 0 {
		return nil
	}
	return &shortage{demand: *d, left: max(b.Limit-d.before.Used(b.Window, tx.Now()), 0), wait: wait}
}

// charge takes from each budget what the call has just been found to have room for.
func (s *spending) charge(tx *txn.Tx, call *idempotency.Call) {
	for _, d := range s.demands {
		if own := call.ChargeOn(d.tally); own.Counts(tx.Now()) {
			d.amount = max(d.amount, own.Amount)
		}
		tx.Charge(call, d.before, d.amount, d.budget.Window)
		if d.isShown {
			call.ShowTally(d.tally)
		}
	}
}

// overdraftNote is for the entry of a claim. It is empty unless the claim overdraws a budget.
func (s *spending) overdraftNote() string {
	if len(s.overdrawn) == 0 {
		return ""
	}
	return "its approval overdraws a budget: " + describeAll(s.overdrawn)
}

func (s *shortage) describe() string { return s.budget.Shortage(s.left) }

func describeAll(shortages []*shortage) string {
	descriptions := make([]string, len(shortages))
	for i, short := range shortages {
		descriptions[i] = short.describe()
	}
	return strings.Join(descriptions, "; ")
}

func (s *shortage) failure() *errors.Failure {
	failure := errors.Fail(errors.OverBudget, errors.Unsent, s.describe())
	failure.Wait = (s.wait + time.Millisecond - 1).Truncate(time.Millisecond)
	if s.wait >= shortWait {
		failure.Verdict = errors.Stop
	}
	return failure
}

// budgetWait is a new call's wait for room in budgets.
type budgetWait struct {
	// until is when it gives up.
	until time.Time
	place *limiter.Place
	// counted means that the call has been counted as one that met a budget.
	counted bool
}

func newBudgetWait(deadline waitDeadline) budgetWait {
	if deadline.at.IsZero() {
		deadline = deadline.within(shortWait)
	}
	return budgetWait{until: deadline.at}
}

// mayWaitForBudget reports whether a new call that a budget has stopped is to wait for room.
func (a *admission) mayWaitForBudget() bool {
	short := a.spending.stoppedAt
	if short == nil || short.budget.Over != settings.Wait || a.g.inFlight.IsDraining() {
		return false
	}
	return short.wait <= time.Until(a.budgetWait.until)
}

// waitForBudget returns once the call should ask again: when it has come to the front of its line, or room is due.
func (a *admission) waitForBudget(ctx context.Context) {
	short, w := a.spending.stoppedAt, &a.budgetWait
	if w.place.IsFor(short.tally) {
		sleep.For(ctx, min(short.wait, askAgainEvery))
		return
	}
	w.leaveLine()
	ctx, cancel := context.WithDeadline(ctx, w.until)
	defer cancel()
	w.place = a.g.limiters.Budgets.AwaitFront(ctx, short.tally)
}

func (w *budgetWait) leaveLine() {
	w.place.Leave()
	w.place = nil
}

// noteBudgets follows up a decision, once it is committed or has failed.
func (a *admission) noteBudgets(decided decision) {
	if decided.next != waitForBudget {
		a.budgetWait.leaveLine()
	}
	if a.spending.stoppedAt != nil && !a.budgetWait.counted && a.origin == newCall && !a.request.onlyAsks() {
		a.budgetWait.counted = true
		a.g.limiters.Budgets.NoteMet(a.spending.stoppedAt.budget.Name)
	}
}
