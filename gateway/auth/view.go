package auth

import (
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// View is the part of what is stored that exists for one principal. Nobody can change what they can't see.
type View struct {
	Who *Principal
	// FormerNames returns the names that the principal's tools had before, which their older calls still have.
	FormerNames func() []string
}

// Tool reports whether what is stored under a tool's name is within the principal's tools.
// read_result is within no list, since it pages through the results of all.
func (v View) Tool(name string) bool {
	if !v.Who.Bounded() {
		return true
	}
	if name == "" || name == tools.ReadResult {
		return false
	}
	return tools.Match(v.Who.Tools, name) || slices.Contains(v.FormerNames(), name)
}

// Call reports whether the principal sees a call.
func (v View) Call(call *idempotency.Call) bool {
	if v.Who.Owns(call.Agent, call.User) {
		// A page may be of another tool's result, read by a wider token of the same name.
		return v.Tool(call.Tool) || ReachedNoTool(call) && call.Tool != tools.ReadResult
	}
	return v.Who.MayAudit() == nil && v.byOthers(call.Agent, call.Tool)
}

// ReachedNoTool reports whether a call concerns no upstream, and so is outside nobody's tools.
func ReachedNoTool(call *idempotency.Call) bool {
	return call.Tool == tools.ReadResult || call.Code == errors.UnknownTool && call.Held.Token == ""
}

// byOthers keeps the gateway's own calls from a bounded principal: its checks and escalations quote calls to any tool.
func (v View) byOthers(agent, tool string) bool {
	return !v.Who.Bounded() || agent != Self.Name && v.Tool(tool)
}

// Entry reports whether a principal who may audit sees an entry.
// Of those that name no one tool, a bounded principal sees its own actions, and the pausing of all tools.
func (v View) Entry(entry *ledger.Entry) bool {
	ownAction := entry.Tool == "" && entry.Actor == v.Who.Actor()
	ofAllTools := entry.Tool == "*" && entry.Call == ""
	return ownAction || ofAllTools || v.byOthers(entry.Agent, entry.Tool)
}

// Run returns a run without the counters and the stops of other tools.
func (v View) Run(run *runs.Run) *runs.Run {
	if !v.Who.Bounded() {
		return run
	}
	seen := run.Clone()
	seen.Tools = slices.DeleteFunc(seen.Tools, func(counts runs.ToolCounts) bool { return !v.Tool(counts.Tool) })
	seen.Stops = slices.DeleteFunc(seen.Stops, func(stop runs.Stop) bool { return !v.Stop(stop) })
	if !v.RunTotals(run) {
		seen.Calls, seen.Failures = 0, runs.Streak{}
	}
	return seen
}

// RunTotals reports whether the principal sees a run's counts across all tools. Its own run's limits are held against those.
func (v View) RunTotals(run *runs.Run) bool {
	return !v.Who.Bounded() || v.Who.Owns(run.Agent, run.User)
}

// Stop reports whether a stop covers any of the principal's tools.
func (v View) Stop(stop runs.Stop) bool { return stop.Tool == "" || v.Tool(stop.Tool) }
