package jobs

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/ledger"
)

// Recovery deals with what a node left behind when it stopped or crashed, this node's earlier life included.
// A node that stays silent is treated as crashed, since it can't say which of its callers have hung up.
type Recovery struct {
	records *txn.Runner
	turn    *semaphore.Weighted // the requests that notice one departure share the work
}

// NewRecovery returns a Recovery that has done nothing yet.
func NewRecovery(records *txn.Runner) *Recovery {
	return &Recovery{records: records, turn: semaphore.NewWeighted(1)}
}

// RunOnce returns once no departed node is left to deal with.
func (r *Recovery) RunOnce(ctx context.Context) error {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	departed, err := r.awaitSilent(ctx)
	if err != nil {
		return err
	}
	for _, node := range departed {
		if err := r.recover(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recovery) departed() (nodes []idempotency.Departure, err error) {
	err = r.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) { nodes = tx.Departed() })
	return nodes, err
}

// A silent node is given two seconds to report. They are counted in looks, since this node may be stalled too.
const (
	silentLooks    = 40
	silentLookRest = 50 * time.Millisecond
)

// awaitSilent returns the departed nodes, once any that are only silent have reported or have had their time.
func (r *Recovery) awaitSilent(ctx context.Context) ([]idempotency.Departure, error) {
	isSilent := func(node idempotency.Departure) bool { return node.Silent }
	for look := 1; ; look++ {
		nodes, err := r.departed()
		if err != nil || look == silentLooks || !slices.ContainsFunc(nodes, isSilent) {
			return nodes, err
		}
		if !sleep.For(ctx, silentLookRest) {
			return nil, ctx.Err()
		}
	}
}

// NeedsSince returns the time from which the records are needed to tell which answers were lost.
// It is zero if no departed node is left to deal with.
func (r *Recovery) NeedsSince(ctx context.Context) (since time.Time, err error) {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return since, err
	}
	defer r.turn.Release(1)
	departed, err := r.departed()
	if err != nil {
		return since, err
	}
	var times []time.Time
	for _, node := range departed {
		times = append(times, node.Through)
		for _, id := range node.Except {
			if call, err := r.records.Store.BriefCall(ctx, id); err == nil {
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
	return r.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		dealtWith := idempotency.Delivered{Node: node.Node, Through: node.LastEntry}
		if node.Node == r.records.Store.Node() {
			dealtWith.Through = tx.Now()
		}
		tx.Change.Delivered = &dealtWith
	})
}

// endClaims ends this node's own earlier claims. Another node may only have lost its connection,
// and may still record its answers, so its claims are left to run out. A job goes on in any case,
// and so does a function, unless its lease has run out: rule 4 would not see it until the first sweep.
func (r *Recovery) endClaims(ctx context.Context, node string) error {
	claimedThere := func(call *idempotency.Call) bool {
		if call.IsFunction() {
			return call.Expired(time.Now())
		}
		return call.State.UnderWay() && call.Node == node
	}
	pending := idempotency.Filter{Status: errors.Pending}
	return r.records.ReviseAll(ctx, pending, claimedThere, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case call.IsFunction():
			tx.EndIfExpired(call)
		case node == r.records.Store.Node() && call.State.Claimed():
			tx.Interrupt(call, "the gateway stopped while it was running")
		default:
			call.Lose(idempotency.HungUp, tx.Now())
			tx.Write(call)
		}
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
	for entry, err := range r.records.EntriesOf(ctx, node.Node, node.Through, node.LastEntry.Add(time.Microsecond)) {
		if err != nil {
			return nil, err
		}
		if mattersIfLost(entry) {
			ids[entry.Call] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), nil
}

// mattersIfLost reports whether an entry is of an answer that must not be taken for delivered.
func mattersIfLost(entry *ledger.Entry) bool {
	code := errors.Code(entry.Code)
	isAnswer := entry.Kind == ledger.Ended || entry.Kind == ledger.Replayed || code == errors.CheckFirst
	return isAnswer && delivery.MattersIfLost(errors.SideEffect(entry.SideEffect), code) || entry.Kind == ledger.Held
}

func (r *Recovery) loseAnswer(ctx context.Context, id string) error {
	call, err := r.records.Store.BriefCall(ctx, id)
	switch {
	case errors.Is(err, idempotency.ErrNotFound):
		return nil
	case err != nil:
		return idempotency.Unavailable(err)
	case call.Code == errors.CheckFirst:
		return delivery.WithdrawCheckFirst(ctx, r.records, call)
	case !call.Guarded():
		return nil
	}
	_, err = r.records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		if call.Loss == idempotency.NotLost || call.ForApproval() {
			call.Lose(idempotency.HungUp, tx.Now())
			tx.Write(call)
		}
	})
	return err
}
