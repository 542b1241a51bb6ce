package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

const (
	sweepEvery = time.Second
	sweepSize  = 256 // calls that are dealt with side by side, so that they share commits
)

// sweep deals with the calls whose time has come. Every node sweeps; each step checks
// again in its own commit that it is still due, so it happens once.
func (g *Gateway) sweep() {
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-tick:
		case <-g.wake:
		case <-g.draining:
			return
		}
		more, err := g.sweepOnce()
		if err == nil && more && len(g.checks) < maxChecks {
			g.wakeSweeper()
		} else if !g.storeFailing.Load() { // which is logged once, not every second
			g.logError("sweeping", err)
		}
	}
}

// sweepOnce is no caller, since the callers that fill the gateway may all be waiting for it.
func (g *Gateway) sweepOnce() (more bool, err error) {
	g.sweeping.Add(1) // a drain waits for whatever this starts
	defer g.sweeping.Add(-1)
	due, err := g.store.Due(g.alive, sweepSize)
	if err != nil || g.isDraining() {
		return false, err
	}
	return len(due) == sweepSize, each(due, g.attend)
}

func (g *Gateway) wakeSweeper() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func each(calls []*idempotency.Call, do func(*idempotency.Call) error) error {
	var group errgroup.Group
	for _, call := range calls {
		group.Go(func() error { return do(call) })
	}
	return group.Wait()
}

func (g *Gateway) attend(due *idempotency.Call) error {
	defer g.survive("attending to a call that was due")
	switch {
	case due.Stage == idempotency.Queued:
		return g.launch(due)
	case due.Status == errors.Unknown:
		return g.startCheck(due)
	}
	_, err := g.revise(due, func(d *decision, call *idempotency.Call) {
		switch {
		case call.Due.IsZero() || call.Due.After(d.now):
		case call.Stage == idempotency.Claimed:
			d.interrupt(call, "the gateway that was running it stopped answering")
		case call.Stage == idempotency.Awaiting:
			d.expireApproval(call)
		default:
			d.reclaim(call)
		}
	})
	return err
}

// startCheck runs a verify check in the background. With too many in flight the call is put off, so that it hides no other that is due.
func (g *Gateway) startCheck(call *idempotency.Call) error {
	select {
	case g.checks <- struct{}{}:
	default:
		_, err := g.revise(call, func(d *decision, call *idempotency.Call) {
			if call.Status == errors.Unknown {
				call.Due = d.now.Add(max(sweepEvery, min(d.now.Sub(call.Ended)/10, time.Minute)))
				d.write(call)
			}
		})
		return err
	}
	g.background.Go(func() {
		defer func() { <-g.checks }()
		defer g.survive("running a verify check")
		due, began, err := g.beginCheck(call, false)
		if err == nil && due != nil {
			err = g.check(g.alive, due, began, self.Name, "")
		}
		g.logError("running a verify check", err)
	})
	return nil
}

// interrupt ends a claim whose owner will not. A guarded call becomes unknown, and is never run again.
func (d *decision) interrupt(call *idempotency.Call, cause string) {
	out := outcome{failure: errors.Fail(errors.Interrupted, errors.Unclear, cause), servedBy: call.ServedBy, attempts: 1, sent: true}
	d.record(call, call.Claims, d.g.storedStep(call), out)
}

// recoverCalls ends the claims that this node held when it stopped, and has unknown calls checked afresh.
func (g *Gateway) recoverCalls(ctx context.Context) error {
	node := g.store.Node()
	mine := func(call *idempotency.Call) bool { return call.Stage == idempotency.Claimed && call.Node == node }
	err := g.reviseAll(ctx, errors.Pending, mine, func(d *decision, call *idempotency.Call) {
		d.interrupt(call, "the gateway stopped while it was running")
	})
	if err != nil {
		return err
	}
	return g.armChecks(ctx, true)
}

// armChecks makes a verify check due now for each unknown call that can have one and has none coming.
// Afresh, it does so for those that have backed off too.
func (g *Gateway) armChecks(ctx context.Context, afresh bool) error {
	checkable := func(call *idempotency.Call) bool {
		return call.Status == errors.Unknown && g.verifiable(call) != nil && (call.Due.IsZero() || afresh && call.Checks > 0)
	}
	return g.reviseAll(ctx, errors.Unknown, checkable, func(d *decision, call *idempotency.Call) {
		d.schedule(call)
		d.write(call)
	})
}

// reviseAll revises each call that has a status and passes a test.
func (g *Gateway) reviseAll(ctx context.Context, status errors.Status, test func(*idempotency.Call) bool, revise func(*decision, *idempotency.Call)) error {
	for filter := (idempotency.Filter{Status: status, PageSize: sweepSize}); ; {
		page, err := g.store.Calls(ctx, filter)
		if err != nil {
			return err
		}
		err = each(page.Items, func(call *idempotency.Call) (err error) {
			if test(call) {
				_, err = g.revise(call, func(d *decision, call *idempotency.Call) {
					if test(call) {
						revise(d, call)
					}
				})
			}
			return err
		})
		if filter.PageToken = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}
