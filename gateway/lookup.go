package gateway

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/idempotency"
)

// Find returns a call that the principal may see. To it, the others do not exist.
func (g *Gateway) Find(ctx context.Context, who *auth.Principal, id string) (*idempotency.Call, error) {
	call, err := g.findBrief(ctx, who, id)
	if err != nil {
		return nil, err
	}
	room := g.memory.NewRoom(who.Name)
	defer room.Leave()
	return room.Read(ctx, g.records.Store, call)
}

func (g *Gateway) findBrief(ctx context.Context, who *auth.Principal, id string) (*idempotency.Call, error) {
	if who == nil {
		return nil, errors.ErrUnauthenticated
	}
	if _, ok := idempotency.ParseID(id); !ok {
		return nil, noSuchCall(g.records.Secrets, id)
	}
	call, err := g.records.Store.BriefCall(ctx, id)
	if errors.Is(err, idempotency.ErrNotFound) { // a read's claim may not be on disk yet
		err = g.records.Decide(idempotency.Scope{Call: id}, func(tx *txn.Tx) { call = tx.Call(id) })
	} else {
		err = idempotency.Unavailable(err)
	}
	if err == nil && (call == nil || !g.records.Settings.Current().ViewOf(who).Call(call)) {
		return nil, noSuchCall(g.records.Secrets, id)
	}
	return call, err
}

func noSuchCall(secrets *redact.Secrets, id string) error {
	return fmt.Errorf("%w: no call has the id %q", errors.ErrNotFound, label.Text(secrets, id, MaxLabel))
}

// Lookup asks for one call.
type Lookup struct {
	ID string
	// Run is the asker's, which then knows of the call as if it had made it.
	Run string
	// Wait is how long to wait if the call is pending.
	Wait time.Duration
	// OnlyViews means that the answer is not for the agent, as on a page of the console. If it is lost, it stays so.
	OnlyViews bool
}

// GetCall returns one call with its whole result. If the call's own caller asks, it has then had its answer.
func (g *Gateway) GetCall(ctx context.Context, who *auth.Principal, lookup Lookup) (Answer, error) {
	call, err := g.findBrief(ctx, who, lookup.ID)
	if err != nil {
		return Answer{}, err
	}
	call = g.catchUp(ctx, who, call)
	if call.State.Pending() && lookup.Wait > 0 {
		ticket, err := g.enter(who, call.Tool)
		if err != nil {
			return Answer{}, err
		}
		defer ticket.Leave()
		defer g.background.verifier.FollowWith(ctx, call, credentialsFor(call, who))()
		waiter := g.records.Waiters.Add(call, waiters.Onlooker, nil)
		call, err = g.await(ctx, waiter, call, deadlineAfter(&lookup.Wait))
		if err != nil {
			return Answer{}, err
		}
	}
	room := g.memory.NewRoom(who.Name)
	defer room.Leave()
	call, err = room.Read(ctx, g.records.Store, call)
	if err != nil {
		return Answer{}, err
	}
	if who.Owns(call.Agent, call.User) && !lookup.OnlyViews {
		g.deliveries.Fetched(ctx, call, lookup.Run)
	}
	answer := g.RecordFor(who, call)
	answer.Warning = cmp.Or(g.budgetWarning(who, call), answer.Warning)
	return answer, nil
}

// LoseAnswer records that the answer which Call returned has nobody to go to.
func (g *Gateway) LoseAnswer(ctx context.Context, who *auth.Principal, id string) {
	call, err := g.findBrief(ctx, who, id)
	switch {
	case err != nil:
	case call.Code == errors.CheckFirst:
		err = delivery.WithdrawCheckFirst(ctx, g.records, call)
	default:
		err = g.deliveries.Lose(call, idempotency.HungUp)
	}
	g.records.LogError("recording that an answer was lost", err)
}
