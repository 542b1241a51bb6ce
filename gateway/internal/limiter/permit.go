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
	hasSlot bool
	report  func(error) // set while the breaker allows an attempt
}

// NewPermit returns a permit that holds nothing yet.
func (l *Limiter) NewPermit() *Permit { return &Permit{limiter: l} }

// Take takes what the permit lacks, without waiting, or says what is in the way. It may be repeated.
func (p *Permit) Take() *errors.Failure {
	if !p.hasSlot && p.limiter.slots != nil {
		select {
		case p.limiter.slots <- struct{}{}:
			p.hasSlot = true
		default:
			busy := errors.Fail(errors.Busy, errors.Unsent, fmt.Sprintf("its limit is %d at once", cap(p.limiter.slots)))
			busy.Wait = time.Second
			return busy
		}
	}
	if p.report == nil && !p.limiter.heldOpen.Load() {
		p.report, _ = p.limiter.breaker.Load().Allow() // its errors both mean no
	}
	if p.report == nil {
		open := errors.Fail(errors.CircuitOpen, errors.Unsent, "")
		open.Wait = max(time.Until(p.limiter.openUntil()), 0).Truncate(time.Second) + time.Second
		return open
	}
	return nil
}

// AwaitSlot waits for a slot, for no longer than limit.
func (p *Permit) AwaitSlot(ctx context.Context, limit time.Duration) {
	select {
	case p.limiter.slots <- struct{}{}:
		p.hasSlot = true
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// Report tells the breaker how the attempt went. Any answer that does not show the upstream unhealthy counts as a success.
func (p *Permit) Report(failure *errors.Failure) {
	switch {
	case p.report == nil:
		return
	case failure == nil:
		p.report(nil)
	case failure.Code.Policy().Breaker:
		p.report(failure)
	case failure.Code.Policy().Layer == errors.TransportLayer:
		p.report(errNoEvidence)
	default:
		p.report(nil)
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
		<-p.limiter.slots
	}
	p.report, p.hasSlot = nil, false
}

// KeepScarce gives back what other calls could have too, and reports whether a slot or the breaker's probe is left.
func (p *Permit) KeepScarce() bool {
	if p.report != nil && p.limiter.Closed() {
		p.report(errNoEvidence)
		p.report = nil
	}
	return p.hasSlot || p.report != nil
}

// Report tells the breaker of an attempt that had no permit from this node, unless the breaker is open or has its probe.
func (l *Limiter) Report(failure *errors.Failure) {
	permit := Permit{limiter: l}
	permit.report, _ = l.breaker.Load().Allow()
	permit.Report(failure)
}
