package pgstore

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/internal/pgtest"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// livedIn returns a store that has been pruned, with reused keys, open calls, an erasure, a run, a tally and a setting.
func livedIn(t *testing.T) *boltstore.Store {
	s, err := boltstore.Open(filepath.Join(t.TempDir(), "toolgate.db"))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, end(t, s, mustClaim(t, s, "pruned"), nil))
	pruneAll(t, s)
	failures := []*errors.Failure{errors.Fail(errors.Unreachable, errors.Unsent, ""), nil, errors.Fail(errors.Timeout, errors.Unclear, "")}
	var last *idempotency.Call
	for i := range 12 {
		last = mustClaim(t, s, fmt.Sprint("k", i/2))
		if last.State.Pending() {
			must(t, end(t, s, last, failures[i%3]))
		}
	}
	mustClaim(t, s, "pending", func(c *idempotency.Call) { c.User, c.Twins.Identity = "ada", []idempotency.IndexKey{{1}} })
	must(t, s.Update(t.Context(), idempotency.Scope{Run: runs.ID{Agent: "support", Name: "r"}, Call: last.ID, Tallies: tallyKeys}, func(v idempotency.View) idempotency.Change {
		tally, _ := idempotency.NewTally(tallyKeys[0], v.Now()).Add(idempotency.One, time.Hour, v.Now())
		return idempotency.Change{
			Tallies:  []*idempotency.Tally{tally},
			Run:      &runs.Run{Agent: "support", Name: "r", Calls: 7, Updated: runs.At(v.Now())},
			Settings: []idempotency.Setting{{Kind: "pause", Name: "refund", Value: "paused"}},
			Erase:    []string{last.ID}, Entries: []ledger.Entry{last.Entry(ledger.Erased, "oncall")},
		}
	}))
	return s
}

var tallyKeys = []idempotency.IndexKey{{7}}

type contents struct {
	Calls    []*idempotency.Call
	Indexed  map[idempotency.IndexKey][]*idempotency.Call
	Open     map[idempotency.IndexKey]int
	Runs     []string
	Settings []idempotency.Setting
	Entries  []ledger.Entry
	Backlog  idempotency.Backlog
	Summary  ledger.Summary
	Tally    *idempotency.Tally
}

func contentsOf(t *testing.T, s idempotency.Store) contents {
	ctx := t.Context()
	calls, callsErr := s.Calls(ctx, idempotency.Filter{PageSize: 100})
	stored, runsErr := s.Runs(ctx, idempotency.RunFilter{PageSize: 100})
	entries, entriesErr := s.Entries(ctx, ledger.Query{PageSize: 100})
	settings, _, settingsErr := s.Settings(ctx, 0)
	backlog, backlogErr := s.Backlog(ctx)
	must(t, errors.Join(callsErr, runsErr, entriesErr, settingsErr, backlogErr))
	c := contents{calls.Items, map[idempotency.IndexKey][]*idempotency.Call{}, map[idempotency.IndexKey]int{}, nil, settings, entries.Entries, backlog, verify(t, s), nil}
	for _, run := range stored.Items {
		c.Runs = append(c.Runs, fmt.Sprint(*run))
	}
	must(t, s.Update(ctx, idempotency.Scope{Tallies: tallyKeys}, func(v idempotency.View) (none idempotency.Change) {
		c.Tally = v.Tally(tallyKeys[0])
		for _, call := range c.Calls {
			for _, key := range call.Twins.All() {
				c.Open[key] = len(slices.Collect(v.Open(key)))
			}
			for _, key := range call.PossibleIndexKeys() {
				c.Indexed[key] = slices.Collect(v.Indexed(key))
			}
		}
		return none
	}))
	return c
}

func quietly(Copied) {}

func TestImport(t *testing.T) {
	t.Parallel()
	source, url := livedIn(t), pgtest.Database(t)
	wantCopy := func() {
		t.Helper()
		target := node(t, url)
		if diff := cmp.Diff(contentsOf(t, source), contentsOf(t, target)); diff != "" {
			t.Fatalf("the copy differs (-source +copy):\n%s", diff)
		}
		must(t, target.Close())
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	wantError(t, Import(ctx, url, source, func(c Copied) {
		if c.Calls > 0 {
			interrupt()
		}
	}), "canceled")
	idle := node(t, url)
	if left := contentsOf(t, idle); len(left.Calls)+len(left.Settings) > 0 {
		t.Fatalf("an interrupted import left %+v", left)
	}
	wantError(t, Import(t.Context(), url, source, quietly), errInUse.Error())
	must(t, idle.Close())

	eventually(t, func() error { return Import(t.Context(), url, source, quietly) })
	wantCopy()
	mustClaim(t, source, "after a rehearsal")
	eventually(t, func() error { return Import(t.Context(), url, source, quietly) })
	wantCopy()

	serving := node(t, url)
	if _, isNew, err := claim(t, serving, "k0"); isNew || err != nil {
		t.Errorf("an imported key is free (%v)", err)
	}
	mustClaim(t, serving, "in PostgreSQL")
	pruneAll(t, serving)
	verify(t, serving)
	wantError(t, Import(t.Context(), url, source, quietly), ErrCopied.Error())
	mustClaim(t, source, "in bbolt")
	wantError(t, Import(t.Context(), url, source, quietly), errForeign.Error())
}
