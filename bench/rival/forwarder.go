// Package rival holds the servers that one would write in toolgate's place, with no framework.
package rival

import (
	"context"
	"net"

	"google.golang.org/grpc"

	"github.com/toolgate/toolgate/bench/relay"
	pb "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Servers holds each server by its name.
var Servers = map[string]func(relay.Settings) error{
	"forwarder":         forward,
	"forwarder-grpc":    forwardGRPC,
	"forwarder-mcp":     forwardMCP,
	"forwarder-mcp-mcp": forwardMCPToMCP,
	"handwritten":       handwritten,
}

func forward(s relay.Settings) error {
	tool := s.Tool()
	return s.Serve(func(ctx context.Context, _ string, arguments []byte) ([]byte, error) { return tool(ctx, arguments) })
}

func forwardGRPC(s relay.Settings) error {
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return err
	}
	return GRPCServer(s.Tool()).Serve(listener)
}

// GRPCServer serves a tool as toolgate's CallTool.
func GRPCServer(tool relay.Tool) *grpc.Server {
	server := grpc.NewServer()
	pb.RegisterCallServiceServer(server, callService{tool: tool})
	return server
}

type callService struct {
	pb.UnimplementedCallServiceServer
	tool relay.Tool
}

func (s callService) CallTool(ctx context.Context, request *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	result, err := s.tool(ctx, []byte(request.GetArguments()))
	if err != nil {
		return nil, err
	}
	return &pb.CallToolResponse{Call: &pb.Call{Status: pb.Status_STATUS_SUCCEEDED, Result: string(result)}}, nil
}
