package txn

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
)

// TallyOf returns a tally as the change so far leaves it. If the scope does not name it, Commit decides again with one that does.
func (tx *Tx) TallyOf(key idempotency.IndexKey) *idempotency.Tally {
	if i := tx.changedTally(key); i >= 0 {
		return tx.Change.Tallies[i]
	}
	if !slices.Contains(tx.tallies, key) {
		tx.unnamedTallies = append(tx.unnamedTallies, key)
	} else if stored := tx.Tally(key); stored != nil {
		return stored
	}
	return idempotency.NewTally(key, tx.now)
}

func (tx *Tx) changedTally(key idempotency.IndexKey) int {
	return slices.IndexFunc(tx.Change.Tallies, func(t *idempotency.Tally) bool { return t.Key == key })
}

func (tx *Tx) writeTally(tally *idempotency.Tally) {
	if i := tx.changedTally(tally.Key); i >= 0 {
		tx.Change.Tallies[i] = tally
	} else {
		tx.Change.Tallies = append(tx.Change.Tallies, tally)
	}
}

// Charge adds an amount to a tally that has no charge of the call's, and writes that tally.
func (tx *Tx) Charge(call *idempotency.Call, tally *idempotency.Tally, amount idempotency.Amount, window time.Duration) {
	tally, charge := tally.Add(amount, window, tx.now)
	tx.writeTally(tally)
	call.SetCharge(charge)
}

// settleCharges gives back the charges of each call that has proved to have no effect, however it ended.
// If a late reply overrules that, the call is charged again, even past its budget: it has happened.
func (tx *Tx) settleCharges() {
	for _, call := range tx.Change.Calls {
		if len(call.Charges) == 0 || call.GivenBack != call.OwesCharges() {
			continue
		}
		call.GivenBack = !call.GivenBack
		for _, charge := range call.Charges {
			tally := tx.TallyOf(charge.Tally)
			if !call.GivenBack {
				more, again := tally.Append(charge.Amount, charge.Window, tx.now)
				tx.writeTally(more)
				call.SetCharge(again)
			} else if less := tally.GiveBack(charge); less != tally {
				tx.writeTally(less)
			}
		}
	}
}
