package gateway

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// Call runs one call. Whatever a model should read is in the Answer. An error means that
// this request sent nothing, unless it is ctx's own: a caller who leaves cancels only a read.
func (g *Gateway) Call(ctx context.Context, who *Principal, request Request) (Answer, error) {
	if err := g.mayCall(who, &request); err != nil {
		return Answer{}, err
	}
	if err := g.enter(); err != nil {
		return Answer{}, err
	}
	defer g.leave()
	answer, _, err := g.observe(ctx, who, &request)
	return answer, err
}

// observe answers one request under the observer's eye. The call is the record as it was before its answer was delivered.
func (g *Gateway) observe(ctx context.Context, who *Principal, request *Request) (answer Answer, call *idempotency.Call, err error) {
	if g.observer != nil {
		answered := g.observer.Calling(ctx, who, request)
		defer func() { answered(answer, err) }()
	}
	a := g.newAdmission(who, request)
	if call, err = g.live(ctx, a); err != nil {
		return Answer{}, nil, err
	}
	g.deliver(ctx, call)
	answer = g.answer(call)
	if answer.Replayed = a.replayed; call.Next == errors.Stop && !a.replayed && !a.repeated {
		answer.Handover = g.handoverNote(ctx, call)
	}
	return answer, call, nil
}

// live is the life of a call. It returns the record that answers the request.
// All waiting happens here, outside any decision, and admission then starts again.
func (g *Gateway) live(ctx context.Context, a *admission) (*idempotency.Call, error) {
	defer func() { a.permit.release() }()
	patience := patienceOf(a.request.Wait)
	for ctx.Err() == nil {
		next, call, err := a.admit(ctx)
		if err != nil {
			return nil, err
		}
		switch next {
		case answerNow:
			return call, nil
		case sendIt:
			return g.fly(ctx, a.flight(call), a.request, patience)
		case joinIt:
			// A read's own node cancels it without knowing of callers elsewhere, who then make it again.
			if call, err := a.join(ctx, call, patience); err != nil || !a.replayed || call.Code != errors.Cancelled {
				return call, err
			}
		case resumeIt:
			return g.resume(ctx, a, call, patience)
		case awaitTwin:
			if twin, err := g.watch(ctx, call, patience); err != nil || twin.Status == errors.Pending {
				return twin, err
			}
		case awaitSlot:
			a.awaitSlot(ctx, patience)
		}
		a.catchUp()
	}
	return nil, ctx.Err()
}

// patience is when a caller wants its answer at the latest. The zero value waits until the call ends or needs approval.
type patience struct{ until time.Time }

func patienceOf(wait *time.Duration) patience {
	if wait == nil {
		return patience{}
	}
	return patience{time.Now().Add(*wait)}
}

// over returns a channel that delivers when the patience ends, which is nil if it never does.
func (p patience) over() <-chan time.Time {
	if p.until.IsZero() {
		return nil
	}
	return time.After(time.Until(p.until))
}

// satisfied reports whether a call is an answer even before the patience ends.
func (p patience) satisfied(call *idempotency.Call) bool {
	return call.Status != errors.Pending || call.Stage == idempotency.Awaiting && p.until.IsZero()
}
