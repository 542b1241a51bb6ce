package gateway

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/limiter"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// origin says how a call comes to ask for admission.
type origin uint8

const (
	newCall      origin = iota // a caller has just sent it
	queuedCall                 // it was approved, or is an escalation
	resentCall                 // it is unknown, and its upstream honours its key
	fallbackCall               // it is running, and its tool has failed with no effect
)

// target is a tool, with the request that a call would send it.
type target struct {
	tool      *tools.Tool // nil if the token has none of that name
	arguments jsontext.Value
	prepared  tools.Request
	permit    *limiter.Permit
	// unavailable is why the tool itself can't be tried, though its fallbacks can.
	unavailable *errors.Failure
	// claimed is read from this node's clock just before the claim is decided,
	// so a deadline that counts from it is never late.
	claimed time.Time
}

// admission is a call on its way in. Everything that needs no store is worked out once, up front.
type admission struct {
	g       *Gateway
	origin  origin
	who     *auth.Principal // nil if its token is gone
	request *Request
	caller  *delivery.Caller // nil if no request is owed the answer

	// draft is a new call's record, or a stored call as it was last seen.
	draft idempotency.Call
	target
	repairs  []string
	fault    *errors.Report // what is wrong with the tool's name or the arguments
	unread   error          // why a stored call's arguments could not be read
	denial   string         // the rule that forbids it, for the ledger alone
	approval string         // why the tool's rule asks for approval, if it does

	// secrets are the request's, with the call's sensitive values on top. Nothing that is stored or shown may hold one.
	secrets  *redact.Secrets
	masked   string // the arguments without those values, if they have any
	unmasked string // what is sealed then

	spending   spending
	budgetWait budgetWait

	storeKeys    *txn.StoreKeys // with which its digests are made
	twins        idempotency.Candidate
	ownKeys      idempotency.TwinKeys // those under which later calls find this one
	modelRepeats bool                 // its repeat_of was among the arguments, so it is the model's word

	// These depend on the origin.

	resendBy, resendReason string        // who asks for a resend, and why
	fallbackEntry          *ledger.Entry // says why the tool before failed

	// These say what it has been through.

	wordings               wordings
	slotWaited, waitIsOver bool
	askedAfter             bool // it has run an earlier call's check or poll
	replayed               bool // it is answered by a call that an earlier request made
	refusedBefore          bool // it is answered by a refusal that is recorded already
}

// errHoldsMarker keeps a model that has read a file from writing it back without its secret.
var errHoldsMarker = errors.New("they hold " + redact.Marker + ", which stands for a secret that was removed from a result; " +
	"leave that part as it is, or ask the user to change it")

// prepareNew reads a caller's request.
func prepareNew(g *Gateway, who *auth.Principal, r *Request) *admission {
	r.credentials = who.Credentials
	a := &admission{g: g, origin: newCall, who: who, request: r, storeKeys: g.records.Keys()}
	a.secrets = a.requestSecrets()
	a.draft = idempotency.Call{
		Agent: who.Name, User: who.User, Key: r.Key, Run: r.Run, Inferred: r.Inferred && r.Run != "",
		ToolCallID: r.ToolCallID, RepeatOf: r.RepeatOf, Rule: who.Rule(),
	}
	if r.batch != nil {
		a.draft.Batch = r.batch.id
	}
	a.findTool()
	defer g.memory.StartParsing(who.Name, memory.Weigh(r.Arguments)+memory.Weigh(r.modelArguments()))()
	received, err := schema.ReadArguments(r.Arguments)
	arguments := received
	if err == nil && a.tool != nil {
		arguments, err = a.prepareRequest(received)
	}
	if err == nil && a.tool != nil && a.tool.Effect != errors.Read && bytes.Contains(arguments.Text, []byte(redact.Marker)) {
		err = errHoldsMarker
	}
	if err != nil && a.fault == nil {
		a.fault = a.invalidArguments(r.Arguments, err)
	}
	a.recordArguments(received, arguments)
	if a.draft.Scrubbed && len(a.repairs) > 0 {
		a.repairs, _ = a.checkScrubbed(r.Arguments)
	}
	a.prepareTwins(arguments, received.Digest)
	a.draft.Twins = a.ownKeys
	return a
}

func (a *admission) findTool() {
	a.tool = a.requestedTool()
	if a.tool != nil {
		a.draft.Tool, a.draft.Effect = a.tool.Name, a.tool.Effect
		a.prepareFunction()
		return
	}
	a.draft.Tool = label.Text(a.secrets, a.request.Tool, MaxLabel)
	usable := func(name string) bool {
		tool := a.g.toolFor(a.who, name)
		return tool != nil && !tool.AppOnly
	}
	near := a.g.records.Settings.Registry.Suggest(a.draft.Tool, usable)
	a.fault = &errors.Report{Code: errors.UnknownTool, Extra: strings.Join(near, ", ")}
}

