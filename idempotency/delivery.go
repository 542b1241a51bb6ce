package idempotency

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// LostFor is how long a lost answer stops its twins, once its call is settled.
const LostFor = 24 * time.Hour

// Loss says why no caller has a call's answer.
type Loss uint8

// The losses, from the weakest. Their numbers are stored.
const (
	// NotLost means that a caller has the answer, or still waits for it.
	NotLost Loss = iota
	// ToldToWait means that its last caller was told "pending" or "unknown", and has not come back.
	ToldToWait
	// HungUp means that its last caller left, or that its node crashed.
	HungUp
	// LostByTool means that the tool itself reported a timeout or a broken connection. No fetch can mend that.
	LostByTool
)

// Guarded reports whether the four rules cover the call, so that it would matter if nobody had its answer.
func (c *Call) Guarded() bool { return c.Effect.Guarded() && !c.Twins.None() }

// Lose notes that no caller has the answer. A stronger loss stays.
func (c *Call) Lose(loss Loss, now time.Time) {
	// A pending call may yet fall back to a guarded tool.
	matters := c.State.Pending() || c.Guarded() && (c.TookEffect() || c.failedOnceApproved())
	if !matters {
		c.Loss = NotLost
		return
	}
	c.Loss = max(c.Loss, loss)
	if c.Settled() {
		c.Due = now.Add(LostFor)
	}
}

// failedOnceApproved leaves out a call that was found not to be applied, whose answer only says to call again.
func (c *Call) failedOnceApproved() bool {
	return c.State == Failed && c.DecidedBy != "" && c.Code != errors.NotApplied
}

// AwaitsDelivery reports whether the call has an answer that is lost, and that a fetch would deliver.
func (c *Call) AwaitsDelivery() bool {
	return c.Settled() && (c.Loss == ToldToWait || c.Loss == HungUp)
}

// Deliver notes that a caller has the answer after all.
func (c *Call) Deliver(now time.Time) {
	if c.AwaitsDelivery() {
		c.Lapse()
		c.Fetched = now
	}
}

// answered is when the call ended, or when its lost answer was fetched. Its window begins no earlier.
func (c *Call) answered() time.Time { return later(c.Ended, c.Fetched) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// IsNewTo reports whether the call is guarded, and does not yet count as one of a run's.
func (c *Call) IsNewTo(run string) bool {
	return run != c.Run && c.Guarded() && !slices.Contains(c.HeardElsewhere, byEffect(c.Twins.Equal[0], run))
}

// AnswerFor makes the call count as one of a run's too, since it answers a request from there.
func (c *Call) AnswerFor(run string) {
	if c.IsNewTo(run) {
		c.HeardElsewhere = union(c.HeardElsewhere, TwinKeys{Equal: c.Twins.Equal}.appendEffectKeys(nil, run))
	}
}

// SetWarned notes whether the call's run has been told to check it before it sends the same job in other words.
func (c *Call) SetWarned(warned bool) { c.Warned = warned }

// lostAt reports whether the call may have taken effect with nobody hearing of it, in the last day.
func (c *Call) lostAt(now time.Time) bool {
	return c.Loss != NotLost && c.Settled() && c.TookEffect() && now.Before(c.Due)
}
