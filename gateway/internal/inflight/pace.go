package inflight

import (
	"context"
	"time"
)

const (
	// burst is how many calls to a tool a token may begin, with none of them ending, before it is paced.
	burst = 256
	// pace is the time between its calls from then on, for as long as others have called within company.
	pace, company = 2 * time.Millisecond, 10 * time.Second
)

// pacer spreads out a flood on a tool that doesn't answer, since others would wait for the processor while it begins.
type pacer struct {
	floods map[tokenAndTool]flood
	// latest is the last token to call, and other the last before it.
	latest, other arrival
}

type flood struct {
	calls    int
	lastTurn time.Time
}

type arrival struct {
	agent string
	at    time.Time
}

func (p *pacer) arrive(agent string, now time.Time) {
	if p.latest.agent != agent {
		p.other = p.latest
	}
	p.latest = arrival{agent, now}
}

// InCompany reports whether another token than this one has called lately.
func (c *Counter) InCompany(agent string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	other := c.pacer.latest
	if other.agent == agent {
		other = c.pacer.other
	}
	return time.Since(other.at) < company
}

// exceeds reports whether the latest arrival is in company, and would take its flood past some number of calls.
func (p *pacer) exceeds(key tokenAndTool, calls int) bool {
	return p.floods[key].calls >= calls && p.latest.at.Sub(p.other.at) < company
}

// begin returns how long the latest arrival must wait.
func (p *pacer) begin(key tokenAndTool) time.Duration {
	f := p.floods[key]
	var wait time.Duration
	if p.exceeds(key, burst) {
		wait = max(f.lastTurn.Sub(p.latest.at), 0) + pace
		f.lastTurn = p.latest.at.Add(wait)
	}
	f.calls++
	p.floods[key] = f
	return wait
}

func (p *pacer) end(key tokenAndTool) { p.floods[key] = flood{} }

// AwaitTurn waits until the ticket's calls may begin. That is at once, unless they are part of a flood.
func (t *Ticket) AwaitTurn(ctx context.Context) error {
	if t.wait == 0 {
		return nil
	}
	select {
	case <-time.After(t.wait):
	case <-t.counter.draining:
	case <-ctx.Done():
	}
	return ctx.Err()
}
