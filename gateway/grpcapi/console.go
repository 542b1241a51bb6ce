package grpcapi

import (
	"context"

	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// CreateConsoleLink makes a link that signs a browser in as the request's token.
func (s *Service) CreateConsoleLink(ctx context.Context, r *v1.CreateConsoleLinkRequest) (*v1.CreateConsoleLinkResponse, error) {
	c, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	if s.options.ConsoleLink == nil {
		return s.UnimplementedAdminServiceServer.CreateConsoleLink(ctx, r)
	}
	path, expires, err := s.options.ConsoleLink(Bearer(c.headers.Authorization))
	if err != nil {
		return nil, statusOf(err)
	}
	return &v1.CreateConsoleLinkResponse{Path: path, Expires: timestampOf(expires)}, nil
}

// StatusOf gives a gateway's error the status that the API answers it with.
func StatusOf(err error) error { return statusOf(err) }
