// Package auth says who is asking, and what they may see and do: tokens, people, roles and users.
package auth

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// Role is what a token may do.
type Role string

// The roles. Each reaches only as far as its principal's tools.
const (
	Agent    Role = "agent"    // calls tools, and sees its own calls
	Approver Role = "approver" // reads, approves and denies
	Auditor  Role = "auditor"  // reads
	Operator Role = "operator" // does everything
)

// Roles lists every role.
func Roles() []Role { return []Role{Agent, Approver, Auditor, Operator} }

// Principal is who is asking. Twins, runs and results belong to its name and user.
// So do a person's keys, while a token's belong to its name alone.
type Principal struct {
	Name string
	Role Role
	// Tools holds the names or globs of the tools that bound what it sees and does. Nil means all.
	Tools  []string
	Limits runs.Limits
	// TokenID tells apart the tokens that share a name. If it is empty, any of them stands for the principal.
	TokenID string
	// Expires is when its token stops working, or zero for never.
	Expires time.Time
	// User is the person or tenant for whom one request is made, or empty.
	User string
	// Credentials are that user's own, for this request alone.
	Credentials tools.Credentials
	// Person is set if the identity provider vouches for the principal. TokenID is then that of the rule that fits.
	Person *Person
	// Makers is set for a token that was made through the API.
	Makers Makers

	// userImplied means that User is the person's own subject, and that the request named none.
	userImplied bool
}

// Makers are those who made a token, or made the token that did, and so on. Any of them may hold its secret.
type Makers struct {
	Tokens []string `json:"tokens,omitzero"` // by name
	Person *Person  `json:"person,omitzero"` // with whom the chain began, if anyone
}

// asMaker returns the makers of a token that the principal makes.
func (p *Principal) asMaker() Makers {
	switch {
	case p.Person != nil:
		return Makers{Person: p.Person}
	case slices.Contains(p.Makers.Tokens, p.Name):
		return p.Makers
	}
	return Makers{Tokens: append(slices.Clone(p.Makers.Tokens), p.Name), Person: p.Makers.Person}
}

// Self is who the gateway's own calls and entries are by. No token may have its name.
var Self = &Principal{Name: "toolgate", Role: Operator}

// For returns the principal acting for a user, or for none.
func (p *Principal) For(user string) *Principal {
	if p.User == user && !p.userImplied {
		return p
	}
	acting := *p
	acting.User, acting.userImplied = user, false
	return &acting
}

// ActingFor is For, given the user that a request names. A person is their own user, and names another only to read.
func (p *Principal) ActingFor(named string) (*Principal, error) {
	if p.Person != nil && named == "" {
		return p, nil
	}
	acting := p.For(named)
	if acting.namesAnother() && p.MayAudit() != nil {
		return nil, errNotOwnUser
	}
	return acting, nil
}

func (p *Principal) namesAnother() bool { return p.Person != nil && p.User != p.Person.Subject }

// As returns a rule's principal for one of the people whom it fits.
func (p *Principal) As(person *Person) *Principal {
	who := *p
	who.Person, who.User, who.userImplied = person, person.Subject, true
	return &who
}

// WithCredentials returns the principal with more of its user's own credentials, which must agree with those it has.
func (p *Principal) WithCredentials(byName map[string]string) (_ *Principal, err error) {
	if len(byName) == 0 {
		return p, nil
	}
	with := *p
	for name, value := range byName {
		with.Credentials, err = with.Credentials.With(name, value)
		if err != nil {
			return p, err
		}
	}
	return &with, nil
}

// Actor is what the ledger calls the principal when it decides or changes something.
func (p *Principal) Actor() string {
	if p.Person != nil {
		return p.Person.String()
	}
	return p.Name
}

// Rule returns the id of the rule that gives a person their role, or "" for a token.
func (p *Principal) Rule() string {
	if p.Person == nil {
		return ""
	}
	return p.TokenID
}

// Run names one of the principal's runs.
func (p *Principal) Run(name string) runs.ID { return runs.ID{Agent: p.Name, User: p.User, Name: name} }

// RunOf names the run that the principal means by an agent, which may be empty, and a name.
// A person who names no user means their own among people's runs, and otherwise the run that has none.
func (p *Principal) RunOf(agent, name string) runs.ID {
	switch {
	case agent == "" || agent == p.Name:
		return p.Run(name)
	case p.userImplied:
		return runs.ID{Agent: agent, Name: name}
	}
	return runs.ID{Agent: agent, User: p.User, Name: name}
}

// Owns reports whether what an agent did for a user is the principal's own.
func (p *Principal) Owns(agent, user string) bool {
	return p.Name == agent && p.User == user && !p.namesAnother()
}

// Expired reports whether the principal's token has run out.
func (p *Principal) Expired() bool { return !p.Expires.IsZero() && !time.Now().Before(p.Expires) }
