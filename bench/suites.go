package main

import (
	"context"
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

var usualSuites = []string{"calls", "mcp", "postgres"}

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
		enter("toolgate-mcp-mcp", configured(`mcp_servers: {shop: {url: "<up>/mcp"}}`), writesOnceListed(overMCP), "forwarder-mcp-mcp"),
		enter("forwarder-mcp-mcp", rig.Server{Name: "forwarder-mcp-mcp", Route: "/mcp"}.Lay, writes(overMCP)),
	}},
	"postgres": {callers: []int{64}, entrants: []entrant{
		enter("toolgate-postgres", rig.Toolgate{Config: rig.OneTool, Postgres: true}.Lay, writes(overREST), "handwritten"),
		enter("handwritten", handwritten, writes(overREST)),
	}},
}
