package errors

import "slices"

//go:generate go test -update

// Code names one kind of outcome that is not a plain success.
type Code string

// The codes. The table below says what each means.
const (
	Unreachable    Code = "unreachable"
	Timeout        Code = "timeout"
	ConnectionLost Code = "connection_lost"
	CircuitOpen    Code = "circuit_open"
	Busy           Code = "busy"
	Cancelled      Code = "cancelled"
	Interrupted    Code = "interrupted"
	Internal       Code = "internal"
	TLSFailed      Code = "tls_failed"
	Redirected     Code = "redirected"

	RateLimited    Code = "rate_limited"
	Unavailable    Code = "unavailable"
	NotFound       Code = "not_found"
	Contended      Code = "contended"
	InProgress     Code = "in_progress"
	BadRequest     Code = "bad_request"
	TooLarge       Code = "too_large"
	Forbidden      Code = "forbidden"
	Conflict       Code = "conflict"
	Declined       Code = "declined"
	UpstreamError  Code = "upstream_error"
	BadCredentials Code = "bad_credentials"
	QuotaExhausted Code = "quota_exhausted"
	AccountBlocked Code = "account_blocked"
	Retired        Code = "retired"
	ToolError      Code = "tool_error"
	InputRequired  Code = "input_required"
	OutcomeUnknown Code = "outcome_unknown"
	NotApplied     Code = "not_applied"
	Paused         Code = "paused"
	Suspended      Code = "suspended"

	InvalidArguments Code = "invalid_arguments"
	UnknownTool      Code = "unknown_tool"
	KeyReused        Code = "key_reused"
	Running          Code = "running"
	AwaitingApproval Code = "awaiting_approval"
	Ready            Code = "ready"
	NotAllowed       Code = "not_allowed"
	OverBudget       Code = "over_budget"
	Denied           Code = "denied"
	ApprovalExpired  Code = "approval_expired"
	OutputTruncated  Code = "output_truncated"
	ContextOverflow  Code = "context_overflow"

	Duplicate       Code = "duplicate"
	CheckFirst      Code = "check_first"
	Resumed         Code = "resumed"
	Loop            Code = "loop"
	BudgetExhausted Code = "budget_exhausted"
	Skipped         Code = "skipped"
)

// Layer is where a failure arose.
type Layer string

// The layers.
const (
	TransportLayer Layer = "transport" // between the gateway and the upstream
	ToolLayer      Layer = "tool"      // in the upstream
	ContextLayer   Layer = "context"   // in what the model sent or was sent
	LoopLayer      Layer = "loop"      // in the agent's behaviour over many calls
)

// Path is the way out of a failure.
type Path string

// The recovery paths.
const (
	BackoffPath  Path = "backoff"  // wait, then send the same again
	ReplanPath   Path = "replan"   // send something else
	AwaitPath    Path = "await"    // fetch the answer later
	HandoverPath Path = "handover" // a person takes over
	ContinuePath Path = "continue" // ask the model for the rest of its output
	CompactPath  Path = "compact"  // shorten the conversation, then send it again
)

// Counter says how a failure counts against its run.
type Counter string

// The counters.
const (
	Uncounted Counter = "none"
	// Streak counts in the streak of the answer's verdict, and in the run's.
	Streak Counter = "streak"
	// Miss is Streak, except that for a read only the very same call counts.
	Miss Counter = "miss"
)

// Policy is one row of the table that retries, breakers, runs, metrics and the docs all read.
type Policy struct {
	Code    Code    `json:"code"`
	Layer   Layer   `json:"layer"`
	Verdict Verdict `json:"verdict"`
	Path    Path    `json:"path"`
	Counter Counter `json:"counter"`
	// Breaker is whether the code shows the upstream unhealthy.
	Breaker bool `json:"breaker"`
	// Fallback is whether the tool, not the request, is at fault, so that another may serve.
	Fallback bool   `json:"fallback"`
	Meaning  string `json:"meaning"`
}

const yes, no = true, false

