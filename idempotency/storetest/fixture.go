package storetest

import (
	"crypto/sha256"
	"iter"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

type (
	call   = idempotency.Call
	change = idempotency.Change
	keys   = []idempotency.IndexKey
	scope  = idempotency.Scope
	view   = idempotency.View
)

const agent = "support"

// fixture is a test with a store.
type fixture struct {
	*testing.T
	open  Opener
	store idempotency.Store
}

func (f *fixture) start() {
	store, err := f.open()
	f.ok(err)
	f.store = store
}

func (f *fixture) restart() {
	f.ok(f.store.Close())
	f.start()
}

// acrossRestart runs check now and again on the reopened store.
func (f *fixture) acrossRestart(check func()) {
	check()
	f.restart()
	check()
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T any](f *fixture, what string, got, want T) {
	f.Helper()
	unnamed := cmpopts.IgnoreUnexported(runs.Streak{}, runs.Replan{}, runs.Cycle{})
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), unnamed); diff != "" {
		f.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

// update may be called from any goroutine.
func (f *fixture) update(s scope, decide func(view) change) {
	f.Helper()
	if err := f.store.Update(f.Context(), s, decide); err != nil {
		f.Errorf("Update: %v", err)
	}
}

// look returns what a decision that writes nothing sees.
func look[T any](f *fixture, s scope, read func(view) T) (seen T) {
	f.Helper()
	f.update(s, func(v view) change {
		seen = read(v)
		return change{}
	})
	return seen
}

func (f *fixture) now() time.Time { return look(f, scope{}, view.Now) }

func (f *fixture) indexed(key idempotency.IndexKey) []string {
	return look(f, scope{}, func(v view) []string { return idsOf(v.Indexed(key)) })
}

func (f *fixture) together(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func same(arguments string) idempotency.IndexKey {
	sum := sha256.Sum256([]byte(arguments))
	return idempotency.NoKey.ByArguments(agent, "", "refund", [16]byte(sum[:16]))
}

// draft is a claimed write that has no id yet.
func draft(key, arguments string) call {
	return call{
		Agent: agent, Tool: "refund", Key: key, Arguments: ledger.NewPayload(arguments), ArgsKey: same(arguments),
		Twins: idempotency.TwinKeys{Equal: keys{same(arguments)}},
		State: idempotency.Running, SideEffect: errors.Possible, Next: errors.Wait,
		Effect: errors.Write, Claims: 1,
	}
}

func admission(c call) scope {
	s := c.Scope()
	if c.Key != "" {
		s.Key = idempotency.ByKey(c.Agent, c.Key)
	}
	return s
}

// claim makes a draft into a new call with its first entry.
func claim(v view, c call) change {
	c.ID, c.Created = idempotency.NewID(v.Now()), v.Now()
	if c.State != idempotency.Refused {
		c.Sent = v.Now()
	}
	if !c.State.Pending() {
		c.Ended = v.Now()
	}
	entry := c.Entry(ledger.Claimed, c.Agent)
	entry.Arguments = c.Arguments
	return change{Calls: []*call{&c}, Entries: []ledger.Entry{entry}}
}

// add stores a new call.
func (f *fixture) add(key, arguments string, edits ...func(*call)) (added *call) {
	f.Helper()
	c := draft(key, arguments)
	for _, edit := range edits {
		edit(&c)
	}
	f.ok(f.store.Update(f.Context(), admission(c), func(v view) change {
		claimed := claim(v, c)
		added = claimed.Calls[0]
		return claimed
	}))
	return added
}

// edit stores a new version of a call, with an entry.
func (f *fixture) edit(c *call, edits ...func(*call)) (edited *call) {
	f.Helper()
	f.ok(f.store.Update(f.Context(), c.Scope(), func(v view) change {
		next := *v.Call(c.ID)
		for _, edit := range edits {
			edit(&next)
		}
		if !next.State.Pending() {
			next.Ended = v.Now()
		}
		edited = &next
		entry := next.Entry(ledger.Ended, next.Agent)
		entry.Result, entry.Message = next.Result, next.Message
		return change{Calls: []*call{edited}, Entries: []ledger.Entry{entry}}
	}))
	return edited
}

func ending(state idempotency.State, effect errors.SideEffect, next errors.Verdict, code errors.Code) func(*call) {
	return func(c *call) {
		c.State, c.SideEffect, c.Next, c.Code = state, effect, next, code
		c.Due = time.Time{}
	}
}

var (
	succeeded = ending(idempotency.Succeeded, errors.Done, errors.Continue, "")
	failed    = ending(idempotency.Failed, errors.None, errors.Retry, "rate_limited")
	unknown   = ending(idempotency.Unknown, errors.Possible, errors.Stop, "outcome_unknown")
	refused   = ending(idempotency.Refused, errors.None, errors.Replan, "invalid_arguments")
)

func result(text string) func(*call) {
	payload := ledger.NewPayload(text)
	return func(c *call) { c.Result = payload }
}

func inRun(name string) func(*call) { return func(c *call) { c.Run = name } }
func abandoned(c *call)             { c.Loss, c.Due = idempotency.HungUp, time.Unix(4_000_000_000, 0) }
func twinless(c *call)              { c.Twins = idempotency.TwinKeys{} }

func runScope(agent, name string) scope { return scope{Run: runs.ID{Agent: agent, Name: name}} }

// openIn returns the open calls under each of a scope's Twins in turn.
func openIn(v view, s scope) (calls []*call) {
	for _, key := range s.Twins {
		calls = slices.AppendSeq(calls, v.Open(key))
	}
	return calls
}

// step counts one more call in a run.
func step(v view, s scope) *runs.Run {
	run := &runs.Run{Agent: s.Run.Agent, User: s.Run.User, Name: s.Run.Name, Started: runs.At(v.Now())}
	if stored := v.Run(); stored != nil {
		run = stored.Clone()
	}
	run.Calls++
	run.Updated = runs.At(v.Now())
	return run
}

func (f *fixture) stepRun(agent, name string) {
	s := runScope(agent, name)
	f.update(s, func(v view) change { return change{Run: step(v, s)} })
}

func (f *fixture) record(entries ...ledger.Entry) {
	f.update(scope{}, func(view) change { return change{Entries: append([]ledger.Entry(nil), entries...)} })
}

func (f *fixture) call(id string) *call {
	f.Helper()
	c, err := f.store.Call(f.Context(), id)
	f.ok(err)
	return c
}

func (f *fixture) absent(id string) {
	f.Helper()
	if _, err := f.store.Call(f.Context(), id); !errors.Is(err, idempotency.ErrNotFound) {
		f.Errorf("Call(%q): got error %v, want ErrNotFound", id, err)
	}
}

func idsOf(calls iter.Seq[*call]) (ids []string) {
	for c := range calls {
		ids = append(ids, c.ID)
	}
	return ids
}

// pages follows a listing to its end.
func pages[T any](f *fixture, size int, read func(token string) (idempotency.Page[T], error)) (all []T) {
	f.Helper()
	for token := ""; ; {
		page, err := read(token)
		f.ok(err)
		if len(page.Items) > size {
			f.Fatalf("a page of size %d holds %d", size, len(page.Items))
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all
		}
		if page.Next == token {
			f.Fatalf("the page after %q makes no progress", token)
		}
		token = page.Next
	}
}

func (f *fixture) calls(filter idempotency.Filter, size int) []*call {
	f.Helper()
	return pages(f, size, func(token string) (idempotency.Page[*call], error) {
		filter.PageSize, filter.PageToken = size, token
		return f.store.Calls(f.Context(), filter)
	})
}

// runs returns "agent/name", or "agent/user/name", of each run that the filter selects.
func (f *fixture) runs(filter idempotency.RunFilter, size int) (names []string) {
	f.Helper()
	for _, run := range pages(f, size, func(token string) (idempotency.Page[*runs.Run], error) {
		filter.PageSize, filter.PageToken = size, token
		return f.store.Runs(f.Context(), filter)
	}) {
		names = append(names, path.Join(run.Agent, run.User, run.Name))
	}
	return names
}

func (f *fixture) entries(query ledger.Query, size int) []ledger.Entry {
	f.Helper()
	return pages(f, size, func(token string) (idempotency.Page[ledger.Entry], error) {
		query.PageSize, query.PageToken = size, token
		page, err := f.store.Entries(f.Context(), query)
		return idempotency.Page[ledger.Entry]{Items: page.Entries, Next: page.Next}, err
	})
}

func (f *fixture) ledger() []ledger.Entry { return f.entries(ledger.Query{}, 100) }
