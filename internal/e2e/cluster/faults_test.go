package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

var seed = flag.Uint64("seed", 1, "chooses the order of the faults, their victims and the load")

const (
	faultyShop = `tools: {refund: {timeout: 1s, grace: 20s, breaker: {failures: 1000}, http: {method: POST, url: "<up>/refunds"}}}`
	// pastTheDeadline outlasts a claim: the tool's timeout, the margin, and a sweep.
	pastTheDeadline = 8 * time.Second
	callers         = 12
)

// storm is three nodes under load, and all that their callers and their upstream saw.
type storm struct {
	t        *testing.T
	began    time.Time
	database *pgtest.Server
	links    []*pgtest.Link
	nodes    []*Gateway

	mu        sync.Mutex
	clients   []*client.Client
	upstream  *rand.Rand
	histories map[string][]porcupine.Operation // by the arguments, which name an order
	outcomes  map[string]int
}

func TestFaults(t *testing.T) {
	t.Parallel()
	s := newStorm(t)
	load, calm := context.WithCancel(t.Context())
	var callersDone sync.WaitGroup
	defer callersDone.Wait()
	defer calm()
	for i := range uint64(callers) {
		callersDone.Go(func() { s.keepCalling(load, rand.New(rand.NewPCG(*seed, 2+i))) })
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	faults := []func(victim int){s.kill, s.kill, s.freeze, s.cut, s.cut, s.crashDatabase}
	for _, i := range random.Perm(len(faults)) {
		time.Sleep(time.Second)
		faults[i](random.IntN(len(s.nodes)))
	}
	calm()
	callersDone.Wait()

	for _, g := range s.nodes {
		awaitReadiness(t, g, http.StatusOK)
	}
	Eventually(t, "nothing to be pending", func() bool {
		page, err := s.nodes[0].Operator.ListCalls(t.Context(), &v1.ListCallsRequest{Status: v1.Status_STATUS_PENDING})
		return err == nil && len(page.Calls) == 0
	})
	s.askAgain()
	s.check()
	wantIntact(t, s.nodes[0])
}

func newStorm(t *testing.T) *storm {
	s := &storm{
		t: t, database: pgtest.NewServer(t), upstream: rand.New(rand.NewPCG(*seed, 1)),
		histories: map[string][]porcupine.Operation{}, outcomes: map[string]int{},
	}
	var urls []string
	for range 3 {
		link := pgtest.NewLink(t, s.database.URL)
		s.links, urls = append(s.links, link), append(urls, link.URL)
	}
	s.nodes = nodes(t, faultyShop, urls...)
	for _, g := range s.nodes {
		s.clients = append(s.clients, g.Agent)
	}
	s.began = time.Now()
	s.nodes[0].Up.On("refunds", s.refund)
	return s
}

func (s *storm) kill(victim int) {
	s.nodes[victim].Restart()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[victim] = s.nodes[victim].Agent
}

func (s *storm) freeze(victim int) {
	s.nodes[victim].Signal(syscall.SIGSTOP)
	time.Sleep(pastTheDeadline)
	s.nodes[victim].Signal(syscall.SIGCONT)
}

// cut breaks a node's connections at any moment, and then just as a commit has gone through.
func (s *storm) cut(victim int) {
	for range 3 {
		s.links[victim].Cut()
		time.Sleep(150 * time.Millisecond)
		s.links[victim].LoseReply("order")
		time.Sleep(150 * time.Millisecond)
	}
}

func (s *storm) crashDatabase(int) {
	s.database.Crash()
	time.Sleep(time.Second)
	s.database.Start()
}

// refund is the upstream. It turns some requests away, and loses the replies to some that it carries out.
func (s *storm) refund(w http.ResponseWriter, r *Request) {
	s.mu.Lock()
	fate, delay := s.upstream.IntN(20), time.Duration(s.upstream.IntN(200))*time.Millisecond
	s.mu.Unlock()
	if fate < 2 {
		Reply(http.StatusTooManyRequests, `{"error":"slow down"}`)(w, r)
		return
	}
	receipt := fmt.Sprintf(`{"receipt":%d}`, r.N)
	s.note(r.Text, time.Now(), event{status: effect, receipt: receipt})
	if time.Sleep(delay); fate == 2 {
		Drop(w, r)
	}
	Reply(http.StatusOK, receipt)(w, r)
}

func (s *storm) note(order string, began time.Time, e event) {
	ended := time.Since(s.began)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.histories[order] = append(s.histories[order], porcupine.Operation{Call: int64(began.Sub(s.began)), Return: int64(ended), Output: e})
	s.outcomes[e.status]++
}

// keepCalling asks any node for one of the latest orders, so that callers meet on each.
func (s *storm) keepCalling(load context.Context, random *rand.Rand) {
	for load.Err() == nil {
		order := max(0, int(time.Since(s.began)/(20*time.Millisecond))-random.IntN(1<<random.IntN(9)))
		ctx, cancel := context.WithTimeout(load, 500*time.Millisecond)
		_ = s.call(ctx, random.IntN(len(s.nodes)), fmt.Sprintf(`{"order":%d}`, order), client.Wait(time.Duration(random.IntN(250))*time.Millisecond))
		cancel()
		time.Sleep(10 * time.Millisecond)
	}
}

// call notes the answer. An error promises nothing about the key, so it is left out of the history.
func (s *storm) call(ctx context.Context, node int, order string, options ...client.Option) error {
	s.mu.Lock()
	c := s.clients[node]
	s.mu.Unlock()
	began := time.Now()
	answer, err := c.Call(ctx, "refund", order, append(options, client.Key(strings.ReplaceAll(order, `"`, "")))...)
	if err == nil {
		s.note(order, began, event{restjson.Word(answer.Status), answer.Id, answer.Result})
	}
	return err
}

// askAgain puts a last answer in every history, which must agree with all that was acknowledged.
func (s *storm) askAgain() {
	s.mu.Lock()
	orders := slices.Collect(maps.Keys(s.histories))
	s.mu.Unlock()
	var asked sync.WaitGroup
	for share := range slices.Chunk(orders, len(orders)/callers+1) {
		asked.Go(func() {
			for i, order := range share {
				if err := s.call(s.t.Context(), i%len(s.nodes), order); err != nil {
					s.t.Errorf("after the faults: %v", err)
				}
			}
		})
	}
	asked.Wait()
}

func (s *storm) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for order, history := range s.histories {
		if !porcupine.CheckOperations(oneKey, history) {
			s.t.Errorf("seed %d: the history of %s breaks the promise: %+v", *seed, order, history)
		}
	}
	s.t.Logf("seed %d: %d keys, %v", *seed, len(s.histories), s.outcomes)
	for _, status := range []string{effect, "succeeded", "pending", "unknown", "failed"} {
		if s.outcomes[status] == 0 {
			s.t.Errorf("no %s was seen, so the load proved too little", status)
		}
	}
}
