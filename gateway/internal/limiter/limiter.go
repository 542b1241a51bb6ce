// Package limiter holds each tool's circuit breaker and concurrency limit on this node.
package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/tools"
)

// Set has a Limiter for each tool that has been used.
type Set struct {
	// OnChange is told when a breaker opens or closes by itself.
	OnChange func(tool string, open bool)
	Budgets  Budgets

	byTool sync.Map // keyOf a tool to its *Limiter
}

// Limiter is one tool's breaker and concurrency limit. It outlives a reload that leaves those settings alone.
type Limiter struct {
	settings    tools.Breaker
	onChange    func(open bool)
	slots       *fair.Pool // nil if there is no limit
	concurrency int
	breaker     atomic.Pointer[breaker]
	heldOpen    atomic.Bool // by an operator
}

// keyOf is the same for all the tokens that have described an operator's function tool.
func keyOf(tool *tools.Tool) string {
	if tool.Source == tools.DeclaredSource {
		return tool.ID()
	}
	return tool.Name
}

// Of returns a tool's limiter.
func (s *Set) Of(tool *tools.Tool) *Limiter {
	for {
		stored, known := s.byTool.Load(keyOf(tool))
		if !known {
			s.byTool.LoadOrStore(keyOf(tool), s.newLimiter(tool))
			continue
		}
		old := stored.(*Limiter)
		if old.settings == tool.Breaker && old.concurrency == tool.Concurrency {
			return old
		}
		fresh := s.newLimiter(tool)
		fresh.heldOpen.Store(old.heldOpen.Load())
		if s.byTool.CompareAndSwap(keyOf(tool), old, fresh) {
			return fresh
		}
	}
}

func (s *Set) newLimiter(tool *tools.Tool) *Limiter {
	name := tool.Name
	l := &Limiter{settings: tool.Breaker, concurrency: tool.Concurrency}
	l.onChange = func(open bool) { s.OnChange(name, open) }
	if tool.Concurrency > 0 {
		l.slots = fair.NewQueue(tool.Concurrency)
	}
	l.Reset()
	return l
}

// State returns where a tool's breaker stands. An open one lets a probe through at until, which is zero if it is held open.
func (s *Set) State(tool *tools.Tool) (state gobreaker.State, until time.Time) {
	if _, used := s.byTool.Load(keyOf(tool)); !used {
		return gobreaker.StateClosed, time.Time{}
	}
	l := s.Of(tool)
	if l.heldOpen.Load() {
		return gobreaker.StateOpen, time.Time{}
	}
	worst := l.breaker.Load().worst()
	state = worst.State()
	if state == gobreaker.StateOpen {
		until = worst.openUntil()
	}
	return state, until
}

// Closed reports whether the breaker lets all of a source's calls through.
func (l *Limiter) Closed(source Source) bool {
	return !l.heldOpen.Load() && l.breaker.Load().circuitFor(source).State() == gobreaker.StateClosed
}

// HoldOpen keeps the breaker open until Reset.
func (l *Limiter) HoldOpen() { l.heldOpen.Store(true) }

// Reset closes the breaker, and forgets its failures.
func (l *Limiter) Reset() {
	l.heldOpen.Store(false)
	l.breaker.Store(newBreaker(l.settings, l.onChange))
}
