package gateway

import (
	"time"

	"github.com/toolgate/toolgate/idempotency"
)

const (
	// upkeepEvery bounds how long another node's settings take to arrive.
	upkeepEvery = 500 * time.Millisecond
	pruneEvery  = time.Minute
	// largePayload is the size past which a read's payloads go early.
	largePayload = 4 << 10
)

// keepHouse follows the store's health and settings, and flushes the repeats of refusals.
func (g *Gateway) keepHouse() {
	for failing := false; sleep(g.alive, upkeepEvery); {
		err := g.store.Ready(g.alive)
		if err == nil {
			err = g.refreshSettings(g.alive)
		}
		switch g.storeFailing.Store(err != nil); {
		case err != nil && !failing:
			g.logError("the store is failing, so calls are refused", err)
		case err == nil && failing:
			g.log.Info("the store is back")
		}
		if failing = err != nil; !failing {
			g.flushRepeats(false)
			g.armNewChecks()
		}
	}
}

// armNewChecks starts the verify checks of tools that have just been registered, or found on a server that was slow to start.
func (g *Gateway) armNewChecks() {
	if g.toolsChanged.Swap(false) {
		if err := g.armChecks(g.alive, false); err != nil {
			g.toolsChanged.Store(true)
			g.logError("scheduling verify checks", err)
		}
	}
}

// prune applies the retention in small steps, resting between them so that live calls come first.
func (g *Gateway) prune() {
	for pause := time.Second; sleep(g.alive, pause); {
		if pause = time.Second; !g.reading.TryLock() {
			continue
		}
		s, began := g.settings.Load(), time.Now()
		more, err := g.store.Prune(g.alive, idempotency.Retention{
			Before: cutoff(s.Retention), ReadsBefore: cutoff(s.ReadRetention), LargePayload: largePayload,
		})
		g.reading.Unlock()
		if pause = pruneEvery; s.Retention > 0 {
			pause = min(pause, max(s.Retention/2, time.Second))
		}
		if g.logError("pruning", err); more && err == nil {
			pause = 3 * time.Since(began)
		}
	}
}

func cutoff(retention time.Duration) time.Time {
	if retention == 0 {
		return time.Time{}
	}
	return time.Now().Add(-retention)
}
