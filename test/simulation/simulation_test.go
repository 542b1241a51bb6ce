// Package simulation plays seeded histories on the real core and a real store, under testing/synctest's clock.
//
// Callers have jobs to get done, and send requests to the gateway's nodes. A node suffers faults, and so does the
// upstream, which counts each job's effects. An operator settles and approves. The oracle says what must never happen.
// Each of these has a file of its name, and world_test.go is where a history begins.
package simulation

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/idempotency/pgstore"
	"github.com/toolgate/toolgate/internal/pgtest"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first history")
	onBolt     = flag.Uint64("histories", 500, "how many histories to play on bbolt")
	onPostgres = flag.Uint64("postgres-histories", 8, "how many histories to play on PostgreSQL")
)

// openStore opens one history's store, as the gateway last left it, for the node at a place.
type openStore func(place int) (idempotency.Store, error)

func TestOnBolt(t *testing.T) {
	playAll(t, *onBolt, 1, func(t *testing.T) openStore {
		path := filepath.Join(folderInMemory(t), "store")
		return func(int) (idempotency.Store, error) { return boltstore.Open(path) }
	})
}

func TestOnPostgres(t *testing.T) {
	playAll(t, *onPostgres, 2, func(t *testing.T) openStore {
		url, folders := pgtest.Database(t), []string{folderInMemory(t), folderInMemory(t)}
		return func(place int) (idempotency.Store, error) {
			return pgstore.OpenWithClock(context.Background(), url, folders[place], time.Now)
		}
	})
}

// folderInMemory spares a history its waits for the disk, where the system has such a folder.
func folderInMemory(t *testing.T) string {
	folder, err := os.MkdirTemp("/dev/shm", "toolgate-simulation-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

// playAll plays histories on every core, until one of them fails.
func playAll(t *testing.T, histories uint64, nodes int, newStore func(*testing.T) openStore) {
	var begun atomic.Uint64
	var players sync.WaitGroup
	total := &tally{counts: map[string]int{}}
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := begun.Add(1); n <= histories && !t.Failed(); n = begun.Add(1) {
				seed := *firstSeed + n - 1
				t.Run(fmt.Sprint(seed), func(t *testing.T) { total.add(play(t, seed, nodes, newStore(t))) })
			}
		})
	}
	players.Wait()
	t.Log(total)
	if total.histories >= enoughForEverything && !t.Failed() {
		total.requireEverything(t)
	}
}

// play plays one history, and returns how often each kind of event happened in it.
func play(t *testing.T, seed uint64, nodes int, open openStore) (counts map[string]int) {
	test, _, _ := strings.Cut(t.Name(), "/")
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(seed, nodes, open)
		w.play()
		counts = w.counts
		if w.breach != "" {
			t.Errorf("seed %d: %s\n\n%s\nReplay it with:\n"+
				"  dev/with-postgres go test ./test/simulation -run '%s/^%d$' -seed %d -count 20",
				seed, w.breach, w.story.String(), test, seed, seed)
		}
	})
	return counts
}

// tally adds up the events of many histories.
type tally struct {
	mu        sync.Mutex
	histories int
	counts    map[string]int
}

func (y *tally) add(counts map[string]int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.histories++
	for event, count := range counts {
		y.counts[event] += count
	}
}

func (y *tally) String() string {
	lines := []string{fmt.Sprint(y.histories, " histories")}
	for _, event := range slices.Sorted(maps.Keys(y.counts)) {
		lines = append(lines, fmt.Sprintf("%9d  %s", y.counts[event], event))
	}
	return strings.Join(lines, "\n")
}

// enoughForEverything is the number of histories in which even the rarest event is all but sure to happen.
const enoughForEverything = 500

// requireEverything fails a simulation that passed only because nothing happened in it.
func (y *tally) requireEverything(t *testing.T) {
	events := []string{
		"hangs up", "gives up in silence", "never gets the reply", "loses the answer in a crash",
		"begins a job", "begins a job equal to an earlier one", "borrows another user's key", "looks up another user's call",
		"keeps its key", "takes a new key", "sends no key", "rewords", "respells a number", "moves to a new run",
		"turns to the fallback", "sends repeat_of", "sends a batch", "fetches", "does another job first",

		"stalls", "loses its store", "crashes", "stops cleanly", "stays down for long", "prunes a call",
		"renames a tool", "refuses a reload", "changes an identity",
		"approves", "denies", "lifts a denial", "resolves", "reconciles",
		"serves a fallback", "knows the key", "answers a check",
		"begins again under its lease", "extends a lease", "dies in its function", "finishes a function",
		"finishes on another node, or after a restart",
		"is told over_budget", "fills a budget", "overdraws a budget with approval",

		"rule 1 refuses", "rule 2 waits", "rule 3 finds a duplicate", "rule 4 holds the tool", "rule 4 says check_first",
		"is told running", "is told awaiting_approval", "is told denied",
		"is told approval_expired", "is told key_reused",
	}
	for _, kind := range kinds {
		events = append(events, "applies "+kind.name)
	}
	for _, event := range events {
		if y.counts[event] == 0 {
			t.Errorf("no history had the event %q", event)
		}
	}
}
