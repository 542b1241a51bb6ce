package restapi_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/gateway/restapi"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// faulty admits everyone, and fails in ways that the real service can't be made to.
type faulty struct{ *grpcapi.Service }

func (faulty) Admit(ctx context.Context, _ grpcapi.Headers) (context.Context, error) { return ctx, nil }

func (faulty) CallTool(_ context.Context, request *v1.CallToolRequest) (*v1.CallToolResponse, error) {
	if request.Tool == "panic" {
		panic("a private detail")
	}
	return &v1.CallToolResponse{Call: &v1.Call{
		Id: "c_0123456789abcdefghjkmnpq", Tool: request.Tool, Result: request.Arguments, Attempts: 1,
		Status: v1.Status_STATUS_SUCCEEDED, SideEffect: v1.SideEffect_SIDE_EFFECT_DONE, Next: v1.Verdict_VERDICT_CONTINUE,
	}}, nil
}

func (faulty) Backup(request *v1.BackupRequest, stream grpc.ServerStreamingServer[v1.BackupResponse]) error {
	if err := stream.Send(&v1.BackupResponse{Data: make([]byte, 100_000)}); err != nil {
		return err
	}
	if request.Reason == "panic" {
		panic("half-way")
	}
	return errors.New("half-way")
}

func newHandler(t testing.TB) http.Handler {
	handler, err := restapi.New(faulty{})
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func connect(t *testing.T) *client.Client {
	server := httptest.NewServer(newHandler(t))
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, "any")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAPanicFailsOneRequest(t *testing.T) {
	c := connect(t)
	if _, err := c.Call(t.Context(), "panic", "{}"); status.Code(err) != codes.Internal || strings.Contains(err.Error(), "private") {
		t.Fatalf("got the error %v", err)
	}
	if _, err := c.Call(t.Context(), "refund", "{}"); err != nil {
		t.Fatal(err)
	}
}

func TestHalfAFileIsAnError(t *testing.T) {
	for _, reason := range []string{"error", "panic"} {
		stream, err := connect(t).Backup(t.Context(), &v1.BackupRequest{Reason: reason})
		if err != nil {
			t.Fatal(err)
		}
		if err := client.Save(io.Discard, stream); status.Code(err) != codes.Unavailable {
			t.Errorf("a stream cut by %s gave the error %v", reason, err)
		}
	}
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(status int)      { panic(status) }

// BenchmarkCall is all that REST adds to a call, apart from net/http.
func BenchmarkCall(b *testing.B) {
	const text = `{"tool":"refund","arguments":{"order_id":"o_1","amount":500},"run":"ticket-12","tool_call_id":"call_9"}`
	handler, body, w := newHandler(b), strings.NewReader(text), discard{http.Header{}}
	request := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/v1/calls", body)
	request.Header = http.Header{"Authorization": {"Bearer any"}, "Content-Type": {"application/json"}, "Idempotency-Key": {"return-8841"}, "User-Agent": {"bench"}}
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(text)
		handler.ServeHTTP(w, request)
	}
}
