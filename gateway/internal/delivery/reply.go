package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
)

// Reply is the answers to one request: a call, a batch or a lookup. Its caller gets all of them or none.
type Reply struct {
	tracker      *Tracker
	began        time.Time
	listening    context.Context
	stopWatching func() bool

	// These are guarded by the tracker's mutex.
	callers []*Caller
	interim bool
}

// NewReply begins a request, whose caller has left once ctx is done. It must be closed.
// If the caller can leave while the request goes on, stillThere is done then, and no later than ctx. Otherwise it is nil.
func (t *Tracker) NewReply(ctx, stillThere context.Context) *Reply {
	r := &Reply{tracker: t, began: time.Now(), listening: ctx}
	if stillThere != nil {
		r.listening = stillThere
		r.stopWatching = context.AfterFunc(stillThere, r.hangUp)
	}
	return r
}

// Add adds one call to the request. Its keys are those under which a retry would look for it.
func (r *Reply) Add(keys []idempotency.IndexKey) *Caller {
	c := &Caller{reply: r}
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	r.callers = append(r.callers, c)
	c.addKeys(keys)
	return c
}

// MarkInterim says that no model will read the reply, since its caller is to send the same request again.
func (r *Reply) MarkInterim() {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	r.interim = true
}

// hangUp records at once that the caller has left, though the request goes on.
func (r *Reply) hangUp() {
	r.leave(false, r.attached()) // the others leave as they are attached
}

// Close records that the answers are delivered, or are lost if the caller has left.
func (r *Reply) Close() {
	if r.stopWatching != nil {
		r.stopWatching()
	}
	r.leave(r.listening.Err() == nil, r.all())
}

// all needs no copy, since callers are only appended.
func (r *Reply) all() []*Caller {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	return r.callers
}

func (r *Reply) attached() []*Caller {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.callers), func(c *Caller) bool { return c.call == nil })
}

// Fetched records that a call's own caller has looked its answer up from a run, if that answer was lost.
// The caller has left once ctx is done.
func (t *Tracker) Fetched(ctx context.Context, call *idempotency.Call, run string) {
	reply := t.NewReply(ctx, nil)
	defer reply.Close()
	reply.Fetch(ctx, call, run)
}

// Fetch adds to the reply an answer that its own caller has looked up from a run, if that answer was lost.
func (r *Reply) Fetch(ctx context.Context, call *idempotency.Call, run string) {
	if !call.AwaitsDelivery() {
		return
	}
	keys := call.Twins.All()
	caller := r.Add(keys)
	caller.fetches = true
	// A retry that its caller has given up on must be decided first, while the answer is still lost.
	if _, err := caller.CatchUp(ctx, keys); err == nil {
		caller.Answer(call, run)
	}
}
