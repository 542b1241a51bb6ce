// Package tools holds tool definitions, the registry, and the Executor interface.
package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
)

// MaxReply is the most bytes of one reply that an executor reads.
const MaxReply = 32 << 20

// Executor makes attempts at one tool. It has no retry, timer or rule of its own.
type Executor interface {
	// Prepare builds the request for a JSON object of valid arguments, and does no I/O.
	// An error is a fault in the arguments, worded for a model.
	Prepare(arguments jsontext.Value) (Request, error)
}

// Request is a call that is ready to send.
type Request interface {
	// Send sends the request once, and never again whatever happens. It returns when the reply is
	// whole or ctx is done. An error means that there is no whole reply; if it is an
	// *errors.Failure, its Reach is believed.
	Send(ctx context.Context, attempt Attempt) (Reply, error)
	// String shows a person what would be sent, without credentials.
	String() string
}

// Attempt is what the gateway gives one Send.
type Attempt struct {
	// Call is the call's id, which is the key that a keyed upstream deduplicates on.
	Call   string
	Caller Caller
	Behalf Behalf
	// Secrets, if set, are the gateway's with the call's own on top. Whatever is cut must be scrubbed of them first.
	Secrets *redact.Secrets
	// Continuation holds an MCP caller's reply to an earlier input_required, and what that caller supports.
	Continuation jsontext.Value
	// Ask, if set, reaches the caller while the call runs.
	Ask Ask
	// Approved means that the call waited for approval. Ask then reaches whoever comes back for its answer.
	Approved bool
	// TraceParent is the W3C trace context to pass on, or empty.
	TraceParent string
	Monitor     Monitor
	// Room may be nil. An executor uses it through MakeRoom.
	Room Room
}

// Ask puts an MCP server's own request, such as elicitation/create, to the caller, and returns the result.
type Ask func(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error)

// Caller tells an upstream that keeps state whose call this is.
type Caller struct {
	Agent  string // the token's name
	User   string // for whom it acts, or empty
	Client string // one stdio client of that token, or empty
	Folder string // that client's working folder, or empty
}

// Monitor follows one attempt.
type Monitor interface {
	// Sending must be called just before the first byte that could cause an effect is written,
	// after any dial, handshake or start. If it fails, nothing may be sent.
	// An attempt that fails without having called it had no effect.
	Sending() error
	// Alive feeds the idle watchdog, which starts with the first call. Progress may be nil.
	Alive(progress *Progress)
}

// Progress is an upstream's report on a call that is still running.
type Progress struct {
	Done, Total jsontext.Value // numbers; Total may be absent
	Message     string
}

// Reply is an upstream's whole answer.
type Reply struct {
	// Response is what the classifier reads.
	errors.Response
	// Result, if set, is the result as JSON. Otherwise it is Body: as it is if that is JSON, else as a string.
	// With a Reported failure it is the whole output, of which Body is the part that names the faults.
	Result jsontext.Value
	// IsMCPResult means that Result is an MCP result, to be passed to an MCP caller unchanged.
	IsMCPResult bool
	// NeedsInput means that Result is MCP's input_required: the tool has not acted yet.
	NeedsInput bool
	// IsValid means that the executor has found Result to be valid JSON, so it need not be read again.
	IsValid bool
	// Redacted means that the executor has itself taken a secret out of the result.
	Redacted bool
	// Cut means that the upstream's answer was whole but over MaxReply, and only its start was kept.
	Cut bool
	// To is the call that it answers, for the tool's rules. The gateway sets it.
	To *Call
}
