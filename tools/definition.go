package tools

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
)

// Definition is a tool as an operator describes it, in the file or through the API.
// Zero fields are unset; a Tool holds its Definition with the defaults filled in.
type Definition struct {
	Description  string         `json:"description,omitzero"`
	Effect       errors.Effect  `json:"effect,omitzero"`
	InputSchema  jsontext.Value `json:"input_schema,omitzero"`
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`

	// Fixed holds arguments that the gateway adds to every call. A model can neither see nor set them.
	Fixed map[string]jsontext.Value `json:"fixed,omitzero"`
	// KeyArgument names an argument that the gateway fills with the call's key.
	KeyArgument string    `json:"key_argument,omitzero"`
	KeyFormat   KeyFormat `json:"key_format,omitzero"`
	// Sensitive has the paths of the arguments that are sent and compared, but never shown.
	Sensitive []string `json:"sensitive,omitzero"`
	// Result is CEL over result and args, whose value replaces the result of a success.
	Result string `json:"result,omitzero"`

	Timeout     Duration `json:"timeout,omitzero"`
	IdleTimeout Duration `json:"idle_timeout,omitzero"`
	Grace       Duration `json:"grace,omitzero"`
	KeyTTL      Duration `json:"key_ttl,omitzero"`
	Retry       Retry    `json:"retry,omitzero"`
	Breaker     Breaker  `json:"breaker,omitzero"`
	// Concurrency is the most calls in flight on one node, or zero for no limit.
	Concurrency int `json:"concurrency,omitzero"`
	// MaxResult is the most bytes of a result that a model is shown at once.
	MaxResult Size `json:"max_result,omitzero"`

	Identity       []string      `json:"identity,omitzero"`
	IdentityScope  IdentityScope `json:"identity_scope,omitzero"`
	RepeatWindow   Duration      `json:"repeat_window,omitzero"`
	Twins          string        `json:"twins,omitzero"` // "allow" or "refuse"
	OnCancel       string        `json:"on_cancel,omitzero"`
	Poll           bool          `json:"poll,omitzero"`
	MaxCallsPerRun int           `json:"max_calls_per_run,omitzero"`
	Limits         RunLimits     `json:"limits,omitzero"`
	// Was is the name that the tool had before. Its twins, approvals and pause come along.
	Was string `json:"was,omitzero"`

	// Summary is CEL over args that says in a line what a call does, for the person who must decide on it.
	Summary string `json:"summary,omitzero"`

	Deny        string   `json:"deny,omitzero"`
	Approval    string   `json:"approval,omitzero"`
	ApprovalTTL Duration `json:"approval_ttl,omitzero"`
	// SelfApproval lets the person at an editor approve their own call.
	SelfApproval bool `json:"self_approval,omitzero"`

	Verify   *Verify     `json:"verify,omitzero"`
	Job      *Job        `json:"job,omitzero"`
	Fallback []Target    `json:"fallback,omitzero"`
	Errors   []ErrorRule `json:"errors,omitzero"`

	HTTP     *HTTP     `json:"http,omitzero"`
	Command  *Command  `json:"command,omitzero"`
	Function *Function `json:"function,omitzero"`

	// Written maps each text that holds a secret or an expansion to the form that may be shown.
	Written map[string]string `json:"-"`
}

// Duration is written like "30s" or "7d".
type Duration time.Duration

// Size is a number of bytes, written like 65536 or "64KB".
type Size int

// Retry says how a tool that is not a write is retried.
type Retry struct {
	Retries *int     `json:"retries,omitzero"`
	Backoff Duration `json:"backoff,omitzero"`
	MaxWait Duration `json:"max_wait,omitzero"`
}

// Breaker says when a tool's breaker opens, and for how long.
type Breaker struct {
	Failures int      `json:"failures,omitzero"`
	OpenFor  Duration `json:"open_for,omitzero"`
}

// RunLimits are the limits of a run that one tool may set for itself.
type RunLimits struct {
	SameReplans   int `json:"same_replans,omitzero"`
	ToolRetries   int `json:"tool_retries,omitzero"`
	ToolReplans   int `json:"tool_replans,omitzero"`
	CycleRounds   int `json:"cycle_rounds,omitzero"`
	RepeatedReads int `json:"repeated_reads,omitzero"`
}

// Target names a tool for the gateway to call, with CEL over args that makes its arguments.
// It may be written as the name alone, and then the arguments are passed as they are.
type Target struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments,omitzero"`
}

// Verify is a read that finds out whether an unknown call took effect.
type Verify struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments,omitzero"` // CEL over args and call_id
	Applied   string `json:"applied"`            // CEL over args, call_id and result
	// AbsentAfter is how long after sending "not applied" may be believed. Unset means never.
	AbsentAfter Duration `json:"absent_after,omitzero"`
}

// ErrorRule overrules the classifier for the responses that When selects.
type ErrorRule struct {
	When    string         `json:"when"` // CEL over status, headers and body
	Code    errors.Code    `json:"code,omitzero"`
	Verdict errors.Verdict `json:"verdict,omitzero"`
	// SideEffect is none, possible, or done, which makes the response a success.
	SideEffect errors.SideEffect `json:"side_effect,omitzero"`
	Hint       string            `json:"hint,omitzero"`
}
