package idempotency

import (
	"time"

	"github.com/toolgate/toolgate/errors"
)

// LeastLargePayload lets a store keep small writes out of the index by which it finds large ones.
const LeastLargePayload = 1 << 10

// Retention says what Prune may remove. A zero time removes nothing.
type Retention struct {
	// Before removes the calls, runs and entries that were last written before it, but no call until it is Removable.
	Before time.Time
	// ReadsBefore erases the payloads over LargePayload bytes of the reads that ended before it.
	// WritesBefore does so for all other calls, unless they are open. Their keys and twins stay.
	ReadsBefore, WritesBefore time.Time
	LargePayload              int // at least LeastLargePayload
}

// Removable reports whether no rule needs the call any more: it is not open, and its window has ended.
func (c *Call) Removable(now time.Time) bool { return !c.Open() && !c.KeepUntil().After(now) }

// Trims reports whether it is time to apply Trimming to the call.
func (r Retention) Trims(c *Call) bool {
	if c.Effect == errors.Read {
		return !c.State.Pending() && c.Ended.Before(r.ReadsBefore)
	}
	return !c.Open() && c.Ended.Before(r.WritesBefore)
}

// Trimming erases large payloads alone.
func (r Retention) Trimming() Erasure { return Erasure{Keep: r.LargePayload} }
