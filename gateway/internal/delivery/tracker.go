// Package delivery follows each answer from its commit to its caller, and records the ones that nobody gets.
//
// An answer that reaches its caller costs no commit of its own. Instead, the node says now and then how far it has
// delivered, and whatever a crash leaves beyond that counts as lost.
package delivery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// Tracker knows which of this node's requests are owed the answer to which call.
type Tracker struct {
	records *txn.Runner

	mu     sync.Mutex
	byKey  map[idempotency.IndexKey][]*Caller // under the twin keys of their requests
	byCall map[string]*audience

	saving sync.Mutex // held through SaveProgress
	rounds []round    // the last few, oldest first
	saved  idempotency.Delivered

	deliveredBefore atomic.Pointer[time.Time]
}

// audience is the callers of one call on this node.
type audience struct {
	callers []*Caller
	owned   bool // one of them made or resent the call. Those that only joined it can't lose its answer.
	heard   int  // how many of them have had the answer
	// fallbackKeys are the twin keys of the fallbacks that the call has turned to.
	fallbackKeys []idempotency.IndexKey
}

// NewTracker returns a tracker with no requests.
func NewTracker(records *txn.Runner) *Tracker {
	t := &Tracker{records: records, byKey: map[idempotency.IndexKey][]*Caller{}, byCall: map[string]*audience{}}
	t.deliveredBefore.Store(new(time.Now()))
	return t
}

// Caller is one call of one request.
type Caller struct {
	reply *Reply
	// fetches means that it only looks a call up, which leaves no entry in the ledger by itself.
	fetches bool

	// These are guarded by the tracker's mutex.
	keys     []idempotency.IndexKey
	call     *idempotency.Call // nil until it is attached
	answer   *idempotency.Call // what the reply will say, or nil until that is known
	run      string            // the request's, which hears that answer
	owner    bool
	leaving  bool
	leftAt   time.Time
	recorded chan struct{} // made by whoever waits for it, and closed once its leaving is in the store
}

// Attach makes the request one of a call's callers. An owner is the one that made the call, or had it resent.
func (c *Caller) Attach(call *idempotency.Call, owner bool) {
	t := c.reply.tracker
	t.mu.Lock()
	if c.call == nil {
		c.call, c.owner = call, owner
		a := t.byCall[call.ID]
		if a == nil {
			a = new(audience)
			t.byCall[call.ID] = a
		}
		a.callers, a.owned = append(a.callers, c), a.owned || owner
		c.addKeys(a.fallbackKeys)
	}
	t.mu.Unlock()
	if c.reply.listening.Err() != nil {
		c.reply.leave(false, []*Caller{c})
	}
}

// FallsBack lets a retry find a call's callers under a fallback's keys too.
func (t *Tracker) FallsBack(id string, keys []idempotency.IndexKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.byCall[id]; a != nil {
		a.fallbackKeys = append(a.fallbackKeys, keys...)
		for _, c := range a.callers {
			c.addKeys(keys)
		}
	}
}

// addKeys needs the tracker's mutex.
func (c *Caller) addKeys(keys []idempotency.IndexKey) {
	t := c.reply.tracker
	c.keys = append(slices.Clip(c.keys), keys...)
	for _, key := range keys {
		t.byKey[key] = append(t.byKey[key], c)
	}
}

// Answer notes the record with which the request will be answered, and the request's run.
func (c *Caller) Answer(call *idempotency.Call, run string) {
	t := c.reply.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	c.answer, c.run = call, run
}

// Earlier is what a request can know of earlier calls that the store does not show.
type Earlier struct {
	// Undelivered has the calls whose answers other requests still wait for, or have yet to be sent.
	Undelivered []string
	// Heard has the calls whose answers are in this request's own reply.
	Heard []string
}

// hangUpWait bounds the wait for other callers' hang-ups to be recorded. Only a failing store takes that long.
const hangUpWait = 10 * time.Second

// CatchUp waits until the store knows of every hang-up so far among the requests under some keys.
// Without it, a quick retry could be decided before its twin was known to be lost.
func (c *Caller) CatchUp(ctx context.Context, keys []idempotency.IndexKey) (Earlier, error) {
	earlier, unrecorded := c.lookAround(keys)
	if len(unrecorded) == 0 {
		return earlier, nil
	}
	timeout := time.After(hangUpWait)
	for _, recorded := range unrecorded {
		select {
		case <-recorded:
		case <-timeout:
			return earlier, fmt.Errorf("%w: the store has yet to record what became of an earlier call",
				errors.ErrUnavailable)
		case <-ctx.Done():
			return earlier, ctx.Err()
		}
	}
	return earlier, nil
}

func (c *Caller) lookAround(keys []idempotency.IndexKey) (earlier Earlier, unrecorded []chan struct{}) {
	t := c.reply.tracker
	mayWait := c.reply.listening.Err() == nil // two callers that have both left must not wait for each other
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range c.reply.callers {
		if own.answer != nil && own.answer.AwaitsDelivery() {
			earlier.Heard = append(earlier.Heard, own.answer.ID)
		}
	}
	for _, key := range keys {
		for _, other := range t.byKey[key] {
			switch {
			case other.reply == c.reply:
			case mayWait && (other.leaving || other.reply.listening.Err() != nil):
				if other.recorded == nil {
					other.recorded = make(chan struct{})
				}
				unrecorded = append(unrecorded, other.recorded)
			case other.owner && slices.Contains(other.call.Twins.Equal, key):
				earlier.Undelivered = append(earlier.Undelivered, other.call.ID)
			}
		}
	}
	return earlier, unrecorded
}
