package grpc

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/grpctest"
)

const refund = `{"order_id":9007199254740993,"amount":500}`

func listen(t *testing.T, address string) net.Listener {
	return e2e.Must(net.Listen("tcp", address))(t)
}

func example(t *testing.T, listener net.Listener, more string) *e2e.Gateway {
	g := e2e.New(t, string(e2e.Must(os.ReadFile("toolgate.yaml"))(t))+more)
	g.Env = []string{"SHOP_ADDRESS=" + listener.Addr().String()}
	return g
}

func shop(_ context.Context, method, _ string, send func(string) error) error {
	if method == "GetOrder" {
		return status.Error(codes.NotFound, "no such order")
	}
	return send(`{"id":"9007199254740993","refunded":500}`)
}

func TestExample(t *testing.T) {
	t.Parallel()
	listener := listen(t, "127.0.0.1:0")
	grpctest.Serve(t, listener, grpctest.Compile(t, "shop.proto"), shop)
	g := example(t, listener, "")
	g.Restart()
	e2e.Contains(t, e2e.Call(t, g.Agent, "failed none replan not_found", "Shop_GetOrder", `{"id":7}`).Message, "no such order")
	e2e.Contains(t, e2e.Call(t, g.Agent, "succeeded done continue", "Shop_Refund", refund).Result, "9007199254740993")
	e2e.Call(t, g.Agent, "refused done replan duplicate", "Shop_Refund", refund)
	e2e.Call(t, g.Agent, "refused none replan unknown_tool", "Shop_DeleteOrder", `{"id":7}`)
}

func TestToolsAppearWhenTheServerComesUp(t *testing.T) {
	t.Parallel()
	listener := listen(t, "127.0.0.1:0")
	g := example(t, listener, "") // it takes connections, and says nothing yet
	g.Restart()
	g.HTTP(e2e.AgentToken, "GET", "/v1/tools/Shop_Refund", "").Is(t, 404)
	grpctest.Serve(t, listener, grpctest.Compile(t, "shop.proto"), shop)
	e2e.Eventually(t, "the tools", func() bool { return g.HTTP(e2e.AgentToken, "GET", "/v1/tools/Shop_Refund", "").Status == 200 })
}

func TestLostReplyHasOneEffect(t *testing.T) {
	t.Parallel()
	var effects atomic.Int32
	listener, file, begun := listen(t, "127.0.0.1:0"), grpctest.Compile(t, "shop.proto"), make(chan struct{})
	server := grpctest.Serve(t, listener, file, func(ctx context.Context, _, _ string, _ func(string) error) error {
		effects.Add(1)
		close(begun)
		<-ctx.Done()
		return nil
	})
	go func() { <-begun; server.Stop() }()
	g := example(t, listener, "    descriptor_set: shop.binpb\n")
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}}
	g.Write("shop.binpb", string(e2e.Must(proto.Marshal(set))(t)))
	g.Restart()
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown", "Shop_Refund", refund, client.Key("k"))
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown replayed", "Shop_Refund", refund, client.Key("k"))
	e2e.Call(t, g.Agent, "refused possible stop outcome_unknown", "Shop_Refund", refund)
	if effects.Load() != 1 {
		t.Fatalf("%d effects", effects.Load())
	}
}
