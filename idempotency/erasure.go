package idempotency

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
)

// Erasure removes the text and the salt of payloads, and leaves their digests. The zero Erasure removes all text.
// A store applies it to every stored version of a call and to the call's entries. That is not a new write of the call.
type Erasure struct {
	// Keep is the size in bytes up to which a text stays, unless it is stored apart.
	Keep int
	// Now is when it is applied. A charge that a late reply may bring back stays if its window lasts beyond that.
	Now time.Time
}

// Payloads returns the call's fields that can be erased.
func (c *Call) Payloads() [3]*ledger.Payload {
	return [...]*ledger.Payload{&c.Arguments, &c.Result, &c.Message}
}

// HasPayloads reports whether erasing the call would take anything from it.
func (c *Call) HasPayloads() bool { return Erasure{}.strip(new(*c)) }

// IsTurnOf reports whether an entry is about a turn of a user's model. Such an entry has payloads, and no call.
func IsTurnOf(user string, entry *ledger.Entry) bool {
	return entry.Kind == ledger.Recovered && user != "" && entry.User == user
}

// Call returns an erased copy of c, or c itself if it has nothing to erase.
func (e Erasure) Call(c *Call) *Call {
	erased := *c
	erased.Erased = c.Erased || e.Keep == 0
	if changed := e.strip(&erased); !changed && erased.Erased == c.Erased {
		return c
	}
	return &erased
}

// strip erases a call in place, and reports whether that changed it.
func (e Erasure) strip(c *Call) bool {
	payloads := c.Payloads()
	changed := e.apply(payloads[:])
	if len(c.Held.Continuation) > e.Keep { // it may hold what a person typed
		c.Held.Continuation, changed = "", true
	}
	if len(c.Headers) > e.Keep { // a location or a cursor may name a person
		c.Headers, changed = "", true
	}
	if len(c.Warning) > e.Keep { // it may quote the result, or its location
		c.Warning, changed = "", true
	}
	if kept := e.keptCharges(c); len(kept) < len(c.Charges) {
		c.Charges, changed = kept, true
	}
	return changed
}

// keptCharges leaves only what a budget may need again, since amounts come from the arguments. The tallies go on counting.
func (e Erasure) keptCharges(c *Call) []Charge {
	if e.Keep > 0 {
		return c.Charges
	}
	mayBeOverruled := c.SettledBy != "" || c.Code == errors.Interrupted
	if !c.GivenBack || !mayBeOverruled {
		return nil
	}
	hasLapsed := func(charge Charge) bool { return !charge.Counts(e.Now) }
	return slices.DeleteFunc(slices.Clone(c.Charges), hasLapsed)
}

// Entry erases an entry in place, and reports whether that changed it.
func (e Erasure) Entry(entry *ledger.Entry) bool {
	payloads := entry.Payloads()
	return e.apply(payloads[:])
}

func (e Erasure) apply(payloads []*ledger.Payload) (changed bool) {
	for _, payload := range payloads {
		if len(payload.Text) > e.Keep || payload.Apart > 0 {
			payload.Erase()
			changed = true
		}
	}
	return changed
}
