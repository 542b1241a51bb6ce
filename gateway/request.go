package gateway

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Request is one call, as any transport delivers it.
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

	// Client and Folder identify a stdio client; see tools.Caller.
	Client, Folder string
	// Continuation, Ask and TraceParent are passed to the upstream; see tools.Attempt.
	Continuation jsontext.Value
	Ask          tools.Ask
	TraceParent  string
	// OnProgress, if set, hears the upstream's progress until the answer is returned. It must not block.
	OnProgress func(tools.Progress)

	// These are set for a call of a batch.

	batch   string
	began   time.Time // when the reads that run side by side with it began
	skipped string    // why it must not run
}

// beginning is when the request's call began, for telling which calls overlap. Its waits are part of it.
func (r *Request) beginning(call *idempotency.Call) time.Time {
	switch {
	case !r.began.IsZero():
		return r.began
	case call.InDoubt: // a resend
		return call.Sent
	}
	return call.Created
}

// Answer is how a call ended, or that it has not yet.
type Answer struct {
	ID         string
	Tool       string
	Status     errors.Status
	SideEffect errors.SideEffect
	Next       errors.Verdict
	Code       errors.Code
	Message    string
	Warning    string
	// Result is JSON. If Truncated, it is a marked preview that names the handle of the whole.
	Result    string
	Truncated bool
	// Native is the whole MCP result, if an MCP server gave one.
	Native     string
	RetryAfter time.Duration
	Replayed   bool
	Attempts   int
	ServedBy   string
	Twin       string
	// Handover is Markdown for a person, on the answer that passes a limit of its run.
	Handover string

	Agent, Key, Run, ToolCallID string
	Created, Ended              time.Time
	// Arguments, DecidedBy and SettledBy are set when a call is looked up or listed.
	Arguments            string
	DecidedBy, SettledBy string
	// Erased means that the call's payloads are gone.
	Erased bool
}

// Errors that are faults of the calling program or of the gateway, and not for a model.
// From a call, each means that nothing was sent. They come wrapped in an error that names the cause.
var (
	ErrInvalid         = errors.New("invalid request")
	ErrUnauthenticated = errors.New("a valid token is required")
	ErrForbidden       = errors.New("forbidden")
	ErrNotFound        = errors.New("not found")
	ErrConflict        = errors.New("conflict")
	ErrTooLarge        = errors.New("too large")
	ErrUnavailable     = errors.New("unavailable")
)

// Limits on what one request may hold.
const (
	MaxRequest = 4 << 20 // bytes, which each transport enforces
	MaxLabel   = 255     // bytes of a key, a run's name or a tool call's id
	MaxBatch   = 128     // calls
	MaxPage    = 1000    // items of a listing
)
