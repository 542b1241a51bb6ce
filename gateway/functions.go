package gateway

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// Functions runs calls to function tools: the caller runs the code, and the gateway decides whether it may.
// begin.go has the way to the claim, which is a lease, and finish.go the way to the answer.
type Functions struct {
	g *Gateway

	declaring *semaphore.Weighted // the first calls under a new definition share its commit
	permits   sync.Map            // a call's id to the *limiter.Permit that it holds on this node
}

// NewFunctions returns a gateway's function tools.
func NewFunctions(g *Gateway) *Functions {
	return &Functions{g: g, declaring: semaphore.NewWeighted(1)}
}

// toolToBegin returns the tool that a begin is judged by, and stores its definition if that is new.
// With no definition, it is nil if the token has no tool of that name.
func (f *Functions) toolToBegin(ctx context.Context, who *auth.Principal, name, definition string) (*tools.Tool, error) {
	if definition == "" {
		return f.g.toolFor(who, name), nil
	}
	if err := who.MayDeclare(); err != nil {
		return nil, err
	}
	current := f.g.records.Settings.Current()
	listed := current.Listed(name)
	if listed != nil {
		name = listed.Name
	}
	if !who.MayUse(&tools.Tool{Name: name}) {
		return nil, fmt.Errorf("%w: %q is not among this token's tools",
			errors.ErrForbidden, label.Text(f.g.records.Secrets, name, MaxLabel))
	}
	if err := checkNotHosted(listed); err != nil {
		return nil, err
	}
	if tool := current.KnownFunction(who.Name, name, definition, listed); tool != nil {
		return tool, nil
	}
	if len(definition) > settings.MaxDefinition {
		return nil, fmt.Errorf("%w: the definition is over %d bytes", errors.ErrTooLarge, settings.MaxDefinition)
	}
	definition = tools.WithoutSensitiveDefaults(definition, listed)
	if tool := current.KnownFunction(who.Name, name, definition, listed); tool != nil {
		return tool, nil
	}
	return f.declare(ctx, who, name, definition, listed)
}

func checkNotHosted(tool *tools.Tool) error {
	if tool == nil || tool.Function != nil {
		return nil
	}
	return fmt.Errorf("%w: the name %s is held by a tool that the gateway runs itself (%s): call that, or use another name",
		errors.ErrConflict, tool.Name, tool.Source)
}

// declare compiles and stores a definition. Its identity is in the store before any call is made under it.
func (f *Functions) declare(
	ctx context.Context, who *auth.Principal, name, definition string, listed *tools.Tool,
) (*tools.Tool, error) {
	records := f.g.records
	if records.Secrets.ScrubString(name+" "+definition) != name+" "+definition {
		return nil, fmt.Errorf("%w: the definition holds a configured secret, and would be stored", errors.ErrInvalid)
	}
	tool, err := tools.Declare(who.Name, name, definition, listed)
	if err != nil {
		return nil, fmt.Errorf("%w: definition: %w", errors.ErrInvalid, err)
	}

	if err := f.declaring.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.declaring.Release(1)
	if err := records.Settings.Refresh(ctx); err != nil {
		return nil, err
	}
	current := records.Settings.Current()
	if known := current.KnownFunction(who.Name, name, definition, listed); known != nil {
		return known, nil
	}
	changes, err := current.DeclareChanges(tool, definition)
	if err != nil {
		return nil, err
	}
	return tool, records.Set(ctx, changes, ledger.Entry{
		Kind: ledger.Configured, Actor: who.Name, Agent: who.Name, Action: "tool.declare", Tool: name,
		Arguments: records.Payload(string(tool.Shown())),
	})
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
