package idempotency

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/runs"
)

var now = time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)

// history is a View of some calls, oldest first, for a decision on a new one.
type history struct {
	calls []*Call
	scope Scope
}

func (history) Now() time.Time { return now }
func (history) Run() *runs.Run { return nil }

func (h history) Call(id string) *Call {
	for call := range h.where(func(c *Call) bool { return c.ID == id }) {
		return call
	}
	return nil
}

func (h history) Marked(mark Mark) iter.Seq[*Call] {
	return h.where(func(c *Call) bool { return slices.Contains(c.AppendMarks(nil, nil), mark) })
}

func (h history) Open() iter.Seq[*Call] {
	return h.where(func(c *Call) bool {
		return c.Open() && !c.Twinless && (c.Same == h.scope.Same || !c.Identity.IsZero() && c.Identity == h.scope.Identity)
	})
}

func (h history) where(test func(*Call) bool) iter.Seq[*Call] {
	found := slices.DeleteFunc(slices.Clone(h.calls), func(c *Call) bool { return !test(c) })
	slices.Reverse(found)
	return slices.Values(found)
}

type trait func(*Call)

// refund is a write that succeeded some time ago, unless its traits say otherwise.
func refund(ago time.Duration, traits ...trait) *Call {
	at := now.Add(-ago)
	call := &Call{ID: NewID(at), Agent: "support", Run: "a", Same: Mark{1}, Effect: errors.Write, Created: at, Sent: at}
	call.Conclude(nil, at)
	for _, apply := range traits {
		apply(call)
	}
	return call
}

func ending(reach errors.Reach) trait {
	return func(c *Call) { c.Conclude(errors.Fail(errors.Unavailable, reach, ""), c.Ended) }
}

func pending(c *Call)    { c.Status, c.Stage, c.Due = errors.Pending, Claimed, now.Add(time.Minute) }
func abandoned(c *Call)  { c.Abandoned = c.Created }
func elsewhere(c *Call)  { c.Run = "b" }
func identified(c *Call) { c.Identity = Mark{9} }
func reworded(c *Call)   { c.Same = Mark{2} }
func keyed(c *Call)      { c.Effect, c.ResumeUntil = errors.Keyed, c.Created.Add(time.Hour) }
func read(c *Call)       { c.Effect, c.SideEffect = errors.Read, errors.None }

func rule(calls []*Call, traits ...trait) Ruling {
	call := &Call{ID: NewID(now), Agent: "support", Run: "a", Same: Mark{1}, Created: now}
	for _, apply := range traits {
		apply(call)
	}
	return RuleOnTwins(history{calls, call.Scope()}, call, time.Minute)
}

func TestTheTwinTable(t *testing.T) {
	const s, h = time.Second, time.Hour
	lost := ending(errors.Unclear)
	for name, c := range map[string]struct {
		calls           []*Call
		keyless, newKey Action
	}{
		"unknown":                       {[]*Call{refund(1000*h, lost, elsewhere)}, RefuseUnknown, RefuseUnknown},
		"unknown and keyed":             {[]*Call{refund(s, keyed, lost)}, ResumeTwin, ResumeTwin},
		"unknown past key_ttl":          {[]*Call{refund(h, keyed, lost)}, RefuseUnknown, RefuseUnknown},
		"being resent":                  {[]*Call{refund(s, keyed, lost, pending)}, ResumeTwin, ResumeTwin},
		"unknown comes before pending":  {[]*Call{refund(h, lost), refund(s, pending)}, RefuseUnknown, RefuseUnknown},
		"pending":                       {[]*Call{refund(s, pending)}, WaitForTwin, Run},
		"pending and abandoned":         {[]*Call{refund(s, pending, abandoned)}, WaitForTwin, WaitForTwin},
		"pending in another run":        {[]*Call{refund(s, pending, abandoned, elsewhere)}, Run, Run},
		"pending past its deadline":     {[]*Call{refund(h, pending, elsewhere, func(c *Call) { c.Due = c.Sent })}, WaitForTwin, WaitForTwin},
		"abandoned":                     {[]*Call{refund(23*h, abandoned), refund(s, reworded)}, RefuseDuplicate, RefuseDuplicate},
		"abandoned a day ago":           {[]*Call{refund(24*h, abandoned)}, Run, Run},
		"abandoned in another run":      {[]*Call{refund(s, abandoned, elsewhere)}, Run, Run},
		"recent":                        {[]*Call{refund(59 * s)}, RefuseDuplicate, Run},
		"recent and partly done":        {[]*Call{refund(s, ending(errors.Reported))}, RefuseDuplicate, Run},
		"recent, then a read":           {[]*Call{refund(2 * s), refund(s, reworded, read)}, RefuseDuplicate, Run},
		"recent, then another's write":  {[]*Call{refund(2 * s), refund(s, reworded, elsewhere)}, RefuseDuplicate, Run},
		"recent, then a write":          {[]*Call{refund(2 * s), refund(s, reworded)}, Run, Run},
		"recent in another run":         {[]*Call{refund(s, elsewhere)}, Run, Run},
		"past the window":               {[]*Call{refund(60 * s)}, Run, Run},
		"rejected":                      {[]*Call{refund(s, ending(errors.Rejected))}, Run, Run},
		"identity, pending":             {[]*Call{refund(s, identified, reworded, elsewhere, pending)}, WaitForTwin, WaitForTwin},
		"identity, recent":              {[]*Call{refund(2*s, identified, reworded, elsewhere), refund(s, reworded)}, RefuseDuplicate, RefuseDuplicate},
		"identity, past the window":     {[]*Call{refund(60*s, identified)}, Run, Run},
		"identity, keyed with reworded": {[]*Call{refund(s, identified, reworded, keyed, lost)}, RefuseUnknown, RefuseUnknown},
	} {
		twin := c.calls[0]
		for key, want := range map[string]Action{"": c.keyless, "new": c.newKey} {
			got := rule(c.calls, func(c *Call) { c.Key, c.Identity = key, twin.Identity })
			if got.Action != want || want != Run && got.Twin != twin {
				t.Errorf("%s, with the key %q: got %+v, want the action %d", name, key, got, want)
			}
		}
		if got := rule(c.calls, func(c *Call) { c.Twinless = true }); got.Action != Run {
			t.Errorf("%s, with twins allowed: got %+v", name, got)
		}
	}
}

func TestRepeatOfLiftsOnlyADuplicateAndOnlyOnce(t *testing.T) {
	of := func(twin *Call) trait { return func(c *Call) { c.RepeatOf = twin.ID } }
	first := refund(time.Second, abandoned)
	if got := rule([]*Call{first}, of(first)); got.Action != Run || !slices.Equal(got.Repeated, []*Call{first}) {
		t.Errorf("the repeat: got %+v", got)
	}
	repeat := refund(0, of(first))
	if got := rule([]*Call{first, repeat}, of(first)); got.Action != RefuseDuplicate || got.Twin != repeat {
		t.Errorf("the repeat again: got %+v", got)
	}
	if got := rule([]*Call{first}, of(repeat)); got.Action != RefuseDuplicate {
		t.Errorf("a repeat of some other call: got %+v", got)
	}
	lost := refund(time.Second, ending(errors.Unclear))
	if got := rule([]*Call{lost}, of(lost)); got.Action != RefuseUnknown {
		t.Errorf("a repeat of an unknown call: got %+v", got)
	}
}
