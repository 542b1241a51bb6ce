package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/toolgate/toolgate/bench/rig"
)

// suite is one table: entrants that are measured side by side.
type suite struct {
	name     string
	callers  []int
	duration time.Duration
	chart    string // a file beside the page
	entrants []entrant
	check    func() error // says why the suite can't be run here, if it is set
}

// entrant is one system under one kind of load.
type entrant struct {
	name     string
	recipe   rig.Recipe
	workload workload
	// beside names the entrants that it is compared with.
	beside []string
	// calls is how many one request holds, if more than one.
	calls int
	// collect tells the upstream's book of effects that happened elsewhere.
	collect func(context.Context, *rig.System) error
}

func (e entrant) String() string { return e.name }

func enter(name string, recipe rig.Recipe, w workload, beside ...string) entrant {
	return entrant{name: name, recipe: recipe, workload: w, beside: beside}
}

func configured(config string) rig.Recipe { return rig.Toolgate{Config: config}.Lay }

var (
	toolgate    = configured(rig.OneTool)
	forwarder   = rig.Server{Name: "forwarder"}.Lay
	handwritten = rig.Server{Name: "handwritten", Postgres: true}.Lay
)

const usualDuration = 1200 * time.Millisecond

var usualSuites = []string{"calls", "replays", "mcp", "postgres"}

var suites = map[string]suite{
	"calls": {callers: []int{1, 16, 64, 256}, entrants: []entrant{
		enter("toolgate", toolgate, writes(overREST), "forwarder", "handwritten"),
		enter("forwarder", forwarder, writes(overREST)),
		enter("handwritten", handwritten, writes(overREST)),
		enter("toolgate-grpc", toolgate, writes(overGRPC), "forwarder-grpc", "handwritten"),
		enter("forwarder-grpc", rig.Server{Name: "forwarder-grpc"}.Lay, writes(overGRPC)),
	}},
	"mcp": {callers: []int{64}, entrants: []entrant{
		enter("toolgate-mcp", toolgate, writes(overMCP), "forwarder-mcp"),
		enter("forwarder-mcp", rig.Server{Name: "forwarder-mcp"}.Lay, writes(overMCP)),
		enter("toolgate-mcp-mcp", configured(`mcp_servers: {shop: {url: "<up>/mcp"}}`),
			writesOnceListed(overMCP), "forwarder-mcp-mcp"),
		enter("forwarder-mcp-mcp", rig.Server{Name: "forwarder-mcp-mcp", Route: "/mcp"}.Lay, writes(overMCP)),
	}},
	"postgres": {callers: []int{64}, entrants: []entrant{
		enter("toolgate-postgres", rig.Toolgate{Config: rig.OneTool, Postgres: true}.Lay,
			writes(overREST), "handwritten"),
		enter("handwritten", handwritten, writes(overREST)),
	}},
	"replays": {callers: []int{1, 16, 64}, entrants: []entrant{
		enter("toolgate", toolgate, replays, "handwritten"),
		enter("handwritten", handwritten, replays),
	}},
	"slow-disk": {callers: []int{1, 16, 64}, check: checkSlowDisk, entrants: []entrant{
		enter("toolgate", toolgate, writes(overREST), "handwritten"),
		enter("handwritten", handwritten, writes(overREST)),
	}},
	"peers": {callers: []int{1, 64, 256}, duration: 1600 * time.Millisecond,
		chart: "benchmarks.svg", entrants: slices.Concat([]entrant{
			enter("toolgate", toolgate, writes(overREST), "forwarder", "handwritten", "dbos", "restate"),
			enter("toolgate-grpc", toolgate, writes(overGRPC), "handwritten", "dbos", "restate"),
			enter("forwarder", forwarder, writes(overREST)),
		}, durablePeers(writes(overREST)))},
	"peer-replays": {callers: []int{64}, entrants: slices.Concat([]entrant{
		enter("toolgate", toolgate, replays, "handwritten", "dbos", "dbos-tuned", "restate", "restate-tuned"),
	}, durablePeers(replays))},
	"paths": {callers: []int{1, 64}, entrants: []entrant{
		enter("write", toolgate, writes(overREST)),
		enter("replay", toolgate, replays, "write"),
		enter("read", configured("tools: {refund: {<<: *refund, effect: read}}"), writes(overREST), "write"),
		enter("refusal", toolgate, refusals, "write"),
		{name: "batch-of-10", recipe: toolgate, workload: batches(10), calls: 10, beside: []string{"write"}},
		enter("among-1700-tools", configured(manyTools(1700)), writes(overREST), "write"),
		enter("grpc-upstream", configured(grpcUpstream), grpcWrites, "write"),
		{
			name: "command", recipe: configured(commandUpstream),
			workload: writes(overREST), collect: commandEffects, beside: []string{"write"},
		},
	}},
	"runs": {callers: []int{4}, entrants: []entrant{
		enter("no-run", toolgate, writes(overREST)),
		enter("10th-call", toolgate, youngRuns, "no-run"),
		enter("10000th-call", configured(rig.OneTool+"runs: {max_calls: 100000000}"), oldRuns, "no-run"),
	}},
	"budgets":          {callers: []int{1, 64}, entrants: budgetEntrants(false)},
	"budgets-postgres": {callers: []int{1, 64}, entrants: budgetEntrants(true)},
	"large": {callers: []int{1, 16}, entrants: []entrant{
		enter("toolgate-1MB-in", toolgate, largeArguments, "forwarder-1MB-in"),
		enter("forwarder-1MB-in", forwarder, largeArguments),
		enter("toolgate-1MB-out", toolgate, largeResults, "forwarder-1MB-out"),
		enter("forwarder-1MB-out", forwarder, largeResults),
	}},
	"listing": {callers: []int{1}, entrants: []entrant{
		enter("1-tool", toolgate, listings(1)),
		enter("1700-tools", configured(manyTools(1700)), listings(1700)),
	}},
	"cli": {callers: []int{1}, entrants: []entrant{
		enter("version", toolgate, cliVersion),
		enter("call", toolgate, cliCall, "version"),
	}},
}

func durablePeers(w workload) []entrant {
	return []entrant{
		enter("handwritten", handwritten, w),
		enter("dbos", rig.DBOS(""), w),
		enter("dbos-tuned", rig.DBOS("tuned"), w),
		enter("restate", rig.Restate(""), w),
		enter("restate-tuned", rig.Restate("tuned"), w),
	}
}

// checkSlowDisk keeps a fast disk's figures out of the slow disk's table.
func checkSlowDisk() error {
	file, err := os.CreateTemp("", "sync")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	for range 10 {
		began := time.Now()
		if err := file.Sync(); err != nil {
			return err
		}
		if time.Since(began) < time.Millisecond {
			return errors.New("a sync takes under a millisecond here: run make bench-slow-disk")
		}
	}
	return nil
}
