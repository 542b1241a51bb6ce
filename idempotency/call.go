// Package idempotency holds a call's record, its state machine, the key and twin rules, and the Store on which they run.
// Nothing here reads a clock or does I/O.
package idempotency

import (
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// Call is the record of one call. A Call that a store has seen is never changed: write a copy.
type Call struct {
	// These say what was asked.

	ID    string
	Agent string // the name of the token that called
	User  string // for whom the agent acted, or empty if it did not say
	Rule  string // the id of the rule that let a signed-in person call, or empty for a token
	Tool  string
	Key   string
	Run   string
	// Inferred means that a transport chose Run, because the caller named none.
	Inferred   bool
	ToolCallID string
	Batch      string // the id of its batch, if it came in one
	RepeatOf   string
	Created    time.Time
	// Arguments are as repaired. If they held a configured secret, it is gone and Scrubbed is set.
	Arguments ledger.Payload
	Scrubbed  bool
	// Masked means that Arguments has a mask for each sensitive value. The real ones are Sealed until it is settled.
	Masked bool
	// Erased means that an operator has erased it. No payload of it is stored from then on.
	Erased bool
	// ArgsKey stands for exactly this agent, tool and arguments. ReceivedKey is the same before repair, if that differs.
	ArgsKey, ReceivedKey IndexKey
	// BareKey is the same without a function's defaults, if that differs.
	BareKey IndexKey
	// SchemaKey stands for the schema that stated those defaults, if one did.
	SchemaKey IndexKey
	// ModelKey is like ArgsKey for the arguments as the model wrote them, if a function's program said.
	ModelKey IndexKey
	// Twins are the keys under which later calls find this one.
	Twins TwinKeys
	// Window is how long it stops its twins once it has ended.
	Window time.Duration
	// Destination stands for where and how a keyed call was sent. Only there is its key known, so it is resent nowhere else.
	Destination IndexKey
	// Held is what a call that waits for approval needs in order to run later.
	Held Held
	// Gathered means that an escalation's Arguments are still its event, and not yet what it will send.
	Gathered bool
	// Quotes is the call whose arguments an escalation sums up. Erasing that call erases this one.
	Quotes string
	// Lease is set for a call to a function tool.
	Lease Lease
	// Charges are what its claims have taken from budgets. GivenBack means that they no longer count.
	Charges   []Charge
	GivenBack bool
	// ShownTallies are those of its tallies that are kept by an argument which it shows. Each is a key that finds it.
	ShownTallies []IndexKey

	// These are its state and its answer. Only the methods in transitions.go and delivery.go change them.

	State State
	// Due is when a node must next look at the call. Each State says what for.
	// A settled call has one while its answer is lost.
	Due         time.Time
	SideEffect  errors.SideEffect
	Next        errors.Verdict
	Code        errors.Code
	Result      ledger.Payload // JSON, whole
	IsMCPResult bool
	Headers     string // a JSON object of those that came with Result, or empty
	Message     ledger.Payload
	Warning     string
	RetryAfter  time.Duration
	ServedBy    string // the fallback that it was sent to, if any
	Attempts    int
	// Twin is the call for whose sake this one was refused. If Bound, Key now stands for that call.
	Twin  string
	Bound bool
	// Loss says why no caller has its answer. Warned means that a check_first about that has been delivered.
	Loss   Loss
	Warned bool
	// Fetched is when a caller last got the answer after it had been lost.
	Fetched time.Time
	// HeardElsewhere has the keys under which other runs find it, since it has answered their requests.
	HeardElsewhere []IndexKey

	// These say how it got there.

	Effect      errors.Effect // of the tool that serves it, unless that is a fallback less guarded than the first tool
	Node        string        // the owner of the latest claim
	Claims      int           // counts the claims, so that an earlier owner's reply is known to be late
	Sent        time.Time     // the latest claim, or zero if nothing was sent under any
	Ended       time.Time
	SentTo      string    // the host or program of a guarded claim, kept past its end if it has been unknown
	ResumeUntil time.Time // until when the upstream honours its key
	Checks      int       // the verify checks begun since it became unknown, or the polls of its job
	DecidedBy   string    // who approved or denied it
	SettledBy   string    // who or what settled it
	// Watched means that a caller on another node waits for it to change.
	Watched bool
	// StopClaim is the claim, by its count, whose owner has been asked to stop it through another node.
	StopClaim int
}

// Held is kept from when a call begins to wait for approval until it ends.
type Held struct {
	// Token is the id of the token that called. The call does not outlive it.
	Token string
	// Request stands for the request that the approver is shown.
	Request IndexKey
	// Client, Folder and Continuation let it run as its caller would have run it.
	Client, Folder, Continuation string
	// Continues means that it answers its tool's question, so the call that asked is not its twin.
	Continues bool
	// NeedsCredential means that it is sent with its user's own credential, which is not kept.
	NeedsCredential bool
}

// Status is the call's state as the API shows it.
func (c *Call) Status() errors.Status { return c.State.Status() }

// Settled reports whether the call has ended, with an outcome that is known.
func (c *Call) Settled() bool { return !c.State.Pending() && c.State != Unknown }

// Open reports whether the call is unsettled, or is settled and has a timer running.
func (c *Call) Open() bool { return !c.Settled() || !c.Due.IsZero() }

// DropsSealed reports whether a store that writes this version of the call must remove its Sealed arguments.
func (c *Call) DropsSealed() bool { return c.Masked && c.Settled() }

// TookEffect reports whether the call itself ended with an effect that is done or possible.
func (c *Call) TookEffect() bool {
	wasRun := c.State == Succeeded || c.State == Failed || c.State == Unknown
	return wasRun && c.SideEffect != errors.None
}

// ForApproval reports whether the call awaits approval, or has been approved and has yet to start.
func (c *Call) ForApproval() bool {
	return c.State == Awaiting || c.State == Queued && c.DecidedBy != ""
}

// IsGathered reports whether the call is an escalation that waits to be worded.
func (c *Call) IsGathered() bool { return c.State == Queued && c.Gathered }

// NeedsCaller reports whether no node can start the call once it is approved: only its caller has its function,
// or its user's credential.
func (c *Call) NeedsCaller() bool { return c.IsFunction() || c.Held.NeedsCredential }

// AwaitsCaller reports whether the call is approved, and only needs its caller to send it again.
func (c *Call) AwaitsCaller() bool { return c.State == Queued && c.NeedsCaller() }

// Expired reports whether the call's claim has run out with no answer recorded.
func (c *Call) Expired(now time.Time) bool { return c.State.Claimed() && now.After(c.Due) }

// Resumable reports whether the call is unknown and may be sent again under its upstream key.
func (c *Call) Resumable(now time.Time) bool { return c.State == Unknown && now.Before(c.ResumeUntil) }

// SameCaller reports whether two calls have one agent and one user. Otherwise neither may be shown to the other.
func (c *Call) SameCaller(other *Call) bool { return c.Agent == other.Agent && c.User == other.User }

// ByPerson reports whether the call's user made it, with an access token of their own.
func (c *Call) ByPerson() bool { return c.Rule != "" }

// Anonymous reports whether the call names neither a user nor a run, so that it may be from anyone whom its token serves.
func (c *Call) Anonymous() bool { return c.User == "" && c.Run == "" }

// RunID names the call's run. Its Name is empty if there is none.
func (c *Call) RunID() runs.ID { return runs.ID{Agent: c.Agent, User: c.User, Name: c.Run} }

// Scope is what an Update must name in order to change the call.
func (c *Call) Scope() Scope { return Scope{Call: c.ID, Run: c.RunID(), Twins: c.Twins.All()} }

// Entry starts a ledger entry about the call as it now stands, with no payloads.
func (c *Call) Entry(kind ledger.Kind, actor string) ledger.Entry {
	return ledger.Entry{
		Kind: kind, Actor: actor,
		Agent: c.Agent, User: c.User, Call: c.ID, Tool: c.Tool, Run: c.Run, Key: c.Key, ToolCallID: c.ToolCallID,
		Status: string(c.Status()), SideEffect: string(c.SideEffect), Next: string(c.Next), Code: string(c.Code),
		ServedBy: c.ServedBy, Attempts: c.Attempts,
	}
}

// Word returns the message for the call's answer. The report holds what the record does not.
func (c *Call) Word(report errors.Report) ledger.Payload {
	if c.State == Succeeded {
		return ledger.Payload{}
	}
	report.Tool, report.Call, report.Twin = c.Tool, c.ID, c.Twin
	report.Status, report.SideEffect, report.Next, report.Code = c.Status(), c.SideEffect, c.Next, c.Code
	report.Wait = c.RetryAfter
	if c.State == Queued && c.Held.NeedsCredential {
		report.Cause = "it is approved, and runs when it is sent again with the user's own credential"
	}
	return ledger.NewPayload(report.Message())
}
