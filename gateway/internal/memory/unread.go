package memory

import (
	"context"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// MaxUnread is the most bytes that one token's readers can keep in memory by not reading their answers.
const MaxUnread = 128 << 20

// stalledAfter is how long a reader may take nothing and still be waited for.
const stalledAfter = 2 * time.Second

// unread has the answers that are on their way, by token.
type unread struct {
	mu      sync.Mutex
	byToken map[string]*transfers
}

type transfers struct {
	all   map[*Transfer]bool
	bytes int
}

// Transfer is an answer that a transport is sending.
type Transfer struct {
	unread   *unread
	agent    string
	size     int
	patience time.Duration
	timer    *time.Timer
	moved    time.Time // guarded by unread's mutex
}

// StartTransfer counts an answer of some size until it is Done. It calls cut, which must not block, once the reader
// has taken nothing for as long as patience, or if its token has too much unread and this one has been still the longest.
func (b *Budget) StartTransfer(agent string, size int, patience time.Duration, cut func()) *Transfer {
	t := &Transfer{unread: &b.unread, agent: agent, size: size, patience: patience, moved: time.Now()}
	t.timer = time.AfterFunc(patience, cut)
	evicted := b.unread.add(t)
	if evicted {
		b.saturation.Note(fair.Saturation{Resource: fair.UnreadAnswers, Agent: agent})
	}
	return t
}

// add reports whether others had to make way for the new transfer.
func (u *unread) add(t *Transfer) (evicted bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byToken == nil {
		u.byToken = map[string]*transfers{}
	}
	if u.byToken[t.agent] == nil {
		u.byToken[t.agent] = &transfers{all: map[*Transfer]bool{}}
	}
	own := u.byToken[t.agent]
	for own.bytes+t.size > MaxUnread && len(own.all) > 0 {
		still := own.stillest()
		own.remove(still)
		still.timer.Reset(0)
		evicted = true
	}
	own.all[t] = true
	own.bytes += t.size
	return evicted
}

func (ts *transfers) stillest() (found *Transfer) {
	for t := range ts.all {
		if found == nil || t.moved.Before(found.moved) {
			found = t
		}
	}
	return found
}

func (ts *transfers) remove(t *Transfer) {
	if ts.all[t] {
		delete(ts.all, t)
		ts.bytes -= t.size
	}
}

// Moved notes that the reader has taken a part.
func (t *Transfer) Moved() {
	t.unread.mu.Lock()
	defer t.unread.mu.Unlock()
	if t.unread.byToken[t.agent].all[t] {
		t.moved = time.Now()
		t.timer.Reset(t.patience)
	}
}

// Done ends the transfer. It may be repeated.
func (t *Transfer) Done() {
	t.unread.mu.Lock()
	defer t.unread.mu.Unlock()
	t.timer.Stop()
	t.unread.byToken[t.agent].remove(t)
}

// awaitReaders lets a token's large answers reach readers that are taking them, before it makes another.
// Those that have stalled are not waited for, since they are the first to be cut off.
func (b *Budget) awaitReaders(ctx context.Context, agent string) {
	for b.unread.moving(agent) > tools.MaxReply {
		if !sleep.For(ctx, 20*time.Millisecond) {
			return
		}
	}
}

func (u *unread) moving(agent string) (bytes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if own := u.byToken[agent]; own != nil {
		for t := range own.all {
			if time.Since(t.moved) < stalledAfter {
				bytes += t.size
			}
		}
	}
	return bytes
}
