package gateway

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// pollEvery is how often a waiter asks the store, in case the news from another node was lost.
const pollEvery = 500 * time.Millisecond

// join waits for a pending call as one more of its callers.
func (g *Gateway) join(ctx context.Context, call *idempotency.Call, r *Request, p patience) (*idempotency.Call, error) {
	return g.await(ctx, g.rooms.sit(call, r, false), call, p)
}

// watch waits for a pending call as an onlooker.
func (g *Gateway) watch(ctx context.Context, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	return g.join(ctx, call, nil, p)
}

// await returns the call when it ends, or as it is when the patience does.
func (g *Gateway) await(ctx context.Context, s *seat, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	call = g.waitIn(ctx, s, call, p)
	if deserted := g.rooms.rise(s, ctx.Err() == nil); deserted {
		g.abandon(call)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.request == nil:
		return call, nil
	}
	return g.deliver(ctx, call), nil
}

func (g *Gateway) waitIn(ctx context.Context, s *seat, call *idempotency.Call, p patience) *idempotency.Call {
	var poll <-chan time.Time
	var draining <-chan struct{}
	if !s.owner && !p.satisfied(call) {
		call, poll, draining = g.subscribe(ctx, call), time.Tick(pollEvery), g.draining
	}
	for over := p.over(); !p.satisfied(call); {
		select {
		case ended := <-s.news:
			if ended != nil {
				return ended
			}
			call, poll = g.refresh(ctx, call), time.Tick(pollEvery)
		case <-poll:
			call = g.refresh(ctx, call)
		case <-draining:
			if draining = nil; !g.rooms.hosts(call.ID) {
				return call
			}
		case <-over:
			return call
		case <-ctx.Done():
			return call
		}
	}
	return call
}

// subscribe catches up with a call that may have ended before its waiter sat down, and asks to hear of it if it runs elsewhere.
func (g *Gateway) subscribe(ctx context.Context, call *idempotency.Call) *idempotency.Call {
	if call.Watched || call.Node == g.store.Node() {
		return g.refresh(ctx, call)
	}
	current, err := g.revise(call, func(d *decision, call *idempotency.Call) {
		if call.Status == errors.Pending && !call.Watched {
			call.Watched = true
			d.write(call)
		}
	})
	if err != nil {
		return call
	}
	return current
}

func (g *Gateway) refresh(ctx context.Context, call *idempotency.Call) *idempotency.Call {
	if current, err := g.store.Call(ctx, call.ID); err == nil && current.Claims >= call.Claims {
		return current
	}
	return call
}

// relayChanges wakes the waiters for calls that another node has written.
func (g *Gateway) relayChanges() {
	for {
		select {
		case id := <-g.store.Changed():
			g.rooms.tell(id, nil)
		case <-g.alive.Done():
			return
		}
	}
}

// abandon notes that every caller hung up, so that the model's next try is told of this one instead of repeating it.
func (g *Gateway) abandon(call *idempotency.Call) {
	if call.Twinless {
		return
	}
	_, err := g.revise(call, func(d *decision, call *idempotency.Call) {
		if call.Abandoned.IsZero() && (call.Status == errors.Pending || call.TookEffect()) {
			if call.Abandoned = d.now; call.Status != errors.Pending {
				d.schedule(call)
			}
			d.write(call, call.Entry(ledger.Abandoned, call.Agent))
		}
	})
	g.logError("recording that a call was abandoned", err)
}

// deliver notes that a call's own agent is getting its answer, which ends its abandonment.
func (g *Gateway) deliver(ctx context.Context, call *idempotency.Call) *idempotency.Call {
	if !call.Abandoned.IsZero() && ctx.Err() == nil && call.Status != errors.Pending && call.Status != errors.Unknown {
		_, err := g.revise(call, (*decision).reclaim)
		g.logError("recording that an answer was fetched", err)
	}
	return call
}

// reclaim ends the abandonment of a call that is settled.
func (d *decision) reclaim(call *idempotency.Call) {
	if !call.Abandoned.IsZero() && call.Status != errors.Pending && call.Status != errors.Unknown {
		reclaimed := *call
		reclaimed.Abandoned, reclaimed.Due = time.Time{}, time.Time{}
		d.write(&reclaimed)
	}
}
