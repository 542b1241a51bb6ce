package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// defaultPage is the size of a page when none is asked for.
const defaultPage = 100

// find returns a call that the principal may see. To an agent, the calls of others do not exist.
func (g *Gateway) find(ctx context.Context, who *Principal, id string) (*idempotency.Call, error) {
	if who == nil {
		return nil, ErrUnauthenticated
	}
	missing := fmt.Errorf("%w: no call has the id %q", ErrNotFound, g.storable(id, MaxLabel))
	if _, ok := idempotency.ParseID(id); !ok {
		return nil, missing
	}
	call, err := g.store.Call(ctx, id)
	if errors.Is(err, idempotency.ErrNotFound) { // a read's claim may not be on disk yet
		err = g.decide(idempotency.Scope{Call: id}, func(d *decision) { call = d.Call(id) })
	} else {
		err = storeError(err)
	}
	if err == nil && (call == nil || call.Agent != who.Name && who.may(audit) != nil) {
		return nil, missing
	}
	return call, err
}

// GetCall returns one call with its whole result. If it is pending, it waits up to wait for it to end.
func (g *Gateway) GetCall(ctx context.Context, who *Principal, id string, wait time.Duration) (Answer, error) {
	call, err := g.find(ctx, who, id)
	if err == nil && call.Status == errors.Pending && wait > 0 {
		if err = g.enter(); err == nil {
			defer g.leave()
			call, err = g.watch(ctx, call, patienceOf(&wait))
		}
	}
	if err != nil {
		return Answer{}, err
	}
	if call.Agent == who.Name {
		g.deliver(ctx, call)
	}
	return lookedUp(call), nil
}

// ListCalls lists calls, newest first, with large results as previews. An agent sees its own.
func (g *Gateway) ListCalls(ctx context.Context, who *Principal, filter idempotency.Filter) (page idempotency.Page[Answer], err error) {
	if filter.Agent, err = who.own(filter.Agent); err != nil {
		return page, err
	}
	if filter.PageSize, err = pageSize(filter.PageSize); err != nil {
		return page, err
	}
	calls, err := g.store.Calls(ctx, filter)
	page.Next = calls.Next
	for _, call := range calls.Items {
		answer := lookedUp(call)
		g.preview(&answer)
		page.Items = append(page.Items, answer)
	}
	return page, storeError(err)
}

func pageSize(asked int) (int, error) {
	switch {
	case asked < 0:
		return 0, fmt.Errorf("%w: page_size is negative", ErrInvalid)
	case asked == 0:
		return defaultPage, nil
	}
	return min(asked, MaxPage), nil
}

// Erase removes a settled call's payloads, and those of the refusals that quoted its result.
// The chain still verifies, and the key still blocks a repeat.
func (g *Gateway) Erase(ctx context.Context, who *Principal, id, reason string) error {
	call, reason, err := g.operateOn(ctx, who, id, reason)
	if err != nil {
		return err
	}
	call, err = g.revise(call, func(d *decision, call *idempotency.Call) {
		if !call.Settled() {
			return
		}
		erase := func(call *idempotency.Call) {
			entry := call.Entry(ledger.Erased, who.Name)
			entry.Reason = reason
			d.enter(entry)
			d.change.Erase = append(d.change.Erase, call.ID)
		}
		erase(call)
		for refusal := range d.Marked(idempotency.QuoteMark(call.ID)) {
			erase(refusal)
		}
	})
	if err == nil && !call.Settled() {
		return fmt.Errorf("%w: call %s is %s; settle it first, since that needs its arguments", ErrConflict, call.ID, call.Status)
	}
	return err
}
