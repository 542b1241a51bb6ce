package auth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// This file says what each role may do, and view.go to which calls, tools and entries.
// Each May method returns why not, or nil. A nil principal may do nothing.

// MayCall is for calling tools.
func (p *Principal) MayCall() error {
	err := p.may("call tools", Agent, Operator)
	if err == nil && p.namesAnother() {
		return errNotOwnUser
	}
	return err
}

var errNotOwnUser = fmt.Errorf("%w: a person's token acts only for its own subject", errors.ErrForbidden)

// MayDeclare is for defining a function tool. People share one name, so one would define it for all the others.
func (p *Principal) MayDeclare() error {
	if p != nil && p.Person != nil {
		return fmt.Errorf("%w: a person's token may not define a tool: use an app's token and name the user, "+
			"or describe the tool in the file and send no definition", errors.ErrForbidden)
	}
	return p.MayCall()
}

// MayAudit is for reading what others have done.
func (p *Principal) MayAudit() error {
	return p.may("read what is not its own", Approver, Auditor, Operator)
}

// MayListTokens is for seeing who else has access.
func (p *Principal) MayListTokens() error { return p.may("list tokens", Auditor, Operator) }

// MayDecide is for approving and denying calls.
func (p *Principal) MayDecide() error { return p.may("approve or deny calls", Approver, Operator) }

// MayOperate is for settling calls, and for changing tools, runs and tokens.
func (p *Principal) MayOperate() error { return p.may("change the gateway or settle calls", Operator) }

// MayAuditAll is for reading what can't be split by tool: metrics, checkpoints and the ledger's verification.
func (p *Principal) MayAuditAll() error {
	return p.mayForAllTools("read about the whole gateway", Auditor, Operator)
}

// MayAdminister is for what reaches past any list of tools: backing up, registering, pausing all, erasing by user.
func (p *Principal) MayAdminister() error {
	return p.mayForAllTools("act on the whole gateway", Operator)
}

// MayApprove is MayDecide for letting a call by an agent, for a user, run. That takes a second person.
func (p *Principal) MayApprove(agent, user string) error {
	if err := p.MayDecide(); err != nil {
		return err
	}
	person := cmp.Or(p.Person, p.Makers.Person)
	switch {
	case agent == p.Name && p.Person == nil: // people share one name
		return fmt.Errorf("%w: no token may approve its own call", errors.ErrForbidden)
	case user == "":
		return nil
	case hasName([]string{p.Name, p.User}, user) || hasName(p.Person.names(), user):
		return fmt.Errorf("%w: nobody may approve a call that was made for them", errors.ErrForbidden)
	case hasName(p.Makers.Tokens, user) || hasName(p.Makers.Person.names(), user):
		return fmt.Errorf("%w: no token may approve a call that was made for its maker", errors.ErrForbidden)
	case person != nil && person.MayHideEmail && strings.Contains(user, "@") && agent != peopleAgent:
		return fmt.Errorf("%w: the call's user may be the address of %s, whose access token has no email: "+
			"they must sign in to the console once, through the identity provider", errors.ErrForbidden, person)
	}
	return nil
}

// MayCancel is for stopping a call that the principal can see.
func (p *Principal) MayCancel(call *idempotency.Call) error {
	if p.Owns(call.Agent, call.User) {
		return p.MayCall()
	}
	return p.MayOperate()
}

func (p *Principal) may(what string, roles ...Role) error {
	switch {
	case p == nil:
		return errors.ErrUnauthenticated
	case !slices.Contains(roles, p.Role):
		return fmt.Errorf("%w: a token with the role %s may not %s", errors.ErrForbidden, p.Role, what)
	}
	return nil
}

func (p *Principal) mayForAllTools(what string, roles ...Role) error {
	err := p.may(what, roles...)
	if err == nil && p.Bounded() {
		return fmt.Errorf("%w: a token that is limited to some tools may not %s", errors.ErrForbidden, what)
	}
	return err
}

// Bounded reports whether there are tools, now or later, that are not the principal's.
func (p *Principal) Bounded() bool { return p.Tools != nil && !slices.Contains(p.Tools, "*") }

// MayUse reports whether a tool is among the principal's. To a token, the others do not exist.
func (p *Principal) MayUse(tool *tools.Tool) bool {
	return p.Tools == nil || tool.Name == tools.ReadResult || tools.Match(p.Tools, tool.Name)
}

// Includes reports whether every tool that another principal could ever have is among this one's.
func (p *Principal) Includes(other *Principal) bool {
	outside := func(glob string) bool { return !tools.MatchAll(p.Tools, glob) }
	return !p.Bounded() || other.Tools != nil && !slices.ContainsFunc(other.Tools, outside)
}

// Narrow returns the agent and the user that a listing must filter by, given the agent that was asked for.
// An agent's token sees its own user's alone. For the other roles, a user is only a filter, and none matches all.
func (p *Principal) Narrow(agent string) (_ string, user *string, err error) {
	err = p.MayAudit()
	switch {
	case err == nil && (p.User == "" || p.userImplied):
		return agent, nil, nil
	case err == nil:
		return agent, &p.User, nil
	case p != nil && (agent == "" || agent == p.Name):
		return p.Name, &p.User, nil
	}
	return "", nil, err
}
