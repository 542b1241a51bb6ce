// Package inflight counts a node's work in progress, to bound it and to wait for it at a shutdown.
package inflight

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/internal/sleep"
)

// ErrDraining is why no new work is taken once a shutdown has begun.
var ErrDraining = fmt.Errorf("%w: the gateway is shutting down", errors.ErrUnavailable)

// One token may have half of the free slots for any one tool, and three quarters for all of them.
const toolGreed, tokenGreed = 1, 3

// many is more calls than a token has in flight unless they are slow.
const many = 512

// Counter counts each kind of work.
type Counter struct {
	// Running counts the calls that this node is sending.
	Running atomic.Int64
	// Sweeps counts the sweeps under way.
	// They don't count against the limit, since the callers that fill it may be waiting for one.
	Sweeps atomic.Int64

	saturation *fair.Log
	draining   chan struct{}
	drainOnce  sync.Once

	mu       sync.Mutex
	slots    int
	byToken  map[string]int
	byTool   map[tokenAndTool]int
	floods   map[tokenAndTool]int
	arrivals arrivals
}

type tokenAndTool struct{ agent, tool string }

// NewCounter returns a counter with nothing in progress.
func NewCounter(saturation *fair.Log) *Counter {
	return &Counter{
		saturation: saturation, draining: make(chan struct{}), byToken: map[string]int{}, byTool: map[tokenAndTool]int{},
		floods: map[tokenAndTool]int{},
	}
}

// Ticket is a request's slots, one for each of its calls. They are free once the request and its executions have ended.
type Ticket struct {
	counter     *Counter
	agent       string
	tools       []string
	isOneOfMany bool
	users       atomic.Int32
}

// Enter counts in a request with calls to some tools, unless its token has its share already. The caller must Leave.
// A request that calls no tool names "".
func (c *Counter) Enter(agent string, limit int, tools ...string) (*Ticket, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.IsDraining() {
		return nil, ErrDraining
	}
	c.arrivals.add(agent)
	free := limit - c.slots
	for _, tool := range tools {
		key := tokenAndTool{agent, tool}
		if !fair.Allows(c.byTool[key], 1, free, toolGreed) || c.floodIsFull(key, limit) {
			return nil, c.saturation.Refuse(fair.Saturation{Resource: fair.Calls, Agent: agent, Tool: tool})
		}
	}
	if !fair.Allows(c.byToken[agent], 1, free, tokenGreed) {
		return nil, c.saturation.Refuse(fair.Saturation{Resource: fair.Calls, Agent: agent})
	}
	ticket := c.newTicket(agent, tools)
	ticket.isOneOfMany = c.byToken[agent] > many
	for _, tool := range tools {
		c.floods[tokenAndTool{agent, tool}]++
	}
	return ticket, nil
}

// Join keeps a request's slots for one of its executions, which must Leave. With no ticket, it takes a slot in any case.
func (c *Counter) Join(t *Ticket, agent, tool string) *Ticket {
	if t != nil {
		t.users.Add(1)
		return t
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newTicket(agent, []string{tool})
}

func (c *Counter) newTicket(agent string, tools []string) *Ticket {
	t := &Ticket{counter: c, agent: agent, tools: tools}
	t.users.Store(1)
	c.count(t, +1)
	return t
}

// IsOneOfMany reports whether its token had many calls in flight when it came. The ticket may be nil.
func (t *Ticket) IsOneOfMany() bool { return t != nil && t.isOneOfMany }

// Leave ends one use of the ticket.
func (t *Ticket) Leave() {
	if t.users.Add(-1) > 0 {
		return
	}
	t.counter.mu.Lock()
	defer t.counter.mu.Unlock()
	t.counter.count(t, -1)
	for _, tool := range t.tools {
		t.counter.shrinkFlood(tokenAndTool{t.agent, tool})
	}
}

// count leaves zeros in the maps, which have no more keys than there have been tokens and tools.
func (c *Counter) count(t *Ticket, n int) {
	c.slots += n * len(t.tools)
	c.byToken[t.agent] += n * len(t.tools)
	for _, tool := range t.tools {
		c.byTool[tokenAndTool{t.agent, tool}] += n
	}
}

func (c *Counter) isIdle() bool {
	if c.Sweeps.Load() > 0 { // first, since a sweep takes its slots before it ends
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slots == 0
}

// Draining is closed once a shutdown has begun.
func (c *Counter) Draining() <-chan struct{} { return c.draining }

// IsDraining reports whether a shutdown has begun.
func (c *Counter) IsDraining() bool {
	select {
	case <-c.draining:
		return true
	default:
		return false
	}
}

// BeginDrain refuses new callers from now on.
func (c *Counter) BeginDrain() { c.drainOnce.Do(func() { close(c.draining) }) }

// Drain refuses new callers, and waits until nothing is in progress.
func (c *Counter) Drain(ctx context.Context) error {
	c.BeginDrain()
	for !c.isIdle() {
		if !sleep.For(ctx, 10*time.Millisecond) {
			return fmt.Errorf("%d calls were still running: %w", c.Running.Load(), ctx.Err())
		}
	}
	return nil
}
