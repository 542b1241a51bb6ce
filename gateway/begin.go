package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// Begin is a request for leave to run a function.
type Begin struct {
	Request
	// Lease is random, and made for one invocation. With none, the request only opens or reports an approval.
	Lease string
	// Process, if it is given, is the same for all the calls of one process.
	Process string
	// ModelArguments, if they are given, are the arguments as the model wrote them, before the program's schema.
	ModelArguments string
	// Definition describes the tool, as JSON. It may be empty if the tool is known already.
	Definition string
	// CallerLeft withdraws an earlier begin under the lease, whose caller got no answer and never ran the function.
	CallerLeft bool
}

// invocation is what a begin adds to its request.
type invocation struct {
	functions *Functions
	lease     idempotency.IndexKey // zero if it has none
	process   idempotency.IndexKey // likewise
	// tool is compiled from the request's own definition, under the operator's tool that was listed then.
	tool, listed *tools.Tool
	defaults     *schema.Schema // nil if they are the tool's
	withdraws    bool
	arrived      time.Time

	modelArguments string
}

// Begin admits a call to a function tool. The answer's verdict is Run if the caller is to run the function now.
// Sending it again under the same lease is safe.
func (f *Functions) Begin(ctx context.Context, who *auth.Principal, b Begin) (Answer, error) {
	records := f.g.records
	if err := errors.Join(b.check(who, records.Secrets), label.Check(records.Secrets, "lease", b.Lease)); err != nil {
		return Answer{}, err
	}
	if len(b.ModelArguments) > maxModelArguments {
		return Answer{}, fmt.Errorf("%w: model_arguments is over %d bytes", errors.ErrTooLarge, maxModelArguments)
	}
	listed := records.Settings.Current().Listed(b.Tool)
	tool, defaults, err := f.toolToBegin(ctx, who, b.Tool, b.Definition)
	if err != nil {
		return Answer{}, err
	}
	if tool != nil && tool.Function == nil {
		if b.Lease != "" {
			return Answer{}, checkNotHosted(tool)
		}
		b.Wait = nil // the gateway runs it once it is approved, and this request must not take its answer
	}
	b.function = &invocation{functions: f, tool: tool, listed: listed, defaults: defaults, arrived: time.Now()}
	b.function.modelArguments = b.ModelArguments
	if b.Lease != "" {
		b.function.lease = idempotency.ByLease(who.Name, b.Lease)
		b.function.process = idempotency.ByProcess(b.Process)
	}
	if b.CallerLeft {
		return f.withdraw(ctx, who, b)
	}
	return f.g.Call(ctx, who, b.Request)
}

// withdraw ends the call that a lease has claimed as not applied. If there is none, it records nothing:
// an ordinary begin could fetch a lost answer here, which nobody would read.
func (f *Functions) withdraw(ctx context.Context, who *auth.Principal, b Begin) (Answer, error) {
	if b.Lease == "" {
		return Answer{}, fmt.Errorf("%w: caller_left needs the lease of the begin to withdraw", errors.ErrInvalid)
	}
	b.function.withdraws = true
	claimed, err := f.g.Call(ctx, who, b.Request)
	if err != nil || claimed.ID == "" {
		return claimed, err
	}
	notStarted := &FunctionError{Message: "its caller left before it started", NotApplied: true}
	return f.Finish(ctx, who, Finish{ID: claimed.ID, Lease: b.Lease, Attempt: 1, Error: notStarted, CallerLeft: true})
}

// FunctionTool returns the name of the function tool that the request is about, or "" if it is about none.
func (r *Request) FunctionTool() string {
	if r.function == nil || r.function.tool == nil {
		return ""
	}
	return r.function.tool.Name
}

// lease is zero unless the request offers to run a function.
func (r *Request) lease() idempotency.IndexKey {
	if r.function == nil {
		return idempotency.IndexKey{}
	}
	return r.function.lease
}

func (r *Request) hasLease() bool { return !r.lease().IsZero() }

// onlyAsks reports whether the request is a begin that claims nothing: it has no lease, or withdraws one.
func (r *Request) onlyAsks() bool {
	return r.function != nil && (!r.hasLease() || r.function.withdraws)
}

// requestedTool returns the tool that the request names, as it is now, or nil.
// A begin keeps to its own definition, unless the operator's tools have changed since it came.
func (a *admission) requestedTool() *tools.Tool {
	own := a.request.function
	if own != nil && own.listed == a.g.records.Settings.Current().Listed(a.request.Tool) {
		return own.tool
	}
	tool := a.g.toolFor(a.who, a.request.Tool)
	if tool != nil && tool.AppOnly && a.request.InTurn {
		return nil
	}
	return tool
}

// defaults returns the schema that states the defaults which the caller's program fills in, or nil.
func (a *admission) defaults() *schema.Schema {
	if own := a.request.function; own != nil && own.defaults != nil && a.tool.Function != nil {
		return own.defaults
	}
	return a.tool.Defaults()
}

// prepareFunction marks the record of a call to a function tool, and refuses a call that came in the wrong way.
func (a *admission) prepareFunction() {
	switch isFunction, begins := a.tool.Function != nil, a.request.function != nil; {
	case isFunction && begins:
		a.draft.Lease.Timeout = time.Duration(a.tool.Timeout)
		a.twins.Process = a.request.function.process
	case isFunction:
		a.fault = &errors.Report{Code: errors.NotAllowed, Cause: "it is a function that only its own program can run"}
	case a.request.hasLease():
		a.fault = &errors.Report{Code: errors.NotAllowed, Cause: "its name now belongs to another tool"}
	}
}

