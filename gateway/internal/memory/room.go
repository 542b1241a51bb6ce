package memory

import (
	"context"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// classes divide the budget for replies by their size. A reply waits only for a larger class than the one that it has,
// so replies that grow as they are read can't all wait for each other. One token can have half of each.
var classes = [...]struct{ largest, total int }{
	{tools.ReplySteps[0], 32 << 20},
	{tools.ReplySteps[1], 32 << 20},
	{tools.ReplySteps[2], 3 * tools.MaxReply},
}

// maxWaiting is how many of a token's replies may wait for room before its new calls are refused.
const maxWaiting = 256

// CheckReplies fails if so many of a token's replies wait for room that it should send no more calls.
func (b *Budget) CheckReplies(agent string) error {
	if b.waits.Load() < maxWaiting {
		return nil
	}
	waiting := 0
	for _, pool := range b.replies {
		waiting += pool.Waiting(agent)
	}
	if waiting < maxWaiting {
		return nil
	}
	return b.saturation.Refuse(fair.Saturation{Resource: fair.Replies, Agent: agent})
}

// Room is the memory for one reply, from when it is read until it is recorded and its answer is made.
type Room struct {
	budget *Budget
	agent  string

	mu    sync.Mutex
	users int
	size  int
	// charged is the bytes that count against its token's pace.
	charged int
}

// NewRoom returns an empty room with one user, who must Leave.
func (b *Budget) NewRoom(agent string) *Room { return &Room{budget: b, agent: agent, users: 1} }

// Join adds a user, who must Leave.
func (r *Room) Join() *Room {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users++
	return r
}

// Leave frees the room if no other user is left.
func (r *Room) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users--
	if r.users == 0 {
		r.replace(0)
	}
}

// TryFit is Fit that does not wait.
func (r *Room) TryFit(size int) bool {
	size = min(size, tools.MaxReply)
	r.mu.Lock()
	defer r.mu.Unlock()
	if size <= max(r.size, tools.SmallReply) || r.users == 0 {
		return true
	}
	pool := r.budget.poolFor(size)
	if pool == r.budget.poolFor(r.size) {
		r.replace(0) // it must not wait for the class that it has
	}
	mustWait := size > unpaced && r.budget.pacer.isAhead(r.agent)
	if mustWait || !pool.TryTake(r.agent, size) {
		return false
	}
	r.replace(size)
	r.charge(size)
	return true
}

// Fit waits until the room holds a size. An urgent reply goes before the others of its token, and is not paced.
func (r *Room) Fit(ctx context.Context, size int, urgent bool) error {
	if r.TryFit(size) {
		return nil
	}
	b := r.budget
	b.saturation.Note(fair.Saturation{Resource: fair.Replies, Agent: r.agent})
	b.waits.Add(1)
	defer b.waits.Add(-1)
	size = min(size, tools.MaxReply)
	if err := b.poolFor(size).Take(ctx, r.agent, size, urgent); err != nil {
		return err
	}
	wait := r.keep(size)
	if urgent || wait == 0 || sleep.For(ctx, wait) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charge(0)
	return context.Cause(ctx)
}

// keep notes a size that has been taken after a wait, and returns how much longer its token's pace has it wait.
func (r *Room) keep(size int) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users == 0 || size <= r.size { // while it waited
		r.budget.poolFor(size).Give(r.agent, size)
		return 0
	}
	r.replace(size)
	return r.charge(size)
}

// charge has the reply count for a size in all, and returns how long it must wait.
func (r *Room) charge(size int) time.Duration {
	if size <= unpaced {
		size = 0
	}
	more := size - r.charged
	if more == 0 {
		return 0
	}
	r.charged = size
	return r.budget.pacer.charge(r.agent, more)
}

// Shrink gives back what a reply that has been read does not need.
func (r *Room) Shrink(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charge(min(size, r.charged))
	r.charged = 0 // another attempt's reply is counted afresh
	switch pool := r.budget.poolFor(r.size); {
	case size >= r.size:
	case size <= tools.SmallReply:
		r.replace(0)
	case r.budget.poolFor(size) == pool:
		pool.Give(r.agent, r.size-size)
		r.size = size
	}
}

// replace gives back what the room has, and notes a size that has been taken in its place.
func (r *Room) replace(size int) {
	if r.size > 0 {
		r.budget.poolFor(r.size).Give(r.agent, r.size)
	}
	r.size = size
}

func (b *Budget) poolFor(size int) *fair.Pool {
	for i, class := range classes {
		if size <= class.largest {
			return b.replies[i]
		}
	}
	return b.replies[len(classes)-1]
}

// Read returns a call with its large texts, once there is room for those.
func (r *Room) Read(ctx context.Context, store idempotency.CallReader, call *idempotency.Call) (*idempotency.Call, error) {
	if call.Unread() == 0 {
		return call, nil
	}
	if err := r.Fit(ctx, call.Unread(), false); err != nil {
		return nil, err
	}
	r.budget.awaitReaders(ctx, r.agent)
	whole, err := store.Whole(ctx, call)
	return whole, idempotency.Unavailable(err)
}
