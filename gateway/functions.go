package gateway

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/idempotency"
)

// Functions runs calls to function tools: the caller runs the code, and the gateway decides whether it may.
// declare.go has the way to the tool, begin.go to the claim, which is a lease, and finish.go to the answer.
type Functions struct {
	g *Gateway

	declaring *semaphore.Weighted // the first calls under a new definition share its commit
	sent      sync.Map            // a tool's ID to the latest *sentDefinition
	permits   sync.Map            // a call's id to the *limiter.Permit that it holds on this node
}

// NewFunctions returns a gateway's function tools.
func NewFunctions(g *Gateway) *Functions {
	return &Functions{g: g, declaring: semaphore.NewWeighted(1)}
}

// holdPermit keeps a leased call's slot, or its turn as the breaker's probe, until the call ends on any node.
// Most calls have neither, and cost this node nothing while they run.
func (f *Functions) holdPermit(call *idempotency.Call, permit *limiter.Permit) {
	if !permit.KeepScarce() {
		return
	}
	f.permits.Store(call.ID, permit)
	waiter := f.g.records.Waiters.Add(call, waiters.Onlooker, nil)
	go func() {
		ended, _ := f.g.await(f.g.records.Open, waiter, call, waitDeadline{})
		if f.permits.CompareAndDelete(call.ID, permit) {
			release(permit, ended)
		}
	}()
}

// releasePermit frees at once what an ended call holds on this node, so that its caller's next call finds it free.
func (f *Functions) releasePermit(ended *idempotency.Call) {
	if permit, held := f.permits.LoadAndDelete(ended.ID); held {
		release(permit.(*limiter.Permit), ended)
	}
}

// release tells the breaker what it can of a probe from the call's record, which is nil if the gateway has closed.
func release(permit *limiter.Permit, call *idempotency.Call) {
	switch {
	case call == nil || call.State.Pending():
	case call.State == idempotency.Succeeded:
		permit.Report(nil)
	case call.State == idempotency.Unknown:
		permit.Report(errors.Fail(errors.Timeout, errors.Unclear, ""))
	default:
		permit.Report(errors.Fail(call.Code, errors.Reported, ""))
	}
	permit.Release()
}
