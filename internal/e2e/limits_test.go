package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (g *Gateway) saturated() string {
	return strings.Join(Must(g.Operator.GetStatus(g.t.Context(), &v1.GetStatusRequest{}))(g.t).Saturated, "\n")
}

// stallingConn stops reading, or writing, once it has passed so many bytes.
type stallingConn struct {
	net.Conn
	mayRead, mayWrite atomic.Int64
	end               <-chan struct{}
}

func (c *stallingConn) Read(p []byte) (int, error) {
	if c.mayRead.Load() <= 0 {
		<-c.end
	}
	n, err := c.Conn.Read(p)
	c.mayRead.Add(-int64(n))
	return n, err
}

func (c *stallingConn) Write(p []byte) (int, error) {
	if c.mayWrite.Add(-int64(len(p))) <= 0 {
		<-c.end
	}
	return c.Conn.Write(p)
}

// stallingGRPC returns a client with a connection of its own, which stalls until ctx is done.
func (g *Gateway) stallingGRPC(ctx context.Context, mayRead, mayWrite int64) *client.Client {
	dial := func(_ context.Context, address string) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		stalling := &stallingConn{Conn: conn, end: ctx.Done()}
		stalling.mayRead.Store(mayRead)
		stalling.mayWrite.Store(mayWrite)
		return stalling, err
	}
	conn := Must(grpc.NewClient("passthrough:///"+g.GRPC,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial)))(g.t)
	g.t.Cleanup(func() { _ = conn.Close() })
	return client.NewGRPC(conn, AgentToken)
}

func TestStalledReadersMakeWayForOneThatReads(t *testing.T) {
	t.Parallel()
	result := `"` + strings.Repeat("x", 30<<20) + `"`
	for door, stall := range map[string]func(t *testing.T, g *Gateway, id string){
		"REST": func(t *testing.T, g *Gateway, id string) {
			conn := Must(net.Dial("tcp", strings.TrimPrefix(g.URL, "http://")))(t)
			t.Cleanup(func() { _ = conn.Close() })
			fmt.Fprintf(conn, "GET /v1/calls/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", id, AgentToken)
		},
		"gRPC": func(t *testing.T, g *Gateway, id string) {
			c := g.stallingGRPC(t.Context(), 1<<10, 1<<20)
			go func() {
				_, _ = c.GetCall(t.Context(), &v1.GetCallRequest{Id: id}, grpc.MaxCallRecvMsgSize(64<<20))
			}()
		},
	} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			g := Start(t, shop)
			g.Up.On("refunds", Reply(http.StatusOK, result))
			id := Call(t, g.Agent, done, "refund", amount).Id
			for range 5 {
				stall(t, g, id)
			}
			Eventually(t, "a reader to be cut off", func() bool { return strings.Contains(g.saturated(), "yet to be read") })
			fetched := Must(g.OverGRPC(AgentToken).GetCall(t.Context(), &v1.GetCallRequest{Id: id}, grpc.MaxCallRecvMsgSize(64<<20)))(t)
			Equal(t, fetched.Call.Result == result, true)
		})
	}
}

func TestStalledUploadsOverGRPCHaveOnlyTheirTokensShare(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	stalled, release := context.WithCancel(t.Context())
	defer release()
	turn := &v1.RecoverTurnRequest{Format: strings.Repeat(" ", 31<<20)}
	for range 6 {
		c := g.stallingGRPC(stalled, 1<<30, 30<<20)
		go func() { _, _ = c.RecoverTurn(stalled, turn) }()
	}
	Eventually(t, "an upload to be refused", func() bool { return strings.Contains(g.saturated(), "large requests") })
	large := `{"id":"o_1"` + strings.Repeat(" ", 3<<20) + `}`
	Call(t, g.OverGRPC(OtherToken), "succeeded none continue", "get_order", large)
	release()
	Eventually(t, "room", func() bool {
		_, err := g.OverGRPC(AgentToken).RecoverTurn(t.Context(), turn)
		return status.Code(err) == codes.InvalidArgument
	})
}

func TestEachKindOfReplyWaitsForRoomAndArrivesWhole(t *testing.T) {
	t.Parallel()
	const size, calls = 3 << 20, 6 // of unknown length, so that only two have room at once
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	Must(io.WriteString(packer, strings.Repeat("x", size)))(t)
	Check(t, packer.Close())
	g := Start(t, fmt.Sprintf(`tools:
  page: {effect: read, http: {url: "<up>/pages"}}
  print: {effect: read, command: {argv: [sh, -c, "head -c %d /dev/zero | tr '\\0' x"]}}
`, size))
	g.Up.On("pages", Reply(http.StatusOK, packed.String(), "Content-Encoding", "gzip", "Content-Type", "text/plain"))
	var batch v1.CallBatchRequest
	for range calls {
		batch.Calls = append(batch.Calls, &v1.BatchCall{Tool: "page"}, &v1.BatchCall{Tool: "print"})
	}
	for _, call := range Must(g.Agent.CallBatch(t.Context(), &batch))(t).Calls {
		Contains(t, call.Result, fmt.Sprintf("of %d bytes", size))
	}
}
