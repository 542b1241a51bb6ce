package idempotency

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
)

//go:generate go test -run TestDiagram -update

// State is where a call stands. Only the methods in transitions.go change it.
type State uint8

// The states. Their numbers are stored.
const (
	// New has not been decided on, and is never stored.
	New State = iota
	// Awaiting needs an operator's approval. At Due it expires.
	Awaiting
	// Queued may be claimed by any node, from Due on. One that NeedsCaller is claimed by its next caller, whatever Due is.
	Queued
	// Running is claimed by a node, which sends it, or by a caller, which runs its function. At Due the claim runs out.
	Running
	// Resending is Running for a keyed call that was Unknown, so no failure can show that it had no effect.
	Resending
	// Unknown was sent, and no clear answer came. At Due, if that is set, a verify check runs.
	Unknown
	// Succeeded has the tool's result.
	Succeeded
	// Failed was never sent, was rejected, or has the tool's own report. SideEffect says whether it may have done part.
	Failed
	// Refused was stopped by the gateway, which sent nothing.
	Refused
	// Denied was stopped by a person. It keeps its key, and until Due it stops its twins too.
	Denied
	// Following was accepted by its upstream, whose job is still running. At Due any node polls it.
	Following
)

var states = [...]struct {
	name   string
	status errors.Status
}{
	New:       {"[*]", ""},
	Awaiting:  {"awaiting", errors.Pending},
	Queued:    {"queued", errors.Pending},
	Running:   {"running", errors.Pending},
	Resending: {"resending", errors.Pending},
	Unknown:   {"unknown", errors.Unknown},
	Succeeded: {"succeeded", errors.Succeeded},
	Failed:    {"failed", errors.Failed},
	Refused:   {"refused", errors.Refused},
	Denied:    {"denied", errors.Refused},
	Following: {"following", errors.Pending},
}

// Valid reports whether s is one of the states.
func (s State) Valid() bool { return int(s) < len(states) }

func (s State) String() string { return states[s].name }

// Status is the state as the API shows it.
func (s State) Status() errors.Status { return states[s].status }

// Pending reports whether a call in this state has yet to end.
func (s State) Pending() bool { return s.Status() == errors.Pending }

// Claimed reports whether a node owns a call in this state, and may be sending it.
func (s State) Claimed() bool { return s == Running || s == Resending }

// UnderWay reports whether a call in this state is being sent, or its job is running.
func (s State) UnderWay() bool { return s.Claimed() || s == Following }

// InDoubt reports whether an attempt may have taken effect, with no answer to say so.
func (s State) InDoubt() bool { return s == Unknown || s == Resending }

// edge is a legal change of state.
type edge struct {
	from, to State
	cause    string
}

// edges is the whole state machine. A commit may also leave a call in the state that it had.
var edges = []edge{
	{New, Refused, "a key, argument, twin, limit, pause or breaker"},
	{New, Awaiting, "needs approval"},
	{New, Queued, "an escalation"},
	{New, Running, "the intent is on disk"},
	{Awaiting, Queued, "approved"},
	{Awaiting, Denied, "denied"},
	{Awaiting, Refused, "expired"},
	{Queued, Running, "admitted"},
	{Queued, Refused, "can no longer run"},
	{Queued, Denied, "its approval is withdrawn"},
	{Queued, Unknown, "the store was restored"},
	{Running, Succeeded, "the tool answered"},
	{Running, Failed, "never sent, rejected, or the tool's own report"},
	{Running, Unknown, "no clear answer, a crash, or the claim ran out"},
	{Running, Refused, "neither the tool nor a fallback could be tried"},
	{Running, Queued, "an escalation tries again"},
	{Running, Following, "accepted, with a job to follow"},
	{Following, Succeeded, "the job is done"},
	{Following, Failed, "the job failed"},
	{Following, Unknown, "the job did not end in time"},
	{Unknown, Following, "a late reply names a job"},
	{Resending, Following, "accepted, with a job to follow"},
	{Unknown, Resending, "a keyed resend"},
	{Unknown, Succeeded, "a late reply, verify or an operator"},
	{Unknown, Failed, "a late reply, verify or an operator"},
	{Resending, Succeeded, "the tool answered"},
	{Resending, Failed, "a late reply"},
	{Resending, Unknown, "still no clear answer"},
	{Failed, Succeeded, "a late reply overrules"},
	{Denied, Refused, "an operator lifts the denial"},
}

// CheckEdge returns an error unless one commit may take a call from one state to the other.
func CheckEdge(from, to State) error {
	stays := from == to && to != New
	if stays || slices.ContainsFunc(edges, func(e edge) bool { return e.from == from && e.to == to }) {
		return nil
	}
	return fmt.Errorf("a call can't go from %s to %s", from, to)
}

// Diagram draws the state machine in Mermaid.
func Diagram() string {
	var diagram strings.Builder
	diagram.WriteString("stateDiagram-v2\n")
	for _, e := range edges {
		fmt.Fprintf(&diagram, "    %s --> %s: %s\n", e.from, e.to, e.cause)
	}
	return diagram.String()
}
