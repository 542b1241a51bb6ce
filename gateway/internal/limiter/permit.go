package limiter

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Permit is one call's slot, and the breaker's leave for one attempt.
// Whoever holds it must Release it: a probe that is never reported would leave the breaker half open for good.
type Permit struct {
	limiter *Limiter
	source  Source
	hasSlot bool
	// These are set while the breaker allows an attempt.
	breaker *breaker
	circuit *circuit
	report  func(error)
	// hasFailed means that the breaker has counted the call, whose retries then add nothing.
	hasFailed bool
}

// NewPermit returns a permit that holds nothing yet.
func (l *Limiter) NewPermit(source Source) *Permit { return &Permit{limiter: l, source: source} }

// Take takes what the permit lacks, without waiting, or says what is in the way. It may be repeated.
func (p *Permit) Take() *errors.Failure {
	l := p.limiter
	if !p.hasSlot && l.slots != nil {
		p.hasSlot = l.slots.TryTake(p.source.Agent, 1)
		if !p.hasSlot {
			busy := errors.Fail(errors.Busy, errors.Unsent, fmt.Sprintf("its limit is %d at once", l.concurrency))
			busy.Wait = time.Second
			return busy
		}
	}
	if p.report != nil {
		return nil
	}
	wait := time.Duration(l.settings.OpenFor)
	if !l.heldOpen.Load() {
		p.askBreaker()
		if p.report != nil {
			return nil
		}
		wait = max(time.Until(p.circuit.openUntil()), 0)
	}
	open := errors.Fail(errors.CircuitOpen, errors.Unsent, "")
	open.Wait = wait.Truncate(time.Second) + time.Second
	return open
}

func (p *Permit) askBreaker() {
	p.breaker = p.limiter.breaker.Load()
	p.circuit = p.breaker.circuitFor(p.source)
	p.report, _ = p.circuit.Allow() // its errors both mean no
}

// AwaitSlot waits for a slot, for no longer than limit. The next one goes to the waiting token that has the fewest.
func (p *Permit) AwaitSlot(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	p.hasSlot = p.limiter.slots.Take(ctx, p.source.Agent, 1, false) == nil
}

// Report tells the breaker how the attempt went. Any answer that does not show the upstream unhealthy counts as a success.
func (p *Permit) Report(failure *errors.Failure) {
	switch {
	case p.report == nil:
		return
	case failure == nil:
		p.breaker.succeed(p.circuit, p.report)
	case failure.Code.Policy().Breaker && failure.Blame != errors.BlameGateway && !p.hasFailed:
		p.breaker.fail(p.report, p.source, failure)
		p.hasFailed = true
	case failure.Code.Policy().Breaker || failure.Code.Policy().Layer == errors.TransportLayer:
		p.report(errNoEvidence)
	default:
		p.breaker.succeed(p.circuit, p.report)
	}
	p.report = nil
}

// Release gives back whatever the permit holds. The permit may be nil.
func (p *Permit) Release() {
	if p == nil {
		return
	}
	if p.report != nil {
		p.report(errNoEvidence)
	}
	if p.hasSlot {
		p.limiter.slots.Give(p.source.Agent, 1)
	}
	p.report, p.hasSlot = nil, false
}

// KeepScarce gives back what other calls could have too, and reports whether a slot or the breaker's probe is left.
func (p *Permit) KeepScarce() bool {
	if p.report != nil && p.limiter.Closed(p.source) {
		p.report(errNoEvidence)
		p.report = nil
	}
	return p.hasSlot || p.report != nil
}

// Report tells the breaker of an attempt that had no permit from this node, unless the breaker is open or has its probe.
func (l *Limiter) Report(source Source, failure *errors.Failure, isRetry bool) {
	permit := Permit{limiter: l, source: source, hasFailed: isRetry}
	permit.askBreaker()
	permit.Report(failure)
}
