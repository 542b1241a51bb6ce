package idempotency

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
)

// Each method here changes the copy that it is called on, and leaves the message to be worded afterwards.

// DeniedFor is how long a denial is told to the call's twins.
const DeniedFor = 24 * time.Hour

// Refuse ends a call that was never sent. The report's SideEffect, if set, is a twin's.
func (c *Call) Refuse(report errors.Report, now time.Time) {
	c.end(Refused, now)
	c.Code, c.RetryAfter = report.Code, report.Wait
	c.SideEffect = cmp.Or(report.SideEffect, errors.None)
	c.Next = cmp.Or(report.Next, report.Code.Policy().Verdict)
	c.Loss = NotLost
}

// AwaitApproval holds a new call until an operator decides, or the time is up.
func (c *Call) AwaitApproval(held Held, until time.Time) {
	c.pend(Awaiting, errors.AwaitingApproval, until)
	c.Held = held
}

// Approve queues a call that awaits approval.
func (c *Call) Approve(by string, now time.Time) {
	c.DecidedBy = by
	if c.NeedsCaller() {
		c.MakeReady(now)
		return
	}
	c.Queue(now)
}

// Gather holds a queued escalation back, in case others come that can share its message.
func (c *Call) Gather(until time.Time) { c.Gathered, c.Due = true, until }

// Release gives a gathered escalation the arguments to send.
func (c *Call) Release(arguments ledger.Payload, now time.Time) {
	c.Gathered, c.Arguments, c.Due = false, arguments, now
}

// MakeReady queues a call that NeedsCaller, which runs only when a caller asks again.
func (c *Call) MakeReady(now time.Time) {
	c.pend(Queued, errors.Ready, now)
	c.Next = errors.Retry
}

// Deny ends a call that awaits approval, or whose approval is withdrawn.
func (c *Call) Deny(by string, now time.Time) {
	c.Refuse(errors.Report{Code: errors.Denied}, now)
	c.State, c.Due, c.DecidedBy = Denied, now.Add(DeniedFor), by
}

// LiftDenial frees a denied call's key and its twins.
func (c *Call) LiftDenial() { c.State, c.Due = Refused, time.Time{} }

// Queue leaves the call for any node to claim, from a time on.
func (c *Call) Queue(from time.Time) { c.pend(Queued, errors.Running, from) }

// Claim is a node's intent to send a call to one tool.
type Claim struct {
	Node   string
	Effect errors.Effect
	// Until is when the claim runs out.
	Until time.Time
	// KeyTTL is how long the upstream of a keyed tool honours a key.
	KeyTTL time.Duration
	// Destination stands for where the request goes, and Place says that to a person.
	Destination IndexKey
	Place       string
	// Holder is set if a caller claims a function, with the terms of its lease. Until is then the lease's end.
	Holder      IndexKey
	Process     IndexKey
	Timeout     time.Duration
	PausesFirst bool
}

// Claim makes a node the owner of a call that is new, queued or unknown.
func (c *Call) Claim(claim Claim, now time.Time) {
	c.Claims++
	c.Effect = claim.Effect
	if c.State == Queued { // any warning was only of its wait
		c.Warned = false
	}
	if !claim.Holder.IsZero() {
		holders := append(slices.Clip(c.Lease.Holders), claim.Holder)
		c.Lease = Lease{Timeout: claim.Timeout, PausesFirst: claim.PausesFirst, Holders: holders, Process: claim.Process}
		c.Lease.InDoubt = c.State == Unknown // the state no longer says so if this lease runs out too
	}
	switch {
	case c.State == Unknown:
		c.run(Resending, claim, now)
	case claim.Effect == errors.Keyed && !c.Scrubbed: // a scrubbed record can't rebuild the request
		c.ResumeUntil, c.Destination = now.Add(claim.KeyTTL), claim.Destination
		c.run(Running, claim, now)
	default:
		c.run(Running, claim, now)
	}
}

// Renew gives the holder of a lease another timeout. It never shortens the lease.
func (c *Call) Renew(now time.Time) {
	if until := now.Add(c.Lease.Timeout); until.After(c.Due) {
		c.Due = until
	}
}

// TryAgain counts a function's failed attempt, and gives its holder the time to pause and make another.
func (c *Call) TryAgain(failure *errors.Failure, pause time.Duration, now time.Time) {
	c.Attempts, c.RetryAfter, c.Due = c.Attempts+1, pause, now.Add(pause+c.Lease.Timeout)
	c.Lease.Finished++
	c.Lease.InDoubt = c.Lease.InDoubt || failure.Reach == errors.Unclear
	c.Lease.PartDone = c.Lease.PartDone || failure.Reach == errors.Reported
}

// NoteFinished notes that a holder has reported its last attempt.
func (c *Call) NoteFinished(attempt int) { c.Lease.Finished = attempt }

// FallBack renews the claim of a running call, for another tool. Calls to either tool are its twins from then on.
func (c *Call) FallBack(tool string, twins TwinKeys, window time.Duration, claim Claim, now time.Time) {
	c.ServedBy, c.Twins, c.Window = tool, twins, max(c.Window, window)
	c.ResumeUntil = time.Time{} // the record can't rebuild a fallback's request
	// A repeat would go to the first tool, so no fallback makes a guarded call safe to repeat.
	if claim.Effect.Guarded() || !c.Effect.Guarded() {
		c.Effect = claim.Effect
	}
	c.run(Running, claim, now)
}

