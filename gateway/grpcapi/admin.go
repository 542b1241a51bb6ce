package grpcapi

import (
	"context"
	"io"

	"google.golang.org/grpc"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// GetStatus says how this node is doing.
func (s *Service) GetStatus(ctx context.Context, _ *v1.GetStatusRequest) (*v1.GetStatusResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.GetStatusResponse, error) {
		status, err := s.admin.Status(ctx, who)
		backlog := status.Backlog
		response := &v1.GetStatusResponse{
			Node: status.Node, Version: s.options.Version, Started: timestampOf(status.Started),
			InFlight: int32(status.InFlight), Tools: int32(status.Tools),
			Troubled: each(status.Troubled, s.withHealth), Problems: status.Problems, HistoryLost: status.HistoryLost,
			Contradicted: status.Contradicted,
			Backlog: &v1.Backlog{
				Pending: int32(backlog.Pending), AwaitingApproval: int32(backlog.Awaiting),
				Unknown: int32(backlog.Unknown), OldestUnknown: timestampOf(backlog.OldestUnknown),
			},
		}
		response.Saturated = each(status.Saturated, admin.Saturation.String)
		if space := status.Space; space != nil {
			response.Store = &v1.StoreSpace{SizeBytes: space.Size, FreeBytes: space.Free}
		}
		if status.NotReady != nil {
			response.NotReady = status.NotReady.Error()
		}
		return response, err
	})
}

// CreateToken makes a token.
func (s *Service) CreateToken(ctx context.Context, r *v1.CreateTokenRequest) (*v1.CreateTokenResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.CreateTokenResponse, error) {
		holder := auth.Principal{Name: r.Name, Role: roles.term(r.Role), Expires: timeOf(r.Expires)}
		if len(r.Tools) > 0 {
			holder.Tools = r.Tools
		}
		token, secret, err := s.admin.CreateToken(ctx, who, holder, r.Reason)
		return &v1.CreateTokenResponse{Token: tokenOf(token), Secret: secret}, err
	})
}

// ListTokens lists tokens.
func (s *Service) ListTokens(ctx context.Context, _ *v1.ListTokensRequest) (*v1.ListTokensResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListTokensResponse, error) {
		tokens, err := s.admin.Tokens(ctx, who)
		return &v1.ListTokensResponse{Tokens: each(tokens, tokenOf)}, err
	})
}

func tokenOf(t auth.TokenInfo) *v1.Token {
	return &v1.Token{
		Id: t.TokenID, Name: t.Name, Role: roles.value(t.Role), Source: t.Source, Created: timestampOf(t.Created),
		Tools: t.Tools, AllTools: t.Tools == nil, Expires: timestampOf(t.Expires),
	}
}

// RevokeToken revokes a token.
func (s *Service) RevokeToken(ctx context.Context, r *v1.RevokeTokenRequest) (*v1.RevokeTokenResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.RevokeTokenResponse, error) {
		return &v1.RevokeTokenResponse{}, s.admin.RevokeToken(ctx, who, r.Token, r.Reason)
	})
}

// Backup streams a copy of the store.
func (s *Service) Backup(r *v1.BackupRequest, stream grpc.ServerStreamingServer[v1.BackupResponse]) error {
	send := func(data []byte) error { return stream.Send(&v1.BackupResponse{Data: data}) }
	return s.streamFile(stream.Context(), send, func(who *auth.Principal, w io.Writer) error {
		return s.admin.Backup(stream.Context(), who, w, r.Reason)
	})
}

// CreateConsoleLink makes a link that signs a browser in as the request's token.
func (s *Service) CreateConsoleLink(
	ctx context.Context, r *v1.CreateConsoleLinkRequest,
) (*v1.CreateConsoleLinkResponse, error) {
	c, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	if s.options.ConsoleLink == nil {
		return s.UnimplementedAdminServiceServer.CreateConsoleLink(ctx, r)
	}
	path, expires, err := s.options.ConsoleLink(ctx, c.who)
	if err != nil {
		return nil, StatusOf(err)
	}
	return &v1.CreateConsoleLinkResponse{Path: path, Expires: timestampOf(expires)}, nil
}
