package boltstore_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// model is the store in plain maps, with no log and no index. Its exported methods are rapid's actions.
type model struct {
	path  string
	t     *testing.T
	store *boltstore.Store

	calls   map[string]*call
	written map[string]time.Time
	indexed map[idempotency.IndexKey][]string // oldest first
	entries []ledger.Entry                    // without the Pruned ones, and not sealed
	runs    []*runs.Run                       // newest first
	times   []time.Time
}

func TestAgainstAModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		m := &model{t: t, path: newPath(t), calls: map[string]*call{}, written: map[string]time.Time{}, indexed: map[idempotency.IndexKey][]string{}}
		m.open(rt)
		defer func() { _ = m.store.Close() }()
		rt.Repeat(rapid.StateMachineActions(m))
	})
}

func (m *model) open(t *rapid.T) {
	s, err := boltstore.Open(m.path)
	ok(t, err)
	m.store, m.times = s, append(m.times, now(t, s))
}

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func (m *model) anyCall(t *rapid.T) *call {
	if len(m.calls) == 0 {
		t.Skip("no calls")
	}
	return m.calls[pick(t, slices.Sorted(maps.Keys(m.calls))...)]
}

// write stores new versions of calls, and an entry about each call in about.
func (m *model) write(t *rapid.T, calls []*call, about ...*call) {
	ch := change{Calls: calls, Lazy: pick(t, true, true, true, false)}
	for _, c := range about {
		e := c.Entry(pick(t, ledger.Claimed, ledger.Ended), pick(t, agent, "oncall"))
		e.Arguments, e.Detail = pick(t, ledger.Payload{}, c.Arguments), ledger.NewPayload(pick(t, "", "detail"))
		ch.Entries = append(ch.Entries, e)
	}
	var at time.Time
	ok(t, m.store.Update(ctx, about[0].Scope(), func(v view) change {
		at, ch.Run = v.Now(), stepRun(v, about[0])
		return ch
	}))
	m.times = append(m.times, at)
	for _, c := range calls {
		for _, key := range c.AppendIndexKeys(nil, m.calls[c.ID]) {
			m.indexed[key] = append(slices.DeleteFunc(m.indexed[key], func(id string) bool { return id == c.ID }), c.ID)
		}
		m.calls[c.ID], m.written[c.ID] = c, at
	}
	for _, e := range ch.Entries {
		e.Time = at
		m.entries = append(m.entries, e)
	}
	if run := ch.Run; run != nil {
		calls := 1
		if i := slices.IndexFunc(m.runs, func(r *runs.Run) bool { return r.ID() == run.ID() }); i >= 0 {
			calls += m.runs[i].Calls
			m.runs = slices.Delete(m.runs, i, i+1)
		}
		if m.runs = slices.Insert(m.runs, 0, run); run.Calls != calls {
			t.Fatalf("the run has %d calls, want %d", run.Calls, calls)
		}
	}
}

func changed(t *rapid.T, c call) *call {
	c.State = pick(t, idempotency.Running, idempotency.Succeeded, idempotency.Succeeded,
		idempotency.Failed, idempotency.Refused, idempotency.Unknown)
	c.Ended, c.Window = c.Created, pick(t, 0, 0, time.Hour)
	c.Code, c.Result = pick[errors.Code](t, "", "loop"), ledger.NewPayload(pick(t, "", "1", "2"))
	return &c
}

func (m *model) Add(t *rapid.T) {
	for range pick(t, 1, 5, 20) {
		c, at := draft(pick(t, 1, 2, 3, 5)), pick(t, m.times...)
		c.Agent, c.Tool, c.Run = pick(t, agent, "billing"), pick(t, "refund", "charge"), pick(t, "", "a", "b")
		c.User = pick(t, "", "", "ada")
		c.ID, c.Created, c.Sent = idempotency.NewID(m.times[len(m.times)-1]), at, at
		added := changed(t, c)
		m.write(t, []*call{added}, added)
	}
}

func (m *model) Change(t *rapid.T) {
	a, b := changed(t, *m.anyCall(t)), changed(t, *m.anyCall(t))
	m.write(t, pick(t, nil, []*call{a}, []*call{a, b}), pick(t, []*call{a}, []*call{a, b, a})...)
}

func (m *model) Erase(t *rapid.T) {
	c := *m.anyCall(t)
	ok(t, m.store.Update(ctx, c.Scope(), func(view) change { return change{Erase: []string{c.ID}} }))
	c.Arguments.Erase()
	c.Result.Erase()
	c.Erased = true
	m.calls[c.ID] = &c
	for i := range m.entries {
		if e := &m.entries[i]; e.Call == c.ID {
			e.Arguments.Erase()
			e.Detail.Erase()
		}
	}
}

func (m *model) Prune(t *rapid.T) {
	before := pick(t, m.times...)
	pruneAll(t, m.store, idempotency.Retention{Before: before})
	maps.DeleteFunc(m.calls, func(id string, c *call) bool {
		inWindow := c.TookEffect() && c.Window > 0
		return !c.Open() && !inWindow && m.written[id].Before(before)
	})
	m.entries = slices.DeleteFunc(m.entries, func(e ledger.Entry) bool { return e.Time.Before(before) })
	m.runs = slices.DeleteFunc(m.runs, func(r *runs.Run) bool { return r.Updated.Time().Before(before) })
}

