// Package limiter holds each tool's circuit breaker and concurrency limit on this node.
package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// Set has a Limiter for each tool that has been used.
type Set struct {
	// OnChange is told when a breaker opens or closes by itself.
	OnChange func(tool string, open bool)
	Budgets  Budgets

	byTool sync.Map // a tool's ID to its *Limiter
}

// Limiter is one tool's breaker and concurrency limit. It outlives a reload that leaves those settings alone.
type Limiter struct {
	settings tools.Breaker
	onChange func(open bool)
	slots    chan struct{} // nil if there is no limit
	breaker  atomic.Pointer[gobreaker.TwoStepCircuitBreaker[struct{}]]
	opened   atomic.Int64 // when the breaker last opened, in Unix nanoseconds
	heldOpen atomic.Bool  // by an operator
}

// errNoEvidence is reported to the breaker for an attempt that showed nothing about the upstream's health.
var errNoEvidence = errors.New("no evidence")

// Of returns a tool's limiter.
func (s *Set) Of(tool *tools.Tool) *Limiter {
	for {
		stored, known := s.byTool.Load(tool.ID())
		if !known {
			s.byTool.LoadOrStore(tool.ID(), s.newLimiter(tool))
			continue
		}
		old := stored.(*Limiter)
		if old.settings == tool.Breaker && cap(old.slots) == tool.Concurrency {
			return old
		}
		fresh := s.newLimiter(tool)
		fresh.heldOpen.Store(old.heldOpen.Load())
		if s.byTool.CompareAndSwap(tool.ID(), old, fresh) {
			return fresh
		}
	}
}

func (s *Set) newLimiter(tool *tools.Tool) *Limiter {
	name := tool.Name
	l := &Limiter{settings: tool.Breaker, onChange: func(open bool) { s.OnChange(name, open) }}
	if tool.Concurrency > 0 {
		l.slots = make(chan struct{}, tool.Concurrency)
	}
	l.Reset()
	return l
}

// State returns where a tool's breaker stands. An open one lets a probe through at until, which is zero if it is held open.
func (s *Set) State(tool *tools.Tool) (state gobreaker.State, until time.Time) {
	if _, used := s.byTool.Load(tool.ID()); !used {
		return gobreaker.StateClosed, time.Time{}
	}
	l := s.Of(tool)
	if l.heldOpen.Load() {
		return gobreaker.StateOpen, time.Time{}
	}
	state = l.breaker.Load().State()
	if state == gobreaker.StateOpen {
		until = l.openUntil()
	}
	return state, until
}

// Closed reports whether the breaker lets every call through.
func (l *Limiter) Closed() bool {
	return !l.heldOpen.Load() && l.breaker.Load().State() == gobreaker.StateClosed
}

// HoldOpen keeps the breaker open until Reset.
func (l *Limiter) HoldOpen() { l.heldOpen.Store(true) }

// Reset closes the breaker, and forgets its failures.
func (l *Limiter) Reset() {
	l.heldOpen.Store(false)
	l.breaker.Store(gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Duration(l.settings.OpenFor),
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= l.settings.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoEvidence) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			switch to {
			case gobreaker.StateOpen:
				l.opened.Store(time.Now().UnixNano())
				l.onChange(true)
			case gobreaker.StateClosed:
				l.onChange(false)
			}
		},
	}))
}

// openUntil is when the breaker next lets a probe through.
func (l *Limiter) openUntil() time.Time {
	if l.heldOpen.Load() {
		return time.Now().Add(time.Duration(l.settings.OpenFor))
	}
	return time.Unix(0, l.opened.Load()).Add(time.Duration(l.settings.OpenFor))
}