// Outcome is how the attempts under one claim ended.
type Outcome struct {
	Failure     *errors.Failure // of the last attempt, or nil for a success
	Result      ledger.Payload
	IsMCPResult bool
	Headers     string
	// StartsJob means that the upstream has only accepted the call, and that its job is to be followed.
	StartsJob bool
	Warning   string
	ServedBy  string // the fallback that it is from, if it is from one
	Attempts  int
	// Sent means that a byte of some attempt left the gateway.
	Sent bool
	// InDoubt means that an attempt before the last may have taken effect.
	InDoubt bool
}

// End gives a claimed call its answer.
func (c *Call) End(out Outcome, now time.Time) {
	wasUnknown := c.State.InDoubt()
	out.InDoubt = out.InDoubt || wasUnknown
	c.conclude(out, now)
	if !wasUnknown && c.State != Unknown {
		c.SentTo = ""
	}
}

// Follow keeps pending a call that its upstream has accepted. The record holds that reply, which names the job.
func (c *Call) Follow(accepted Outcome, now time.Time) {
	c.pend(Following, errors.Running, now)
	c.Attempts, c.Checks, c.ServedBy = c.Attempts+accepted.Attempts, 0, accepted.ServedBy
	c.Result, c.IsMCPResult, c.Headers = accepted.Result, accepted.IsMCPResult, accepted.Headers
	if c.Effect != errors.Read {
		c.SideEffect = errors.Possible
	}
}

// Settle gives a call that has ended the outcome that it is now known to have had.
func (c *Call) Settle(out Outcome, by string, now time.Time) {
	out.ServedBy, out.Sent, out.Attempts = c.ServedBy, true, 0
	if c.Attempts == 0 {
		out.Attempts = 1 // its owner did not live to count it
	}
	c.SettledBy = by
	c.conclude(out, now)
}

// StopRun makes the verdict a stop, because this answer has passed a limit of its run.
func (c *Call) StopRun() { c.Next = errors.Stop }

// StartChecks has an unknown call checked at once, with no backoff from earlier checks.
func (c *Call) StartChecks(now time.Time) { c.Due, c.Checks = now, 0 }

// BeginCheck counts a verify check or a poll, and keeps every node from beginning another until a time.
func (c *Call) BeginCheck(until time.Time) { c.Due, c.Checks = until, c.Checks+1 }

// PutOff moves the next check of an unknown call, the next poll of a job, or the start of a queued one.
// The zero time is never.
func (c *Call) PutOff(until time.Time) { c.Due = until }

// Lapse ends the day for which a settled call's lost answer, or its denial, stops its twins.
func (c *Call) Lapse() { c.Due, c.Loss, c.Warned = time.Time{}, NotLost, false }

func (c *Call) pend(state State, code errors.Code, due time.Time) {
	c.State, c.Due, c.Ended = state, due, time.Time{}
	c.SideEffect, c.Next, c.Code = errors.None, errors.Wait, code
	c.Message, c.Warning, c.RetryAfter = ledger.Payload{}, "", 0
}

func (c *Call) run(state State, claim Claim, now time.Time) {
	c.pend(state, errors.Running, claim.Until)
	c.Node, c.Sent = claim.Node, now
	if c.Effect.Guarded() { // by the time that a crash makes it unknown, its tool may lead elsewhere
		c.SentTo = claim.Place
	}
	if claim.Effect != errors.Read {
		c.SideEffect = errors.Possible
	}
}

func (c *Call) end(state State, now time.Time) {
	c.State, c.Due, c.Ended, c.Held = state, time.Time{}, now, Held{}
}

func (c *Call) conclude(out Outcome, now time.Time) {
	c.Attempts += out.Attempts
	c.Result, c.IsMCPResult, c.Warning, c.ServedBy = out.Result, out.IsMCPResult, out.Warning, out.ServedBy
	c.Headers = out.Headers
	if !out.Sent && !out.InDoubt {
		c.Sent = time.Time{}
	}
	if out.Failure == nil {
		c.succeed(now)
	} else {
		c.fail(out, now)
	}
	switch {
	case c.State == Failed && out.Failure.AnswerLost:
		c.Lose(LostByTool, now)
	case c.State == Unknown || c.Loss != NotLost: // "unknown" is no answer
		c.Lose(ToldToWait, now)
	}
}

func (c *Call) succeed(now time.Time) {
	c.end(Succeeded, now)
	c.SideEffect, c.Next, c.Code, c.RetryAfter = errors.Done, errors.Continue, "", 0
	if c.Effect == errors.Read {
		c.SideEffect = errors.None
	}
}

func (c *Call) fail(out Outcome, now time.Time) {
	failure := out.Failure
	c.end(Failed, now)
	c.SideEffect, c.Next, c.Code, c.RetryAfter = errors.Possible, failure.Verdict, failure.Code, failure.Wait
	// The upstream ran one try under the key, and a replay is that try's answer.
	speaksForAll := failure.Replayed && c.Effect == errors.Keyed
	unclear := out.InDoubt && !speaksForAll || failure.Reach == errors.Unclear
	neverTried := c.Attempts == 0 && (failure.Code == errors.CircuitOpen || failure.Code == errors.Busy)
	switch {
	case neverTried && !unclear:
		c.State, c.SideEffect = Refused, errors.None
	case c.Effect == errors.Read, !unclear && failure.Reach != errors.Reported:
		c.SideEffect = errors.None
	case !c.Effect.Guarded(): // it is safe to repeat, so the failure's own verdict stands
	case unclear:
		c.State, c.Code = Unknown, errors.OutcomeUnknown
		if c.Next != errors.Stop && c.Resumable(now) {
			c.Next = errors.Retry
		} else {
			c.Next, c.RetryAfter = errors.Stop, 0
		}
	default: // it may have done part, so the same again is never the advice
		c.RetryAfter = 0
		if c.Next != errors.Stop {
			c.Next = errors.Replan
		}
	}
}
