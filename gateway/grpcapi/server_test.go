package grpcapi_test

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/ledger"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
	"github.com/toolgate/toolgate/tools"
)

const secret = "the-operators-secret"

// buggy is a store that panics when the ledger is read.
type buggy struct{ idempotency.Store }

func (buggy) Entries(context.Context, ledger.Query) (ledger.Page, error) { panic("a bug") }

func newService(t *testing.T) *grpcapi.Service {
	store := e2e.Must(boltstore.Open(filepath.Join(t.TempDir(), "db")))(t)
	token := auth.Token{Principal: auth.Principal{Name: "operator", Role: auth.Operator}, Secret: secret}
	g := e2e.Must(gateway.New(t.Context(), gateway.Options{
		Config: settings.Config{Tokens: []auth.Token{token}}, Store: buggy{store}, Registry: tools.NewRegistry(),
	}))(t)
	t.Cleanup(func() {
		g.Close()
		e2e.Check(t, store.Close())
	})
	return grpcapi.New(g, grpcapi.Options{})
}

func TestTheServiceChecksTokensWithNoDoorInFront(t *testing.T) {
	service := newService(t)
	for authorization, want := range map[string]codes.Code{
		"":                 codes.Unauthenticated,
		"Bearer ":          codes.Unauthenticated,
		"Bearer wrong":     codes.Unauthenticated,
		"Basic " + secret:  codes.Unauthenticated,
		"bearer " + secret: codes.OK,
	} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", authorization))
		if _, err := service.ListTools(ctx, &v1.ListToolsRequest{}); status.Code(err) != want {
			t.Errorf("%q gave the error %v, want %v", authorization, err, want)
		}
	}
}

func TestAPanicFailsOneRequest(t *testing.T) {
	server, listener := grpcapi.NewServer(newService(t), nil), e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := e2e.Must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))(t)
	defer conn.Close()
	c := client.NewGRPC(conn, secret)

	_, unary := c.ListEntries(t.Context(), &v1.ListEntriesRequest{})
	_, streamed := e2e.Must(c.ExportLedger(t.Context(), &v1.ExportLedgerRequest{}))(t).Recv()
	if status.Code(unary) != codes.Internal || status.Code(streamed) != codes.Internal {
		t.Fatalf("got the errors %v and %v", unary, streamed)
	}
	e2e.Must(c.ListHeads(t.Context(), &v1.ListHeadsRequest{}))(t)
}
