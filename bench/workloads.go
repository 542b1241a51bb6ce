package main

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/rig"
)

// workload readies a system for a kind of load, and returns one request of it.
type workload func(ctx context.Context, s *rig.System, callers int) (load.Work, error)

// door picks a way into a system.
type door func(*rig.System) load.Door

func overREST(s *rig.System) load.Door { return s.REST }
func overGRPC(s *rig.System) load.Door { return s.GRPC }
func overMCP(s *rig.System) load.Door  { return s.MCP }

// fresh returns a call that was never made, and should take effect once.
func fresh(s *rig.System) load.Call { return load.Refund(s.Upstream.Open(1), load.UsualSize) }

// newCalls sends a fresh call each time.
func newCalls(s *rig.System, send load.Door) load.Work {
	return func(ctx context.Context, _ int) error { return send.Confirm(ctx, fresh(s)) }
}

func writes(over door) workload {
	return func(_ context.Context, s *rig.System, _ int) (load.Work, error) { return newCalls(s, over(s)), nil }
}

// writesOnceListed waits for toolgate to discover the tool.
func writesOnceListed(over door) workload {
	return func(ctx context.Context, s *rig.System, _ int) (load.Work, error) {
		return newCalls(s, over(s)), awaitTool(ctx, s, "refund")
	}
}

func awaitTool(ctx context.Context, s *rig.System, name string) error {
	return rig.Await(ctx, 20*time.Millisecond, func(ctx context.Context) error {
		return s.Fetch(ctx, http.MethodGet, s.URL+"/v1/tools/"+name, io.Discard)
	})
}
