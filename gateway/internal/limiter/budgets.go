package limiter

import (
	"context"
	"sync"

	"github.com/toolgate/toolgate/idempotency"
)

// Budgets is what this node keeps of budgets. What they have been charged is in the store. The zero value is ready.
type Budgets struct {
	mu    sync.Mutex
	lines map[idempotency.IndexKey]*line // of the tallies that calls wait for
	met   map[string]int                 // by a budget's name
}

// line lets the calls that wait for one tally ask the store one at a time, in the order in which they came.
type line struct {
	front  chan struct{} // full while a call is at the front
	length int
}

// Place is a call's place at the front of a line.
type Place struct {
	budgets *Budgets
	tally   idempotency.IndexKey
	line    *line
}

// AwaitFront joins a tally's line. It returns nil if ctx is done before the call is at the front.
func (b *Budgets) AwaitFront(ctx context.Context, tally idempotency.IndexKey) *Place {
	place := b.join(tally)
	select {
	case place.line.front <- struct{}{}:
		return place
	case <-ctx.Done():
		place.forget()
		return nil
	}
}

func (b *Budgets) join(tally idempotency.IndexKey) *Place {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lines == nil {
		b.lines = map[idempotency.IndexKey]*line{}
	}
	if b.lines[tally] == nil {
		b.lines[tally] = &line{front: make(chan struct{}, 1)}
	}
	b.lines[tally].length++
	return &Place{b, tally, b.lines[tally]}
}

// IsFor reports whether the place, which may be nil, is in a tally's line.
func (p *Place) IsFor(tally idempotency.IndexKey) bool { return p != nil && p.tally == tally }

// Leave lets the next call come to the front. The place may be nil.
func (p *Place) Leave() {
	if p != nil {
		<-p.line.front
		p.forget()
	}
}

func (p *Place) forget() {
	p.budgets.mu.Lock()
	defer p.budgets.mu.Unlock()
	p.line.length--
	if p.line.length == 0 {
		delete(p.budgets.lines, p.tally)
	}
}

// NoteMet counts a call that a budget has refused, delayed or held for approval.
func (b *Budgets) NoteMet(budget string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.met == nil {
		b.met = map[string]int{}
	}
	b.met[budget]++
}

// Met returns that count.
func (b *Budgets) Met(budget string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.met[budget]
}
