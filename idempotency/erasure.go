package idempotency

import "github.com/toolgate/toolgate/ledger"

// Erasure removes the text and the salt of payloads, and leaves their digests. The zero Erasure removes all text.
// A store applies it to every stored version of a call and to the call's entries. That is not a new write of the call.
type Erasure struct {
	// Keep is the size in bytes up to which a text stays, unless it is stored apart.
	Keep int
}

// Payloads returns the call's fields that can be erased.
func (c *Call) Payloads() [3]*ledger.Payload {
	return [...]*ledger.Payload{&c.Arguments, &c.Result, &c.Message}
}

// HasPayloads reports whether erasing the call would change it.
func (c *Call) HasPayloads() bool { return Erasure{}.Call(c) != c }

// IsTurnOf reports whether an entry is about a turn of a user's model. Such an entry has payloads, and no call.
func IsTurnOf(user string, entry *ledger.Entry) bool {
	return entry.Kind == ledger.Recovered && user != "" && entry.User == user
}

// Call returns an erased copy of c, or c itself if it has nothing to erase.
func (e Erasure) Call(c *Call) *Call {
	erased := *c
	payloads := erased.Payloads()
	changed := e.apply(payloads[:])
	if len(erased.Held.Continuation) > e.Keep { // it may hold what a person typed
		erased.Held.Continuation, changed = "", true
	}
	if len(erased.Headers) > e.Keep { // a location or a cursor may name a person
		erased.Headers, changed = "", true
	}
	if len(erased.Warning) > e.Keep { // it may quote the result, or its location
		erased.Warning, changed = "", true
	}
	if len(erased.Charges) > 0 && e.Keep == 0 { // their amounts come from its arguments; the tallies go on counting
		erased.Charges, changed = nil, true
	}
	if !changed {
		return c
	}
	return &erased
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