// checkLease decides on a begin that has been sent before: its holder is told again to run, and has the whole timeout.
func (a *admission) checkLease(tx *txn.Tx) (_ decision, sentBefore bool) {
	if a.origin != newCall || !a.request.hasLease() {
		return decision{}, false
	}
	stored := a.twins.Leased(tx, a.request.lease())
	switch {
	case a.request.function.withdraws:
		return decision{next: answerNow, call: stored}, true
	case stored == nil:
		return decision{}, false
	case stored.HeldBy(a.request.lease()):
		return decision{next: renewLease, call: stored}, true
	}
	return a.replay(tx, stored), true
}

// checkHolder stops a begin with no lease, and any other call to a function tool that no caller offers to run.
func (a *admission) checkHolder() *obstacle {
	if a.request.onlyAsks() || a.tool.Function != nil && !a.request.hasLease() {
		return &obstacle{needsHolder: true}
	}
	return nil
}

// keepOnlyApproval turns a decision on a begin with no lease into one that records nothing, unless it is about an approval.
// Its caller sends the real begin next, and must find the call as if this one had never come.
func (a *admission) keepOnlyApproval(tx *txn.Tx, decided decision) decision {
	if decided.call != nil && (decided.call.State == idempotency.Awaiting || decided.call.AwaitsCaller()) {
		return decided
	}
	tx.Discard()
	told := a.newCall(tx.Now())
	// A check_first is told only once, so it must be told to the real begin.
	if decided.next == answerNow && decided.call != nil && decided.call.Code != errors.CheckFirst {
		*told = *decided.call
		told.Lapse() // so that a lost answer stays lost
	} else {
		a.replayed = false
		told.MakeReady(tx.Now())
	}
	if decided.next == joinCall { // so that its caller can tell a call that is under way from a new one
		told.ID = decided.call.ID
	}
	if told.ID == a.draft.ID {
		told.ID = ""
	}
	return decision{next: answerNow, call: told}
}

// mayTake reports whether the request can run a call that a person has approved.
func (a *admission) mayTake(call *idempotency.Call) bool {
	return call.AwaitsCaller() && !a.request.onlyReplays && (a.request.hasLease() || a.bringsCredentialsFor(call))
}

// take claims an approved call under the request's lease or with its credentials, and with the arguments that were approved.
func (a *admission) take(ctx context.Context, approved *idempotency.Call, deadline waitDeadline) (*idempotency.Call, error) {
	who := a.g.records.Settings.Current().Access.Find(approved.Agent, approved.Held.Token)
	request := heldRequest(approved.Held)
	request.function, request.credentials = a.request.function, a.request.credentials
	request.TraceParent, request.OnProgress, request.Ask = a.request.TraceParent, a.request.OnProgress, a.request.Ask
	taker := prepareStored(a.g, queuedCall, approved, who, request, a.tool)
	taker.caller, a.replayed = a.caller, false
	decided, err := taker.admit(ctx)
	switch {
	case err != nil:
		return nil, err
	case decided.next == sendCall:
		return taker.startAndWait(ctx, decided.call, deadline)
	case decided.call.State.Claimed(): // another request was first
		a.replayed = true
		return a.join(ctx, decided.call, deadline)
	}
	return decided.call, nil
}

// handOver leaves a claimed call to the holder of its lease.
func (a *admission) handOver(ctx context.Context, call *idempotency.Call) *idempotency.Call {
	a.request.function.functions.holdPermit(call, a.permit)
	a.permit = nil
	a.g.trace(AfterClaim)
	// The claim stays even if its caller has left: the same begin may have been sent again, and told to run.
	if ctx.Err() != nil {
		a.caller.Attach(call, true)
	}
	return call
}

// maxRenewals lets a lease that is shorter than a commit be granted all the same.
const maxRenewals = 3

// renewIfStale keeps a stalled commit from granting a lease that has run out meanwhile. Its call may have been
// settled as not applied, and made again.
func (a *admission) renewIfStale(call *idempotency.Call) (_ *idempotency.Call, err error) {
	lease, notBefore := a.request.lease(), a.request.function.arrived
	for range maxRenewals {
		if err != nil || !call.HeldBy(lease) || time.Since(notBefore) < call.Lease.Timeout/2 {
			break
		}
		notBefore = time.Now()
		call, err = renew(a.g.records, call, lease, false)
	}
	return call, err
}

// tellToRun makes an answer the leave to run a call's function.
func (a *admission) tellToRun(ctx context.Context, answer *Answer, call *idempotency.Call) error {
	arguments := a.arguments
	if !a.twins.MatchesExactly(call) || arguments == nil { // those that were approved may differ beyond the identity
		approved, err := a.g.records.Unseal(ctx, call)
		if err != nil {
			return err
		}
		arguments = jsontext.Value(approved.Arguments)
	}
	if a.tool != nil {
		done := a.request.room.StartParsing(len(arguments))
		arguments = a.tool.Filled(arguments, call.ID)
		done()
	}
	answer.tellToRun(call)
	answer.Arguments = string(arguments)
	return nil
}

func (a *Answer) tellToRun(call *idempotency.Call) {
	a.Next, a.Code, a.Message, a.Replayed = errors.Run, "", "", false
	a.Attempt, a.Timeout = call.Lease.Finished+1, call.Lease.Timeout
}
