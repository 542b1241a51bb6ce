package gateway

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/jobs"
	"github.com/toolgate/toolgate/gateway/internal/position"
	"github.com/toolgate/toolgate/gateway/internal/refusals"
	"github.com/toolgate/toolgate/gateway/internal/txn"
)

// background starts and stops the gateway's jobs. start.go has what it does before the node admits a call.
type background struct {
	records    *txn.Runner
	deliveries *delivery.Tracker
	refusals   *refusals.Counter

	witness     *jobs.Witness
	recovery    *jobs.Recovery
	sweeper     *jobs.Sweeper
	verifier    *jobs.Verifier
	toolWatcher *jobs.ToolWatcher
	pruner      *jobs.Pruner
	crowding    *jobs.Crowding

	recoveryFault atomic.Pointer[error] // see notRecovered
	stop          context.CancelFunc
	running       sync.WaitGroup
}

func newBackground(g *Gateway, dataDir string) *background {
	b := &background{records: g.records, deliveries: g.deliveries, refusals: g.refusals}
	b.witness = &jobs.Witness{Records: g.records, Files: &position.Files{Dir: dataDir}}
	b.recovery = jobs.NewRecovery(g.records)
	b.verifier = jobs.NewVerifier(g.records, g.memory, g.readForCheck)
	b.sweeper = &jobs.Sweeper{
		Records: g.records, InFlight: g.inFlight, Verifier: b.verifier,
		Start: newStarter(g).start, SharesRoom: g.isHeldUnderBudget,
	}
	b.toolWatcher = &jobs.ToolWatcher{Records: g.records, Verifier: b.verifier, Bind: g.bindHeld}
	b.pruner = &jobs.Pruner{Records: g.records, KeepFrom: b.keepFrom}
	b.crowding = &jobs.Crowding{Records: g.records, Saturation: g.saturation}
	return b
}

// start runs the jobs until close. Most wait for the recovery.
func (b *background) start(open context.Context) {
	health := &jobs.Health{Records: b.records, Tasks: []jobs.Task{
		{Doing: "checking that the store has lost nothing", Do: b.witness.RunOnce},
		{Doing: "recording how far answers are delivered", Do: func(context.Context) error {
			return b.deliveries.SaveProgress(false)
		}},
		{Doing: "recovering from another node's departure", Do: b.recovery.RunOnce},
		{Doing: "recording repeated refusals", Do: func(context.Context) error { return b.enterRefusals(false) }},
		{Doing: "counting each token's open calls", Do: b.crowding.RunOnce},
		{Doing: "waking verify checks", Do: b.verifier.Wake},
		{Doing: "catching up with the tools", Do: b.toolWatcher.RunOnce},
	}}
	written := func(id string) { b.running.Go(func() { stopIfAsked(open, b.records, id) }) }
	b.running.Go(func() { b.pruner.Run(open) })
	b.running.Go(func() { b.records.Waiters.Relay(open, b.records.Store.Changed(), written) })
	b.running.Go(func() {
		if b.awaitRecovery(open) {
			b.running.Go(func() { health.Run(open) })
			b.running.Go(func() { b.verifier.Run(open) })
			b.running.Go(func() { b.deliveries.ReportRegularly(open) })
			b.sweeper.Run(open)
		}
	})
}

func (b *background) enterRefusals(all bool) error {
	entries := b.refusals.Take(all)
	if len(entries) > 0 {
		return b.records.Enter(entries...)
	}
	return nil
}

// close waits for the jobs to end, and records what a clean stop must.
func (b *background) close() {
	b.stop()
	b.running.Wait()
	b.verifier.Wait()
	if b.notRecovered() != nil {
		return
	}
	b.records.LogError("recording repeated refusals", b.enterRefusals(true))
	b.records.LogError("recording how far answers are delivered", b.deliveries.SaveProgress(true))
	b.witness.Close()
}