// prepareRequest checks and repairs the arguments, builds the request, and finds out whether it needs approval.
// It returns the arguments as far as it got with them.
func (a *admission) prepareRequest(received schema.Arguments) (schema.Arguments, error) {
	repaired, err := a.tool.Check(received)
	if err != nil {
		return received, err
	}
	if err := a.noteSensitive(repaired); err != nil {
		return repaired, err
	}
	a.arguments, a.repairs = repaired.Text, repaired.Repairs
	a.prepared, err = a.tool.Executor.Prepare(repaired.Text)
	if err != nil {
		return repaired, err
	}
	if page, ok := a.prepared.(*pageRequest); ok {
		page.tools = a.who.Tools
	}
	call := txn.ForConditions(&a.draft, repaired.Text)
	call.Tree, call.Secrets = repaired.Tree(), a.secrets
	a.applyRules(call)
	return repaired, nil
}

// applyRules evaluates what the operator has said about calls like this one.
func (a *admission) applyRules(call *tools.Call) {
	if needed, why := a.tool.NeedsApproval(call); needed {
		a.approval = "approval is required: " + why
	}
	if call.Agent == auth.Self.Name { // checks and escalations must get through
		return
	}
	if denied, why := a.tool.Denies(call); denied {
		a.fault, a.denial = &errors.Report{Code: errors.NotAllowed}, "deny: "+why
	}
	a.prepareBudgets(call)
}

// requestSecrets are those that no argument should hold: the gateway's, the user's credentials,
// and for a check the sensitive values of the call that it is about.
func (a *admission) requestSecrets() *redact.Secrets {
	return cmp.Or(a.request.checking.secrets, a.g.records.Secrets).With(a.request.credentials.Private()...)
}

var errSecretArgument = errors.New("an argument that holds a configured secret is not valid")

func (a *admission) invalidArguments(text string, err error) *errors.Report {
	if a.requestSecrets().ScrubString(text) != text {
		_, err = a.checkScrubbed(text)
		err = cmp.Or(err, errSecretArgument)
	}
	if faults, ok := errors.AsType[*schema.ArgumentError](err); ok && a.mayHoldSensitive() {
		err = faults.WithoutValues()
	}
	return &errors.Report{Code: errors.InvalidArguments, Extra: a.secrets.ScrubString(err.Error())}
}

// checkScrubbed words the repairs and the fault of arguments again, without their secrets,
// since those words quote the start of a value, which could end in half of one.
func (a *admission) checkScrubbed(text string) (repairs []string, err error) {
	arguments, err := schema.ReadArguments(a.requestSecrets().ScrubString(text))
	if err != nil || a.tool == nil {
		return nil, err
	}
	if arguments, err = a.tool.Check(arguments); err != nil {
		return nil, err
	}
	_, err = a.tool.Executor.Prepare(arguments.Text)
	return arguments.Repairs, err
}

// recordArguments puts a new call's arguments in its record, without any secret that they hold.
func (a *admission) recordArguments(received, repaired schema.Arguments) {
	call, secrets := &a.draft, a.requestSecrets()
	call.ArgsKey = a.storeKeys.Own().ByArguments(call.Agent, "", call.Tool, repaired.Digest)
	if received.Digest != repaired.Digest {
		call.ReceivedKey = a.storeKeys.Own().ByArguments(call.Agent, "", call.Tool, received.Digest)
	}
	text := string(repaired.Text)
	kept := secrets.ScrubString(text)
	call.Scrubbed = kept != text
	switch {
	case a.fault != nil && a.denial == "" && a.mayHoldSensitive():
		kept = secrets.ScrubString(namesOnly(repaired.Tree()))
	case repaired.Text == nil: // they are not a JSON object
		kept = tools.JSONString(label.Text(secrets, a.request.Arguments, label.MaxDetail))
	case a.masked != "":
		call.Masked, a.unmasked = true, kept
		kept = a.maskArguments()
	}
	call.Arguments = ledger.NewPayload(kept)
	if call.RepeatOf == "" && repaired.RepeatOf != "" {
		call.RepeatOf, a.modelRepeats = label.Text(a.secrets, repaired.RepeatOf, MaxLabel), true
	}
}

// listAgainIfInDoubt asks the upstreams for their tools before a name or arguments are refused, since one may have been
// redeployed. An MCP client's transport does that itself, in that client's own session.
func (a *admission) listAgainIfInDoubt(ctx context.Context) {
	if a.fault == nil || a.request.OverMCP || a.request.function != nil {
		return
	}
	registry := a.g.records.Settings.Registry
	switch {
	case a.fault.Code == errors.UnknownTool:
		registry.ListAgain(ctx, "")
	case a.fault.Code == errors.InvalidArguments && a.tool != nil:
		registry.ListAgain(ctx, a.tool.Source)
	}
	a.prepareAgainIfChanged()
}

