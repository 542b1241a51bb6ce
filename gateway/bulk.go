package gateway

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Limits on large requests. Small ones are bounded by their number alone.
const (
	SmallRequest = 64 << 10
	// MaxBulk is the most bytes held for large requests. A running call counts once for itself, and once for each caller.
	MaxBulk = 512 << 20
)

var errBulk = fmt.Errorf("%w: %d MB of large requests are in flight already", ErrUnavailable, MaxBulk>>20)

// bulk bounds the memory of large requests.
type bulk struct {
	held atomic.Int64
	// parsing bounds the JSON that is being checked, which takes up to 200 times the memory of its text.
	parsing *semaphore.Weighted
}

func newBulk() *bulk { return &bulk{parsing: semaphore.NewWeighted(MaxRequest)} }

// Reserve makes room for a request of this many bytes until release is called. A transport asks before it serves one.
func (g *Gateway) Reserve(size int) (release func(), err error) {
	release, over := g.bulk.hold(size)
	if over {
		release()
		return nil, errBulk
	}
	return release, nil
}

// hold counts the bytes even if they are over the limit, since a call that is claimed must run.
func (b *bulk) hold(size int) (release func(), over bool) {
	if size <= SmallRequest {
		return func() {}, false
	}
	return func() { b.held.Add(-int64(size)) }, b.held.Add(int64(size)) > MaxBulk
}

// turn waits until JSON of this size may be parsed. A turn is only ever spent computing, so the wait ends by itself.
func (b *bulk) turn(size int) (end func()) {
	if size <= SmallRequest {
		return func() {}
	}
	weight := int64(min(size, MaxRequest))
	_ = b.parsing.Acquire(context.Background(), weight) // only its context could make it fail
	return func() { b.parsing.Release(weight) }
}
