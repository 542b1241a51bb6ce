package idempotency

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Amount is a quantity under a budget, in millionths, so that decimals add up exactly.
type Amount int64

const (
	// One is the amount of a call under a budget that counts calls.
	One Amount = 1_000_000
	// MaxAmount is the greatest number that AmountOf takes.
	MaxAmount = 1e12
)

// AmountOf rounds a number from 0 to MaxAmount to the nearest Amount, but none above zero to zero.
func AmountOf(number float64) Amount {
	whole, fraction := math.Modf(number)
	amount := Amount(whole)*One + Amount(math.Round(fraction*float64(One)))
	if amount == 0 && number > 0 {
		return 1
	}
	return amount
}

// String writes the amount as a JSON number.
func (a Amount) String() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", a/One, a%One), "0"), ".")
}

// Float is the amount as a number, which may be rounded.
func (a Amount) Float() float64 { return float64(a) / float64(One) }

// plus stops at the greatest Amount, which only approvals can bring a sum to.
func (a Amount) plus(b Amount) Amount { return a + min(b, math.MaxInt64-a) }

// ByBudget names the tally of a budget for one value of its `by`, which is empty if it has none.
func (k StoreKey) ByBudget(budget, by string) IndexKey {
	return newKey('m', IndexKey{}, string(k), budget, by)
}

// Charge is what a call has taken from one tally.
type Charge struct {
	Tally  IndexKey
	Amount Amount
	// At is when it was made, in Unix microseconds, and Window how long it counts from then.
	At     int64
	Window time.Duration
}

// Counts reports whether the charge is still inside its window.
func (c Charge) Counts(now time.Time) bool { return now.UnixMicro() < c.At+c.Window.Microseconds() }

// OwesCharges reports whether the call counts under its budgets: it does unless it is known to have had no effect.
// A read never has one, so it counts if it was sent.
func (c *Call) OwesCharges() bool { return c.State.Pending() || c.TookEffect() || c.wasSentRead() }

func (c *Call) wasSentRead() bool { return !c.Sent.IsZero() && !c.sentWrite() }

// Tallies returns the keys of those that the call has charged.
func (c *Call) Tallies() (keys []IndexKey) {
	for _, charge := range c.Charges {
		keys = append(keys, charge.Tally)
	}
	return keys
}

// ChargeOn returns the call's charge on a tally, or the zero Charge.
func (c *Call) ChargeOn(tally IndexKey) Charge {
	for _, charge := range c.Charges {
		if charge.Tally == tally {
			return charge
		}
	}
	return Charge{}
}

// SetCharge adds a charge, in place of any on the same tally.
func (c *Call) SetCharge(charge Charge) {
	isReplaced := func(other Charge) bool { return other.Tally == charge.Tally }
	c.Charges = append(slices.DeleteFunc(slices.Clone(c.Charges), isReplaced), charge)
}

// ShowTally notes that the call's arguments show the value by which a tally is kept.
func (c *Call) ShowTally(tally IndexKey) { c.ShownTallies = union(c.ShownTallies, []IndexKey{tally}) }

// IsTallyShown reports whether any call still shows the argument by which a tally is kept.
// A tally outlives the erasure of its calls, so a lookup of any other would confirm a guess at an erased value.
func IsTallyShown(view View, tally IndexKey) bool {
	return latest(view, tally, func(call *Call) bool { return !call.Arguments.Erased() }) != nil
}

// A tally has a bounded size, however many calls it counts. Past maxParts, the parts within each of a window's
// slices are merged into the latest of them. So an amount may count for up to a slice too long, and never too briefly.
const (
	maxParts        = 64
	slicesInAWindow = 32
)

// Tally is what has been charged under one budget, for one value of its `by`. Its methods return changed copies.
type Tally struct {
	Key IndexKey
	// Since is the time from which it holds every charge. Until is when the last one stops counting,
	// under the window that it was made with. Both are in Unix microseconds.
	Since, Until int64
	// Parts are the oldest first.
	Parts []TallyPart
}

