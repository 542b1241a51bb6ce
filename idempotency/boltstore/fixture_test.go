package boltstore_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

type (
	call   = idempotency.Call
	change = idempotency.Change
	view   = idempotency.View
)

const agent = "support"

var ctx = context.Background()

// tester is what testing.TB and rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func ok(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "toolgate.db") }

func open(t testing.TB, path string) *boltstore.Store {
	t.Helper()
	s, err := boltstore.Open(path)
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func keyOf(n int) string { return fmt.Sprintf("order-%030d", n) }

// draft is write number n, with 200 bytes of arguments. One in four is in a run of ten calls.
func draft(n int) call {
	key := keyOf(n)
	sum := sha256.Sum256([]byte(key))
	c := call{
		Agent: agent, Tool: "refund", Key: key, Effect: errors.Write,
		Arguments: ledger.NewPayload(`{"n":"` + strings.Repeat(hex.EncodeToString(sum[:]), 3) + `"}`),
		State:     idempotency.Running, SideEffect: errors.Possible, Next: errors.Wait, Claims: 1,
	}
	if n%4 == 0 {
		c.Run = fmt.Sprint("ticket-", n/40)
	}
	if n%50_000 == 7 {
		c.Tool = "rare"
	}
	c.ArgsKey = idempotency.NoKey.ByArguments(agent, "", c.Tool, [16]byte(sum[:]))
	c.Twins.Equal = []idempotency.IndexKey{c.ArgsKey}
	return c
}

func stepRun(v view, c *call) *runs.Run {
	if c.Run == "" {
		return nil
	}
	run := &runs.Run{Agent: c.Agent, User: c.User, Name: c.Run, Started: runs.At(v.Now())}
	if stored := v.Run(); stored != nil {
		run = stored.Clone()
	}
	run.Calls, run.Updated = run.Calls+1, runs.At(v.Now())
	step := run.Calls % runs.MaxPeriod
	run.Cycle.Recent[step], run.Cycle.Calls[step] = uint64(run.Updated), uint64(run.Updated)
	return run
}

// claim stores a new call as the gateway would, or returns nil if its key is taken.
func claim(s *boltstore.Store, c call) (claimed *call, err error) {
	scope := c.Scope()
	scope.Key = idempotency.ByKey(c.Agent, c.Key)
	err = s.Update(ctx, scope, func(v view) change {
		claimed = nil
		for range v.Indexed(scope.Key) {
			return change{}
		}
		v.Departed()
		candidate := idempotency.Candidate{Call: &c, Keys: c.Twins, Guarded: true, Arrived: v.Now()}
		if candidate.Rule(v).Action != idempotency.Proceed {
			return change{}
		}
		c.ID, c.Created, c.Sent, c.Node = idempotency.NewID(v.Now()), v.Now(), v.Now(), s.Node()
		if c.State.Pending() {
			c.Due = v.Now().Add(time.Minute)
		}
		entry := c.Entry(ledger.Claimed, c.Agent)
		entry.Arguments, claimed = c.Arguments, &c
		return change{Calls: []*call{&c}, Run: stepRun(v, &c), Entries: []ledger.Entry{entry}}
	})
	return claimed, err
}

var refunded = ledger.NewPayload(`{"refund_id":"r_12345678"}`)

func finish(s *boltstore.Store, c *call) error {
	return s.Update(ctx, c.Scope(), func(v view) change {
		done := *v.Call(c.ID)
		done.State, done.SideEffect, done.Next, done.Result = idempotency.Succeeded, errors.Done, errors.Continue, refunded
		done.Due, done.Ended, done.Attempts = time.Time{}, v.Now(), 1
		entry := done.Entry(ledger.Ended, done.Agent)
		entry.Result = done.Result
		return change{Calls: []*call{&done}, Run: stepRun(v, &done), Entries: []ledger.Entry{entry}}
	})
}

func makeCall(s *boltstore.Store, n int) error {
	c, err := claim(s, draft(n))
	switch {
	case err != nil:
		return err
	case c == nil:
		return fmt.Errorf("key %d is taken", n)
	}
	return finish(s, c)
}

// together shares the numbers in [from, to) among callers. Each stops at its first error.
func together(callers, from, to int, work func(n int) error) error {
	var next atomic.Int64
	var all sync.WaitGroup
	errs := make([]error, callers)
	for i := range errs {
		all.Go(func() {
			for n := from + int(next.Add(1)) - 1; n < to && errs[i] == nil; n = from + int(next.Add(1)) - 1 {
				errs[i] = work(n)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func fill(t tester, s *boltstore.Store, from, to int) {
	t.Helper()
	ok(t, together(256, from, to, func(n int) error { return makeCall(s, n) }))
}

// underKey returns the calls under key number n.
func underKey(s *boltstore.Store, n int) (calls []*call, err error) {
	key := idempotency.ByKey(agent, keyOf(n))
	err = s.Update(ctx, idempotency.Scope{Key: key}, func(v view) change {
		calls = nil
		for c := range v.Indexed(key) {
			calls = append(calls, c)
		}
		return change{}
	})
	return calls, err
}

// haveKeys checks that each key in [from, to) finds its one finished call.
func haveKeys(t tester, s *boltstore.Store, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		if calls, err := underKey(s, n); err != nil || len(calls) != 1 || calls[0].Result != refunded {
			t.Fatalf("key %d finds %d calls, %v", n, len(calls), err)
		}
	}
}

func eachEntry(s *boltstore.Store, q ledger.Query, visit func(*ledger.Entry) error) error {
	for {
		page, err := s.Entries(ctx, q)
		for i := 0; i < len(page.Entries) && err == nil; i++ {
			err = visit(&page.Entries[i])
		}
		if q.PageToken = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

// verify checks the whole ledger against the store's heads.
func verify(t tester, s *boltstore.Store) ledger.Summary {
	t.Helper()
	heads, err := s.Heads(ctx)
	ok(t, err)
	v := ledger.NewVerifier(heads)
	ok(t, eachEntry(s, ledger.Query{PageSize: 1000}, v.Add))
	summary, err := v.Finish()
	ok(t, err)
	return summary
}

func pruneAll(t tester, s *boltstore.Store, retention idempotency.Retention) {
	t.Helper()
	for more := true; more; {
		var err error
		more, err = s.Prune(ctx, retention)
		ok(t, err)
	}
}

func now(t tester, s *boltstore.Store) (now time.Time) {
	ok(t, s.Update(ctx, idempotency.Scope{}, func(v view) change { now = v.Now(); return change{} }))
	return now
}

func fileSize(t tester, path string) int64 {
	info, err := os.Stat(path)
	ok(t, err)
	return info.Size()
}
