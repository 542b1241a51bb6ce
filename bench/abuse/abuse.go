package abuse

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Abuse goes on until ctx is done. An error means that it did not get to do what it is named for.
type Abuse struct {
	Name string
	Run  func(context.Context, Target) error
}

// Target is a gateway that is ready for abuse.
type Target struct {
	*rig.System
	largeCall string
}

// Prepare stores a large result, for the readers to fetch.
func Prepare(ctx context.Context, s *rig.System) (Target, error) {
	target := Target{System: s}
	call, err := noisy(target).Call(ctx, "large", "{}")
	switch {
	case err != nil:
		return target, fmt.Errorf("making a result to fetch: %w", err)
	case !call.Truncated:
		return target, fmt.Errorf("there is no large result to fetch: %s", call.Message)
	}
	target.largeCall = call.Id
	return target, nil
}

// All has every abuse.
var All = []Abuse{
	{"flood", flood}, {"bombs", bombs}, {"results", results}, {"uploads", stallUploads}, {"readers", stallReaders},
}

func noisy(s Target) *client.Client { return client.NewGRPC(s.Conn, rig.NoisyToken) }

// every starts a job at each tick, and returns the first error that is neither a refusal nor caused by the end.
func every(ctx context.Context, tick time.Duration, job func(n int) error) error {
	ticking, stop := context.WithCancel(ctx)
	defer stop()
	var jobs sync.WaitGroup
	var first error
	var once sync.Once
	for n, next := 0, time.Now(); rig.Sleep(ticking, time.Until(next)) == nil; n, next = n+1, next.Add(tick) {
		jobs.Go(func() {
			if err := job(n); err != nil && !isExpected(ctx, err) {
				once.Do(func() { first = err })
				stop()
			}
		})
	}
	jobs.Wait()
	return first
}

func isExpected(ctx context.Context, err error) bool {
	return ctx.Err() != nil || status.Code(err) == codes.Unavailable
}

// flood sends 2,500 writes a second to a tool that never answers, and waits for each.
func flood(ctx context.Context, s Target) error {
	c := noisy(s)
	return every(ctx, 400*time.Microsecond, func(n int) error {
		call, err := c.Call(ctx, "hung", fmt.Sprintf(`{"n":%d}`, n))
		if err == nil {
			return fmt.Errorf("a call to the hung tool was answered: %s", call.Message)
		}
		return err
	})
}

// bombs sends a batch of 32 reads each second, whose replies are 32 KB of gzip that unpacks to 33 MB.
func bombs(ctx context.Context, s Target) error {
	var batch v1.CallBatchRequest
	for range 32 {
		batch.Calls = append(batch.Calls, &v1.BatchCall{Tool: "bomb"})
	}
	return every(ctx, time.Second, func(int) error {
		_, err := noisy(s).CallBatch(ctx, &batch)
		return err
	})
}

// results asks for ten results of 32 MB a second.
func results(ctx context.Context, s Target) error {
	return every(ctx, 100*time.Millisecond, func(int) error {
		_, err := noisy(s).Call(ctx, "large", "{}")
		return err
	})
}

// stallUploads begins 50 requests of 4 MB a second, and sends a quarter of each.
func stallUploads(ctx context.Context, s Target) error {
	start := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", gateway.MaxRequest, strings.Repeat(" ", gateway.MaxRequest/4))
	return every(ctx, 20*time.Millisecond, func(int) error { return stall(ctx, s, "POST /v1/calls", start) })
}

// stallReaders fetches a result of 32 MB five times a second, and reads none of it.
func stallReaders(ctx context.Context, s Target) error {
	return every(ctx, 200*time.Millisecond, func(int) error { return stall(ctx, s, "GET /v1/calls/"+s.largeCall, "\r\n") })
}

// stall sends a request up to the end of rest, and leaves its connection open.
func stall(ctx context.Context, s Target, route, rest string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n", route, rig.NoisyToken)
	if err == nil {
		_, err = io.WriteString(conn, rest)
	}
	return err
}
