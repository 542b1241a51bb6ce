package gateway

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// flight is a claimed call that this node is running. It has a goroutine of its own, so that it outlives its callers.
type flight struct {
	g       *Gateway
	who     *Principal
	call    *idempotency.Call // as last claimed
	step    runs.Step
	began   time.Time
	attempt tools.Attempt
	first   leg
	ctx     context.Context // done if every caller of a read leaves

	// What the attempts so far add up to.
	attempts      int
	sent, inDoubt bool
	fallbacks     []string // those that have had their turn
	toldUnknown   bool     // its callers were, before its outcome was recorded
}

// leg is one tool's turn at a call.
type leg struct {
	tool      *tools.Tool
	arguments jsontext.Value
	request   tools.Request
	permit    *permit
	// obstacle is why the tool can't be tried at all.
	obstacle *errors.Failure
	// notAfter ends the claim, on this node's monotonic clock. It runs from before the claim was decided, so it is never late.
	notAfter time.Time
}

// newLeg begins a leg whose claim is about to be decided. It has no request yet.
func (g *Gateway) newLeg(tool *tools.Tool, arguments jsontext.Value) leg {
	return leg{tool: tool, arguments: arguments, permit: &permit{gate: g.gateOf(tool)}, notAfter: time.Now().Add(sendingTime(tool))}
}

// outcome is how a flight ended.
type outcome struct {
	failure *errors.Failure // nil for a success
	began   time.Time       // zero if its flight did not live to say
	result  ledger.Payload
	native  bool
	warning string
	// servedBy is the fallback that the outcome is from, if it is from one.
	servedBy string
	attempts int
	sent     bool
	// inDoubt means that an earlier attempt may have taken effect.
	inDoubt bool
}

// flight hands the admitted call and its permit over.
func (a *admission) flight(call *idempotency.Call) *flight {
	f := a.g.newFlight(call, a.who, a.request, leg{
		tool: a.tool, arguments: a.arguments.Text, request: a.prepared, permit: a.permit,
		obstacle: a.obstacle, notAfter: a.claimed.Add(sendingTime(a.tool)),
	})
	a.permit = nil
	return f
}

func (g *Gateway) newFlight(call *idempotency.Call, who *Principal, r *Request, first leg) *flight {
	return &flight{
		g: g, who: who, call: call, step: g.stepOf(call, first.tool, who), began: r.beginning(call), first: first,
		inDoubt: call.InDoubt, sent: call.InDoubt,
		attempt: tools.Attempt{
			Call: call.ID, Caller: tools.Caller{Agent: call.Agent, Client: r.Client, Folder: r.Folder},
			Continuation: r.Continuation, Ask: r.Ask, TraceParent: r.TraceParent,
		},
	}
}

// fly starts a flight and waits for its answer.
func (g *Gateway) fly(ctx context.Context, f *flight, r *Request, p patience) (*idempotency.Call, error) {
	call := f.call
	seat := g.rooms.sit(call, r, owner)
	f.start()
	return g.await(ctx, seat, call, p)
}

func (f *flight) start() {
	cancel := context.CancelFunc(func() {})
	if f.ctx = context.Background(); f.call.Effect == errors.Read {
		f.ctx, cancel = context.WithCancel(f.ctx)
	}
	id := f.call.ID
	f.g.flights.Add(1)
	release, _ := f.g.bulk.hold(len(f.first.arguments))
	f.g.rooms.host(id, cancel)
	f.g.crew.run(func() {
		defer f.g.flights.Add(-1)
		defer release()
		defer f.g.rooms.unhost(id)
		defer cancel()
		defer f.g.survive("recording a call")
		f.g.trace(AfterClaim)
		f.record(f.run())
	})
}

// run tries the tool and its fallbacks. A panic fails this call alone.
func (f *flight) run() (out outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			f.g.log.Error("a call panicked", "call", f.call.ID, "panic", cause, "stack", string(debug.Stack()))
			out = f.outcomeOf(errors.Fail(errors.Internal, errors.Unsent, ""))
			out.failure.Detail, out.inDoubt = f.g.storable(fmt.Sprint("panic: ", cause), maxUnreadable), out.sent
		}
	}()
	return f.serve(f.first)
}

func (f *flight) outcomeOf(failure *errors.Failure) outcome {
	return outcome{failure: failure, began: f.began, servedBy: f.call.ServedBy, attempts: f.attempts, sent: f.sent, inDoubt: f.inDoubt}
}

// survive keeps a panic in background work from ending the process. It must be deferred.
func (g *Gateway) survive(doing string) {
	if cause := recover(); cause != nil {
		g.log.Error("panic while "+doing, "panic", cause, "stack", string(debug.Stack()))
	}
}
