package idempotency

import (
	"slices"
	"time"
)

// ruleOnDuplicates is rule 3: a call equal to one that may have taken effect is its duplicate, unless repeat_of lifts that.
func (c *Candidate) ruleOnDuplicates(view View, equals []*Call) Ruling {
	if repeat := c.earlierRepeat(view); repeat != nil {
		if repeat.State.Pending() {
			return Ruling{Action: WaitForTwin, Twin: repeat}
		}
		return Ruling{Action: RefuseDuplicate, Twin: repeat}
	}
	duplicates := c.duplicates(view, equals)
	if len(duplicates) == 0 {
		return Ruling{}
	}
	own := slices.DeleteFunc(slices.Clone(duplicates), func(twin *Call) bool { return !twin.SameCaller(c.Call) })
	switch {
	case c.lifts(view, own):
		return Ruling{Repeated: own}
	case len(own) > 0:
		return Ruling{Action: RefuseDuplicate, Twin: own[len(own)-1]}
	}
	return Ruling{Action: RefuseDuplicate, Twin: duplicates[len(duplicates)-1]}
}

// lifts reports whether the candidate's repeat_of lifts its caller's duplicates, which are oldest first.
func (c *Candidate) lifts(view View, duplicates []*Call) bool {
	_, isID := ParseID(c.RepeatOf)
	// earlierRepeat misses a repeat that fell back to this tool.
	usedIt := func(twin *Call) bool { return twin.RepeatOf == c.RepeatOf }
	if !isID || len(duplicates) == 0 || slices.ContainsFunc(duplicates, usedIt) {
		return false
	}
	if hasCall(duplicates, c.RepeatOf) {
		return true
	}
	// A refusal names an earlier repeat even if that is past its own window, so naming it in turn must lead on.
	named := view.Call(c.RepeatOf)
	isLatest := c.RepeatOf > duplicates[len(duplicates)-1].ID
	return isLatest && named != nil && named.SameCaller(c.Call) && named.TookEffect() && c.isEqualTo(named)
}

func hasCall(calls []*Call, id string) bool {
	return slices.ContainsFunc(calls, func(call *Call) bool { return call.ID == id })
}

// earlierRepeat returns the call that has used the candidate's repeat_of already, or nil.
func (c *Candidate) earlierRepeat(view View) *Call {
	// A model that must fill every field writes "none" there, time after time, and means nothing by it.
	if _, isID := ParseID(c.RepeatOf); !isID {
		return nil
	}
	counts := func(repeat *Call) bool {
		if c.Call.State == Queued && repeat.State.Pending() { // two queued calls would wait for each other
			return repeat.State.UnderWay()
		}
		return c.canBeTwinOf(repeat) && (repeat.State.Pending() || repeat.TookEffect())
	}
	// Its tool may have gained or lost an identity since.
	for _, key := range slices.Concat(c.Keys.Identity, c.Keys.Equal) {
		if repeat := latest(view, byRepeat(key, c.RepeatOf), counts); repeat != nil {
			return repeat
		}
	}
	return nil
}

// duplicates returns the equal calls that the candidate would repeat, oldest first.
func (c *Candidate) duplicates(view View, equals []*Call) (found []*Call) {
	for _, twin := range equals {
		if twin.lostAt(view.Now()) {
			found = append(found, twin)
		}
	}
	for _, id := range slices.Concat(c.WaitedFor, c.earlierTwin(view)) {
		if twin := view.Call(id); twin != nil && twin.TookEffect() && c.isEqualTo(twin) {
			found = append(found, twin)
		}
	}
	tookEffect := func(twin *Call) bool { return twin.TookEffect() && c.canBeTwinOf(twin) }
	for _, key := range c.Keys.Identity {
		if twin := latest(view, byIdentity(key), tookEffect); twin != nil && c.withinIdentityWindow(view, twin) {
			found = append(found, twin)
		}
	}
	for _, key := range c.Keys.Equal {
		if twin := latest(view, byEffect(key, c.Call.Run), tookEffect); twin != nil && c.withinWindow(view, twin) {
			found = append(found, twin)
		}
	}
	return oldestFirst(found)
}

// earlierTwin lists the call whose duplicate the candidate was in an earlier copy of its batch, if there is one.
// A batch may be sent again long after the window, as when another of its calls waited for approval.
func (c *Candidate) earlierTwin(view View) (ids []string) {
	if !c.Call.isResendable() {
		return nil
	}
	if refused := latest(view, byDuplicate(c.Call), anyCall); refused != nil {
		return []string{refused.Twin}
	}
	return nil
}

func (c *Candidate) isEqualTo(other *Call) bool {
	return c.HasArgumentsOf(other) || shareKey(c.Keys.Identity, other.Twins.Identity)
}

// HasArgumentsOf reports whether all the candidate's arguments equal a call's, and not only those of its identity.
func (c *Candidate) HasArgumentsOf(other *Call) bool {
	return shareKey(c.Keys.Equal, other.Twins.Equal)
}

func shareKey(a, b []IndexKey) bool {
	return slices.ContainsFunc(a, func(key IndexKey) bool { return slices.Contains(b, key) })
}

// withinIdentityWindow reports whether a twin by identity, from any run, still stops the candidate.
func (c *Candidate) withinIdentityWindow(view View, twin *Call) bool {
	window := c.Window
	if !c.HasIdentity { // the twin was made under an identity that the tool has since lost
		window = twin.Window
	}
	return c.overlaps(twin, twin.answered()) || view.Now().Sub(twin.answered()) < window
}

// withinWindow reports whether a twin from the candidate's own run, or from none like it, still stops the candidate.
func (c *Candidate) withinWindow(view View, twin *Call) bool {
	answered := c.answerTime(view, twin)
	switch {
	case c.overlaps(twin, answered):
		return true
	case view.Now().Sub(answered) >= c.Window:
		return false
	case c.HasIdentity || c.Call.Anonymous():
		return true
	}
	return !c.wroteSince(view, answered)
}

// overlaps reports whether the candidate's caller can't have had the twin's answer when it asked.
// Within one batch, the caller wrote both calls on purpose, so only the window applies.
func (c *Candidate) overlaps(twin *Call, answered time.Time) bool {
	return !c.inBatchWith(twin) && (answered.After(c.Arrived) || slices.Contains(c.Undelivered, twin.ID))
}

func (c *Candidate) inBatchWith(twin *Call) bool {
	return twin.Batch != "" && twin.Batch == c.Call.Batch
}

// answerTime is when a twin's caller got its answer, which is not before the twin's batch has ended.
func (c *Candidate) answerTime(view View, twin *Call) time.Time {
	if twin.Batch == "" || c.inBatchWith(twin) {
		return twin.answered()
	}
	last := latest(view, byBatch(twin.Batch), anyCall)
	switch {
	case last == nil:
		return twin.answered()
	case last.State.UnderWay():
		return view.Now()
	}
	return later(twin.answered(), last.Ended)
}

// wroteSince reports whether the candidate's run, or with no run its user, sent anything but a read
// between a time and the candidate's arrival.
func (c *Candidate) wroteSince(view View, since time.Time) bool {
	for other := range view.Indexed(byWriter(c.Call.RunID())) {
		switch {
		case other.ID == c.Call.ID: // it is falling back
		case other.Sent.IsZero(): // it was claimed, but never left
			if other.Ended.Before(since) {
				return false
			}
		case !other.Sent.After(since):
			return false
		case other.Sent.After(c.Arrived):
		case sameCalls(other.Batch, c.Call.Batch): // a resent batch runs what had failed, which must not free the rest
		default:
			return true
		}
	}
	return false
}
