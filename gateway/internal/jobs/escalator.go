package jobs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

const (
	// Events of one kind get a message each, up to singlesAtOnce and then one every singleEvery. More are a flood.
	singlesAtOnce = 5
	singleEvery   = 6 * time.Second
	// A flood is told once none has come for floodPause, or once it has lasted floodWait.
	floodPause = 3 * time.Second
	floodWait  = 20 * time.Second
	// afterFlood is how long the next events of that kind are then gathered.
	afterFlood = time.Minute
)

// Escalator words the escalations that are being gathered: each by itself, or a flood as one message with a count.
// Each node keeps its own pace, and the commits see to it that an event is counted in one message.
type Escalator struct {
	Records *txn.Runner

	mu    sync.Mutex
	paces map[string]*pace // by the kind of event
}

type pace struct {
	singles *rate.Limiter
	// next is the earliest time for another message.
	next time.Time
}

// gathered is an event, and the call that will tell of it.
type gathered struct {
	call  *idempotency.Call
	event txn.Event
}

// Gather deals with a due escalation that is not worded yet, and with the others of its kind.
func (e *Escalator) Gather(ctx context.Context, due *idempotency.Call) error {
	next, err := e.tell(ctx, txn.EventOf(due).Event)
	wait := time.Until(next)
	if err != nil || wait <= 0 {
		return err
	}
	_, err = e.Records.Revise(due, func(tx *txn.Tx, call *idempotency.Call) {
		if call.IsGathered() {
			call.PutOff(tx.Now().Add(wait))
			tx.Write(call)
		}
	})
	return err
}

// tell words the waiting events of a kind if it is time to, and returns the earliest time for any others.
func (e *Escalator) tell(ctx context.Context, kind string) (next time.Time, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.paceOf(kind)
	if time.Now().Before(p.next) {
		return p.next, nil
	}
	waiting, err := e.waiting(ctx, kind)
	if err != nil || len(waiting) == 0 {
		return p.next, err
	}
	newest, oldest := waiting[0].call.Created, waiting[len(waiting)-1].call.Created
	switch {
	case p.singles.AllowN(time.Now(), len(waiting)):
		err = txn.Each(waiting, func(one gathered) error { return e.tellOne(ctx, one) })
	case time.Since(newest).Abs() < floodPause && time.Since(oldest) < floodWait:
		p.next = time.Now().Add(floodPause)
	case len(waiting) == 1:
		p.next, err = time.Now().Add(afterFlood), e.tellOne(ctx, waiting[0])
	default:
		p.next, err = time.Now().Add(afterFlood), e.tellFlood(waiting)
	}
	return p.next, err
}

func (e *Escalator) paceOf(kind string) *pace {
	if e.paces == nil {
		e.paces = map[string]*pace{}
	}
	if e.paces[kind] == nil {
		e.paces[kind] = &pace{singles: rate.NewLimiter(rate.Every(singleEvery), singlesAtOnce)}
	}
	return e.paces[kind]
}

// waiting lists the gathered events of a kind, newest first.
func (e *Escalator) waiting(ctx context.Context, kind string) (found []gathered, err error) {
	own := idempotency.Filter{Agent: auth.Self.Name, Status: errors.Pending}
	err = e.Records.EachPage(ctx, own, func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if !call.IsGathered() {
				continue
			}
			if event := txn.EventOf(call); event.Event == kind {
				found = append(found, gathered{call, event})
			}
		}
		return nil
	})
	return found, err
}

func (e *Escalator) tellOne(ctx context.Context, one gathered) error {
	summary, err := e.summaryOf(ctx, one.event.Call)
	if err != nil {
		return err
	}
	address := e.Records.Settings.Current().PublicURL
	_, err = e.Records.Revise(one.call, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case !call.IsGathered():
		case summary != "" && isErased(tx.Call(one.event.Call)): // since it was read
			tx.WordEscalation(call, messageOf(one.event, "", address))
		default:
			tx.WordEscalation(call, messageOf(one.event, summary, address))
		}
	})
	return err
}

func isErased(call *idempotency.Call) bool { return call == nil || call.Arguments.Size() == 0 }

// summaryOf reads the call as it is stored, so nothing that is masked or erased there can reach a chat.
func (e *Escalator) summaryOf(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	call, err := e.Records.Store.Call(ctx, id)
	if errors.Is(err, idempotency.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", idempotency.Unavailable(err)
	}
	tool := e.Records.Settings.Current().ToolOfCall(call)
	if tool == nil {
		return "", nil
	}
	return tool.Summarize(call.Arguments.Text), nil
}

// tellFlood ends all the escalations but the oldest, and has that one tell of them all.
// It comes last, so that a crash on the way still leaves a message to send.
func (e *Escalator) tellFlood(waiting []gathered) error {
	var mu sync.Mutex
	merged := map[string]txn.Event{} // by the escalation's id
	carrier := waiting[len(waiting)-1]
	mergeErr := txn.Each(waiting[:len(waiting)-1], func(one gathered) error {
		var mine bool
		_, err := e.Records.Revise(one.call, func(tx *txn.Tx, call *idempotency.Call) {
			mine = call.IsGathered()
			if mine {
				tx.RefuseHeld(call, errors.Report{Code: errors.RateLimited, Cause: "it is counted in one message with others"})
			}
		})
		if mine && err == nil {
			mu.Lock()
			defer mu.Unlock()
			merged[one.call.ID] = one.event
		}
		return err
	})

	events, address := slices.Collect(maps.Values(merged)), e.Records.Settings.Current().PublicURL
	withoutCarrier, withCarrier := messageOfFlood(events, address), messageOfFlood(append(events, carrier.event), address)
	_, err := e.Records.Revise(carrier.call, func(tx *txn.Tx, call *idempotency.Call) {
		switch {
		case call.IsGathered():
			tx.WordEscalation(call, withCarrier)
		case len(events) > 0: // another node has told of the carrier, and of those that it ended
			tx.WordEscalation(nil, withoutCarrier)
		}
	})
	return errors.Join(mergeErr, err)
}
