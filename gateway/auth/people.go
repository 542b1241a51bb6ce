package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth/oidc"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/tools"
)

// peopleAgent is the name that all people act under, each as their own user, so their keys, twins and runs
// stay theirs when another rule comes to fit. No token's name has a colon, so none can share them.
const peopleAgent = "oidc:person"

// maxPersonName is the most bytes of a person's name in the ledger.
const maxPersonName = 100

// Person is someone whom the identity provider vouches for.
type Person struct {
	Subject string `json:"subject"`
	Name    string `json:"name"`
	// Aliases are the other names by which an app may call them as its user.
	Aliases []string `json:"aliases,omitzero"`
	// MayHideEmail means that they are known only by an access token with no email, though the provider may have one.
	MayHideEmail bool `json:"may_hide_email,omitzero"`
}

// RoleRule gives a role to the people whose claims fit.
type RoleRule struct {
	When  string   `json:"when"` // CEL over claims
	Role  Role     `json:"role"`
	Tools []string `json:"tools"`
}

// People turns an identity provider's word into principals. It never changes.
type People struct {
	Provider *oidc.Provider
	// Policy stands for the issuer and all the rules. A session lasts only while that stays the same.
	Policy string

	audience string
	rules    []rule
}

// rule stands in for the token of everyone whom it fits, so their waiting calls last as long as it does.
type rule struct {
	Principal
	fits tools.Predicate
}

// NewPeople compiles the rules. An empty audience stands for the client's id and the gateway's own addresses.
func NewPeople(provider *oidc.Provider, audience string, rules []RoleRule) (*People, error) {
	p := &People{Provider: provider, audience: audience, Policy: digestOf(provider.Issuer, fmt.Sprintf("%#v", rules))}
	for i, r := range rules {
		fits, err := tools.CompilePredicate("claims", r.When)
		if err != nil {
			return nil, tools.Under(err, "roles", strconv.Itoa(i), "when")
		}
		holder := Principal{
			Name: peopleAgent, Role: r.Role, Tools: r.Tools,
			TokenID: "r_" + digestOf(provider.Issuer, r.When, string(r.Role)),
		}
		p.rules = append(p.rules, rule{holder, fits})
	}
	return p, nil
}

// ToolsOfRules returns each rule's tools, in order. The people may be nil.
func (p *People) ToolsOfRules() (lists [][]string) {
	if p == nil {
		return nil
	}
	for _, r := range p.rules {
		lists = append(lists, r.Tools)
	}
	return lists
}

func digestOf(parts ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", digest[:8])
}

// Authenticate returns the holder of an access token, for a gateway that is reached at an address.
func (p *People) Authenticate(token, address string) (*Principal, error) {
	audiences := []string{p.audience}
	if p.audience == "" {
		audiences = []string{p.Provider.ClientID, address, address + "/mcp"}
	}
	identity, err := p.Provider.VerifyAccessToken(token, audiences)
	if err != nil {
		return nil, err
	}
	who, err := p.principalOf(identity, Roles())
	if err != nil {
		return nil, err
	}
	who.Expires = identity.Expires
	return who, nil
}

// SignIn returns who has signed in to the console. It passes over the agents' rules, since an agent has no use for it.
func (p *People) SignIn(ctx context.Context, attempt oidc.Attempt, code string) (*Principal, error) {
	identity, err := p.Provider.Finish(ctx, attempt, code)
	if err != nil {
		return nil, err
	}
	who, err := p.principalOf(identity, []Role{Approver, Auditor, Operator})
	if err != nil {
		return nil, err
	}
	who.Person.MayHideEmail = false // a sign-in asks for it, and reads userinfo
	return who, nil
}

// principalOf applies the first rule that fits, among those of some roles.
func (p *People) principalOf(identity oidc.Identity, roles []Role) (*Principal, error) {
	if len(identity.Subject) > label.Max || strings.ContainsFunc(identity.Subject, unicode.IsControl) {
		return nil, fmt.Errorf("%w: the subject is over %d bytes, or holds a control character", errors.ErrForbidden, label.Max)
	}
	claims, err := json.Marshal(identity.Claims)
	if err != nil {
		return nil, fmt.Errorf("%w: the claims can't be read: %w", errors.ErrForbidden, err)
	}
	person := personOf(identity)
	for _, r := range p.rules {
		if slices.Contains(roles, r.Role) && r.fits(claims) {
			return r.As(person), nil
		}
	}
	return nil, fmt.Errorf("%w: no rule under oidc.roles gives %s a role here", errors.ErrForbidden, person)
}

func personOf(identity oidc.Identity) *Person {
	claim := func(name string) (text string) {
		_ = json.Unmarshal(identity.Claims[name], &text) // one that is absent, or is no text, counts as empty
		return text
	}
	email, username := claim("email"), claim("preferred_username")
	name := clip.Text(redact.Line(cmp.Or(claim("name"), email, username), maxPersonName), maxPersonName)
	unfit := func(alias string) bool { return alias == "" || len(alias) > label.Max }
	return &Person{
		Subject: identity.Subject, Name: name,
		Aliases: slices.DeleteFunc([]string{email, username}, unfit), MayHideEmail: email == "",
	}
}

// String always ends with the subject, since people can often choose their own name, and two may have the same.
func (p *Person) String() string { return cmp.Or(p.Name, "person") + " (" + p.Subject + ")" }
