package grpcapi

import (
	"context"
	"net/http"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// BeginCall asks for leave to run a function.
func (s *Service) BeginCall(ctx context.Context, r *v1.BeginCallRequest) (*v1.BeginCallResponse, error) {
	c, err := s.callContext(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Tool == "" {
		return nil, invalid("tool is required")
	}
	begin := gateway.Begin{Lease: r.Lease, Definition: unlessNull(r.Definition), Request: gateway.Request{
		Tool: r.Tool, Arguments: r.Arguments, Key: c.key, Run: c.run, ToolCallID: r.ToolCallId,
		RepeatOf: r.RepeatOf, Wait: waitOf(r.Wait), TraceParent: c.traceParent,
	}}
	begin.Process, begin.ModelArguments, begin.CallerLeft = r.Process, r.ModelArguments, r.CallerLeft
	answer, err := s.functions.Begin(ctx, c.who, begin)
	if err != nil {
		return nil, StatusOf(err)
	}
	call := callOf(answer)
	call.Arguments = answer.Arguments
	return &v1.BeginCallResponse{Call: call}, nil
}

// ExtendCall renews a lease.
func (s *Service) ExtendCall(ctx context.Context, r *v1.ExtendCallRequest) (*v1.ExtendCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ExtendCallResponse, error) {
		answer, err := s.functions.Extend(ctx, who, r.Id, r.Lease, r.CallerLeft)
		return &v1.ExtendCallResponse{Call: callOf(answer)}, err
	})
}

// FinishCall records how a function ended.
func (s *Service) FinishCall(ctx context.Context, r *v1.FinishCallRequest) (*v1.FinishCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.FinishCallResponse, error) {
		finish := gateway.Finish{
			ID: r.Id, Lease: r.Lease, Attempt: 1, Result: r.Result, Suspended: r.Suspended, CallerLeft: r.CallerLeft,
		}
		if r.Attempt != nil {
			finish.Attempt = int(*r.Attempt)
		}
		if r.Error != nil {
			if r.Error.SideEffect == v1.SideEffect_SIDE_EFFECT_DONE {
				return nil, invalid("error.side_effect is none or possible; a function that did its work gives a result")
			}
			finish.Error = functionErrorOf(r.Error)
		}
		if r.Error != nil || r.Suspended { // programs write null for each field that they don't set
			finish.Result = unlessNull(r.Result)
		}
		answer, err := s.functions.Finish(ctx, who, finish)
		return &v1.FinishCallResponse{Call: callOf(answer)}, err
	})
}

func functionErrorOf(e *v1.FunctionError) *gateway.FunctionError {
	header := make(http.Header, len(e.Headers))
	for name, value := range e.Headers {
		header.Add(name, value)
	}
	return &gateway.FunctionError{
		Message: e.Message, Kind: gateway.Breakage(e.Kind), Status: int(e.Status), Header: header, Body: e.Body,
		NotApplied: e.SideEffect == v1.SideEffect_SIDE_EFFECT_NONE,
	}
}

func unlessNull(json string) string {
	if json == "null" {
		return ""
	}
	return json
}
