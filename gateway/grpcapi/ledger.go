package grpcapi

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/ledger"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
	"github.com/toolgate/toolgate/tools"
)

// entryFilter is what a listing and an export both select by.
type entryFilter interface {
	GetKind() string
	GetActor() string
	GetAgent() string
	GetUser() string
	GetCall() string
	GetTool() string
	GetRun() string
	GetKey() string
	GetStatus() string
	GetCode() string
	GetSideEffect() string
	GetAction() string
	GetToolCallId() string
	GetSince() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
}

// queryOf refuses a misspelt word, whose empty result would read as "it never happened".
func queryOf(f entryFilter) (ledger.Query, error) {
	q := ledger.Query{
		Kind: ledger.Kind(strings.ToLower(f.GetKind())), Status: strings.ToLower(f.GetStatus()),
		Code: strings.ToLower(f.GetCode()), SideEffect: strings.ToLower(f.GetSideEffect()), Action: f.GetAction(),
		Actor: f.GetActor(), Agent: f.GetAgent(), Call: f.GetCall(), Tool: f.GetTool(), Run: f.GetRun(), Key: f.GetKey(),
		User: f.GetUser(), ToolCallID: f.GetToolCallId(), Since: timeOf(f.GetSince()), Until: timeOf(f.GetUntil()),
	}
	err := cmp.Or(
		tools.OneOf("kind", q.Kind, ledger.Kinds()...),
		tools.OneOf("status", q.Status, statuses[1:]...),
		tools.OneOf("side_effect", q.SideEffect, sideEffects[1:]...),
		checkCode(q.Code),
	)
	if err != nil {
		return q, invalid("%v", err)
	}
	return q, nil
}

func checkCode(code string) error {
	return tools.OneOf("code", code, each(errors.Policies(), func(p errors.Policy) string { return string(p.Code) })...)
}

// ListEntries queries the ledger.
func (s *Service) ListEntries(ctx context.Context, r *v1.ListEntriesRequest) (*v1.ListEntriesResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListEntriesResponse, error) {
		query, err := queryOf(r)
		if err != nil {
			return nil, err
		}
		query.NewestFirst, query.PageSize, query.PageToken = r.NewestFirst, int(r.PageSize), r.PageToken
		page, err := s.admin.Entries(ctx, who, query)
		entries := each(page.Entries, entryOf)
		return &v1.ListEntriesResponse{Entries: entries, NextPageToken: page.Next, TailToken: page.Tail}, err
	})
}

func entryOf(e ledger.Entry) *v1.Entry {
	payloads := e.Payloads()
	return &v1.Entry{
		Chain: e.Chain, Seq: e.Seq, Time: timestampOf(e.Time), Kind: string(e.Kind), Actor: e.Actor,
		Agent: e.Agent, User: e.User, Call: e.Call, Tool: e.Tool, Run: e.Run, Key: e.Key, ToolCallId: e.ToolCallID,
		Status: e.Status, SideEffect: e.SideEffect, Next: e.Next, Code: e.Code, ServedBy: e.ServedBy,
		Attempts: int32(e.Attempts), Count: int32(e.Count), Action: e.Action, Reason: e.Reason,
		Arguments: e.Arguments.Text, Result: e.Result.Text, Message: e.Message.Text, Detail: e.Detail.Text,
		Erased: slices.ContainsFunc(payloads[:], (*ledger.Payload).Erased), Prev: e.Prev.String(), Hash: e.Hash.String(),
	}
}

// ListHeads returns a checkpoint.
func (s *Service) ListHeads(ctx context.Context, _ *v1.ListHeadsRequest) (*v1.ListHeadsResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListHeadsResponse, error) {
		heads, err := s.admin.Heads(ctx, who)
		return &v1.ListHeadsResponse{Heads: HeadsOf(heads)}, err
	})
}

// HeadsOf translates a checkpoint.
func HeadsOf(heads []ledger.Head) []*v1.Head {
	return each(heads, func(h ledger.Head) *v1.Head { return &v1.Head{Chain: h.Chain, Seq: h.Seq, Hash: h.Hash.String()} })
}

// ParseHeads undoes HeadsOf.
func ParseHeads(heads []*v1.Head) (checkpoint []ledger.Head, err error) {
	for _, head := range heads {
		hash, err := ledger.ParseDigest(head.Hash)
		if err != nil {
			return nil, invalid("checkpoint: %v", err)
		}
		checkpoint = append(checkpoint, ledger.Head{Chain: head.Chain, Seq: head.Seq, Hash: hash})
	}
	return checkpoint, nil
}

// VerifyLedger checks every chain.
func (s *Service) VerifyLedger(ctx context.Context, r *v1.VerifyLedgerRequest) (*v1.VerifyLedgerResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.VerifyLedgerResponse, error) {
		checkpoint, err := ParseHeads(r.Checkpoint)
		if err != nil {
			return nil, err
		}
		return VerificationOf(s.admin.VerifyLedger(ctx, who, checkpoint))
	})
}

// VerificationOf translates how a verification ended. That the ledger was altered is an answer, not an error.
func VerificationOf(summary ledger.Summary, err error) (*v1.VerifyLedgerResponse, error) {
	if fault, altered := errors.AsType[*ledger.Fault](err); altered {
		return &v1.VerifyLedgerResponse{Fault: fault.Error()}, nil
	}
	return &v1.VerifyLedgerResponse{
		Intact: err == nil, Entries: uint64(summary.Entries), Erased: uint64(summary.Erased),
		Pruned: summary.Pruned, Outdated: HeadsOf(summary.Outdated),
	}, err
}

// EraseUser erases everything of one user's.
func (s *Service) EraseUser(ctx context.Context, r *v1.EraseUserRequest) (*v1.EraseUserResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.EraseUserResponse, error) {
		done, err := s.admin.EraseUser(ctx, who, r.User, r.Reason, r.DryRun)
		return &v1.EraseUserResponse{Erased: int32(done.Erased), Left: int32(done.Left), LeftIds: done.LeftIDs}, err
	})
}

// ExportLedger streams entries as JSON Lines or CSV.
func (s *Service) ExportLedger(r *v1.ExportLedgerRequest, stream grpc.ServerStreamingServer[v1.ExportLedgerResponse]) error {
	send := func(data []byte) error { return stream.Send(&v1.ExportLedgerResponse{Data: data}) }
	return s.streamFile(stream.Context(), send, func(who *auth.Principal, w io.Writer) error {
		query, err := queryOf(r)
		if err != nil {
			return err
		}
		out, err := ledger.NewWriter(r.Format, w)
		if err != nil {
			return invalid("%v", err)
		}
		for entry, err := range s.admin.AllEntries(stream.Context(), who, query) {
			if err == nil {
				err = out.Write(entry)
			}
			if err != nil {
				return err
			}
		}
		return out.Flush()
	})
}