var policies = []Policy{
	{Unreachable, TransportLayer, Retry, BackoffPath, Streak, yes, yes, "No connection could be made, so nothing was sent."},
	{Timeout, TransportLayer, Retry, BackoffPath, Streak, yes, yes, "No whole answer came in time."},
	{ConnectionLost, TransportLayer, Retry, BackoffPath, Streak, yes, yes, "The connection broke after the call was sent."},
	{CircuitOpen, TransportLayer, Retry, BackoffPath, Streak, no, yes, "The tool's breaker is open."},
	{Busy, TransportLayer, Retry, BackoffPath, Streak, no, yes, "The tool's concurrency limit stayed full, or the token has too many open calls."},
	{Cancelled, TransportLayer, Retry, BackoffPath, Uncounted, no, no, "Every caller of a read hung up, or someone stopped the call."},
	{Interrupted, TransportLayer, Retry, BackoffPath, Uncounted, no, no, "The gateway stopped while the call was running."},
	{Internal, TransportLayer, Stop, HandoverPath, Streak, no, no, "The gateway itself failed."},
	{TLSFailed, TransportLayer, Stop, HandoverPath, Streak, yes, yes, "The upstream's certificate or TLS settings were not accepted."},
	{Redirected, TransportLayer, Stop, HandoverPath, Streak, no, yes, "The upstream answered with a redirect that was not followed."},

	{RateLimited, ToolLayer, Retry, BackoffPath, Streak, no, yes, "A limit with a short window was reached."},
	{Unavailable, ToolLayer, Retry, BackoffPath, Streak, yes, yes, "The upstream is down, overloaded or failing."},
	{NotFound, ToolLayer, Replan, ReplanPath, Miss, no, no, "What the call names does not exist."},
	{Contended, ToolLayer, Retry, BackoffPath, Streak, no, no, "What the call names is locked, busy or not ready yet."},
	{InProgress, ToolLayer, Retry, BackoffPath, Streak, no, no, "The upstream is still working on an earlier try."},
	{BadRequest, ToolLayer, Replan, ReplanPath, Streak, no, no, "The upstream blames the request."},
	{TooLarge, ToolLayer, Replan, ReplanPath, Streak, no, no, "One request, or its answer, is bigger than a limit."},
	{Forbidden, ToolLayer, Replan, ReplanPath, Streak, no, no, "The tool has no permission for this resource or action."},
	{Conflict, ToolLayer, Replan, ReplanPath, Streak, no, no, "The version is stale, the thing exists already, or its state is wrong."},
	{Declined, ToolLayer, Replan, ReplanPath, Streak, no, no, "A customer's payment was declined."},
	{UpstreamError, ToolLayer, Replan, ReplanPath, Streak, no, no, "A 2xx answer holds an error of no known kind."},
	{BadCredentials, ToolLayer, Stop, HandoverPath, Streak, no, yes, "The tool's credentials are missing, wrong or expired."},
	{QuotaExhausted, ToolLayer, Stop, HandoverPath, Streak, no, yes, "Credit, or a limit with a long window, has run out."},
	{AccountBlocked, ToolLayer, Stop, HandoverPath, Streak, no, yes, "The tool's account is suspended, or barred from this API."},
	{Retired, ToolLayer, Stop, HandoverPath, Streak, no, yes, "The upstream has removed this API, or never had it."},
	{ToolError, ToolLayer, Replan, ReplanPath, Streak, no, no, "The tool ran and reported its own failure."},
	{InputRequired, ToolLayer, Replan, ReplanPath, Uncounted, no, no, "An MCP tool needs more input before it acts."},
	{OutcomeUnknown, ToolLayer, Stop, HandoverPath, Streak, no, no, "The call, or its twin, was sent and may have taken effect."},
	{NotApplied, ToolLayer, Retry, BackoffPath, Uncounted, no, no, "An unknown call was found not to have taken effect."},
	{Paused, ToolLayer, Stop, HandoverPath, Uncounted, no, no, "An operator paused the tool."},
	{Suspended, ToolLayer, Retry, BackoffPath, Uncounted, no, no, "A function's framework paused it before it had finished."},

	{InvalidArguments, ContextLayer, Replan, ReplanPath, Streak, no, no, "The arguments do not fit the tool."},
	{UnknownTool, ContextLayer, Replan, ReplanPath, Streak, no, no, "The token has no tool of that name."},
	{KeyReused, ContextLayer, Stop, HandoverPath, Uncounted, no, no, "The key belongs to a call with another tool or other arguments."},
	{Running, ContextLayer, Wait, AwaitPath, Uncounted, no, no, "The call is still running."},
	{AwaitingApproval, ContextLayer, Wait, AwaitPath, Uncounted, no, no, "The call waits for an operator's approval."},
	{Ready, ContextLayer, Retry, BackoffPath, Uncounted, no, no, "The call runs once its caller sends it again, under a lease or with its user's credential."},
	{NotAllowed, ContextLayer, Stop, HandoverPath, Streak, no, no, "A `deny` rule forbids the call, or its tool can't be called in this way."},
	{OverBudget, ContextLayer, Retry, BackoffPath, Streak, no, no, "A budget has no room for the call. The verdict is `stop` unless there will be within a minute."},
	{Denied, ContextLayer, Stop, HandoverPath, Streak, no, no, "An operator denied the call."},
	{ApprovalExpired, ContextLayer, Stop, HandoverPath, Streak, no, no, "Nobody approved the call in time, or its request has changed since."},
	{OutputTruncated, ContextLayer, Continue, ContinuePath, Streak, no, no, "A model's output was cut off at its token limit."},
	{ContextOverflow, ContextLayer, Replan, CompactPath, Streak, no, no, "A conversation no longer fits the model's context window."},

	{Duplicate, LoopLayer, Replan, ReplanPath, Uncounted, no, no, "An equal call already ran."},
	{CheckFirst, LoopLayer, Replan, ReplanPath, Uncounted, no, no, "The answer to an earlier call was lost, and this may be the same job."},
	{Resumed, LoopLayer, Wait, AwaitPath, Uncounted, no, no, "The call's key was bound to its pending or unknown twin, which answers for it."},
	{Loop, LoopLayer, Stop, HandoverPath, Uncounted, no, no, "The run repeats itself with no change."},
	{BudgetExhausted, LoopLayer, Stop, HandoverPath, Uncounted, no, no, "The run is past one of its limits."},
	{Skipped, LoopLayer, Stop, HandoverPath, Uncounted, no, no, "An earlier call of the batch stopped or is still pending."},
}

// Policies lists the whole table.
func Policies() []Policy { return slices.Clone(policies) }

// Policy returns the code's row, or the zero Policy if the table has none.
func (c Code) Policy() Policy {
	if i := slices.IndexFunc(policies, func(p Policy) bool { return p.Code == c }); i >= 0 {
		return policies[i]
	}
	return Policy{}
}
