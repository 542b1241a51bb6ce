package pgstore

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(20 * time.Millisecond)
	}
	must(t, err)
}

// node opens a store with a data folder of its own.
func node(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// claim admits a write as the gateway does. It returns the call that holds the key, and whether that is new.
func claim(t testing.TB, s idempotency.Store, key string, edits ...func(*idempotency.Call)) (held *idempotency.Call, isNew bool, err error) {
	digest := sha256.Sum256([]byte(key))
	draft := idempotency.Call{
		Agent: "support", Tool: "refund", Key: key, Arguments: ledger.NewPayload(`{"order_id":"` + key + `","amount":500}`),
		ArgsKey: idempotency.NoKey.ByArguments("support", "", "refund", [16]byte(digest[:])), Effect: errors.Write, Node: s.Node(),
		State: idempotency.Running, SideEffect: errors.Possible, Next: errors.Wait, Code: errors.Running, Claims: 1,
	}
	draft.Twins.Equal = []idempotency.IndexKey{draft.ArgsKey}
	for _, edit := range edits {
		edit(&draft)
	}
	candidate := idempotency.Candidate{Call: &draft, Keys: draft.Twins, Guarded: true}
	scope := candidate.Scope()
	scope.Key = idempotency.ByKey(draft.Agent, key)
	err = s.Update(t.Context(), scope, func(v idempotency.View) idempotency.Change {
		binding, bound := idempotency.Bound(v, scope.Key)
		if held, isNew = binding.Holder, !bound; bound {
			return idempotency.Change{}
		}
		held = new(draft)
		v.Departed()
		candidate.Rule(v)
		held.ID, held.Created, held.Sent, held.Due = idempotency.NewID(v.Now()), v.Now(), v.Now(), v.Now().Add(time.Minute)
		entry := held.Entry(ledger.Claimed, held.Agent)
		entry.Arguments = held.Arguments
		return idempotency.Change{Calls: []*idempotency.Call{held}, Entries: []ledger.Entry{entry}}
	})
	return held, isNew, err
}

func mustClaim(t testing.TB, s idempotency.Store, key string, edits ...func(*idempotency.Call)) *idempotency.Call {
	t.Helper()
	c, _, err := claim(t, s, key, edits...)
	must(t, err)
	return c
}

// end records a claimed call's answer, which is a success if failure is nil.
func end(t testing.TB, s idempotency.Store, claimed *idempotency.Call, failure *errors.Failure) error {
	return s.Update(t.Context(), claimed.Scope(), func(v idempotency.View) idempotency.Change {
		c := new(*v.Call(claimed.ID))
		c.End(idempotency.Outcome{Failure: failure, Result: ledger.NewPayload(`{"refund_id":"r_1"}`), Attempts: 1, Sent: true}, v.Now())
		entry := c.Entry(ledger.Ended, c.Agent)
		entry.Result = c.Result
		return idempotency.Change{Calls: []*idempotency.Call{c}, Entries: []ledger.Entry{entry}}
	})
}

// verify checks the whole ledger against its heads.
func verify(t testing.TB, s idempotency.Store) ledger.Summary {
	t.Helper()
	heads, err := s.Heads(t.Context())
	must(t, err)
	verifier := ledger.NewVerifier(heads)
	for query := (ledger.Query{PageSize: 100}); ; {
		page, err := s.Entries(t.Context(), query)
		must(t, err)
		for _, e := range page.Entries {
			must(t, verifier.Add(&e))
		}
		if query.PageToken = page.Next; page.Next == "" {
			summary, err := verifier.Finish()
			must(t, err)
			return summary
		}
	}
}

func wantEntries(t testing.TB, s idempotency.Store, want int) {
	t.Helper()
	if got := verify(t, s).Entries; got != want {
		t.Fatalf("the ledger has %d entries, want %d", got, want)
	}
}

func pruneAll(t testing.TB, s idempotency.Store) {
	t.Helper()
	var retention idempotency.Retention
	must(t, s.Update(t.Context(), idempotency.Scope{}, func(v idempotency.View) (none idempotency.Change) {
		retention.Before = v.Now()
		return none
	}))
	for more := true; more; {
		var err error
		more, err = s.Prune(t.Context(), retention)
		must(t, err)
	}
}