// TallyPart is the sum of the charges that were made up to a time, and after the part before.
type TallyPart struct {
	At     int64
	Amount Amount
}

// NewTally returns a tally with nothing charged.
func NewTally(key IndexKey, now time.Time) *Tally { return &Tally{Key: key, Since: now.UnixMicro()} }

// partsInWindow returns the parts that still count.
func (t *Tally) partsInWindow(window time.Duration, now time.Time) []TallyPart {
	parts, start := t.Parts, now.UnixMicro()-window.Microseconds()
	for len(parts) > 0 && parts[0].At <= start {
		parts = parts[1:]
	}
	return parts
}

// Used is the sum over the window that ends now.
func (t *Tally) Used(window time.Duration, now time.Time) (used Amount) {
	for _, part := range t.partsInWindow(window, now) {
		used = used.plus(part.Amount)
	}
	return used
}

// WaitUntilUsed returns how long it takes for the sum to fall to an amount, or zero if it is no greater now.
func (t *Tally) WaitUntilUsed(most Amount, window time.Duration, now time.Time) time.Duration {
	var sum Amount
	for _, part := range slices.Backward(t.partsInWindow(window, now)) {
		sum = sum.plus(part.Amount)
		if sum > most {
			return time.Duration(part.At-now.UnixMicro())*time.Microsecond + window.Truncate(time.Microsecond)
		}
	}
	return 0
}

// KeepsTally reports whether a tally may still count. A store may drop any other.
func (r Retention) KeepsTally(t *Tally, now time.Time) bool {
	return t.Until > now.UnixMicro() || len(t.partsInWindow(r.BudgetWindow, now)) > 0
}

// Add charges an amount under the budget's present window, whether or not there is room for it.
func (t *Tally) Add(amount Amount, window time.Duration, now time.Time) (*Tally, Charge) {
	kept := *t
	kept.Parts = t.partsInWindow(window, now)
	if dropped := len(t.Parts) - len(kept.Parts); dropped > 0 {
		kept.Since = t.Parts[dropped-1].At + 1
	}
	next, charge := kept.Append(amount, window, now)
	if len(next.Parts) > maxParts {
		next.Parts = mergeBySlice(next.Parts, max(window.Microseconds()/slicesInAWindow, 1))
	}
	return next, charge
}

// Append is Add for a window that the budget may no longer have, so it leaves the other charges as they are.
func (t *Tally) Append(amount Amount, window time.Duration, now time.Time) (*Tally, Charge) {
	at := max(now.UnixMicro(), t.Since) // the clocks of two nodes' decisions may differ a little
	if len(t.Parts) > 0 {
		at = max(at, t.Parts[len(t.Parts)-1].At+1)
	}
	next := *t
	next.Parts = slices.Concat(t.Parts, []TallyPart{{at, amount}})
	next.Until = max(t.Until, at+window.Microseconds())
	return &next, Charge{Tally: t.Key, Amount: amount, At: at, Window: window}
}

// mergeBySlice works in place.
func mergeBySlice(parts []TallyPart, slice int64) []TallyPart {
	merged := parts[:1]
	for _, part := range parts[1:] {
		last := &merged[len(merged)-1]
		if last.At/slice == part.At/slice {
			*last = TallyPart{part.At, last.Amount.plus(part.Amount)}
		} else {
			merged = append(merged, part)
		}
	}
	return merged
}

// GiveBack takes a charge out, or returns the tally itself if it no longer holds it.
func (t *Tally) GiveBack(charge Charge) *Tally {
	i := slices.IndexFunc(t.Parts, func(part TallyPart) bool { return part.At >= charge.At })
	if i < 0 || charge.At < t.Since {
		return t
	}
	next := *t
	next.Parts = slices.Clone(t.Parts)
	next.Parts[i].Amount -= charge.Amount
	if next.Parts[i].Amount <= 0 {
		next.Parts = slices.Delete(next.Parts, i, i+1)
	}
	return &next
}
