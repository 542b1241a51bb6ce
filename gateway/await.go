package gateway

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// pollEvery is how often a waiter asks the store, in case the news from another node was lost.
const pollEvery = 500 * time.Millisecond

// join waits, as one of its callers, for a pending call that this request is not sending.
func (a *admission) join(ctx context.Context, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	as := maker
	if a.replayed {
		as = joiner
	}
	return a.g.await(ctx, a.g.rooms.sit(call, a.request, as), call, p)
}

// watch waits for a pending call as an onlooker.
func (g *Gateway) watch(ctx context.Context, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	return g.await(ctx, g.rooms.sit(call, nil, joiner), call, p)
}

// await returns the call when it ends, or as it is when the patience does.
func (g *Gateway) await(ctx context.Context, s *seat, call *idempotency.Call, p patience) (*idempotency.Call, error) {
	call = g.waitIn(ctx, s, call, p)
	hungUp := ctx.Err()
	if deserted := g.rooms.rise(s, hungUp == nil); deserted {
		g.abandon(call)
	}
	if hungUp != nil {
		return nil, hungUp
	}
	return call, nil
}

func (g *Gateway) waitIn(ctx context.Context, s *seat, call *idempotency.Call, p patience) *idempotency.Call {
	var poll <-chan time.Time
	var draining <-chan struct{}
	if s.part != owner && !p.satisfied(call) {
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
			if call.Stage != idempotency.Claimed { // it may have been sent since, so that its side effect is no longer none
				return g.refresh(ctx, call)
			}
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
