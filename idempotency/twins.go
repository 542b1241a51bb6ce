package idempotency

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Candidate is a call that is about to be sent, with all that the twin rules need to know of its request.
type Candidate struct {
	// Call is new, queued, or running and about to fall back.
	Call *Call
	// Keys are those to look under: the call's own for this tool, and those of the tool's former names and identities.
	Keys TwinKeys
	// Exact has the ArgsKey and ReceivedKey, and Bare any BareKey, under each name that the tool has had.
	Exact, Bare []IndexKey
	// Guarded is false for a tool that the four rules pass over. Only a denial stops such a call.
	Guarded bool
	// HasIdentity means that the tool, as it is now, has an identity, and that the call gives it.
	HasIdentity bool
	Window      time.Duration
	RepeatOf    string
	// Continues means that the call answers a tool's question, so it is no twin of the call that asked.
	Continues bool

	// Process is from ByProcess, if a new call to a function names the process that would run it.
	Process IndexKey
	// Arrived is when its request, or that of its whole batch, reached the gateway.
	Arrived time.Time
	// WaitedFor has the calls that it has waited for.
	WaitedFor []string
	// Undelivered has the calls whose answers this node had yet to give to their callers when the candidate came.
	Undelivered []string
	// Heard has the calls whose answers are in the same reply as its own will be.
	Heard []string
}

// Action is what the twin rules say to do with a call.
type Action uint8

// The actions.
const (
	Proceed         Action = iota
	WaitForTwin            // an equal call is pending: wait, and decide again
	WaitForReworded        // a call that may be the same job is running with no caller: wait, and decide again
	WaitForHolder          // another run holds the lease of an equal call, and may have died: wait, and decide again
	ResendTwin             // the twin is sent again under its upstream key, and answers for the call
	RefuseUnknown          // an equal call may have taken effect
	RefuseReworded         // a call that may be the same job may have taken effect
	RefuseDuplicate        // an equal call took effect
	RefuseDenied           // a person denied an equal call
	TellFailure            // an equal call was approved and failed unheard, and answers for the call
	CheckFirst             // the answer to a call that may be the same job was lost
)

// Ruling is the decision of the twin rules.
type Ruling struct {
	Action Action
	Twin   *Call
	// Repeated has the duplicates that the call's repeat_of lifts, if it may proceed.
	Repeated []*Call
}

// Scope is what an Update must name in order to rule on the candidate.
func (c *Candidate) Scope() Scope {
	scope := Scope{Run: c.Call.RunID(), Twins: c.Keys.All()}
	if c.Guarded {
		scope.Expect = c.Keys.appendEffectKeys(nil, c.Call.Run)
	}
	if c.Guarded && c.Call.isResendable() {
		scope.Expect = append(scope.Expect, byDuplicate(c.Call))
	}
	return scope
}

// MatchesExactly reports whether the candidate has the user, the tool and exactly the arguments of a call,
// as received or as repaired.
func (c *Candidate) MatchesExactly(call *Call) bool {
	return c.Call.SameCaller(call) && shareKey(c.Exact, []IndexKey{call.ArgsKey, call.ReceivedKey})
}

// Matches is MatchesExactly, but a function's defaults may differ, as may what its schema computes.
// The call must then run with its own arguments.
func (c *Candidate) Matches(call *Call) bool {
	sameWhenBare := slices.Contains(c.Exact, call.BareKey) || shareKey(c.Bare, []IndexKey{call.ArgsKey, call.BareKey})
	return c.MatchesExactly(call) || c.Call.SameCaller(call) && (sameWhenBare || c.repeatsAsWritten(call))
}

// repeatsAsWritten reports whether the model wrote the same for both calls, in one conversation, and no identity parts them.
func (c *Candidate) repeatsAsWritten(call *Call) bool {
	sameAsWritten := !call.ModelKey.IsZero() && call.ModelKey == c.Call.ModelKey
	sameConversation := call.Run == c.Call.Run && !call.Anonymous()
	return sameAsWritten && sameConversation && (!c.HasIdentity || shareKey(c.Keys.Identity, call.Twins.Identity))
}

// IsEqualOnlyAsWritten reports whether a twin is equal only in what its model wrote, in another conversation.
// What the schema computed there may be a part of the job, so that twin stops the candidate, but never runs in its place.
func (c *Candidate) IsEqualOnlyAsWritten(twin *Call) bool {
	bothHaveKeys := !twin.ModelKey.IsZero() && !c.Call.ModelKey.IsZero()
	return bothHaveKeys && !c.Matches(twin) && !shareKey(c.Keys.Identity, twin.Twins.Identity)
}

// Rule tells a retry from a new job. The first rule that has anything to say decides.
func (c *Candidate) Rule(view View) Ruling {
	equals := c.openEquals(view)
	if !c.Guarded {
		return c.ruleOnUnguarded(equals, view.Now())
	}
	if ruling := c.ruleOnUnknown(equals, view.Now()); ruling.Action != Proceed {
		return ruling
	}
	if ruling := c.ruleOnPending(equals, view.Now()); ruling.Action != Proceed {
		return ruling
	}
	duplicates := c.ruleOnDuplicates(view, equals)
	if duplicates.Action != Proceed {
		return duplicates
	}
	if ruling := c.ruleOnDenied(equals, view.Now()); ruling.Action != Proceed {
		return ruling
	}
	if ruling := c.ruleOnApproved(equals); ruling.Action != Proceed {
		return ruling
	}
	if ruling := c.ruleOnReworded(view, duplicates.Repeated); ruling.Action != Proceed {
		return ruling
	}
	if ruling := ruleOnLeased(equals); ruling.Action != Proceed {
		return ruling
	}
	return duplicates
}