func (m *model) Flush(t *rapid.T) { ok(t, m.store.Flush(pick(t, 0, 300, boltstore.ShardCount))) }

func (m *model) Restart(t *rapid.T) {
	ok(t, m.store.Close())
	if pick(t, false, false, true) {
		ok(t, boltstore.Compact(m.path, nil))
	}
	m.open(t)
}

// Crash comes after the Check of the step before, which has waited until all was durable.
func (m *model) Crash(t *rapid.T) {
	running := m.path
	m.path = crashedCopy(m.t, running)
	ok(t, m.store.Close())
	ok(t, os.RemoveAll(filepath.Dir(running)))
	m.open(t)
}

func (m *model) Check(t *rapid.T) {
	verify(t, m.store)
	m.checkIndexKeys(t)
	m.checkCalls(t)
	m.checkEntries(t)
	m.checkRuns(t)
}

func same[T any](t *rapid.T, what any, got, want []T) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b T) bool { return reflect.DeepEqual(a, b) }) {
		t.Fatalf("%+v: got %d items, want %d\n%+v\n%+v", what, len(got), len(want), got, want)
	}
}

func (m *model) checkIndexKeys(t *rapid.T) {
	for key, ids := range m.indexed {
		var got, want []call
		for _, id := range slices.Backward(ids) {
			if c := m.calls[id]; c != nil {
				want = append(want, *c)
			}
		}
		ok(t, m.store.Update(ctx, idempotency.Scope{}, func(v view) change {
			for c := range v.Indexed(key) {
				got = append(got, *c)
			}
			return change{Lazy: true}
		}))
		same(t, "marked", got, want)
	}
}

func (m *model) anyTime(t *rapid.T) time.Time {
	return pick(t, time.Time{}, time.Time{}, pick(t, m.times...))
}

func (m *model) checkCalls(t *rapid.T) {
	f := idempotency.Filter{
		Agent: pick(t, "", "", agent), Tool: pick(t, "", "", "charge"), Run: pick(t, "", "", "a"), Key: pick(t, "", "", keyOf(2)),
		Status: pick(t, "", errors.Succeeded, errors.Unknown), Code: pick[errors.Code](t, "", "", "loop"),
		User: pick(t, nil, nil, new(""), new("ada")), Since: m.anyTime(t), Until: m.anyTime(t), PageSize: pick(t, 1, 3, 100),
	}
	var got, want []call
	for _, c := range m.calls {
		if f.Matches(c) {
			want = append(want, *c)
		}
	}
	slices.SortFunc(want, func(a, b call) int { return cmp.Compare(b.ID, a.ID) })
	for more := true; more; more = f.PageToken != "" {
		page, err := m.store.Calls(ctx, f)
		ok(t, err)
		for _, c := range page.Items {
			got = append(got, *c)
		}
		f.PageToken = page.Next
	}
	same(t, f, got, want)
}

func (m *model) checkEntries(t *rapid.T) {
	q := ledger.Query{
		Kind: pick(t, "", "", ledger.Ended), Actor: pick(t, "", "", "oncall"), Run: pick(t, "", "", "a"), Key: pick(t, "", "", keyOf(2)),
		User: pick(t, "", "", "ada"), Since: m.anyTime(t), Until: m.anyTime(t), NewestFirst: pick(t, false, true), PageSize: pick(t, 2, 100),
	}
	if len(m.entries) > 0 && pick(t, false, true) {
		q.Call = pick(t, m.entries...).Call
	}
	want := slices.DeleteFunc(slices.Clone(m.entries), func(e ledger.Entry) bool { return !q.Matches(&e) })
	if q.NewestFirst {
		slices.Reverse(want)
	}
	var got []ledger.Entry
	ok(t, eachEntry(m.store, q, func(e *ledger.Entry) error {
		if e.Chain, e.Seq, e.Prev, e.Hash = "", 0, (ledger.Digest{}), (ledger.Digest{}); e.Kind != ledger.Pruned {
			got = append(got, *e)
		}
		return nil
	}))
	same(t, q, got, want)
}

func (m *model) checkRuns(t *rapid.T) {
	f := idempotency.RunFilter{Agent: pick(t, "", agent), Name: pick(t, "", "a"), PageSize: pick(t, 1, 100)}
	f.User = pick(t, nil, new(""), new("ada"))
	var got, want []string
	for _, r := range m.runs {
		if f.Matches(r) {
			want = append(want, fmt.Sprint(*r))
		}
	}
	for more := true; more; more = f.PageToken != "" {
		page, err := m.store.Runs(ctx, f)
		ok(t, err)
		for _, r := range page.Items {
			got = append(got, fmt.Sprint(*r))
		}
		f.PageToken = page.Next
	}
	same(t, f, got, want)
}
