package idempotency

import (
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Binding is what a key stands for.
type Binding struct {
	// Made is the call that was made under the key. A request must match it.
	Made *Call
	// Holder answers for the key: Made itself, or the unknown twin to which the key was bound.
	Holder *Call
}

// Bound returns a key's binding, or false if the key is free.
func Bound(view View, key Mark) (Binding, bool) {
	made := Latest(view, key, func(*Call) bool { return true })
	holder := made
	if made != nil && made.Bound {
		holder = view.Call(made.Twin)
	}
	if holder == nil || !holder.holdsKey() {
		return Binding{}, false
	}
	return Binding{Made: made, Holder: holder}, true
}

// holdsKey is false for the calls that are safe to make again.
func (c *Call) holdsKey() bool {
	return c.Status == errors.Pending || c.Status == errors.Succeeded || c.TookEffect() && c.Effect.Guarded()
}

// Matches reports whether a request has the tool and arguments of the call, as received or as repaired.
func (c *Call) Matches(request *Call) bool {
	has := func(m Mark) bool { return !m.IsZero() && (m == c.Same || m == c.Received) }
	return has(request.Same) || has(request.Received)
}

// Resumable reports whether the call is unknown and may be sent again under its upstream key.
func (c *Call) Resumable(now time.Time) bool {
	return c.Status == errors.Unknown && now.Before(c.ResumeUntil)
}

// Latest returns the call that last gained a mark and passes a test, or nil.
func Latest(view View, mark Mark, test func(*Call) bool) *Call {
	for call := range view.Marked(mark) {
		if test(call) {
			return call
		}
	}
	return nil
}
