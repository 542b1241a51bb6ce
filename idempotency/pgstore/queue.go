package pgstore

import (
	"context"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

var errClosed = errors.New("the store is closed")

// update is a decision, or maintenance, on its way through the writer.
type update struct {
	scope  idempotency.Scope
	decide idempotency.Decision
	// stored has the texts that have been stored apart for it. If there are none, and the change needs some,
	// nothing is written, and large has those.
	stored, large []idempotency.LargeText
	// maintenance is the store's own work. It runs in place of decide, under locks of its own.
	maintenance func(*batch) error
	locks       []int64

	err  error
	done chan struct{}
}

func (u *update) finish(err error) {
	u.err = err
	close(u.done)
}

// queue holds the updates that the writer has not taken.
type queue struct {
	mu      sync.Mutex
	waiting []*update
	closed  bool
	wake    chan struct{}
	writer  *writer
}

// submit returns u's result. It gives up with ctx only while u is still waiting.
func (q *queue) submit(ctx context.Context, u *update) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	u.done = make(chan struct{})
	if q.writer.commitAlone(q, u) {
		return u.err
	}
	if !q.add(u) {
		return errClosed
	}
	select {
	case <-u.done:
	case <-ctx.Done():
		if q.withdraw(u) {
			return ctx.Err()
		}
		<-u.done
	}
	return u.err
}

func (q *queue) isIdle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) == 0 && !q.closed
}

func (q *queue) add(u *update) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.waiting = append(q.waiting, u)
		q.signal()
	}
	return !q.closed
}

func (q *queue) withdraw(u *update) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, u)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// take removes up to limit updates, oldest first, and reports whether more may come.
func (q *queue) take(limit int) (taken []*update, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(limit, len(q.waiting))
	taken = slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return taken, !q.closed
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.signal()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}
