package gateway

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// Event is something that an operator should hear of. It holds no payload.
type Event = txn.Event

// Observer hears what the gateway does, for metrics and traces.
type Observer interface {
	// Calling is told of a call before it is admitted, and may set its TraceParent.
	// The function that it returns is told how the call was answered.
	Calling(ctx context.Context, who *auth.Principal, request *Request) (answered func(Answer, error))
	// Ended is told once of each call that this node ends or refuses, whether or not a caller is there.
	Ended(Ending)
	// Attempted is told of each attempt. The failure is nil for a success.
	Attempted(tool string, failure *errors.Failure, took time.Duration)
	// Noticed is told of each event once it is committed, and of a breaker that opens or closes by itself.
	Noticed(Event)
}

// Ending is how a call first ended.
type Ending struct {
	// Tool is empty if the call named none that exists.
	Tool   string
	Status errors.Status
	Code   errors.Code
	Next   errors.Verdict
	// Took leaves out any wait for a person.
	Took time.Duration
}

// observeEnding passes over the gateway's own checks and escalations.
func observeEnding(observer Observer, tool string, call *idempotency.Call) {
	if call.Agent == auth.Self.Name {
		return
	}
	ending := Ending{Tool: tool, Status: call.Status(), Code: call.Code, Next: call.Next}
	switch {
	case call.Sent.IsZero():
	case call.DecidedBy != "":
		ending.Took = max(call.Ended.Sub(call.Sent), 0)
	default:
		ending.Took = max(call.Ended.Sub(call.Created), 0)
	}
	observer.Ended(ending)
}

type noObserver struct{}

func (noObserver) Calling(context.Context, *auth.Principal, *Request) func(Answer, error) {
	return func(Answer, error) {}
}
func (noObserver) Ended(Ending)                                     {}
func (noObserver) Attempted(string, *errors.Failure, time.Duration) {}
func (noObserver) Noticed(Event)                                    {}

func breakerEvent(tool string, open bool) Event {
	if open {
		return Event{Event: "breaker_open", Tool: tool}
	}
	return Event{Event: "breaker_closed", Tool: tool}
}

// Point is a named moment in the life of a call.
type Point string

// The points, in order.
const (
	AfterClaim   Point = "after-claim"
	AfterSend    Point = "after-send"
	BeforeRecord Point = "before-record"
	AfterRecord  Point = "after-record"
)

// advice tells the operator when an unknown call holds its tool for everyone whom a token serves.
type advice struct {
	log  *slog.Logger
	last atomic.Pointer[anonymousHold]
}

type anonymousHold struct {
	text string
	ends time.Time
}

func (a *advice) noteAnonymousHold(unknown *idempotency.Call) {
	hold := &anonymousHold{
		text: "an unknown call holds " + unknown.Tool + " for every MCP call by " + unknown.Agent +
			" that names no user or run. " +
			"If that token serves several people, send the header Toolgate-User, so that it holds up only one of them",
		ends: time.Now().Add(idempotency.HoldFor),
	}
	before := a.last.Swap(hold)
	if before == nil || before.text != hold.text || time.Now().After(before.ends) {
		a.log.Warn(hold.text, "call", unknown.ID)
	}
}

func (a *advice) current() []string {
	if hold := a.last.Load(); hold != nil && time.Now().Before(hold.ends) {
		return []string{hold.text}
	}
	return nil
}
