package errors

const (
	needsOperator = "Do not call it again. Tell the user that an operator must "
	handOver      = "Tell the user what was done and what is left."
)

// plainActions serve where a code has no action of its own, or the verdict is not the code's.
var plainActions = map[Verdict]string{
	Continue: "Go on.",
	Replan:   "Change the arguments or try another way.",
	Wait:     "Do not start it again. Ask for this call's answer later.",
	Stop:     "Do not call it again. Tell the user what failed.",
}

// phrases holds each code's wording: what follows the tool's name, and the action for the code's own verdict.
var phrases = map[Code]struct{ lead, action string }{
	Unreachable: {lead: "could not be reached"},
	Timeout:     {lead: "timed out"},
	CircuitOpen: {lead: "was not run, because it keeps failing"},
	Busy:        {lead: "was not run, because it is busy with other calls"},
	Cancelled:   {lead: "was cancelled"},
	Interrupted: {lead: "was interrupted"},
	Internal:    {lead: "failed in the gateway"},
	TLSFailed:   {"has no secure connection", needsOperator + "fix its TLS settings."},
	Redirected:  {"was redirected", needsOperator + "check its address."},

	RateLimited:    {lead: "is rate limited"},
	Unavailable:    {lead: "failed upstream"},
	Contended:      {lead: "could not run yet"},
	InProgress:     {lead: "is still busy with an earlier request"},
	NotFound:       {"found nothing", "Check the name or id, or look it up first."},
	BadRequest:     {"was rejected", "Fix the arguments or try another way."},
	TooLarge:       {"went over a size limit", "Send less or ask for less in one call."},
	Forbidden:      {"was not permitted", "Try another way, or tell the user what access is missing."},
	Conflict:       {"met a conflict", "Read the current state, then decide again."},
	Declined:       {"was declined", "Do not repeat it; another way to pay is needed."},
	BadCredentials: {"could not sign in", needsOperator + "fix its credentials."},
	QuotaExhausted: {"is out of quota or credit", "Do not call it again. Tell the user about the limit."},
	AccountBlocked: {"is blocked by its provider", needsOperator + "check the account."},
	Retired:        {"uses an API that is not available", needsOperator + "update the tool."},
	ToolError:      {"reported a failure", "Fix the cause or try another way."},
	InputRequired:  {"needs more input before it acts", "Get that input, then call it again."},
	NotApplied:     {lead: "was checked, and did not take effect"},
	Paused:         {"was not run, because an operator has paused it", "Do not call it again. Tell the user that it is paused."},
	Suspended:      {lead: "was paused before it had finished"},

	InvalidArguments: {action: "Fix the arguments and call it again."},
	UnknownTool:      {"is not a tool that you have", "Use a name from your list of tools."},
	KeyReused:        {"was not run, because its idempotency key belongs to a different call", "Do not call it again. Tell the user that the calling program reused a key."},
	Running:          {lead: "is still running"},
	AwaitingApproval: {lead: "has not run yet, and awaits an operator's approval"},
	Ready:            {lead: "has not run yet, and may run now"},
	NotAllowed:       {"was not run, because it is not allowed", "Do not call it again or do the same by another tool. Tell the user that it is not allowed."},
	OverBudget:       {lead: "was not run, because of a budget"},
	Denied:           {"was not run, because an operator denied it", "Do not call it again or do the same by another tool. Tell the user that it was denied."},
	ApprovalExpired:  {"was not run, because nobody approved it in time", "Do not call it again. Tell the user that it needs approval."},
	OutputTruncated:  {"was cut off at the output limit", "Go on from where the output ended."},
	ContextOverflow:  {"does not fit the context window", "Shorten the conversation, then send it again."},

	Resumed:         {lead: "was taken as a resend of an earlier call"},
	Loop:            {"was not run, because this run keeps repeating itself", "Stop here. " + handOver},
	BudgetExhausted: {"was not run, because this run has passed a limit", "Stop here. " + handOver},
	Skipped:         {"was not run, because an earlier call of this batch did not succeed", "Follow the answer to that call first."},
}
