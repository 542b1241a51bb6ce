package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

func due(f *fixture) {
	now := f.now()
	in := func(d time.Duration) func(*call) { return func(c *call) { c.Due = now.Add(d) } }
	list := func(queue idempotency.Queue, limit int) []*call {
		calls, err := f.store.Due(f.Context(), queue, limit)
		f.ok(err)
		slices.SortFunc(calls, func(a, b *call) int { return a.Due.Compare(b.Due) })
		return calls
	}
	third := f.add("a", "1", in(-time.Second))
	first := f.add("b", "2", in(-time.Hour))
	second := f.add("c", "3", succeeded, abandoned, in(-time.Minute), twinless)
	ofAnotherTool := f.add("d", "4", in(-time.Millisecond), func(c *call) { c.Tool = "email" })
	toCheck := f.add("e", "5", unknown, in(-time.Hour))
	future := f.add("f", "6", in(time.Hour))
	f.add("g", "7", unknown)
	f.add("h", "8", succeeded)
	f.acrossRestart(func() {
		equal(f, "all", list(idempotency.Deadlines, 10), []*call{first, second, third, ofAnotherTool})
		equal(f, "up to the limit of each tool", list(idempotency.Deadlines, 2), []*call{first, second, ofAnotherTool})
		equal(f, "checks", list(idempotency.Checks, 10), []*call{toCheck})
		equal(f, "starts", list(idempotency.Starts, 10), nil)
	})

	f.edit(first, in(time.Hour))
	f.edit(third, succeeded)
	toStart := f.edit(ofAnotherTool, func(c *call) { c.State = idempotency.Queued })
	future = f.edit(future, in(-2*time.Hour))
	equal(f, "after changes", list(idempotency.Deadlines, 10), []*call{future, second})
	equal(f, "starts after changes", list(idempotency.Starts, 10), []*call{toStart})
}

func crowded(f *fixture) {
	first := f.add("a", "1", unknown)
	f.add("b", "2")
	f.add("c", "3", succeeded, abandoned)
	f.add("d", "4", unknown, func(c *call) { c.Agent = "billing" })
	withAtLeast := func(calls int) []string {
		agents, err := f.store.Crowded(f.Context(), calls)
		f.ok(err)
		return slices.Sorted(slices.Values(agents))
	}
	f.acrossRestart(func() {
		equal(f, "with one", withAtLeast(1), []string{"billing", agent})
		equal(f, "with two", withAtLeast(2), []string{agent})
		equal(f, "with three", withAtLeast(3), nil)
	})
	f.edit(first, succeeded)
	equal(f, "once one is settled", withAtLeast(2), nil)
}

func backlog(f *fixture) {
	count := func() idempotency.Backlog {
		b, err := f.store.Backlog(f.Context())
		f.ok(err)
		return b
	}
	equal(f, "empty", count(), idempotency.Backlog{})
	f.add("a", "1")
	f.add("b", "2", func(c *call) { c.State = idempotency.Queued })
	held := f.add("c", "3", func(c *call) { c.State = idempotency.Awaiting })
	older := f.add("d", "4", unknown)
	newer := f.add("e", "5", unknown)
	f.add("f", "6", succeeded, abandoned)
	f.edit(f.add("g", "7"), failed)
	want := idempotency.Backlog{Pending: 2, Awaiting: 1, Unknown: 2}
	want.OldestUnknown, want.OldestAwaiting = older.Created, held.Created
	f.acrossRestart(func() { equal(f, "full", count(), want) })
	f.edit(older, succeeded)
	want.Unknown, want.OldestUnknown = 1, newer.Created
	equal(f, "settled", count(), want)
}

// mixed stores calls that differ in every field that a filter names, and returns them newest first.
func (f *fixture) mixed() []*call {
	calls := make([]*call, 30)
	for i := range calls {
		calls[i] = f.add(fmt.Sprint("k", i%7), fmt.Sprint(i), func(c *call) {
			c.Agent = []string{agent, "billing"}[i%2]
			c.Tool = []string{"refund", "refund_all", "charge"}[i%3]
			c.Run = []string{"", "r1", "r1", "r10"}[i%4]
			c.User = []string{"", "", "ada", "ada", "", "adam", "r1"}[i/2%7]
		})
	}
	for i, c := range slices.Backward(calls) {
		if end := []func(*call){nil, succeeded, failed, unknown, refused}[i%5]; end != nil {
			calls[i] = f.edit(c, end)
		}
	}
	slices.Reverse(calls)
	return calls
}

