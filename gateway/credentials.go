package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// A user's own credentials are never stored, so whatever needs one is done by a request that brings it.
// This file has such a request do the work that has waited for it.

// checkCredentials refuses credentials that belong to nobody, or that a stored label would show.
func (r *Request) checkCredentials(who *auth.Principal) error {
	if len(who.Credentials) > 0 && who.User == "" {
		return fmt.Errorf("%w: credentials need a user, since only that keeps one person's calls from another's",
			errors.ErrInvalid)
	}
	for name, value := range who.Credentials {
		for _, label := range []string{r.Key, who.User, r.Run, r.ToolCallID, r.RepeatOf} {
			if len(value) >= redact.MinSecret && strings.Contains(label, value) {
				return fmt.Errorf("%w: the credential %s is also in the key, the user or the run, which are stored",
					errors.ErrInvalid, name)
			}
		}
	}
	return nil
}

// behalf says for whom the call is sent. A check asks on behalf of the call that it is about.
func (a *admission) behalf() tools.Behalf {
	return tools.Behalf{
		Agent: cmp.Or(a.request.checking.agent, a.draft.Agent), User: a.draft.User, Credentials: a.request.credentials,
	}
}

// checkBehalf stops a call whose request lacks what its upstream must be told.
func (a *admission) checkBehalf() *obstacle {
	if len(a.tool.Needs) == 0 || a.request.onlyAsks() {
		return nil
	}
	lacking := a.behalf().Lacks(a.tool.Needs)
	switch {
	case lacking == nil:
		return nil
	case a.origin == queuedCall && a.draft.NeedsCaller():
		return &obstacle{needsHolder: true}
	}
	return &obstacle{refusal: new(lacking.Report())}
}

// bringsCredentialsFor reports whether the request can run an approved call that has waited for its user's credentials.
func (a *admission) bringsCredentialsFor(approved *idempotency.Call) bool {
	return !approved.IsFunction() && a.tool != nil && !a.request.onlyAsks() && a.behalf().Lacks(a.tool.Needs) == nil
}

// mayAskAfter reports whether the request should first run an earlier call's verify check, or poll its job.
// It does so once, and only where no node can.
func (a *admission) mayAskAfter(earlier *idempotency.Call) bool {
	if len(a.request.credentials) == 0 || a.askedAfter || a.request.onlyReplays || !earlier.SameCaller(&a.draft) {
		return false
	}
	return a.g.background.verifier.NeedsThese(earlier, a.request.credentials)
}

// followJob lends the request's credentials to the polls of a call's job, while the request waits for that call.
func (a *admission) followJob(ctx context.Context, call *idempotency.Call) (stop func()) {
	var credentials tools.Credentials
	if a.tool != nil && (a.tool.Job != nil || len(a.tool.Fallbacks()) > 0) {
		credentials = a.request.credentials
	}
	return a.g.background.verifier.FollowWith(ctx, call, credentials)
}

// catchUp runs the check or the poll that has waited for the credentials of a call's own caller, who has looked it up.
// It returns the call as it then is.
func (g *Gateway) catchUp(ctx context.Context, who *auth.Principal, call *idempotency.Call) *idempotency.Call {
	verifier := g.background.verifier
	if !verifier.NeedsThese(call, credentialsFor(call, who)) {
		return call
	}
	ticket, err := g.enter(who, call.Tool)
	if err != nil {
		return call
	}
	defer ticket.Leave()
	verifier.AskWith(ctx, call, who.Credentials)
	return reread(ctx, g.records, call)
}

// credentialsFor returns the principal's credentials if the call is its own. Anyone else's would ask another account.
func credentialsFor(call *idempotency.Call, who *auth.Principal) tools.Credentials {
	if len(who.Credentials) == 0 || !who.Owns(call.Agent, call.User) || who.MayCall() != nil {
		return nil
	}
	return who.Credentials
}

// blameUser marks a refusal of the credentials as the user's to mend, if the tool sends that user's own.
func blameUser(tool *tools.Tool, failure *errors.Failure) {
	if failure != nil && failure.Code == errors.BadCredentials && tool.Needs.Credentials() {
		failure.OfUser = true
	}
}
