package txn

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

const (
	// escalationClaims is how often an escalation is tried while it clearly has not been delivered.
	escalationClaims = 10
	// gatherFor is how long an escalation waits to see whether it is the start of a flood.
	gatherFor = time.Second
)

// Event is something that an operator should hear of. It holds no payload.
type Event struct {
	Text  string `json:"text"`
	Event string `json:"event"`
	Agent string `json:"agent"`
	Run   string `json:"run"`
	Tool  string `json:"tool"`
	Call  string `json:"call"`
}

// Message is the arguments of an escalation, before the operator's mapping.
type Message struct {
	Event `json:",inline"`
	// Summary is what the call's tool says of its arguments.
	Summary string `json:"summary"`
	Link    string `json:"link"`
	// Count is how many events it stands for.
	Count int `json:"count"`
}

// EventOf returns the event of an escalation that is being gathered.
func EventOf(call *idempotency.Call) (event Event) {
	_ = json.Unmarshal([]byte(call.Arguments.Text), &event) // escalate wrote it
	return event
}

// StopRun saves a run that has just passed a limit, and asks for a person.
func (tx *Tx) StopRun(run *runs.Run, stop *runs.Stop) {
	tx.Change.Run = run
	text := fmt.Sprintf("Run %s of %s was stopped: %s. See `toolgate runs show`.",
		redact.QuoteUntrusted(run.Name, 80), run.Agent, stop.Reason)
	tx.escalate(Event{Event: "stop", Agent: run.Agent, Run: run.Name, Tool: stop.Tool, Text: text})
}

// Escalate asks for a person to look at a call.
func (tx *Tx) Escalate(event string, call *idempotency.Call, text string) {
	tx.escalate(Event{Event: event, Agent: call.Agent, Run: call.Run, Tool: call.Tool, Call: call.ID, Text: text})
}

// Escalates reports whether the change asks for a person.
func (tx *Tx) Escalates() bool { return len(tx.events) > 0 }

// escalate queues a call to the escalation tool in the same commit as its cause, so that neither is lost without the other.
func (tx *Tx) escalate(event Event) {
	tx.events = append(tx.events, event)
	target := tx.runner.Settings.Current().Escalation
	if target == nil || event.Agent == auth.Self.Name {
		return
	}
	arguments, _ := json.Marshal(event, jsontext.AllowInvalidUTF8(true)) // strings can't fail
	call := tx.newEscalation(target.Tool, event.Event, string(arguments))
	call.Gather(tx.now.Add(gatherFor))
}

// newEscalation queues a call to the escalation tool.
func (tx *Tx) newEscalation(tool, kind, arguments string) *idempotency.Call {
	call := &idempotency.Call{
		ID: idempotency.NewID(tx.now), Agent: auth.Self.Name, Tool: tool, Created: tx.now,
		Arguments: tx.runner.Payload(arguments),
	}
	call.Queue(tx.now)
	entry := call.Entry(ledger.Held, auth.Self.Name)
	entry.Arguments, entry.Reason = call.Arguments, "escalation: "+kind
	tx.Write(call, entry)
	return call
}

// WordEscalation makes a gathered escalation ready to send a message. If it is nil, a new one is queued.
func (tx *Tx) WordEscalation(call *idempotency.Call, m Message) {
	drop := func(cause string) {
		if call != nil {
			tx.RefuseHeld(call, errors.Report{Code: errors.InvalidArguments, Cause: cause})
		}
	}
	target := tx.runner.Settings.Current().Escalation
	if target == nil {
		drop("the configuration no longer escalates")
		return
	}
	arguments, err := json.Marshal(m)
	if err == nil {
		arguments, err = target.Apply(arguments)
	}
	if err != nil {
		tx.runner.Log.Error("an escalation's arguments could not be made", "event", m.Event.Event, "error", err)
		drop("escalate.arguments could not be evaluated")
		return
	}
	if call != nil && call.Tool == target.Tool {
		call.Release(tx.runner.Payload(string(arguments)), tx.now)
		tx.Write(call)
	} else {
		drop("the configuration now escalates to another tool")
		call = tx.newEscalation(target.Tool, m.Event.Event, string(arguments))
	}
	if m.Summary != "" {
		call.Quotes = m.Call
	}
}

// mustRequeue reports whether a call is an escalation that failed with no effect, and has no caller to retry it.
func mustRequeue(call *idempotency.Call) bool {
	return call.Agent == auth.Self.Name && call.Effect != errors.Read && call.Claims < escalationClaims &&
		call.Next == errors.Retry && call.SideEffect == errors.None
}

func (tx *Tx) requeue(call *idempotency.Call, out idempotency.Outcome) {
	entry := OutcomeEntry(call, ledger.Attempted, auth.Self.Name, out)
	call.Queue(tx.now.Add(max(call.RetryAfter, time.Second<<call.Claims)))
	tx.Write(call, entry)
}
