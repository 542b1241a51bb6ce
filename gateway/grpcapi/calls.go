package grpcapi

import (
	"context"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// CallTool runs one call.
func (s *Service) CallTool(ctx context.Context, r *v1.CallToolRequest) (*v1.CallToolResponse, error) {
	c, err := s.callContext(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Tool == "" {
		return nil, invalid("tool is required")
	}
	answer, err := s.gateway.Call(ctx, c.who, gateway.Request{
		Tool: r.Tool, Arguments: r.Arguments, Key: c.key, Run: c.run, ToolCallID: r.ToolCallId,
		RepeatOf: r.RepeatOf, Wait: waitOf(r.Wait), TraceParent: c.traceParent,
	})
	if err != nil {
		return nil, StatusOf(err)
	}
	return &v1.CallToolResponse{Call: callOf(answer)}, nil
}

// CallBatch runs several calls.
func (s *Service) CallBatch(ctx context.Context, r *v1.CallBatchRequest) (*v1.CallBatchResponse, error) {
	c, err := s.callContext(ctx, r)
	if err != nil {
		return nil, err
	}
	if len(r.Calls) > gateway.MaxBatch { // Checked here, since the translation below costs memory for each call.
		return nil, invalid("a batch holds at most %d calls", gateway.MaxBatch)
	}
	requests := each(r.Calls, func(call *v1.BatchCall) gateway.Request {
		return gateway.Request{
			Tool: call.Tool, Arguments: call.Arguments, Key: call.IdempotencyKey, ToolCallID: call.ToolCallId,
			RepeatOf: call.RepeatOf, Optional: call.Optional, TraceParent: c.traceParent,
		}
	})
	batch, err := s.gateway.Batch(ctx, c.who, gateway.Batch{
		Calls: requests, Key: c.key, Run: c.run, Wait: waitOf(r.Wait), StopOnFailure: r.StopOnFailure,
	})
	if err != nil {
		return nil, StatusOf(err)
	}
	calls := each(batch.Calls, callOf)
	return &v1.CallBatchResponse{Calls: calls, Next: verdicts.value(batch.Next), Summary: batch.Summary}, nil
}

// PreviewCall shows what a call would send.
func (s *Service) PreviewCall(ctx context.Context, r *v1.PreviewCallRequest) (*v1.PreviewCallResponse, error) {
	c, err := s.callContext(ctx, r)
	if err != nil {
		return nil, err
	}
	p, err := s.gateway.Preview(ctx, c.who, gateway.Request{Tool: r.Tool, Arguments: r.Arguments, Run: c.run})
	if err != nil {
		return nil, StatusOf(err)
	}
	if p.Refusal != nil {
		return &v1.PreviewCallResponse{Refusal: callOf(*p.Refusal)}, nil
	}
	return &v1.PreviewCallResponse{
		Request: p.Request, Arguments: p.Arguments, Repairs: p.Repairs, NeedsApproval: p.NeedsApproval,
	}, nil
}

// GetCall returns one call.
func (s *Service) GetCall(ctx context.Context, r *v1.GetCallRequest) (*v1.GetCallResponse, error) {
	c, err := s.callContext(ctx, r)
	if err != nil {
		return nil, err
	}
	answer, err := s.gateway.GetCall(ctx, c.who, gateway.Lookup{ID: r.Id, Run: c.run, Wait: r.Wait.AsDuration()})
	if err != nil {
		return nil, StatusOf(err)
	}
	return &v1.GetCallResponse{Call: recordOf(answer)}, nil
}

// ListCalls lists calls.
func (s *Service) ListCalls(ctx context.Context, r *v1.ListCallsRequest) (*v1.ListCallsResponse, error) {
	return serveFor(ctx, s, r.User, func(who *auth.Principal) (*v1.ListCallsResponse, error) {
		if err := checkCode(r.Code); err != nil {
			return nil, invalid("%v", err)
		}
		page, err := s.admin.SearchCalls(ctx, who, r.Text, idempotency.Filter{
			Agent: r.Agent, Tool: r.Tool, Run: r.Run, Key: r.Key, Status: statuses.term(r.Status), Code: errors.Code(r.Code),
			Since: timeOf(r.Since), Until: timeOf(r.Until), PageSize: int(r.PageSize), PageToken: r.PageToken,
		})
		return &v1.ListCallsResponse{
			Calls: each(page.Items, recordOf), NextPageToken: page.Next, SearchedTo: timestampOf(page.SearchedTo),
		}, err
	})
}

// ResolveCall settles an unknown call.
func (s *Service) ResolveCall(ctx context.Context, r *v1.ResolveCallRequest) (*v1.ResolveCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ResolveCallResponse, error) {
		if r.Applied == nil { // A default of false would free the key of a call that may have taken effect.
			return nil, invalid("applied is required: true if the call took effect, false if it did not")
		}
		resolution := admin.Resolution{ID: r.Id, Applied: *r.Applied, Result: r.Result, Reason: r.Reason, DryRun: r.DryRun}
		if resolution.Result == "null" {
			resolution.Result = ""
		}
		answer, changed, err := s.admin.Resolve(ctx, who, resolution)
		return &v1.ResolveCallResponse{Call: recordOf(answer), Changed: changed}, err
	})
}

