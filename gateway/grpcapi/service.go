// Package grpcapi translates the API's messages for the gateway, and serves them over gRPC.
// REST goes through the same Service, so each method checks the token itself.
package grpcapi

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/turns"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Service implements every service of the API.
type Service struct {
	v1.UnimplementedCallServiceServer
	v1.UnimplementedToolServiceServer
	v1.UnimplementedRunServiceServer
	v1.UnimplementedTurnServiceServer
	v1.UnimplementedLedgerServiceServer
	v1.UnimplementedAdminServiceServer

	gateway   *gateway.Gateway
	admin     *admin.Admin
	turns     *turns.Turns
	functions *gateway.Functions
	options   Options
}

// Options are what the API reports that the gateway does not know.
type Options struct {
	Version string
	// Problems, if set, lists the upstreams that can't be reached and the tools that were left out.
	Problems func() []string
	// ConsoleLink, if set, makes a sign-in link for a principal.
	ConsoleLink func(context.Context, *auth.Principal) (path string, expires time.Time, err error)
}

// New returns the API of a gateway.
func New(g *gateway.Gateway, options Options) *Service {
	s := &Service{gateway: g, admin: admin.New(g), turns: turns.New(g), options: options}
	s.functions = gateway.NewFunctions(g)
	s.admin.Problems = options.Problems
	return s
}

// serve runs a method for whoever has the request's token. It drops the response if there is an error.
func serve[R any](ctx context.Context, s *Service, method func(who *auth.Principal) (*R, error)) (*R, error) {
	return serveFor(ctx, s, "", method)
}

// serveFor is serve for a request with a field that may name a user.
func serveFor[R any](ctx context.Context, s *Service, user string, method func(who *auth.Principal) (*R, error)) (*R, error) {
	c, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	who, err := c.actingFor(user)
	if err != nil {
		return nil, err
	}
	response, err := method(who)
	if err != nil {
		return nil, StatusOf(err)
	}
	return response, nil
}
