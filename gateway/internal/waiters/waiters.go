// Package waiters tells this node's requests when the calls that they wait for have changed.
package waiters

import (
	"context"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Role is what a waiter has to do with its call.
type Role uint8

// The roles.
const (
	Onlooker Role = iota // its request is about something else
	Joiner               // it found the call there, under its key
	Maker                // it made the call, which waits for approval
	Sender               // the call is being sent for it, on this node
)

// Waiter is one request's wait for one call.
type Waiter struct {
	Role Role
	// News delivers the call once it has ended, or nil if the store should be asked.
	News chan *idempotency.Call

	// Aborted, if set before Remove, means that the caller has left because a person pressed stop.
	Aborted bool

	call       string
	claims     int // news of an earlier claim is stale
	onProgress func(tools.Progress)
	ask        tools.Ask // see TakeQuestions
}

// Set holds the waiters of every call. The zero value is empty.
type Set struct {
	mu     sync.Mutex
	byCall map[string]*group
}

// group is the waiters of one call.
type group struct {
	waiters    []*Waiter
	executions int                // of this node, that are sending the call
	cancel     context.CancelFunc // ends the execution of a read
	answered   bool               // a caller has been told something, if only "pending"
	makerLeft  bool

	stop         func() // ends the running attempt, if its tool can be stopped
	stopOnHangUp bool   // that tool's on_cancel
	hungUp       bool   // every caller has left with nothing
	stopWanted   bool   // someone has stopped the call, perhaps before its attempt began
}

func (g *group) stopIfWanted() {
	if g.stop != nil && (g.stopWanted || g.hungUp && g.stopOnHangUp) {
		g.stop()
	}
}

func (s *Set) groupOf(id string) *group {
	if s.byCall == nil {
		s.byCall = map[string]*group{}
	}
	g := s.byCall[id]
	if g == nil {
		g = new(group)
		s.byCall[id] = g
	}
	return g
}

func (s *Set) dropIfEmpty(id string, g *group) {
	if len(g.waiters) == 0 && g.executions == 0 {
		delete(s.byCall, id)
	}
}

// Add begins a wait. onProgress may be nil, and must not block.
func (s *Set) Add(call *idempotency.Call, role Role, onProgress func(tools.Progress)) *Waiter {
	w := &Waiter{
		Role: role, News: make(chan *idempotency.Call, 1), call: call.ID, claims: call.Claims, onProgress: onProgress,
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groupOf(call.ID)
	g.waiters = append(g.waiters, w)
	return w
}

// Remove ends a wait. A read is cancelled once all its callers have left with nothing,
// and so is another call if the last of them aborted it, or its tool stops on a hang-up.
func (s *Set) Remove(w *Waiter, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byCall[w.call]
	g.waiters = slices.DeleteFunc(g.waiters, func(other *Waiter) bool { return other == w })
	s.dropIfEmpty(w.call, g)
	if w.Role == Onlooker {
		return
	}
	g.answered = g.answered || answered
	g.makerLeft = g.makerLeft || w.Role != Joiner
	hasCallers := slices.ContainsFunc(g.waiters, func(other *Waiter) bool { return other.Role != Onlooker })
	g.hungUp = g.makerLeft && !g.answered && !hasCallers
	g.stopWanted = g.stopWanted || g.hungUp && w.Aborted
	if g.hungUp && g.cancel != nil {
		g.cancel()
	}
	g.stopIfWanted()
}

// SetStop gives a call that has Started the way to stop its attempt, or with nil takes that away.
func (s *Set) SetStop(id string, stop func(), onHangUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byCall[id]
	g.stop, g.stopOnHangUp = stop, onHangUp
	g.stopIfWanted()
}

// Stop stops a call's attempt, and reports whether it has one here that can be stopped.
func (s *Set) Stop(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byCall[id]
	if g == nil || g.stop == nil {
		return false
	}
	g.stopWanted = true
	g.stop()
	return true
}

// Started notes that this node has begun to send a call.
func (s *Set) Started(id string, cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groupOf(id)
	g.executions++
	g.cancel, g.answered, g.hungUp, g.stopWanted = cancel, false, false, false
}

// Finished undoes Started. Whoever still waits then asks the store.
func (s *Set) Finished(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byCall[id]
	g.executions--
	g.tell(nil)
	s.dropIfEmpty(id, g)
}

// RunsHere reports whether this node is sending a call.
func (s *Set) RunsHere(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byCall[id]
	return g != nil && g.executions > 0
}

// Tell passes on that a call has ended, or with nil that it may have changed.
func (s *Set) Tell(id string, call *idempotency.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.byCall[id]; g != nil {
		g.tell(call)
	}
}

func (g *group) tell(call *idempotency.Call) {
	for _, w := range g.waiters {
		if call == nil || call.Claims >= w.claims {
			select {
			case w.News <- call:
			default:
			}
		}
	}
}

// Progress passes on an upstream's progress. It holds the lock, so that no waiter hears any after Remove.
func (s *Set) Progress(id string, progress tools.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.byCall[id]; g != nil {
		for _, w := range g.waiters {
			if w.onProgress != nil {
				w.onProgress(progress)
			}
		}
	}
}

// Relay passes on the ids of calls that another node has written, until ctx is done.
// If this node is sending such a call, it also tells written, which must not block.
func (s *Set) Relay(ctx context.Context, changed <-chan string, written func(id string)) {
	for {
		select {
		case id := <-changed:
			s.Tell(id, nil)
			if s.RunsHere(id) {
				written(id)
			}
		case <-ctx.Done():
			return
		}
	}
}
