// Package fair shares what a node has only so much of among tokens, so that none can shut the others out.
package fair

import (
	"context"
	"slices"
	"sync"
)

// Allows is the rule for every share: a holder may have up to greed times what it finds free.
// So with a greed of 1, the first to take all that it can gets a half, the next a quarter, and something is always left.
func Allows(held, wanted, free, greed int) bool { return held+wanted <= greed*free }

// Pool is a number of slots or bytes. Of those who wait for it, the holder with the least is served first.
type Pool struct {
	size, greed int

	mu      sync.Mutex
	used    int
	held    map[string]int
	waiting map[string][]*waiter // by holder, in the order in which they are served
	arrived uint64
}

type waiter struct {
	wanted  int
	arrived uint64
	served  chan struct{}
}

// NewPool returns a pool whose holders are bound by Allows.
func NewPool(size, greed int) *Pool {
	return &Pool{size: size, greed: greed, held: map[string]int{}, waiting: map[string][]*waiter{}}
}

// NewQueue returns a pool of which one holder may have all, and that is fair only in whom it serves next.
func NewQueue(size int) *Pool { return NewPool(size, size) }

// Size is how much the pool has in all.
func (p *Pool) Size() int { return p.size }

// TryTake takes n if that needs no wait.
func (p *Pool) TryTake(holder string, n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	next, anyNext := p.nextHolder()
	isAhead := len(p.waiting[holder]) == 0 && (!anyNext || p.held[holder] < p.held[next])
	if !isAhead || !p.inShare(holder, n) || n > p.size-p.used {
		return false
	}
	p.add(holder, n)
	return true
}

// Take waits for n until ctx is done. An urgent wait goes before the others of its holder.
func (p *Pool) Take(ctx context.Context, holder string, n int, urgent bool) error {
	w := p.enqueue(holder, n, urgent)
	select {
	case <-w.served:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting[holder], w)
	if i < 0 { // it was served just in time
		return nil
	}
	p.dequeue(holder, i)
	p.serve()
	return context.Cause(ctx)
}

// Force takes n even past the pool's size, for what can neither wait nor be refused.
func (p *Pool) Force(holder string, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(holder, n)
}

// Give returns what was taken.
func (p *Pool) Give(holder string, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(holder, -n)
	p.serve()
}

// Waiting counts a holder's waits.
func (p *Pool) Waiting(holder string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting[holder])
}

func (p *Pool) enqueue(holder string, n int, urgent bool) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived++
	w := &waiter{wanted: n, arrived: p.arrived, served: make(chan struct{})}
	place := len(p.waiting[holder])
	if urgent {
		place = 0
	}
	p.waiting[holder] = slices.Insert(p.waiting[holder], place, w)
	p.serve()
	return w
}

func (p *Pool) dequeue(holder string, i int) {
	p.waiting[holder] = slices.Delete(p.waiting[holder], i, i+1)
	if len(p.waiting[holder]) == 0 {
		delete(p.waiting, holder)
	}
}

func (p *Pool) add(holder string, n int) {
	p.used += n
	p.held[holder] += n
	if p.held[holder] == 0 {
		delete(p.held, holder)
	}
}

// inShare takes a queue's holders to be so even while nothing is free, so that they keep their turn.
func (p *Pool) inShare(holder string, n int) bool {
	return p.greed == p.size || Allows(p.held[holder], n, p.size-p.used, p.greed)
}

func (p *Pool) serve() {
	for holder, ok := p.nextHolder(); ok; holder, ok = p.nextHolder() {
		w := p.waiting[holder][0]
		if w.wanted > p.size-p.used { // nobody overtakes it, or a large wait might never end
			return
		}
		p.dequeue(holder, 0)
		p.add(holder, w.wanted)
		close(w.served)
		if rest := p.waiting[holder]; len(rest) > 0 { // equals take turns, however many waits each has
			p.arrived++
			rest[0].arrived = p.arrived
		}
	}
}

// nextHolder returns the one with the least among those who wait within their shares, and of equals the first to come.
func (p *Pool) nextHolder() (next string, ok bool) {
	for holder, queue := range p.waiting {
		if !p.inShare(holder, queue[0].wanted) {
			continue
		}
		isEqual := ok && p.held[holder] == p.held[next]
		if !ok || p.held[holder] < p.held[next] || isEqual && queue[0].arrived < p.waiting[next][0].arrived {
			next, ok = holder, true
		}
	}
	return next, ok
}
