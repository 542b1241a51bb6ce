package gateway

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// gate is one tool's breaker and concurrency limit on this node. It outlives a reload that leaves those settings alone.
type gate struct {
	tool     string
	notice   func(Event)
	settings tools.Breaker
	slots    chan struct{} // nil if there is no limit
	breaker  atomic.Pointer[gobreaker.TwoStepCircuitBreaker[struct{}]]
	opened   atomic.Int64 // when the breaker last opened, in Unix nanoseconds
	forced   atomic.Bool  // an operator holds it open
}

// errNoEvidence ends a pass that showed nothing about the upstream's health.
var errNoEvidence = errors.New("no evidence")

func (g *Gateway) gateOf(tool *tools.Tool) *gate {
	for {
		known, ok := g.gates.Load(tool.Name)
		old, _ := known.(*gate)
		if ok && old.settings == tool.Breaker && cap(old.slots) == tool.Concurrency {
			return old
		}
		fresh := &gate{settings: tool.Breaker, tool: tool.Name, notice: g.notice}
		if fresh.reset(); tool.Concurrency > 0 {
			fresh.slots = make(chan struct{}, tool.Concurrency)
		}
		if fresh.forced.Store(ok && old.forced.Load()); !ok {
			g.gates.LoadOrStore(tool.Name, fresh)
		} else if g.gates.CompareAndSwap(tool.Name, known, fresh) {
			return fresh
		}
	}
}

func (t *gate) reset() {
	t.forced.Store(false)
	t.breaker.Store(gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Duration(t.settings.OpenFor),
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= t.settings.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoEvidence) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			switch to {
			case gobreaker.StateOpen:
				t.opened.Store(time.Now().UnixNano())
				t.notice(Event{Event: "breaker_open", Tool: t.tool})
			case gobreaker.StateClosed:
				t.notice(Event{Event: "breaker_closed", Tool: t.tool})
			}
		},
	}))
}

// openUntil is when the breaker next lets a probe through.
func (t *gate) openUntil() time.Time {
	if t.forced.Load() {
		return time.Now().Add(time.Duration(t.settings.OpenFor))
	}
	return time.Unix(0, t.opened.Load()).Add(time.Duration(t.settings.OpenFor))
}

// permit is one call's slot, and its pass through the breaker for one attempt.
// Whoever holds it must release it: a pass that is lost would leave the breaker half open for good.
type permit struct {
	gate *gate
	slot bool
	pass func(error)
}

// take takes what the permit lacks, without waiting, or says what is in the way.
func (p *permit) take() *errors.Failure {
	if !p.slot && p.gate.slots != nil {
		select {
		case p.gate.slots <- struct{}{}:
			p.slot = true
		default:
			busy := errors.Fail(errors.Busy, errors.Unsent, fmt.Sprintf("its limit is %d at once", cap(p.gate.slots)))
			busy.Wait = time.Second
			return busy
		}
	}
	if p.pass == nil && !p.gate.forced.Load() {
		p.pass, _ = p.gate.breaker.Load().Allow() // its errors both mean no
	}
	if p.pass == nil {
		open := errors.Fail(errors.CircuitOpen, errors.Unsent, "")
		open.Wait = max(time.Until(p.gate.openUntil()), 0).Truncate(time.Second) + time.Second
		return open
	}
	return nil
}

func (p *permit) awaitSlot(ctx context.Context, impatient, timeout <-chan time.Time) {
	select {
	case p.gate.slots <- struct{}{}:
		p.slot = true
	case <-impatient:
	case <-timeout:
	case <-ctx.Done():
	}
}

// report ends the pass with what its attempt showed. Any answer but one of ill health shows the upstream well.
func (p *permit) report(failure *errors.Failure) {
	switch {
	case p.pass == nil:
		return
	case failure == nil:
		p.pass(nil)
	case failure.Code.Policy().Breaker:
		p.pass(failure)
	case failure.Code.Policy().Layer == errors.TransportLayer:
		p.pass(errNoEvidence)
	default:
		p.pass(nil)
	}
	p.pass = nil
}

// release gives back whatever the permit holds. The permit may be nil.
func (p *permit) release() {
	if p == nil {
		return
	}
	if p.pass != nil {
		p.pass(errNoEvidence)
	}
	if p.slot {
		<-p.gate.slots
	}
	p.pass, p.slot = nil, false
}
