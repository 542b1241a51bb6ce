package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// Source is where a call comes from.
type Source struct{ Agent, User, Run string }

// errNoEvidence is reported to a circuit for an attempt that showed nothing about the upstream's health.
var errNoEvidence = errors.New("no evidence")

// circuit is one gobreaker, which knows when it opened.
type circuit struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	opened  atomic.Int64 // in Unix nanoseconds
	openFor time.Duration
}

func newCircuit(openFor tools.Duration, trips func(failures int) bool, onChange func(open bool)) *circuit {
	c := &circuit{openFor: time.Duration(openFor)}
	c.TwoStepCircuitBreaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     c.openFor,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return trips(int(counts.ConsecutiveFailures)) },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoEvidence) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			switch to {
			case gobreaker.StateOpen:
				c.opened.Store(time.Now().UnixNano())
				onChange(true)
			case gobreaker.StateClosed:
				onChange(false)
			}
		},
	})
	return c
}

// openUntil is when it next lets a probe through.
func (c *circuit) openUntil() time.Time { return time.Unix(0, c.opened.Load()).Add(c.openFor) }

// breaker opens after some calls in a row have failed. If all of them were plain 500s to one source,
// whose requests may be at fault, it opens for that source alone.
type breaker struct {
	settings tools.Breaker
	onChange func(open bool)
	shared   *circuit
	suspect  atomic.Pointer[suspect] // the latest such source

	mu sync.Mutex // held while a failure is reported
	// These describe the failures in a row.
	source      Source // of the latest
	latestBlame errors.Blame
	onlySource  *Source // nil unless all were plain 500s to this one
}

type suspect struct {
	Source
	*circuit
}

func newBreaker(settings tools.Breaker, onChange func(open bool)) *breaker {
	b := &breaker{settings: settings, onChange: onChange}
	b.shared = newCircuit(settings.OpenFor, b.trips, onChange)
	return b
}

// circuitFor returns the circuit that decides on a source's call.
func (b *breaker) circuitFor(source Source) *circuit {
	s := b.suspect.Load()
	if s != nil && s.Source == source && s.State() != gobreaker.StateClosed && b.shared.State() == gobreaker.StateClosed {
		return s.circuit
	}
	return b.shared
}

// worst returns the circuit that an operator should see.
func (b *breaker) worst() *circuit {
	s := b.suspect.Load()
	if s != nil && s.State() == gobreaker.StateOpen && b.shared.State() == gobreaker.StateClosed {
		return s.circuit
	}
	return b.shared
}

// succeed reports a success through the function that a circuit's Allow returned.
func (b *breaker) succeed(allowedBy *circuit, report func(error)) {
	report(nil)
	if allowedBy == b.shared {
		return
	}
	if endStreak, err := b.shared.Allow(); err == nil {
		endStreak(nil)
	}
}

// fail is succeed for a failure.
func (b *breaker) fail(report func(error), source Source, failure *errors.Failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.source, b.latestBlame = source, failure.Blame
	report(failure)
}

// trips is asked by the shared circuit, from inside fail.
func (b *breaker) trips(failures int) bool {
	switch {
	case b.latestBlame != errors.BlameUnclear:
		b.onlySource = nil
	case failures == 1:
		b.onlySource = new(b.source)
	case b.onlySource != nil && *b.onlySource != b.source:
		b.onlySource = nil
	}
	if failures >= b.settings.Failures && b.onlySource != nil {
		b.openFor(b.source)
		return false
	}
	return failures >= b.settings.Failures
}

func (b *breaker) openFor(source Source) {
	if s := b.suspect.Load(); s != nil && s.Source == source && s.State() != gobreaker.StateClosed {
		return // this call was under way when it opened
	}
	own := newCircuit(b.settings.OpenFor, func(int) bool { return true }, b.onChange)
	report, _ := own.Allow() // a new circuit is closed
	report(errors.New("it opens at its first failure"))
	b.suspect.Store(&suspect{source, own})
}
