package gateway

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/tools"
)

// self is who the gateway's own calls and entries are by. No token may have its name.
var self = &Principal{Name: "toolgate", Role: Operator}

// ability is something that only some roles may do.
type ability struct {
	what  string
	roles []Role
}

var (
	callTools = ability{"call tools", []Role{Agent, Operator}}
	audit     = ability{"read what is not its own", []Role{Auditor, Operator}}
	operate   = ability{"change the gateway or settle calls", []Role{Operator}}
)

func (p *Principal) may(a ability) error {
	switch {
	case p == nil:
		return ErrUnauthenticated
	case !slices.Contains(a.roles, p.Role):
		return fmt.Errorf("%w: a token with the role %s may not %s", ErrForbidden, p.Role, a.what)
	}
	return nil
}

// MayAudit returns why the principal may not read everything, or nil.
func (p *Principal) MayAudit() error { return p.may(audit) }

// own narrows a query to what the principal may see: it returns the agent to filter by, given the one asked for.
func (p *Principal) own(agent string) (string, error) {
	err := p.may(audit)
	if err != nil && p != nil && (agent == "" || agent == p.Name) {
		return p.Name, nil
	}
	return agent, err
}

// Authenticate returns whose token a secret is.
func (g *Gateway) Authenticate(secret string) (*Principal, error) {
	// Looking up a digest takes no time that depends on how much of a secret is right.
	if token := g.settings.Load().tokens[sha256.Sum256([]byte(secret))]; token != nil {
		return &token.Principal, nil
	}
	return nil, ErrUnauthenticated
}

// principal returns a token of that name, or nil if none is left.
func (g *Gateway) principal(name string) *Principal {
	if name == self.Name {
		return self
	}
	return g.settings.Load().principals[name]
}

// toolFor returns a tool if the principal may use it. To a token, the others do not exist.
func (g *Gateway) toolFor(who *Principal, name string) *tools.Tool {
	if tool := g.registry.Lookup(name); tool != nil && who.mayUse(tool) {
		return tool
	}
	return nil
}

func (p *Principal) mayUse(tool *tools.Tool) bool {
	return p.Tools == nil || tool.Name == tools.ReadResult || tools.Match(p.Tools, tool.Name)
}
