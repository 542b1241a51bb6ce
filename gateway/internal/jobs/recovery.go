package jobs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Recovery deals with what a node left behind when it stopped or crashed, this node's earlier life included.
type Recovery struct {
	Records *txn.Runner

	mu sync.Mutex // the requests that notice one departure share the work
}

// RunOnce returns once no departed node is left to deal with.
func (r *Recovery) RunOnce(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var departed []idempotency.Departure
	if err := r.Records.Decide(idempotency.Scope{}, func(tx *txn.Tx) { departed = tx.Departed() }); err != nil {
		return err
	}
	for _, node := range departed {
		if err := r.recover(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

// NeedsSince returns the time from which the records are needed to tell which answers were lost.
// It is zero if no departed node is left to deal with.
func (r *Recovery) NeedsSince(ctx context.Context) (since time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var departed []idempotency.Departure
	if err := r.Records.Decide(idempotency.Scope{}, func(tx *txn.Tx) { departed = tx.Departed() }); err != nil {
		return since, err
	}
	var times []time.Time
	for _, node := range departed {
		times = append(times, node.Through)
		for _, id := range node.Except {
			if call, err := r.Records.Store.BriefCall(ctx, id); err == nil {
				times = append(times, call.Created)
			}
		}
	}
	if len(times) == 0 {
		return since, nil
	}
	return slices.MinFunc(times, time.Time.Compare), nil
}

func (r *Recovery) recover(ctx context.Context, node idempotency.Departure) error {
	if err := r.endClaims(ctx, node.Node); err != nil {
		return err
	}
	undelivered, err := r.undelivered(ctx, node)
	if err != nil {
		return err
	}
	if err := txn.Each(undelivered, func(id string) error { return r.loseAnswer(ctx, id) }); err != nil {
		return err
	}
	return r.Records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		dealtWith := idempotency.Delivered{Node: node.Node, Through: node.LastEntry}
		if node.Node == r.Records.Store.Node() {
			dealtWith.Through = tx.Now()
		}
		tx.Change.Delivered = &dealtWith
	})
}

// endClaims ends this node's own earlier claims. Another node may only have lost its connection,
// and may still record its answers, so its claims are left to run out. A job goes on in any case,
// and a function is its caller's.
func (r *Recovery) endClaims(ctx context.Context, node string) error {
	claimedThere := func(call *idempotency.Call) bool {
		return call.State.UnderWay() && call.Node == node && !call.IsFunction()
	}
	pending := idempotency.Filter{Status: errors.Pending}
	return r.Records.ReviseAll(ctx, pending, claimedThere, func(tx *txn.Tx, call *idempotency.Call) {
		if node == r.Records.Store.Node() && call.State.Claimed() {
			tx.Interrupt(call, "the gateway stopped while it was running")
			return
		}
		call.Lose(idempotency.HungUp, tx.Now())
		tx.Write(call)
	})
}

// undelivered returns the calls whose answers the node recorded, and may not have sent.
func (r *Recovery) undelivered(ctx context.Context, node idempotency.Departure) ([]string, error) {
	if node.Through.IsZero() || !node.LastEntry.After(node.Through) {
		return node.Except, nil
	}
	ids := map[string]bool{}
	for _, id := range node.Except {
		ids[id] = true
	}
	query := ledger.Query{Since: node.Through, Until: node.LastEntry.Add(time.Microsecond), PageSize: 1000}
	for {
		page, err := r.Records.Store.Entries(ctx, query)
		if err != nil {
			return nil, idempotency.Unavailable(err)
		}
		for _, entry := range page.Entries {
			if entry.Chain == node.Node && mattersIfLost(&entry) {
				ids[entry.Call] = true
			}
		}
		if page.Next == "" {
			return slices.Sorted(maps.Keys(ids)), nil
		}
		query.PageToken = page.Next
	}
}

// mattersIfLost reports whether an entry is of an answer without which its caller could cause a second effect.
func mattersIfLost(entry *ledger.Entry) bool {
	isAnswer := entry.Kind == ledger.Ended || entry.Kind == ledger.Replayed
	return isAnswer && entry.SideEffect != string(errors.None) || entry.Code == string(errors.CheckFirst)
}

func (r *Recovery) loseAnswer(ctx context.Context, id string) error {
	call, err := r.Records.Store.BriefCall(ctx, id)
	wasWarning := err == nil && call.Code == errors.CheckFirst
	if wasWarning {
		call, err = r.Records.Store.BriefCall(ctx, call.Twin)
	}
	switch {
	case errors.Is(err, idempotency.ErrNotFound):
		return nil
	case err != nil || !call.Guarded():
		return idempotency.Unavailable(err)
	}
	_, err = r.Records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case wasWarning:
			call.SetWarned(false)
		case call.Loss == idempotency.NotLost:
			call.Lose(idempotency.HungUp, tx.Now())
		default:
			return
		}
		tx.Write(call)
	})
	return err
}
