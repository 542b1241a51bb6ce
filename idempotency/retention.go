package idempotency

import (
	"iter"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// LeastLargePayload lets a store keep small writes out of the index by which it finds large ones.
const LeastLargePayload = 1 << 10

// Retention says what Prune may remove. A zero time removes nothing.
type Retention struct {
	// Before removes the calls, runs and entries that were last written before it, but no open call,
	// and none before its KeepUntil.
	Before time.Time
	// Windows has the tools' present windows, under each name that they have had.
	Windows map[string]time.Duration
	// BudgetWindow is the longest that any budget has now. A tally stays for it, since its own may have been raised.
	BudgetWindow time.Duration
	// ReadsBefore erases the payloads over LargePayload bytes of the reads that ended before it.
	// WritesBefore does so for all other calls, unless they are open. Their keys and twins stay.
	ReadsBefore, WritesBefore time.Time
	LargePayload              int // at least LeastLargePayload
}

// WindowEnd is the end of the window that a call was made with. Its KeepUntil is never earlier.
func (c *Call) WindowEnd() time.Time {
	if !c.TookEffect() {
		return c.Ended
	}
	return c.answered().Add(c.Window)
}

// lookAgainAfter keeps pruning from coming straight back to a call with no window, while its batch still runs.
const lookAgainAfter = 100 * time.Millisecond

// KeepUntil is when no rule needs a closed call any more. Its tool's window may have grown since it was made.
// The writes of a batch stay together, since their windows begin when the last of them ends.
func (r Retention) KeepUntil(c *Call, indexed func(IndexKey) iter.Seq[*Call], now time.Time) time.Time {
	ended, window := c.answered(), r.windowOf(c)
	if c.Batch == "" || !c.sentWrite() {
		return ended.Add(window)
	}
	for other := range indexed(byBatch(c.Batch)) {
		window = max(window, r.windowOf(other))
		switch {
		case other.State.UnderWay():
			ended, window = now, max(window, lookAgainAfter)
		case other.Ended.After(ended):
			ended = other.Ended
		}
	}
	return ended.Add(window)
}

func (r Retention) windowOf(c *Call) time.Duration {
	if !c.TookEffect() {
		return 0
	}
	return max(c.Window, r.Windows[c.Tool], r.Windows[c.ServedBy])
}

// Trims reports whether it is time to apply Trimming to the call.
func (r Retention) Trims(c *Call) bool {
	if c.Effect == errors.Read {
		return !c.State.Pending() && c.Ended.Before(r.ReadsBefore)
	}
	return !c.Open() && c.Ended.Before(r.WritesBefore)
}

// Trimming erases large payloads alone.
func (r Retention) Trimming() Erasure { return Erasure{Keep: r.LargePayload} }
