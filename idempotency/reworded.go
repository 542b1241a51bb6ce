package idempotency

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/runs"
)

// HoldFor is how long an unknown call holds its tool outside a named run.
const HoldFor = 5 * time.Minute

// ruleOnReworded is rule 4: a call with other arguments may be the same job as one whose answer its conversation never had.
func (c *Candidate) ruleOnReworded(view View, repeated []*Call) Ruling {
	now := view.Now()
	var running, unheard *Call
	for _, other := range c.openCalls(view, c.Keys.Reworded) {
		switch {
		case other.holdsTool(view.Run(), now):
			return Ruling{Action: RefuseReworded, Twin: other}
		case other.Anonymous(): // the next call may be anybody's
		case c.takesForHeard(other):
		case other.State.Claimed(), other.State == Following && other.Loss == HungUp:
			running = other
		case slices.Contains(c.Heard, other.ID), hasCall(repeated, other.ID):
		case other.State == Unknown, other.lostAt(now), other.isHeldUnheard():
			unheard = other
		}
	}
	if unheard == nil {
		unheard = c.lostWhileWaiting(view)
	}
	switch {
	case running != nil:
		return Ruling{Action: WaitForReworded, Twin: running}
	case unheard != nil && c.Call.DecidedBy == "": // a person has looked at an approved call
		return Ruling{Action: CheckFirst, Twin: unheard}
	}
	return Ruling{}
}

// isHeldUnheard reports whether the call will run once it is approved, though its caller may not know that it waits.
func (c *Call) isHeldUnheard() bool {
	return c.State.Pending() && !c.State.UnderWay() && c.Loss == HungUp && !c.NeedsCaller()
}

// lostWhileWaiting returns a lost call that the candidate waited for, or nil. It counts even if a check_first about it
// has been delivered since, because the candidate's caller had not read that when it asked.
func (c *Candidate) lostWhileWaiting(view View) *Call {
	for _, id := range c.WaitedFor {
		if other := view.Call(id); other != nil && other.lostAt(view.Now()) && !c.isEqualTo(other) {
			return other
		}
	}
	return nil
}

// Holds returns the holds that the call has on its run, which may be nil: on its tool, and on any fallback that it went to.
func (c *Call) Holds(run *runs.Run, now time.Time) (holds []runs.Hold) {
	for _, tool := range []string{c.Tool, c.ServedBy} {
		if tool != "" && c.holdsTool(run, now) {
			holds = append(holds, runs.Hold{Tool: tool, Call: c.ID, Until: c.holdEnds()})
		}
	}
	return holds
}

// holdsTool reports whether the call is unknown, and keeps its conversation from its tool. Its run may be nil.
func (c *Call) holdsTool(run *runs.Run, now time.Time) bool {
	if !c.State.InDoubt() || len(c.Twins.Reworded) == 0 || c.Warned {
		return false
	}
	if run != nil && run.Resumed.Time().After(c.doubtBegan()) {
		return false
	}
	until := c.holdEnds()
	return until.IsZero() || now.Before(until)
}

// holdEnds is when the hold of an unknown call lapses. In a named run it is zero, since it waits for an operator.
func (c *Call) holdEnds() time.Time {
	if c.Run != "" && !c.Inferred {
		return time.Time{}
	}
	return c.doubtBegan().Add(HoldFor)
}

func (c *Call) doubtBegan() time.Time {
	if c.State == Resending {
		return c.Sent
	}
	return c.Ended
}

// CoveredBy returns the calls whose loss a check_first stands for: all those that its conversation had lost by then.
// The keys are those that its request looked under, which the view's scope must name.
func CoveredBy(view View, warning *Call, keys []IndexKey) (covered []*Call) {
	for _, key := range keys {
		for call := range view.Open(key) {
			endedBefore := !call.State.Pending() && !call.Ended.After(warning.Ended)
			heldBefore := call.isHeldUnheard() && !call.Created.After(warning.Ended)
			if (endedBefore || heldBefore) && slices.Contains(call.Twins.Reworded, key) && !call.holdsTool(view.Run(), view.Now()) {
				covered = append(covered, call)
			}
		}
	}
	return oldestFirst(covered)
}
