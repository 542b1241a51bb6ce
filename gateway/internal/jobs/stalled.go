package jobs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// While a read fails every check, one check probes it after this pause,
// or after a twentieth of the outage if that is longer.
const shortestProbePause = 30 * time.Second

// Answered notes that a tool has answered, so that the checks which its outage failed are made again soon.
func (v *Verifier) Answered(tool string) { v.stalled.answered(tool) }

// Wake makes due the checks whose upstream is back, so that they do not wait out their backoff.
func (v *Verifier) Wake(ctx context.Context) error {
	var calls []*idempotency.Call
	for _, id := range v.stalled.toWake(txn.GroupSize) {
		call, err := v.records.Store.BriefCall(ctx, id)
		switch {
		case err == nil && call.State.InDoubt():
			calls = append(calls, call)
		case err == nil || errors.Is(err, idempotency.ErrNotFound):
			v.stalled.remove(id)
		default:
			return err
		}
	}
	return txn.Each(calls, func(call *idempotency.Call) error {
		_, err := v.records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
			if call.State == idempotency.Unknown && call.Due.After(tx.Now()) {
				call.PutOff(tx.Now())
				tx.Write(call)
			}
		})
		return err
	})
}

// stalledChecks remembers the calls whose last check on this node got no answer. A restart checks all calls anyway.
type stalledChecks struct {
	// count spares every successful attempt the lock while there are none.
	count atomic.Int64

	mu         sync.Mutex
	byCall     map[string]*stalledCheck
	lastAnswer map[string]time.Time // by tool
}

type stalledCheck struct {
	tool, read string
	// since and failed are when its first and its last check failed.
	since, failed time.Time
	// wakes counts how often an answer woke it. Each doubles the least pause, since its check may fail for good.
	wakes int
	woken bool
}

func (s *stalledChecks) add(id string, tool *tools.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byCall) == 0 {
		s.byCall, s.lastAnswer = map[string]*stalledCheck{}, map[string]time.Time{}
	}
	if s.byCall[id] == nil {
		s.byCall[id] = &stalledCheck{since: time.Now()}
	}
	c := s.byCall[id]
	c.tool, c.read, c.failed, c.woken = tool.Name, tool.Verify.Tool, time.Now(), false
	s.count.Store(int64(len(s.byCall)))
}

func (s *stalledChecks) remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCall, id)
	s.count.Store(int64(len(s.byCall)))
}

func (s *stalledChecks) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byCall[id] != nil
}

func (s *stalledChecks) answered(tool string) {
	if s.count.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastAnswer[tool] = time.Now()
}

// toWake returns up to limit calls whose tool or read has answered since their check failed, and then any probes.
func (s *stalledChecks) toWake(limit int) (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := map[string]string{} // for each read, the call whose check failed last
	for id, c := range s.byCall {
		isBack := s.lastAnswer[c.tool].After(c.failed) || s.lastAnswer[c.read].After(c.failed)
		if isBack && !c.woken && len(ids) < limit && time.Since(c.failed) >= time.Second<<min(c.wakes, 20) {
			c.wakes, c.woken = c.wakes+1, true
			ids = append(ids, id)
		}
		if other := s.byCall[latest[c.read]]; other == nil || c.failed.After(other.failed) {
			latest[c.read] = id
		}
	}
	for _, id := range latest {
		c := s.byCall[id]
		if time.Since(c.failed) >= max(shortestProbePause, time.Since(c.since)/20) {
			c.failed = time.Now() // so that the next probe waits as long, even if another node makes this one
			ids = append(ids, id)
		}
	}
	return ids
}
