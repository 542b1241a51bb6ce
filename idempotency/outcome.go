package idempotency

import (
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Conclude gives a call its status, side effect, verdict and code from its last attempt's
// failure, which is nil for a success. InDoubt must already cover its earlier attempts.
func (c *Call) Conclude(failure *errors.Failure, now time.Time) {
	c.Stage, c.Ended, c.Due = Over, now, time.Time{}
	c.Client, c.Folder, c.Continuation = "", "", ""
	if failure == nil {
		c.Status, c.SideEffect, c.Next, c.Code, c.RetryAfter = errors.Succeeded, errors.Done, errors.Continue, "", 0
		if c.InDoubt = false; c.Effect == errors.Read {
			c.SideEffect = errors.None
		}
		return
	}
	c.Status, c.SideEffect, c.Next, c.Code, c.RetryAfter = errors.Failed, errors.None, failure.Verdict, failure.Code, failure.Wait
	unclear := c.InDoubt || failure.Reach == errors.Unclear
	switch {
	case c.Effect == errors.Read || !unclear && failure.Reach != errors.Reported:
	case !c.Effect.Guarded():
		c.SideEffect = errors.Possible
	case unclear:
		c.Status, c.SideEffect, c.Code = errors.Unknown, errors.Possible, errors.OutcomeUnknown
		c.InDoubt, c.Abandoned = true, now
		if c.Next != errors.Stop && c.Resumable(now) {
			c.Next = errors.Retry
		} else {
			c.Next = errors.Stop
		}
	default: // it may have done part, so the same again is never the advice
		if c.SideEffect = errors.Possible; c.Next != errors.Stop {
			c.Next = errors.Replan
		}
	}
	if c.Next != errors.Retry && c.Effect.Guarded() && c.SideEffect == errors.Possible {
		c.RetryAfter = 0
	}
}
