// Package memory bounds what large requests, replies and answers take, and gives each token a share.
// Small ones are bounded by their number alone.
package memory

import (
	"context"
	"sync/atomic"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/transcript"
)

// Limits, in bytes.
const (
	SmallRequest = 8 << 10
	MaxRequest   = 4 << 20
	// MaxHeld is the most held for large requests. A running call counts once for itself, and once for each caller.
	MaxHeld = 256 << 20
)

// maxListings is how many pages of calls or entries are made at once. One may have 16 MB, and a large result besides.
const maxListings = 6

// Budget counts the bytes that a node holds for its callers.
type Budget struct {
	saturation *fair.Log
	requests   *fair.Pool
	listings   *fair.Pool
	replies    [len(classes)]*fair.Pool
	waits      atomic.Int64 // for room among those
	unread     unread
	pacer      *pacer

	lightParsing, heavyParsing *fair.Pool
	transcripts                *fair.Pool // in values
}

// NewBudget returns a budget with nothing held.
func NewBudget(saturation *fair.Log, load Load) *Budget {
	b := &Budget{
		saturation: saturation, requests: fair.NewPool(MaxHeld, 1), listings: fair.NewPool(maxListings, 1),
		lightParsing: fair.NewQueue(maxLightParsing), heavyParsing: fair.NewQueue(maxHeavyParsing),
		transcripts: fair.NewPool(2*transcript.MaxValues, 1), pacer: newPacer(load),
	}
	for i, class := range classes {
		b.replies[i] = fair.NewPool(class.total, 1)
	}
	return b
}

// Reserve makes room for a request until release is called, or fails if its token has its share.
func (b *Budget) Reserve(agent string, size int) (release func(), err error) {
	if size <= SmallRequest {
		return func() {}, nil
	}
	if !b.requests.TryTake(agent, size) {
		return nil, b.saturation.Refuse(fair.Saturation{Resource: fair.Requests, Agent: agent})
	}
	return func() { b.requests.Give(agent, size) }, nil
}

// Hold is Reserve that never fails, for a call that is claimed and so must run.
func (b *Budget) Hold(agent string, size int) (release func()) {
	if size <= SmallRequest {
		return func() {}
	}
	b.requests.Force(agent, size)
	return func() { b.requests.Give(agent, size) }
}

// StartListing waits until a page of a listing may be read.
func (b *Budget) StartListing(ctx context.Context, agent string) (done func(), err error) {
	if err := b.listings.Take(ctx, agent, 1, false); err != nil {
		return nil, err
	}
	return func() { b.listings.Give(agent, 1) }, nil
}
