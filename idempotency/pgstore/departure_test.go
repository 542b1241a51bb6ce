package pgstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/internal/pgtest"
)

// started opens a node, which deals with its earlier life as the gateway does.
func started(t *testing.T, url, dataDir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, dataDir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	deliver(t, s, idempotency.Delivered{Node: s.Node()})
	return s
}

func deliver(t *testing.T, s idempotency.Store, d idempotency.Delivered) {
	t.Helper()
	must(t, s.Update(t.Context(), idempotency.Scope{}, func(idempotency.View) idempotency.Change {
		return idempotency.Change{Delivered: &d}
	}))
}

func checkDeparted(t *testing.T, s *Store, want ...idempotency.Departure) error {
	var got []idempotency.Departure
	err := s.Update(t.Context(), idempotency.Scope{}, func(v idempotency.View) (none idempotency.Change) {
		got = append([]idempotency.Departure(nil), v.Departed()...)
		return none
	})
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("departures (%w, -want +got):\n%s", err, diff)
	}
	return err
}

func departure(node string, lastEntry time.Time) idempotency.Departure {
	return idempotency.Departure{Delivered: idempotency.Delivered{Node: node}, LastEntry: lastEntry}
}

func TestAStoppedNodeIsDepartedUntilItIsNamed(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	a, b, gone := started(t, url, t.TempDir()), started(t, url, t.TempDir()), started(t, url, t.TempDir())
	c := mustClaim(t, gone, "k")
	delivered := idempotency.Delivered{Node: gone.Node(), Through: c.Created.Add(-time.Second), Except: []string{c.ID}}
	deliver(t, gone, delivered)
	deliver(t, a, idempotency.Delivered{Node: gone.Node(), Through: c.Created}) // It is present, so this does nothing.
	must(t, checkDeparted(t, a))

	must(t, gone.Close())
	want := idempotency.Departure{Delivered: delivered, LastEntry: c.Created}
	must(t, checkDeparted(t, a, want))
	must(t, checkDeparted(t, b, want))
	must(t, b.Update(t.Context(), c.Scope(), func(v idempotency.View) (none idempotency.Change) {
		if len(v.Departed()) != 1 {
			t.Errorf("a decision about one call sees the departures %v", v.Departed())
		}
		return none
	}))
	inOneBatch(t, a,
		func() { deliver(t, a, idempotency.Delivered{Node: gone.Node(), Through: c.Created}) },
		func() { must(t, checkDeparted(t, a)) })
	must(t, checkDeparted(t, b))
}

func TestARestartedNodeIsDepartedUntilItHasDealtWithItsEarlierLife(t *testing.T) {
	t.Parallel()
	url, dataDir := pgtest.Database(t), t.TempDir()
	other, first := started(t, url, t.TempDir()), started(t, url, dataDir)
	want := departure(first.Node(), mustClaim(t, first, "k").Created)
	must(t, first.Close())

	second, err := Open(t.Context(), url, dataDir)
	must(t, err)
	defer second.Close()
	must(t, checkDeparted(t, other, want))
	must(t, checkDeparted(t, second, want))
	deliver(t, second, want.Delivered)
	must(t, checkDeparted(t, other))
	must(t, checkDeparted(t, second))
	must(t, second.Close())
	must(t, checkDeparted(t, other, want))
}

func TestANodeThatReconnectsCanDepartAgain(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	link := pgtest.NewLink(t, url)
	other, flaky := started(t, url, t.TempDir()), started(t, link.URL, t.TempDir())
	loseConnection := func(key string) idempotency.Departure {
		link.Filter(nil)
		eventually(t, func() error { return checkDeparted(t, flaky) })
		must(t, checkDeparted(t, other))
		want := departure(flaky.Node(), mustClaim(t, flaky, key).Created)
		link.Filter(pgtest.BlackHole)
		link.Cut()
		eventually(t, func() error { return checkDeparted(t, other, want) })
		return want
	}
	first := loseConnection("first")
	second := loseConnection("second")
	deliver(t, other, idempotency.Delivered{Node: flaky.Node(), Through: first.LastEntry})
	must(t, checkDeparted(t, other, second))
	deliver(t, other, idempotency.Delivered{Node: flaky.Node(), Through: second.LastEntry})
	must(t, checkDeparted(t, other))

	link.Filter(nil)
	eventually(t, func() error { return checkDeparted(t, flaky) })
	must(t, checkDeparted(t, other))
	must(t, flaky.Close())
	second.Through = second.LastEntry
	must(t, checkDeparted(t, other, second))
}

