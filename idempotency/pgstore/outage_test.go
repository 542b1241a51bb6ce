package pgstore

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/pgtest"
	"github.com/toolgate/toolgate/ledger"
)

func wantAway(t *testing.T, s *Store) {
	t.Helper()
	var all sync.WaitGroup
	for name, try := range map[string]func() error{
		"Update":   func() (err error) { _, _, err = claim(t, s, "while away"); return err },
		"Ready":    func() error { return s.Ready(t.Context()) },
		"Settings": func() (err error) { _, _, err = s.Settings(t.Context(), 0); return err },
	} {
		all.Go(func() {
			if try() == nil {
				t.Errorf("%s succeeded with no database", name)
			}
		})
	}
	all.Wait()
}

func wantBack(t *testing.T, s *Store, entries int) {
	t.Helper()
	eventually(t, func() error { return s.Ready(t.Context()) })
	eventually(t, func() (err error) { _, err = s.Heads(t.Context()); return err })
	mustClaim(t, s, "on its return")
	wantEntries(t, s, entries+1)
}

func TestDatabaseCrash(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	s := node(t, server.URL)
	before := mustClaim(t, s, "before")
	server.Crash()
	wantAway(t, s)
	server.Start()
	wantBack(t, s, 1)
	must(t, end(t, s, before, nil))
}

func TestIdleConnectionsAreCut(t *testing.T) {
	t.Parallel()
	link := pgtest.NewLink(t, pgtest.Database(t))
	s := node(t, link.URL)
	for i := range 3 {
		mustClaim(t, s, fmt.Sprint(i))
		link.Cut()
		wantEntries(t, s, i+1)
	}
}

// The database still has the old session, which holds the node's name.
func TestNetworkLosesEverything(t *testing.T) {
	t.Parallel()
	link := pgtest.NewLink(t, pgtest.Database(t))
	s := node(t, link.URL)
	mustClaim(t, s, "before")
	link.Filter(pgtest.BlackHole)
	wantAway(t, s)
	link.Filter(nil)
	wantBack(t, s, 1)
}

func TestFailoverPassesASilentHost(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	primary := pgtest.NewLink(t, database)
	both, err := url.Parse(primary.URL)
	must(t, err)
	standby, err := url.Parse(database)
	must(t, err)
	both.Host += "," + standby.Host
	options := both.Query()
	options.Set("connect_timeout", fmt.Sprint(replyTimeout.Seconds()))
	both.RawQuery = options.Encode()

	s := node(t, both.String())
	primary.Filter(pgtest.BlackHole)
	primary.Cut()
	eventually(t, func() (err error) { _, _, err = claim(t, s, "k"); return err })
}

func TestCommitInDoubt(t *testing.T) {
	t.Parallel()
	link := pgtest.NewLink(t, pgtest.Database(t))
	s := node(t, link.URL)
	link.LoseReply("refund")
	_, _, err := claim(t, s, "k")
	wantError(t, err, "PostgreSQL")
	wantBack(t, s, 1)
	if _, isNew, err := claim(t, s, "k"); isNew || err != nil {
		t.Errorf("the commit that went through is lost (%v)", err)
	}
}

func TestFrozenNodeLosesItsLocks(t *testing.T) {
	t.Parallel()
	// The database is idle in the first case, and waits for the rest of a pipeline in the second.
	for name, passes := range map[string]func(result int) int{
		"between round trips": func(int) int { return 0 },
		"while sending":       func(result int) int { return result },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.Database(t)
			link := pgtest.NewLink(t, url)
			frozen, other := node(t, link.URL), node(t, url)
			mustClaim(t, frozen, "prepares the statements")
			froze := make(chan struct{})
			link.Filter(func(toDatabase bool, data []byte) int {
				if at := bytes.LastIndex(data, []byte("frozen")); toDatabase && at >= 0 {
					close(froze)
					return passes(at)
				}
				return len(data)
			})
			failed := make(chan error)
			go func() { _, _, err := claim(t, frozen, "frozen"); failed <- err }()
			<-froze
			link.Filter(nil)
			if _, isNew, err := claim(t, other, "frozen"); !isNew || err != nil {
				t.Errorf("the other node could not take the key (%v)", err)
			}
			wantError(t, <-failed, "PostgreSQL")
			wantBack(t, frozen, 2)
		})
	}
}

func TestLargePayloadsSpanBatchesAndPages(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	large := ledger.NewPayload(strings.Repeat("9", pageBytes/2+1))
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() { mustClaim(t, s, fmt.Sprint(i), func(c *idempotency.Call) { c.Arguments = large }) })
	}
	all.Wait()
	page, err := s.Calls(t.Context(), idempotency.Filter{PageSize: 100})
	if must(t, err); len(page.Items) != 2 || page.Next == "" {
		t.Errorf("a page holds %d large calls, and is followed by %q", len(page.Items), page.Next)
	}
	wantEntries(t, s, 6)
	pruneAll(t, s)
	if pruned := verify(t, s).Pruned; pruned != 6 {
		t.Errorf("%d entries were pruned, want 6", pruned)
	}
}
