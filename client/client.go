// Package client calls a toolgate server from Go.
//
// It sends each request once, and never again by itself. An error from [Client.Call] is a fault of
// the program or of the connection; whatever the model should read comes as a [Call]. After an error
// it is safe to call again under the same [Key].
//
// [Guard] protects a function of the program's own.
package client

import (
	"context"
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Call is how a call ended, or that it has not yet.
type Call = toolgatev1.Call

// The values of a call's Next.
const (
	Continue = toolgatev1.Verdict_VERDICT_CONTINUE
	Retry    = toolgatev1.Verdict_VERDICT_RETRY
	Replan   = toolgatev1.Verdict_VERDICT_REPLAN
	Waiting  = toolgatev1.Verdict_VERDICT_WAIT
	Stop     = toolgatev1.Verdict_VERDICT_STOP
)

// Client has every method of the API. Errors carry a gRPC status, over REST too.
// It is safe for concurrent use.
type Client struct {
	toolgatev1.CallServiceClient
	toolgatev1.ToolServiceClient
	toolgatev1.RunServiceClient
	toolgatev1.TurnServiceClient
	toolgatev1.LedgerServiceClient
	toolgatev1.AdminServiceClient
}

// New returns a client that speaks REST to an address such as "http://127.0.0.1:7420".
func New(address, token string) (*Client, error) { return NewTLS(address, token, nil) }

// NewTLS is New for a server that has a private CA, or wants a client certificate.
func NewTLS(address, token string, config *tls.Config) (*Client, error) {
	conn, err := newRESTConn(address, token, config)
	if err != nil {
		return nil, err
	}
	return over(conn), nil
}

// NewGRPC returns a client that speaks gRPC over conn.
func NewGRPC(conn grpc.ClientConnInterface, token string) *Client {
	return over(bearerConn{conn, token})
}

func over(conn grpc.ClientConnInterface) *Client {
	return &Client{
		toolgatev1.NewCallServiceClient(conn), toolgatev1.NewToolServiceClient(conn),
		toolgatev1.NewRunServiceClient(conn), toolgatev1.NewTurnServiceClient(conn),
		toolgatev1.NewLedgerServiceClient(conn), toolgatev1.NewAdminServiceClient(conn),
	}
}

// Call runs a tool. Its arguments are a JSON object, or whatever the model wrote in its place.
func (c *Client) Call(ctx context.Context, tool, arguments string, options ...Option) (*Call, error) {
	request, err := newRequest(tool, arguments, options)
	if err != nil {
		return nil, err
	}
	response, err := c.CallTool(ctx, request)
	return response.GetCall(), err
}

func newRequest(tool, arguments string, options []Option) (*toolgatev1.CallToolRequest, error) {
	request := &toolgatev1.CallToolRequest{Tool: tool, Arguments: arguments}
	for _, option := range options {
		if err := option(request); err != nil {
			return nil, err
		}
	}
	return request, nil
}

// Await returns a call once it is no longer pending. Give it the [User] and the [Run] that are asking.
func (c *Client) Await(ctx context.Context, id string, options ...Option) (*Call, error) {
	asker, err := newRequest("", "", options)
	if err != nil {
		return nil, err
	}
	request := &toolgatev1.GetCallRequest{Id: id, User: asker.User, Run: asker.Run, Wait: durationpb.New(30 * time.Second)}
	for {
		response, err := c.GetCall(ctx, request)
		if response.GetCall().GetStatus() != toolgatev1.Status_STATUS_PENDING {
			return response.GetCall(), err
		}
	}
}
