// Package gateway is the life of a call, and enforces every rule that a transport could skip.
//
// A write goes through these files, in order: call.go, prepare.go, admit.go, execute.go, send.go, record.go and answer.go.
package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/internal/jobs"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/gateway/internal/refusals"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/workers"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// Options are what a Gateway is made from.
type Options struct {
	Config    settings.Config
	Store     idempotency.Store
	Registry  *tools.Registry
	BuildTool settings.BuildTool

	// The rest may be left out.

	// DataDir is where the node keeps its position, by which it notices a store that went back while it was stopped.
	DataDir  string
	Secrets  *redact.Secrets
	Log      *slog.Logger
	Observer Observer
	// Trace is called at each point where a crash leaves something to recover.
	Trace func(Point)
}

// Gateway runs calls. It is safe for concurrent use.
type Gateway struct {
	records    *txn.Runner // the store, the settings, and all that goes with a commit
	deliveries *delivery.Tracker
	limiters   *limiter.Set
	inFlight   *inflight.Counter
	memory     *memory.Budget
	saturation *fair.Log
	workers    workers.Pool
	refusals   *refusals.Counter
	background *background
	advice     *advice
	observer   Observer
	trace      func(Point)
}

// New starts a gateway. It returns once whatever this node left behind when it last stopped has been dealt with.
// If the store can't record that, the gateway starts as not ready, and goes on trying.
func New(ctx context.Context, o Options) (*Gateway, error) {
	open, stop := context.WithCancel(context.Background())
	g := assemble(open, o)
	g.background.stop = stop
	context.AfterFunc(open, o.Registry.Subscribe(g.background.toolWatcher.Changed))

	err := addReadResult(o.Registry, g)
	if err == nil {
		err = g.background.witness.Load()
	}
	if err == nil {
		err = g.configure(ctx, o.Config)
	}
	if err == nil {
		err = g.background.recoverAtStart(ctx)
	}
	if err != nil {
		stop()
		return nil, err
	}
	g.background.start(open)
	return g, nil
}

// assemble makes a gateway's parts, and starts none of them.
func assemble(open context.Context, o Options) *Gateway {
	log := cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	saturation := new(fair.Log)
	inFlight := inflight.NewCounter(saturation)
	g := &Gateway{
		inFlight: inFlight, memory: memory.NewBudget(saturation, inFlight.Load), saturation: saturation,
		refusals: new(refusals.Counter), advice: &advice{log: log}, observer: o.Observer, trace: o.Trace,
	}
	if g.observer == nil {
		g.observer = noObserver{}
	}
	if g.trace == nil {
		g.trace = func(Point) {}
	}
	g.records = &txn.Runner{
		Store: o.Store, Secrets: o.Secrets, Log: log, Open: open,
		Settings: &settings.Live{Source: o.Store, Registry: o.Registry, BuildTool: o.BuildTool, Log: log},
		Waiters:  new(waiters.Set), OnEvent: g.observer.Noticed, Due: txn.NewSignals(),
	}
	g.records.OnEnd = func(call *idempotency.Call) { observeEnding(g.observer, call.Tool, call) }
	g.deliveries = delivery.NewTracker(g.records)
	g.limiters = &limiter.Set{OnChange: func(tool string, open bool) { g.observer.Noticed(breakerEvent(tool, open)) }}
	g.background = newBackground(g, o.DataDir)
	return g
}

func (g *Gateway) configure(ctx context.Context, config settings.Config) error {
	for _, token := range config.Tokens {
		g.records.Secrets.Add(token.Secret)
	}
	return g.records.Settings.Configure(ctx, config)
}

// Reload takes a new configuration, and rebuilds the registered tools under it. An error changes nothing.
// The changes are for the ledger.
func (g *Gateway) Reload(ctx context.Context, config settings.Config, changes ...string) error {
	if err := g.configure(ctx, config); err != nil {
		return err
	}
	g.records.LogError("recording a reload", g.records.Enter(reloadEntry(g.records.Secrets, changes)))
	g.records.LogError("catching up with the tools", g.background.toolWatcher.RunOnce(ctx))
	g.background.verifier.Reschedule(true)
	return nil
}

// reloadEntry has the first changes as its reason, and all of them as its detail.
func reloadEntry(secrets *redact.Secrets, changes []string) ledger.Entry {
	const maxReason, maxDetail = 500, 1 << 20
	entry := ledger.Entry{Kind: ledger.Configured, Actor: auth.Self.Name, Action: "config.reload", Reason: "no setting changed"}
	if len(changes) > 0 {
		detail := label.Text(secrets, strings.Join(changes, "\n"), maxDetail)
		entry.Reason, entry.Detail = clip.Text(strings.ReplaceAll(detail, "\n", "; "), maxReason), ledger.NewPayload(detail)
	}
	return entry
}

// Ready returns why calls are not accepted, or nil.
func (g *Gateway) Ready(ctx context.Context) error {
	if g.inFlight.IsDraining() {
		return inflight.ErrDraining
	}
	if err := g.background.notRecovered(); err != nil {
		return err
	}
	return idempotency.Unavailable(g.records.Store.Ready(ctx))
}

// Drain refuses new calls, and waits until the running ones are recorded and answered.
func (g *Gateway) Drain(ctx context.Context) error { return g.inFlight.Drain(ctx) }

// Close ends the background work. It closes neither the store nor the tools.
func (g *Gateway) Close() {
	g.inFlight.BeginDrain()
	g.background.close()
	g.workers.Close()
}

// Parts are what the packages admin and turns build on. No package outside gateway can use them.
type Parts struct {
	Records     *txn.Runner
	Deliveries  *delivery.Tracker
	Limiters    *limiter.Set
	InFlight    *inflight.Counter
	Memory      *memory.Budget
	Saturation  *fair.Log
	Pruner      *jobs.Pruner
	ToolWatcher *jobs.ToolWatcher
	// Ready is the gateway's.
	Ready func(context.Context) error
	// Advice returns what an operator could do better, going by recent calls.
	Advice func() []string
}

// Parts returns the gateway's parts.
func (g *Gateway) Parts() Parts {
	return Parts{
		Records: g.records, Deliveries: g.deliveries, Limiters: g.limiters, InFlight: g.inFlight,
		Memory: g.memory, Saturation: g.saturation,
		Pruner: g.background.pruner, ToolWatcher: g.background.toolWatcher, Ready: g.Ready, Advice: g.advice.current,
	}
}
