package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Limits on what one request may hold.
const (
	MaxRequest = memory.MaxRequest // bytes, which each transport enforces
	MaxLabel   = label.Max         // bytes of a key, a user, a run's name or a tool call's id
	MaxTurn    = 32 << 20          // bytes of a request about a turn, which may hold a whole transcript
	MaxBatch   = 128               // calls
	// SmallRequest is the size up to which a request needs no room, and MaxReserved the bytes of all the others.
	SmallRequest = memory.SmallRequest
	MaxReserved  = memory.MaxHeld
)

// ProcessRun opens the name of a run that is inferred from a stdio process.
const ProcessRun = "stdio:"

// Request is one call, as any transport delivers it. Its user is the principal's.
type Request struct {
	Tool string
	// Arguments is the text that the caller sent: a JSON object, or whatever a model wrote in its place.
	Arguments  string
	Key        string
	Run        string
	Inferred   bool // the transport chose Run, not the caller
	ToolCallID string
	RepeatOf   string
	// Wait bounds the wait for the answer. Nil waits until the call ends or needs approval.
	Wait *time.Duration
	// Optional means that the call's failure does not fail its batch.
	Optional bool

	// OverMCP means that it comes straight from a model, which may reword it even where no user or run is named.
	OverMCP bool
	// InTurn means that it was taken from a model's turn, so it can't be for a tool that no model is offered.
	InTurn bool
	// Returns means that it goes back to the call under its key, which its caller left only to have it approved.
	Returns bool
	// Continues means that it answers an MCP tool's input_required.
	Continues bool
	// Listening, if set, is done once the caller has left, though the transport still wants the answer.
	Listening context.Context
	// AwaitSending, if set, returns once the transport is about to send the answer. Until then it can still be lost.
	AwaitSending func(Answer)
	// Client and Folder identify a stdio client; see tools.Caller.
	Client, Folder string
	// Continuation, Ask and TraceParent are passed to the upstream; see tools.Attempt.
	Continuation jsontext.Value
	Ask          tools.Ask
	TraceParent  string
	// OnProgress, if set, hears the upstream's progress until the answer is returned. It must not block.
	OnProgress func(tools.Progress)

	// function is set for a begin.
	function *invocation
	// credentials are those of the principal who made it.
	credentials tools.Credentials
	// checking is set if it is a verify check, or the poll of a job.
	checking checking

	// These are shared with its execution. They are nil if no caller waits for it.

	ticket *inflight.Ticket
	room   *memory.Room

	// These are set for a call of a batch.

	batch   *batchRun
	began   time.Time      // when the reads that run side by side with it began
	skipped *errors.Report // why it must not run
	// onlyReplays means that the gateway is draining, so the request gets the answer under its key or none.
	onlyReplays bool
}

// check finds the faults that are the calling program's. The model's own faults become refusals later.
func (r *Request) check(who *auth.Principal, secrets *redact.Secrets) error {
	if err := who.MayCall(); err != nil {
		return err
	}
	if r.Wait != nil && *r.Wait < 0 {
		return fmt.Errorf("%w: wait is negative", errors.ErrInvalid)
	}
	if len(r.Arguments) > MaxRequest {
		return fmt.Errorf("%w: the arguments are over %d bytes", errors.ErrTooLarge, MaxRequest)
	}
	return errors.Join(
		r.checkCredentials(who),
		label.Check(secrets, "the idempotency key", r.Key),
		label.Check(secrets, "user", who.User), label.Check(secrets, "run", r.Run),
		label.Check(secrets, "tool_call_id", r.ToolCallID), label.Check(secrets, "repeat_of", r.RepeatOf),
	)
}

// beginning is when the request's call began, for telling which calls overlap. Its waits are part of it.
func (r *Request) beginning(call *idempotency.Call) time.Time {
	switch {
	case !r.began.IsZero():
		return r.began
	case call.State == idempotency.Resending:
		return call.Sent
	}
	return call.Created
}
