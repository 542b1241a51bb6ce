package jobs

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/gateway/internal/txn"
)

// countEvery spares each call a count of its own, at the price of letting a token pass its limit by a little.
const countEvery = 2 * time.Second

// Crowding knows which tokens have as many pending and unknown calls as they may.
type Crowding struct {
	Records    *txn.Runner
	Saturation *fair.Log

	counted time.Time
	crowded atomic.Pointer[[]string]
}

// Full reports whether a token was at its limit at the last count.
func (c *Crowding) Full(agent string) bool {
	crowded := c.crowded.Load()
	return crowded != nil && slices.Contains(*crowded, agent)
}

// RunOnce counts, unless it has just done so.
func (c *Crowding) RunOnce(ctx context.Context) error {
	if time.Since(c.counted) < countEvery {
		return nil
	}
	c.counted = time.Now()
	crowded, err := c.Records.Store.Crowded(ctx, c.Records.Settings.Current().MaxOpenCalls)
	if err != nil {
		return err
	}
	for _, agent := range crowded {
		c.Saturation.Note(fair.Saturation{Resource: fair.OpenCalls, Agent: agent})
	}
	c.crowded.Store(&crowded)
	return nil
}