func callFilters(f *fixture) {
	all := f.mixed()
	since, until := all[20].Created, all[5].Created
	f.acrossRestart(func() {
		for _, filter := range []idempotency.Filter{
			{}, {Agent: "billing"}, {Tool: "refund"}, {Run: "r1"}, {Key: "k4"}, {Agent: agent, Key: "k4"},
			{Agent: agent, Run: "r1"}, {Code: "rate_limited"}, {Tool: "absent"}, {Key: "r1"}, {Status: "absent"},
			{Status: errors.Pending}, {Status: errors.Succeeded}, {Status: errors.Failed},
			{Status: errors.Unknown}, {Status: errors.Refused}, {Status: errors.Unknown, Tool: "charge"},
			{User: new("")}, {User: new("ada")}, {User: new("r1")}, {User: new("absent")},
			{User: new(""), Run: "r1"}, {User: new("ada"), Agent: agent}, {User: new("ada"), Status: errors.Pending},
			{Since: since}, {Until: until}, {Since: since, Until: until, Tool: "refund"}, {Since: until, Until: since},
			{Since: since.Add(time.Nanosecond), Until: until.Add(time.Nanosecond)},
			{Since: time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)},
		} {
			want := slices.DeleteFunc(slices.Clone(all), func(c *call) bool { return !filter.Matches(c) })
			for _, size := range []int{2, 100} {
				equal(f, fmt.Sprintf("%+v by %d", filter, size), f.calls(filter, size), want)
			}
		}
	})
}

func runListing(f *fixture) {
	f.stepRun(agent, "a")
	f.stepRun(agent, "b")
	f.stepRun("billing", "a")
	f.stepRun(agent, "ab")
	f.stepRun(agent, "b")
	f.acrossRestart(func() {
		for filter, want := range map[idempotency.RunFilter][]string{
			{}:                            {"support/b", "support/ab", "billing/a", "support/a"},
			{Agent: agent}:                {"support/b", "support/ab", "support/a"},
			{Name: "a"}:                   {"billing/a", "support/a"},
			{Agent: "billing", Name: "a"}: {"billing/a"},
			{Agent: "billing", Name: "b"}: nil,
		} {
			for _, size := range []int{1, 100} {
				equal(f, fmt.Sprintf("%+v by %d", filter, size), f.runs(filter, size), want)
			}
		}
	})
}

func usersHaveTheirOwnRuns(f *fixture) {
	ids := []runs.ID{
		{Agent: agent, Name: "a"}, {Agent: agent, User: "ada", Name: "a"}, {Agent: agent, User: "a", Name: "ada"},
		{Agent: "billing", User: "ada", Name: "b"},
	}
	for i, id := range ids {
		for range i + 1 {
			f.update(scope{Run: id}, func(v view) change { return change{Run: step(v, scope{Run: id})} })
		}
	}
	f.acrossRestart(func() {
		for i, id := range ids {
			equal(f, fmt.Sprint("the calls of ", id), look(f, scope{Run: id}, view.Run).Calls, i+1)
		}
		for filter, want := range map[idempotency.RunFilter][]string{
			{Agent: agent, Name: "a"}:                   {"support/ada/a", "support/a"},
			{Agent: agent, Name: "a", User: new("")}:    {"support/a"},
			{Agent: agent, Name: "a", User: new("ada")}: {"support/ada/a"},
			{Agent: agent, Name: "a", User: new("a")}:   nil,
			{User: new("ada")}:                          {"billing/ada/b", "support/ada/a"},
			{User: new("")}:                             {"support/a"},
		} {
			equal(f, fmt.Sprintf("%+v", filter), f.runs(filter, 1), want)
		}
	})
}

func foreignPageTokens(f *fixture) {
	f.add("k", "{}")
	for _, token := range []string{"not a token!", "\x00", "A"} {
		_, ofCalls := f.store.Calls(f.Context(), idempotency.Filter{PageSize: 1, PageToken: token})
		_, ofRuns := f.store.Runs(f.Context(), idempotency.RunFilter{PageSize: 1, PageToken: token})
		_, ofEntries := f.store.Entries(f.Context(), ledger.Query{PageSize: 1, PageToken: token})
		for _, err := range []error{ofCalls, ofRuns, ofEntries} {
			if !errors.Is(err, idempotency.ErrPageToken) {
				f.Errorf("token %q: got error %v, want ErrPageToken", token, err)
			}
		}
	}
}

func (f *fixture) settings(known uint64) ([]idempotency.Setting, uint64) {
	f.Helper()
	stored, revision, err := f.store.Settings(f.Context(), known)
	f.ok(err)
	return slices.SortedFunc(slices.Values(stored), func(a, b idempotency.Setting) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}), revision
}

func settings(f *fixture) {
	type list = []idempotency.Setting
	var known uint64
	set := func(written, want list) {
		f.Helper()
		f.update(scope{}, func(view) change { return change{Settings: written} })
		got, revision := f.settings(known)
		equal(f, "settings", got, want)
		equal(f, "the revision rose", revision > known, true)
		known = revision
	}
	pause := idempotency.Setting{Kind: "pause", Name: "refund", Value: "on"}
	tool := idempotency.Setting{Kind: "tool", Name: "refund", Value: "v1"}
	newTool := idempotency.Setting{Kind: "tool", Name: "refund", Value: "v2"}
	set(list{tool, pause}, list{pause, tool})
	set(list{tool, newTool}, list{pause, newTool})
	set(list{{Kind: "pause", Name: "refund"}}, list{newTool})

	f.add("k", "{}")
	f.acrossRestart(func() {
		got, revision := f.settings(known)
		equal(f, "settings at a known revision", got, nil)
		equal(f, "the revision", revision, known)
		got, _ = f.settings(0)
		equal(f, "settings at an old revision", got, list{newTool})
	})
	set(list{{Kind: "tool", Name: "refund"}}, nil)
}