// prepareAgainIfChanged reads the request again if its tool or the budgets were changed while it waited.
func (a *admission) prepareAgainIfChanged() {
	if a.requestedTool() == a.tool && slices.Equal(a.spending.budgets, a.g.records.Settings.Current().Budgets) {
		return
	}
	a.permit.Release()
	before := *a
	*a = *prepareNew(a.g, a.who, a.request)
	a.draft.ID, a.draft.Created = before.draft.ID, before.draft.Created
	a.budgetWait = before.budgetWait
	a.caller, a.waitIsOver, a.twins.WaitedFor = before.caller, before.waitIsOver, before.twins.WaitedFor
	a.askedAfter = before.askedAfter
}

// prepareStored builds the request of a call that is in the store already, with the arguments that it was made with.
// The tool and the principal are nil if they are gone. The call may be brief.
func prepareStored(
	g *Gateway, from origin, call *idempotency.Call, who *auth.Principal, r *Request, tool *tools.Tool,
) *admission {
	unsealed, err := g.records.Unseal(g.records.Open, call)
	a := prepareWith(g, from, who, r, tool, unsealed)
	if errors.Is(err, txn.ErrSealedGone) {
		a.fault = &errors.Report{Code: errors.Interrupted, Cause: err.Error()}
	} else {
		a.unread = err
	}
	return a
}

// prepareWith is prepareStored for given arguments, such as a fallback's.
func prepareWith(
	g *Gateway, from origin, who *auth.Principal, r *Request, tool *tools.Tool, given txn.Unsealed,
) *admission {
	call, text := given.Call, given.Arguments
	a := &admission{g: g, origin: from, who: who, request: r, draft: *call, storeKeys: g.records.Keys()}
	a.secrets = given.Secrets.With(r.credentials.Private()...)
	if who == nil || tool == nil || !who.MayUse(tool) {
		a.fault = &errors.Report{Code: errors.UnknownTool}
		return a
	}
	a.tool = tool
	defer g.memory.StartParsing(call.Agent, memory.Weigh(text))()
	arguments, err := schema.ReadArguments(text)
	if err == nil {
		arguments, err = a.prepareRequest(arguments)
	}
	if err != nil {
		a.fault = a.invalidArguments(text, err)
	}
	if call.Agent != auth.Self.Name && from != resentCall { // no twin stops an escalation, and its key protects a resend
		a.prepareTwins(arguments, arguments.Digest)
	}
	return a
}

// toolCallID is the tool_call_id of the answer. A replay has the first call's, and any other answer the request's own.
func (a *admission) toolCallID(answering *idempotency.Call) string {
	if answering.Key != a.draft.Key || a.draft.Key == "" {
		return a.draft.ToolCallID
	}
	return cmp.Or(answering.ToolCallID, a.draft.ToolCallID)
}

// Preview is what a call would do.
type Preview struct {
	Request       string // what would be sent, without credentials
	Arguments     string // as repaired
	Repairs       []string
	NeedsApproval bool
	// Refusal is set in place of the rest if the tool or the arguments would be refused.
	Refusal *Answer
}

// Preview shows what a call would send. It sends and records nothing.
func (g *Gateway) Preview(ctx context.Context, who *auth.Principal, request Request) (Preview, error) {
	if err := request.check(who, g.records.Secrets); err != nil {
		return Preview{}, err
	}
	if err := g.memory.AwaitPace(ctx, who.Name, request.Arguments); err != nil {
		return Preview{}, err
	}
	if tool := g.toolFor(who, request.Tool); tool != nil && tool.Function != nil {
		request.function = &invocation{tool: tool, listed: g.records.Settings.Current().Listed(request.Tool)}
	}
	a := prepareNew(g, who, &request)
	if a.fault == nil && a.approval != "" && a.draft.Scrubbed {
		a.fault = &unkeepable
	}
	a.fault = cmp.Or(a.fault, a.spending.fault)
	if a.fault != nil {
		return Preview{Refusal: new(refusalOf(&a.draft, *a.fault))}, nil
	}
	shown, unfit := tools.Show(a.prepared, who.Name, who.User)
	if unfit != nil {
		return Preview{Refusal: new(refusalOf(&a.draft, unfit.Report()))}, nil
	}
	return Preview{
		Request: a.secrets.ScrubString(shown), Arguments: a.draft.Arguments.Text,
		Repairs: a.repairs, NeedsApproval: a.approval != "",
	}, nil
}
