// Package idempotency holds a call's record, the key and twin rules as pure
// functions, and the Store interface on which they run.
package idempotency

import (
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
)

// Stage says what a pending call is waiting for.
type Stage uint8

// The stages. Their numbers are stored.
const (
	Over     Stage = iota // it is not pending
	Claimed               // a node is running it
	Awaiting              // an operator must approve it
	Queued                // any node may claim it
)

// Call is the record of one call. A Call that a store has seen is never changed: write a copy.
type Call struct {
	// These are fixed when the call is made.

	ID         string
	Agent      string // the token's name
	Tool       string
	Key        string
	Run        string
	Inferred   bool // the caller did not name the run
	ToolCallID string
	Batch      string
	RepeatOf   string
	Created    time.Time
	// Arguments are as repaired. If they held a configured secret, it is gone and Scrubbed is set.
	Arguments ledger.Payload
	Scrubbed  bool
	// Same marks the agent, tool and repaired arguments; Received, where it differs, the arguments
	// as they came; Identity, where the tool names some, its identity arguments.
	Same, Received, Identity Mark
	// Twinless means that the twin table does not apply.
	Twinless bool
	// Client, Folder and Continuation are kept while the call is held, so that it runs as its caller would have run it.
	Client, Folder, Continuation string

	// These are its answer.

	Status     errors.Status
	SideEffect errors.SideEffect
	Next       errors.Verdict
	Code       errors.Code
	Result     ledger.Payload // JSON, whole
	Native     bool           // Result is an MCP result
	Message    ledger.Payload
	Warning    string
	RetryAfter time.Duration
	ServedBy   string
	Attempts   int
	// Twin is the call for whose sake this one was refused. If Bound, Key now stands for that call.
	Twin  string
	Bound bool

	// These are its progress.

	Effect errors.Effect // of the tool that serves it, unless that is a fallback less guarded than the first tool
	Stage  Stage
	Node   string // the owner of the latest claim
	Claims int    // fences an earlier owner
	// InDoubt means that an attempt may have taken effect, so that no later rejection can clear it.
	InDoubt     bool
	Sent        time.Time // the latest claim; zero if nothing was sent under any
	Ended       time.Time
	ResumeUntil time.Time // until when the upstream honours its key
	Abandoned   time.Time // since when no caller has had its answer
	// Due is when a node must next look at the call: a claim's deadline, an approval's expiry,
	// the next verify check, or the end of its abandonment.
	Due       time.Time
	Checks    int    // verify checks begun
	DecidedBy string // who approved or denied it
	SettledBy string // who or what settled it
	// Watched means that a caller on another node waits for it to change.
	Watched bool
}

// Settled reports whether the call has ended, with an outcome that is known.
func (c *Call) Settled() bool { return c.Status != errors.Pending && c.Status != errors.Unknown }

// Open reports whether the call is unsettled or abandoned. Retention never removes an open call.
func (c *Call) Open() bool { return !c.Settled() || !c.Abandoned.IsZero() }

// TookEffect reports whether the call itself ended with an effect that is done or possible.
func (c *Call) TookEffect() bool {
	return c.Status != errors.Pending && c.Status != errors.Refused && c.SideEffect != errors.None
}

// Scope is what an Update must name in order to change the call.
func (c *Call) Scope() Scope {
	scope := Scope{Agent: c.Agent, Run: c.Run, Call: c.ID}
	if !c.Twinless {
		scope.Same, scope.Identity = c.Same, c.Identity
	}
	return scope
}

// Entry starts a ledger entry about the call as it now stands, with no payloads.
func (c *Call) Entry(kind ledger.Kind, actor string) ledger.Entry {
	return ledger.Entry{
		Kind: kind, Actor: actor,
		Agent: c.Agent, Call: c.ID, Tool: c.Tool, Run: c.Run, Key: c.Key, ToolCallID: c.ToolCallID,
		Status: string(c.Status), SideEffect: string(c.SideEffect), Next: string(c.Next), Code: string(c.Code),
		ServedBy: c.ServedBy, Attempts: c.Attempts,
	}
}
