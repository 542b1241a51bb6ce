package boltstore_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
)

// child runs the current test again in a process of its own, with a setting in its environment.
func child(t *testing.T, settings ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), settings...)
	return cmd
}

// Sweeps are hurried, so that kills fall among them and keys pass through both levels of the index.
func TestKillLosesNothingAcknowledged(t *testing.T) {
	const perLife = 100_000
	if path := os.Getenv("STORE"); path != "" {
		from, _ := strconv.Atoi(os.Getenv("FROM"))
		s := open(t, path)
		ok(t, together(64, from, from+perLife, func(n int) error {
			s.AddPendingWork(8)
			c, err := claim(s, draft(n))
			if err == nil {
				fmt.Println(errors.Pending, n)
				err = finish(s, c)
			}
			if err == nil {
				fmt.Println(errors.Succeeded, n)
			}
			return err
		}))
		return
	}
	t.Parallel()
	path, acknowledged := newPath(t), map[int]errors.Status{}
	for life, lines := range []int{1, 3000, 700, 1900, 64, 2500} {
		cmd := child(t, "STORE="+path, fmt.Sprint("FROM=", life*perLife))
		out, err := cmd.StdoutPipe()
		ok(t, errors.Join(err, cmd.Start()))
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			var status errors.Status
			var n int
			if _, err := fmt.Sscan(scanner.Text(), &status, &n); err != nil {
				t.Fatalf("the child said %q", scanner.Text())
			}
			acknowledged[n] = status
			if lines--; lines == 0 {
				ok(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); lines > 0 {
			t.Fatalf("the child ended early: %v", err)
		}
	}
	s := open(t, path)
	if n := s.Agings(); n < 2 {
		t.Fatalf("the index aged only %d times", n)
	}
	for n, status := range acknowledged {
		if found, err := underKey(s, n); err != nil || len(found) != 1 || status == errors.Succeeded && found[0].Result.Text != refunded.Text {
			t.Fatalf("call %d was %s, and now its key finds %v, %v", n, status, found, err)
		}
	}
	entriesMatchCalls(t, s)
}

// entriesMatchCalls checks that no change was committed in part.
func entriesMatchCalls(t *testing.T, s *boltstore.Store) {
	calls := 0
	for f, more := (idempotency.Filter{Agent: agent, PageSize: 1000}), true; more; more = f.PageToken != "" {
		page, err := s.Calls(ctx, f)
		ok(t, err)
		calls, f.PageToken = calls+len(page.Items), page.Next
	}
	backlog, err := s.Backlog(ctx)
	if entries := verify(t, s).Entries; err != nil || entries != 2*calls-backlog.Pending {
		t.Errorf("%d calls, %d of them pending, have %d entries; %v", calls, backlog.Pending, entries, err)
	}
}

// inOwnProcess reports whether the test runs alone, as it must to set a limit. If not, it runs the test so.
func inOwnProcess(t *testing.T) bool {
	if os.Getenv("ALONE") != "" {
		return true
	}
	t.Parallel()
	if out, err := child(t, "ALONE=1").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func underFileSizeLimit(t *testing.T, size uint64, work func()) {
	var roomy syscall.Rlimit
	ok(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: roomy.Max}))
	defer func() { ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy)) }()
	work()
}

func awaitReady(s *boltstore.Store) {
	for s.Ready(ctx) != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// The limit leaves room for the redo log at first, so the store goes on without it before it fails.
func TestAFullDiskRefusesWritesAndRecovers(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	path := newPath(t)
	s := open(t, path)
	var outcomes sync.Map
	keysMatchOutcomes := func() {
		for n, claimed := range outcomes.Range {
			if found, err := underKey(s, n.(int)); err != nil || (len(found) == 1) != claimed {
				t.Fatalf("claim %d succeeded: %v; its key finds %d calls, %v", n, claimed, len(found), err)
			}
		}
		entriesMatchCalls(t, s)
	}
	underFileSizeLimit(t, 5<<20, func() {
		if together(64, 0, 10_000, func(n int) error {
			c, err := claim(s, draft(n))
			if outcomes.Store(n, err == nil); err != nil {
				return err
			}
			return finish(s, c)
		}) == nil {
			t.Fatal("the disk never filled")
		}
		keysMatchOutcomes()
		time.Sleep(100 * time.Millisecond) // long enough for it to look for space again
		if s.Ready(ctx) == nil || makeCall(s, -1) == nil {
			t.Fatal("the store is ready on a full disk")
		}
	})
	awaitReady(s)
	fill(t, s, -1000, 0)
	ok(t, s.Close())
	s = open(t, path)
	haveKeys(t, s, -1000, 0)
	keysMatchOutcomes()
}

func TestUpkeepDuringCalls(t *testing.T) {
	s := open(t, newPath(t))
	fill(t, s, -1000, 0)
	cutoff := now(t, s)
	var upkeep sync.WaitGroup
	for _, work := range []func() error{
		func() error {
			_, err := s.Prune(ctx, idempotency.Retention{Before: cutoff, ReadsBefore: cutoff})
			return err
		},
		func() error { _, err := s.Calls(ctx, idempotency.Filter{Tool: "refund", PageSize: 50}); return err },
		func() error { _, err := s.Runs(ctx, idempotency.RunFilter{Agent: agent, PageSize: 50}); return err },
		func() error { return s.Flush(50) },
	} {
		upkeep.Go(func() {
			if err := together(1, 0, 20, func(int) error { return work() }); err != nil {
				t.Error(err)
			}
		})
	}
	fill(t, s, 0, 3000)
	upkeep.Wait()
	haveKeys(t, s, 0, 3000)
	verify(t, s)
}
