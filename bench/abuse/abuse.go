package abuse

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/jsontree"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// abuse is a request that is made again and again, whether or not those before it have ended.
type abuse struct {
	name  string
	every time.Duration
	// request makes the nth. An error means that it did not get to do what it is named for.
	request func(t *target, ctx context.Context, n int) error
}

var all = []abuse{
	{"flood", 400 * time.Microsecond, (*target).callHungTool},
	{"bombs", time.Second, (*target).fetchBombs},
	{"results", 100 * time.Millisecond, (*target).fetchLargeResult},
	{"uploads", 20 * time.Millisecond, (*target).stallUpload},
	{"readers", 200 * time.Millisecond, (*target).stallReader},
	{"values", 200 * time.Millisecond, (*target).sendManyValues},
}

// Names lists the abuses.
func Names() (names []string) {
	for _, a := range all {
		names = append(names, a.name)
	}
	return names
}

// target is a gateway that is ready for abuse.
type target struct {
	httpAddress string
	client      *client.Client
	largeCall   string
	// begun and ended count the requests. One that is refused has ended, and one that stalls has not.
	begun, ended atomic.Int64
}

// prepare stores a large result, for the readers to fetch.
func (t *target) prepare(ctx context.Context) error {
	call, err := t.client.Call(ctx, "large", "{}")
	switch {
	case err != nil:
		return fmt.Errorf("making a result to fetch: %w", err)
	case !call.Truncated:
		return fmt.Errorf("there is no large result to fetch: %s", call.Message)
	}
	t.largeCall = call.Id
	return nil
}

// suffer goes on until ctx is done, or a request fails other than by a refusal.
func (t *target) suffer(ctx context.Context, a abuse) error {
	requests, ticking := errgroup.WithContext(ctx)
	for n, next := 0, time.Now(); rig.Sleep(ticking, time.Until(next)) == nil; n, next = n+1, next.Add(a.every) {
		requests.Go(func() error {
			t.begun.Add(1)
			err := a.request(t, ctx, n)
			if ctx.Err() != nil {
				return nil
			}
			t.ended.Add(1)
			if err != nil && !isRefusal(err) {
				return fmt.Errorf("%s: %w", a.name, err)
			}
			return nil
		})
	}
	return requests.Wait()
}

// isRefusal counts gRPC's way to turn away a large request that has yet to come whole.
func isRefusal(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled
}

// callHungTool sends a write to a tool that never answers, and waits.
func (t *target) callHungTool(ctx context.Context, n int) error {
	call, err := t.client.Call(ctx, "hung", fmt.Sprintf(`{"n":%d}`, n))
	if err == nil {
		return fmt.Errorf("a call to the hung tool was answered: %s", call.Message)
	}
	return err
}

// fetchBombs sends a batch of 32 reads, whose replies are 32 KB of gzip that unpacks to 33 MB.
func (t *target) fetchBombs(ctx context.Context, _ int) error {
	var batch v1.CallBatchRequest
	for range 32 {
		batch.Calls = append(batch.Calls, &v1.BatchCall{Tool: "bomb"})
	}
	_, err := t.client.CallBatch(ctx, &batch)
	return err
}

// fetchLargeResult asks for a result of 32 MB.
func (t *target) fetchLargeResult(ctx context.Context, _ int) error {
	_, err := t.client.Call(ctx, "large", "{}")
	return err
}

// manyValues has as many as arguments may, and none of them is the string that the tool's schema asks for.
var manyValues = `{"names":[` + strings.Repeat("{},", jsontree.MaxValues-3) + `{}]}`

func (t *target) sendManyValues(ctx context.Context, _ int) error {
	_, err := t.client.Call(ctx, "list", manyValues)
	return err
}

var quarterOfUpload = fmt.Sprintf("Content-Length: %d\r\n\r\n%s", gateway.MaxRequest, strings.Repeat(" ", gateway.MaxRequest/4))

// stallUpload begins a request of 4 MB, and sends a quarter of it.
func (t *target) stallUpload(ctx context.Context, _ int) error {
	return t.stall(ctx, "POST /v1/calls", quarterOfUpload)
}

// stallReader fetches a result of 32 MB, and reads none of it.
func (t *target) stallReader(ctx context.Context, _ int) error {
	return t.stall(ctx, "GET /v1/calls/"+t.largeCall, "\r\n")
}

// stall sends a request up to the end of rest, and keeps its connection open until ctx is done.
func (t *target) stall(ctx context.Context, route, rest string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.httpAddress)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n", route, rig.NoisyToken)
	if err == nil {
		_, err = io.WriteString(conn, rest)
	}
	if err == nil {
		<-ctx.Done()
	}
	return err
}