// ReconcileCall checks on an unknown call now.
func (s *Service) ReconcileCall(ctx context.Context, r *v1.ReconcileCallRequest) (*v1.ReconcileCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ReconcileCallResponse, error) {
		answer, err := s.admin.Reconcile(ctx, who, r.Id, r.Reason)
		return &v1.ReconcileCallResponse{Call: recordOf(answer)}, err
	})
}

// CancelCall withdraws a queued call, or stops a running one.
func (s *Service) CancelCall(ctx context.Context, r *v1.CancelCallRequest) (*v1.CancelCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.CancelCallResponse, error) {
		answer, err := s.gateway.Cancel(ctx, who, r.Id, r.Reason)
		return &v1.CancelCallResponse{Call: recordOf(answer)}, err
	})
}

// ApproveCall lets a call run.
func (s *Service) ApproveCall(ctx context.Context, r *v1.ApproveCallRequest) (*v1.ApproveCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ApproveCallResponse, error) {
		answer, _, err := s.admin.Approve(ctx, who, r.Id, r.Reason)
		return &v1.ApproveCallResponse{Call: recordOf(answer)}, err
	})
}

// DenyCall refuses a call that awaits approval.
func (s *Service) DenyCall(ctx context.Context, r *v1.DenyCallRequest) (*v1.DenyCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.DenyCallResponse, error) {
		answer, _, err := s.admin.Deny(ctx, who, r.Id, r.Reason)
		return &v1.DenyCallResponse{Call: recordOf(answer)}, err
	})
}

// LiftDenial takes a denial back.
func (s *Service) LiftDenial(ctx context.Context, r *v1.LiftDenialRequest) (*v1.LiftDenialResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.LiftDenialResponse, error) {
		answer, err := s.admin.LiftDenial(ctx, who, r.Id, r.Reason)
		return &v1.LiftDenialResponse{Call: recordOf(answer)}, err
	})
}

// AcknowledgeCall records that a contradiction has been dealt with.
func (s *Service) AcknowledgeCall(ctx context.Context, r *v1.AcknowledgeCallRequest) (*v1.AcknowledgeCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.AcknowledgeCallResponse, error) {
		return &v1.AcknowledgeCallResponse{}, s.admin.Acknowledge(ctx, who, r.Id, r.Reason)
	})
}

// EraseCall erases a call's payloads.
func (s *Service) EraseCall(ctx context.Context, r *v1.EraseCallRequest) (*v1.EraseCallResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.EraseCallResponse, error) {
		return &v1.EraseCallResponse{}, s.admin.Erase(ctx, who, r.Id, r.Reason)
	})
}
