package storetest

import (
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

func marksInOrderGained(f *fixture) {
	key := idempotency.KeyMark(agent, "k")
	oldest := f.add("k", "1", refused) // A refusal bears its key only once it is bound.
	first := f.add("k", "2")
	second := f.add("k", "3")
	f.add("k", "4", func(c *call) { c.Agent = "billing" })
	equal(f, "before binding", f.marked(key), []string{second.ID, first.ID})

	oldest = f.edit(oldest, func(c *call) { c.Bound = true })
	first = f.edit(first, failed)
	second = f.edit(second, refused) // It no longer bears the mark, but it did gain it.
	f.acrossRestart(func() {
		for _, s := range []scope{{}, {Key: key}} {
			got := look(f, s, func(v view) []*call { return slices.Collect(v.Marked(key)) })
			equal(f, "the calls as they now are", got, []*call{oldest, second, first})
		}
	})
}

func longMarkHistory(f *fixture) {
	const n = 150
	c := draft("k", "{}")
	s := admission(c)
	f.together(n, func(int) {
		f.update(s, func(v view) change {
			next := c
			for latest := range v.Marked(s.Key) {
				next.Attempts = latest.Attempts + 1
				break
			}
			return claim(v, next)
		})
	})
	f.acrossRestart(func() {
		history := look(f, s, func(v view) []*call { return slices.Collect(v.Marked(s.Key)) })
		equal(f, "length", len(history), n)
		for i, c := range history {
			equal(f, fmt.Sprint("place ", i), c.Attempts, n-1-i)
		}
	})
}

func everyMarkIsFound(f *fixture) {
	want := map[idempotency.Mark][]string{}
	note := func(c, previous *call) *call {
		for _, mark := range c.AppendMarks(nil, previous) {
			want[mark] = slices.Insert(want[mark], 0, c.ID)
		}
		return c
	}
	plain := note(f.add("a", "1", inRun("r")), nil)
	rich := note(f.add("b", "1", inRun("r"), func(c *call) {
		c.ToolCallID, c.Batch, c.RepeatOf, c.Identity = "call_1", "batch", plain.ID, same("order")
	}), nil)
	rich = note(f.edit(rich, unknown), rich)
	note(f.edit(plain, succeeded), plain)
	note(f.edit(rich, succeeded), rich)
	note(f.add("", "1", refused, func(c *call) { c.Code, c.Twin = errors.Duplicate, plain.ID }), nil)
	note(f.add("", "1", succeeded, inRun("r")), nil)
	f.acrossRestart(func() {
		for mark, ids := range want {
			equal(f, fmt.Sprintf("mark %x", mark), f.marked(mark), ids)
		}
	})
}

func (f *fixture) openIDs(s scope) []string {
	return slices.Sorted(slices.Values(look(f, s, func(v view) []string { return idsOf(v.Open()) })))
}

func openTwins(f *fixture) {
	order := same("order")
	identified := func(c *call) { c.Identity = order }
	pending := f.add("a", "1")
	unsettled := f.edit(f.add("b", "1", inRun("another")), unknown)
	unheard := f.edit(f.add("c", "1"), succeeded, abandoned)
	both := f.add("d", "1", identified)
	reworded := f.add("e", "2", identified)
	f.edit(f.add("f", "1"), succeeded)
	f.add("g", "1", func(c *call) { c.Twinless = true })
	f.add("h", "3")
	// A call that has only its identity arguments has one mark as both its Same and its Identity.
	bare := scope{Same: order, Identity: order}
	f.acrossRestart(func() {
		equal(f, "by Same", f.openIDs(scope{Same: same("1")}), []string{pending.ID, unsettled.ID, unheard.ID, both.ID})
		equal(f, "by Identity", f.openIDs(scope{Identity: order}), []string{both.ID, reworded.ID})
		equal(f, "by both", f.openIDs(both.Scope()), []string{pending.ID, unsettled.ID, unheard.ID, both.ID, reworded.ID})
		equal(f, "by one mark as both", f.openIDs(bare), []string{both.ID, reworded.ID})
		equal(f, "by an Identity as Same", f.openIDs(scope{Same: order}), nil)
		equal(f, "by neither", f.openIDs(scope{}), nil)
	})

	f.edit(unsettled, succeeded)
	pending = f.edit(pending, failed)
	f.edit(both, succeeded)
	equal(f, "after settling", f.openIDs(pending.Scope()), []string{unheard.ID})
	f.edit(pending, abandoned)
	equal(f, "open again", f.openIDs(pending.Scope()), []string{pending.ID, unheard.ID})
}
