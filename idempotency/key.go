package idempotency

import "github.com/toolgate/toolgate/errors"

// Binding is what an idempotency key stands for.
type Binding struct {
	// Made is the call that was made under the key. A request must match it.
	Made *Call
	// Holder answers for the key: Made itself, or the twin to which the key was bound.
	Holder *Call
}

// Bound returns the binding of a key from ByKey, or false if the key is free.
// A key that has become free still has its last binding.
func Bound(view View, key IndexKey) (Binding, bool) {
	made := latest(view, key, anyCall)
	holder := made
	if made != nil && made.Bound {
		holder = view.Call(made.Twin)
	}
	return Binding{Made: made, Holder: holder}, holder != nil && holder.holdsKey()
}

// holdsKey is false for the calls that are safe to make again.
func (c *Call) holdsKey() bool {
	return c.State.Pending() || c.State == Succeeded || c.State == Denied || c.TookEffect() && c.Effect.Guarded()
}

// EndedItsApproval reports whether the call waited for approval, and has since failed, been stopped or expired.
func (c *Call) EndedItsApproval() bool {
	stopped := c.State == Refused && c.DecidedBy != "" && c.Code != errors.Denied // a lifted denial frees its key
	return c.failedOnceApproved() || stopped || c.Code == errors.ApprovalExpired
}

// RemembersDuplicate reports whether the call is a duplicate that stays one whenever its batch is sent again.
func (c *Call) RemembersDuplicate() bool {
	return c.Code == errors.Duplicate && c.Twin != "" && c.isResendable()
}

func (c *Call) isResendable() bool { return c.Key != "" && c.Batch != "" }