// openEquals returns the open calls that are equal to the candidate, oldest first. One that is only similar counts
// if the function has changed since, and nobody may have heard its answer: the candidate could then be its retry.
// One that is equal only as written does not count while it waits to run, or the candidate would take its approval.
func (c *Candidate) openEquals(view View) []*Call {
	return slices.DeleteFunc(c.openCalls(view, c.Keys.Equal, c.Keys.Identity, c.Keys.Similar), func(twin *Call) bool {
		mayBeUnheard := twin.State.InDoubt() || twin.State.Claimed() || twin.lostAt(view.Now())
		mayBeRetried := mayBeUnheard && twin.SchemaKey != c.Call.SchemaKey
		isWaiting := twin.State.Pending() && !twin.State.UnderWay()
		return c.IsOnlySimilarTo(twin) && !mayBeRetried || isWaiting && c.IsEqualOnlyAsWritten(twin)
	})
}

// IsOnlySimilarTo reports whether a twin was found by leaving out members that may be more than defaults.
func (c *Candidate) IsOnlySimilarTo(twin *Call) bool {
	return len(c.Keys.Similar)+len(twin.Twins.Similar) > 0 && !c.isEqualTo(twin)
}

// openCalls returns the open calls under any of the keys that can be the candidate's twins, oldest first.
func (c *Candidate) openCalls(view View, keyLists ...[]IndexKey) (calls []*Call) {
	for _, keys := range keyLists {
		for _, key := range keys {
			for call := range view.Open(key) {
				if c.canBeTwinOf(call) {
					calls = append(calls, call)
				}
			}
		}
	}
	return oldestFirst(calls)
}

func (c *Candidate) canBeTwinOf(other *Call) bool {
	return other.ID != c.Call.ID && (!c.Continues || other.Code != errors.InputRequired)
}

// oldestFirst sorts calls, and drops repeats.
func oldestFirst(calls []*Call) []*Call {
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(calls, func(a, b *Call) bool { return a.ID == b.ID })
}

// ruleOnUnknown is rule 1: a call equal to an unknown one is refused, in any run. A keyed twin is resent.
func (c *Candidate) ruleOnUnknown(equals []*Call, now time.Time) Ruling {
	for _, twin := range equals {
		switch {
		case !twin.State.InDoubt():
		case c.Matches(twin) && (twin.State == Resending || twin.Resumable(now)):
			return Ruling{Action: ResendTwin, Twin: twin}
		case twin.State == Resending:
			return Ruling{Action: WaitForTwin, Twin: twin}
		default:
			return Ruling{Action: RefuseUnknown, Twin: twin}
		}
	}
	return Ruling{}
}

// ruleOnPending is rule 2: a call equal to a pending one waits for it, unless that is another run's and has a caller.
func (c *Candidate) ruleOnPending(equals []*Call, now time.Time) Ruling {
	for _, twin := range equals {
		switch {
		case twin.State.InDoubt() || !twin.State.Pending():
		case c.Call.State == Queued && !twin.State.UnderWay(): // two queued calls would wait for each other
		case twin.Run == c.Call.Run, c.sharesIdentity(twin), twin.Loss != NotLost, twin.Expired(now):
			return Ruling{Action: WaitForTwin, Twin: twin}
		}
	}
	return Ruling{}
}

// ruleOnLeased has a call that could go on wait for another run's equal function. Nothing shows whether the holder
// of a lease is still there, and if it has died, this call may be its retry.
func ruleOnLeased(equals []*Call) Ruling {
	for _, twin := range equals {
		if twin.IsFunction() && twin.State.Claimed() {
			return Ruling{Action: WaitForHolder, Twin: twin}
		}
	}
	return Ruling{}
}

// ruleOnUnguarded lets a call find its approval, if only its caller can run it, or else tells it of a denial.
func (c *Candidate) ruleOnUnguarded(equals []*Call, now time.Time) Ruling {
	for _, twin := range equals {
		if c.Call.State == New && twin.NeedsCaller() && twin.ForApproval() && twin.SameCaller(c.Call) {
			return Ruling{Action: WaitForTwin, Twin: twin}
		}
	}
	return c.ruleOnDenied(equals, now)
}

// sharesIdentity reports whether the operator's word makes an equal call the same job, in any run.
func (c *Candidate) sharesIdentity(twin *Call) bool {
	return c.HasIdentity || len(c.Keys.Identity) > 0 && len(twin.Twins.Identity) > 0
}

// ruleOnApproved tells a model that calls again, to learn of its approval, that the call failed with no effect.
// Otherwise it would ask for approval time after time, and never hear why. A program with a key can look the call up.
func (c *Candidate) ruleOnApproved(equals []*Call) Ruling {
	if c.Call.State != New || c.Call.Key != "" {
		return Ruling{}
	}
	for _, twin := range slices.Backward(equals) {
		if twin.failedOnceApproved() && !twin.TookEffect() && twin.AwaitsDelivery() && twin.RunID() == c.Call.RunID() {
			return Ruling{Action: TellFailure, Twin: twin}
		}
	}
	return Ruling{}
}

// ruleOnDenied tells a denial again to the same user. A call that a person has approved since goes on.
func (c *Candidate) ruleOnDenied(equals []*Call, now time.Time) Ruling {
	for _, twin := range slices.Backward(equals) {
		if twin.State == Denied && now.Before(twin.Due) && twin.SameCaller(c.Call) && c.Call.DecidedBy == "" {
			return Ruling{Action: RefuseDenied, Twin: twin}
		}
	}
	return Ruling{}
}
