package idempotency

import (
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// AbandonedFor is how long a call whose answer nobody has had goes on refusing its twins.
const AbandonedFor = 24 * time.Hour

// Action is what the twin table says to do with a call.
type Action uint8

// The actions.
const (
	Run             Action = iota
	WaitForTwin            // then decide again
	ResumeTwin             // the twin is sent again under its upstream key, and answers for the call
	RefuseUnknown          // the twin may have taken effect
	RefuseDuplicate        // the twin took effect
	TellDenial             // the twin was denied and its caller has not heard why, so it answers for the call
)

// Ruling is the twin table's decision.
type Ruling struct {
	Action Action
	Twin   *Call
	// Repeated has the twins that the call repeats on purpose, which ends their abandonment.
	Repeated []*Call
}

// RuleOnTwins applies the twin table to a new call. The view's scope holds the call's marks.
func RuleOnTwins(view View, call *Call, window time.Duration) Ruling {
	if call.Twinless {
		return Ruling{}
	}
	now := view.Now()
	var unknown, pending, denied *Call
	var duplicates []*Call
	for twin := range view.Open() {
		related, abandoned := call.relatedTo(twin, now), twin.abandonedAt(now)
		switch {
		case twin.Status == errors.Unknown || twin.Status == errors.Pending && twin.InDoubt:
			unknown = older(unknown, twin)
		case twin.Status == errors.Pending:
			if twin.Expired(now) || related && (call.Key == "" || abandoned || !call.Identity.IsZero()) {
				pending = older(pending, twin)
			}
		case related && abandoned && twin.TookEffect():
			duplicates = append(duplicates, twin)
		case related && abandoned && twin.Code == errors.Denied && twin.Same == call.Same && call.Key == "":
			denied = older(denied, twin)
		}
	}
	switch {
	case unknown != nil:
		return ruleOnUnknown(call, unknown, now)
	case pending != nil:
		return Ruling{Action: WaitForTwin, Twin: pending}
	case denied != nil:
		return Ruling{Action: TellDenial, Twin: denied}
	}
	if recent := recentTwin(view, call, window); recent != nil && !holds(duplicates, recent.ID) {
		duplicates = append(duplicates, recent)
	}
	return ruleOnDuplicates(view, call, duplicates)
}

// RuleOnHeld applies to a call that is about to be sent, after waiting for approval, the rows that its approver could not
// have weighed: a twin may have become unknown meanwhile, or have taken effect with nobody hearing of it.
func RuleOnHeld(view View, call *Call) (ruling Ruling) {
	for twin := range view.Open() {
		switch {
		case twin.InDoubt:
			return Ruling{Action: RefuseUnknown, Twin: twin}
		case call.relatedTo(twin, view.Now()) && twin.abandonedAt(view.Now()) && twin.TookEffect():
			ruling = Ruling{Action: RefuseDuplicate, Twin: twin}
		}
	}
	return ruling
}

// relatedTo reports whether a twin that is not unknown matters to the call.
func (c *Call) relatedTo(twin *Call, now time.Time) bool {
	return twin.Run == c.Run || !c.Identity.IsZero() || twin.abandonedAt(now) && twin.inProcessRun() && c.inProcessRun()
}

func (c *Call) abandonedAt(now time.Time) bool {
	return !c.Abandoned.IsZero() && now.Sub(c.Abandoned) < AbandonedFor
}

// ProcessRun opens the name of a run that is inferred from a stdio process.
const ProcessRun = "stdio:"

// inProcessRun means that the conversation may outlive the run: an editor that gives up on a call often restarts the process.
func (c *Call) inProcessRun() bool { return c.Inferred && strings.HasPrefix(c.Run, ProcessRun) }

// Expired reports whether the call's claim has run out with no answer recorded.
func (c *Call) Expired(now time.Time) bool { return c.Stage == Claimed && now.After(c.Due) }

func holds(calls []*Call, id string) bool {
	return slices.ContainsFunc(calls, func(c *Call) bool { return c.ID == id })
}

func older(a, b *Call) *Call {
	if a == nil || b.ID < a.ID {
		return b
	}
	return a
}

func ruleOnUnknown(call, twin *Call, now time.Time) Ruling {
	resending := twin.Status == errors.Pending
	switch {
	case twin.Same == call.Same && (resending || twin.Resumable(now)):
		return Ruling{Action: ResumeTwin, Twin: twin}
	case resending:
		return Ruling{Action: WaitForTwin, Twin: twin}
	}
	return Ruling{Action: RefuseUnknown, Twin: twin}
}

func ruleOnDuplicates(view View, call *Call, duplicates []*Call) Ruling {
	// A model that must fill every field writes "none" there, time after time, and means nothing by it.
	if _, isID := ParseID(call.RepeatOf); isID {
		repeat := Latest(view, call.repeatMark(), func(c *Call) bool { return c.Status == errors.Pending || c.TookEffect() })
		switch {
		case repeat != nil && repeat.Status == errors.Pending:
			return Ruling{Action: WaitForTwin, Twin: repeat}
		case repeat != nil:
			return Ruling{Action: RefuseDuplicate, Twin: repeat}
		case holds(duplicates, call.RepeatOf):
			return Ruling{Repeated: duplicates}
		}
	}
	if len(duplicates) == 0 {
		return Ruling{}
	}
	newest := slices.MaxFunc(duplicates, func(a, b *Call) int { return strings.Compare(a.ID, b.ID) })
	return Ruling{Action: RefuseDuplicate, Twin: newest}
}