func TestBusyNodesNeitherDelayARestartNorSeeALiveNodeAsGone(t *testing.T) {
	t.Parallel()
	url, dataDir := pgtest.Database(t), t.TempDir()
	restarting := started(t, url, dataDir)
	name := restarting.Node()
	var over atomic.Bool
	var busy sync.WaitGroup
	defer busy.Wait()
	defer over.Store(true)
	for range 3 {
		s := started(t, url, t.TempDir())
		busy.Go(func() {
			for !over.Load() {
				must(t, s.Update(t.Context(), idempotency.Scope{}, func(v idempotency.View) (none idempotency.Change) {
					if slices.ContainsFunc(v.Departed(), func(d idempotency.Departure) bool { return d.Node != name }) {
						t.Errorf("departed: %v", v.Departed())
					}
					return none
				}))
			}
		})
	}
	for range 5 {
		must(t, restarting.Close())
		restarting = started(t, url, dataDir)
	}
}

func TestASilentNodeIsDepartedUntilItReportsAgain(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	other, stalled := started(t, url, t.TempDir()), started(t, url, t.TempDir())
	want := departure(stalled.Node(), mustClaim(t, stalled, "k").Created)
	want.Silent = true
	report := func(age time.Duration) {
		must(t, stalled.Report(t.Context(), idempotency.Standing{CaughtUp: time.Now().Add(-age), NeedsSince: time.Now()}))
	}

	report(2 * idempotency.SilentAfter)
	must(t, checkDeparted(t, other, want))
	must(t, checkDeparted(t, stalled))
	report(-time.Hour)
	must(t, checkDeparted(t, other))

	report(2 * idempotency.SilentAfter)
	deliver(t, other, idempotency.Delivered{Node: stalled.Node(), Through: want.LastEntry})
	must(t, checkDeparted(t, other))
	want.Through, want.LastEntry = want.LastEntry, mustClaim(t, stalled, "later").Created
	must(t, checkDeparted(t, other, want))
}

func TestNoNodePrunesWhatAnotherStillNeeds(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pruning, needing := started(t, url, t.TempDir()), started(t, url, t.TempDir())
	call := mustClaim(t, needing, "k")
	must(t, end(t, needing, call, nil))
	for _, c := range []struct {
		needsSince time.Duration
		want       error
	}{{-time.Hour, nil}, {time.Hour, idempotency.ErrNotFound}} {
		must(t, needing.Report(t.Context(), idempotency.Standing{CaughtUp: time.Now(), NeedsSince: time.Now().Add(c.needsSince)}))
		pruneAll(t, pruning)
		if _, err := pruning.Call(t.Context(), call.ID); !errors.Is(err, c.want) {
			t.Fatalf("with records needed from %v on, got %v, want %v", c.needsSince, err, c.want)
		}
	}
}

func TestAnImportedNodeIsDepartedOnlyIfItCrashed(t *testing.T) {
	t.Parallel()
	for _, crashed := range []bool{false, true} {
		url, path := pgtest.Database(t), filepath.Join(t.TempDir(), "toolgate.db")
		source, err := boltstore.Open(path)
		must(t, err)
		last := mustClaim(t, source, "k").Created
		want := []idempotency.Departure{departure(source.Node(), last)}
		if !crashed {
			deliver(t, source, idempotency.Delivered{Node: source.Node(), Through: last})
			want = nil
		}
		must(t, source.Close())
		source, err = boltstore.Open(path)
		must(t, err)
		must(t, Import(t.Context(), url, source, quietly))
		must(t, source.Close())
		must(t, checkDeparted(t, started(t, url, t.TempDir()), want...))
	}
}

func TestASimulatedClock(t *testing.T) {
	t.Parallel()
	url, dataDir := pgtest.Database(t), t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s, err := OpenWithClock(t.Context(), url, dataDir, time.Now)
		must(t, err)
		defer s.Close()
		done := mustClaim(t, s, "done", func(c *idempotency.Call) { c.Window = 48 * time.Hour })
		must(t, end(t, s, done, nil))
		mustClaim(t, s, "running")
		for _, want := range []struct{ due, calls int }{{0, 2}, {1, 2}, {1, 1}} {
			pruneAll(t, s)
			due, err := s.Due(t.Context(), idempotency.Deadlines, 10)
			must(t, err)
			page, err := s.Calls(t.Context(), idempotency.Filter{PageSize: 10})
			if err != nil || len(due) != want.due || len(page.Items) != want.calls {
				t.Fatalf("at %v, %d of %d calls are due (%v), want %+v", time.Now(), len(due), len(page.Items), err, want)
			}
			time.Sleep(25 * time.Hour)
		}
	})
}
