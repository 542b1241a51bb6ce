package grpcapi

import (
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
	"github.com/toolgate/toolgate/tools"
)

// enum pairs one of the core's terms with its protobuf enum, by the words that both use.
type enum[Term ~string, Value protoEnum] []string

type protoEnum interface {
	~int32
	protoreflect.Enum
}

func newEnum[Term ~string, Value protoEnum]() enum[Term, Value] {
	return restjson.Words(Value(0).Descriptor())
}

func (e enum[Term, Value]) value(term Term) Value {
	return Value(max(0, slices.Index(e, string(term))))
}

// term gives an unknown number as its digits, which match nothing.
func (e enum[Term, Value]) term(value Value) Term {
	if value < 0 || int(value) >= len(e) {
		return Term(strconv.Itoa(int(value)))
	}
	return Term(e[value])
}

var (
	statuses    = newEnum[errors.Status, v1.Status]()
	sideEffects = newEnum[errors.SideEffect, v1.SideEffect]()
	verdicts    = newEnum[errors.Verdict, v1.Verdict]()
	effects     = newEnum[errors.Effect, v1.Effect]()
	roles       = newEnum[auth.Role, v1.Role]()
	breakers    = newEnum[admin.BreakerState, v1.BreakerState]()
)

// callOf translates the answer that a caller gets.
func callOf(a gateway.Answer) *v1.Call {
	return &v1.Call{
		Id: a.ID, Tool: a.Tool, ToolCallId: a.ToolCallID,
		Status: statuses.value(a.Status), SideEffect: sideEffects.value(a.SideEffect), Next: verdicts.value(a.Next),
		Code: string(a.Code), RetryAfter: durationOf(a.RetryAfter), Message: a.Message, Warning: a.Warning,
		Result: a.Result, Truncated: a.Truncated, Replayed: a.Replayed, Attempts: int32(a.Attempts),
		ServedBy: a.ServedBy, Twin: a.Twin, Handover: a.Handover, Erased: a.Erased,
		Headers: tools.ParseHeaders(a.Headers), Text: a.Beside,
		Attempt: int32(a.Attempt), Timeout: durationOf(a.Timeout),
	}
}

// recordOf translates a call that was looked up.
func recordOf(a gateway.Answer) *v1.Call {
	call := callOf(a)
	call.Agent, call.IdempotencyKey, call.Run, call.Arguments = a.Agent, a.Key, a.Run, a.Arguments
	call.Created, call.Ended = timestampOf(a.Created), timestampOf(a.Ended)
	call.User, call.DecidedBy, call.SettledBy, call.DenialStands = a.User, a.DecidedBy, a.SettledBy, a.DenialStands
	return call
}

func each[From, To any](items []From, translate func(From) To) []To {
	translated := make([]To, len(items))
	for i, item := range items {
		translated[i] = translate(item)
	}
	return translated
}

func durationOf(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// waitOf keeps an unset wait apart from a wait of zero.
func waitOf(wait *durationpb.Duration) *time.Duration {
	if wait == nil {
		return nil
	}
	return new(wait.AsDuration())
}

func timestampOf(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
