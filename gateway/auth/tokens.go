package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// The kinds of setting that tokens have in the store. Each is named by the digest of its token's secret.
const (
	tokenSetting   = "token"   // a storedToken
	revokedSetting = "revoked" // a token of the configuration that no longer counts
)

// Token is a credential from the configuration. Several may share a name, so that one can be rotated.
type Token struct {
	Principal
	Secret string
}

// TokenInfo is a token without its secret.
type TokenInfo struct {
	Principal
	Source  string // "file" or "api"
	Created time.Time

	digest string // of its secret, in hex
}

// storedToken is a token that was made through the API. Its secret is not kept.
type storedToken struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Tools   []string  `json:"tools,omitzero"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Makers  Makers    `json:"makers,omitzero"`
}

// NewToken is a token that has yet to be put in force.
type NewToken struct {
	Secret  string
	Setting idempotency.Setting
	// Description is JSON for the ledger. It leaves out the makers, since a person's aliases don't belong there.
	Description string
}

// Tokens are those in force. They never change: a change to the settings makes new ones.
type Tokens struct {
	bySecret map[[sha256.Size]byte]*TokenInfo
	byName   map[string][]*TokenInfo
	aliases  map[string][]string // by subject
	// Problems says which stored tokens were left out.
	Problems []string
}

// NewTokens joins the tokens of the configuration with those that were made or revoked through the API.
// The people may be nil.
func NewTokens(configured []Token, people *People, stored []idempotency.Setting) *Tokens {
	t := &Tokens{bySecret: map[[sha256.Size]byte]*TokenInfo{}, byName: map[string][]*TokenInfo{}, aliases: readAliases(stored)}
	if people != nil {
		for _, rule := range people.rules { // a rule has no secret, so only Find knows it
			t.byName[rule.Name] = append(t.byName[rule.Name], &TokenInfo{Principal: rule.Principal})
		}
	}
	revoked := slices.DeleteFunc(slices.Clone(stored), func(s idempotency.Setting) bool { return s.Kind != revokedSetting })
	for _, token := range configured {
		t.add(sha256.Sum256([]byte(token.Secret)), TokenInfo{Principal: token.Principal, Source: "file"}, revoked)
	}
	for _, setting := range stored {
		if setting.Kind != tokenSetting {
			continue
		}
		var token storedToken
		digest, err := ledger.ParseDigest(setting.Name)
		if err != nil || json.Unmarshal([]byte(setting.Value), &token) != nil {
			t.Problems = append(t.Problems, "a stored token can't be read, and is left out")
			continue
		}
		holder := Principal{Name: token.Name, Role: token.Role, Tools: token.Tools, Expires: token.Expires, Makers: token.Makers}
		holder.Makers.Person = t.Recall(token.Makers.Person)
		t.add(digest, TokenInfo{Principal: holder, Source: "api", Created: token.Created}, revoked)
	}
	return t
}

func (t *Tokens) add(digest [sha256.Size]byte, info TokenInfo, revoked []idempotency.Setting) {
	info.digest = hex.EncodeToString(digest[:])
	info.TokenID = "t_" + info.digest[:8]
	revokes := func(s idempotency.Setting) bool { return s.Name == info.digest }
	if !slices.ContainsFunc(revoked, revokes) {
		t.bySecret[digest] = &info
		t.byName[info.Name] = append(t.byName[info.Name], &info)
	}
}

// Authenticate returns the holder of a secret.
func (t *Tokens) Authenticate(secret string) (*Principal, error) {
	switch token := t.BySecret(secret); {
	case token == nil:
		return nil, errors.ErrUnauthenticated
	case token.Expired():
		return nil, fmt.Errorf("%w: this one expired at %s", errors.ErrUnauthenticated, token.Expires.UTC().Format(time.RFC3339))
	default:
		return &token.Principal, nil
	}
}

// BySecret returns the token that a secret is, expired or not, or nil.
func (t *Tokens) BySecret(secret string) *TokenInfo {
	// Looking up a digest takes no time that depends on how much of a secret is right.
	return t.bySecret[sha256.Sum256([]byte(secret))]
}

// Find returns the holder of the token with a name and an id, or nil if that is revoked or has expired.
// An empty id matches any.
func (t *Tokens) Find(name, id string) *Principal {
	if name == Self.Name {
		return Self
	}
	for _, token := range t.byName[name] {
		if (id == "" || id == token.TokenID) && !token.Expired() {
			return &token.Principal
		}
	}
	return nil
}

// Behind returns who stands behind a stored call now, or nil: the rule that let its person make it,
// or a token of its agent's name. Of several tokens, one that has the tool comes first. The tool is nil if it is gone.
func (t *Tokens) Behind(call *idempotency.Call, tool *tools.Tool) *Principal {
	if call.ByPerson() {
		return t.Find(call.Agent, call.Rule)
	}
	for _, token := range t.byName[call.Agent] {
		if tool != nil && token.MayUse(tool) && !token.Expired() {
			return &token.Principal
		}
	}
	return t.Find(call.Agent, "")
}

// List returns by name the tokens whose tools are among a principal's.
func (t *Tokens) List(who *Principal) (tokens []TokenInfo) {
	for _, token := range t.bySecret {
		if who.Includes(&token.Principal) {
			tokens = append(tokens, *token)
		}
	}
	slices.SortFunc(tokens, func(a, b TokenInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.TokenID, b.TokenID))
	})
	return tokens
}

// Create returns a new token. It reaches no further than its maker, in tools or in time.
// A name that is in use may be given again with the same role, to replace a token with no gap.
func (t *Tokens) Create(maker *Principal, holder Principal) (NewToken, error) {
	if holder.Expires.IsZero() {
		holder.Expires = maker.Expires
	}
	if err := cmp.Or(checkHolder(&holder), t.checkReach(maker, &holder)); err != nil {
		return NewToken{}, err
	}
	token := storedToken{
		Name: holder.Name, Role: holder.Role, Tools: holder.Tools,
		Created: time.Now().UTC().Truncate(time.Second), Expires: holder.Expires.UTC(),
	}
	description, describeErr := json.Marshal(token)
	token.Makers = maker.asMaker()
	value, storeErr := json.Marshal(token)
	if err := cmp.Or(describeErr, storeErr); err != nil {
		return NewToken{}, fmt.Errorf("%w: %w", errors.ErrInvalid, err)
	}
	secret := "tg_" + rand.Text()
	digest := sha256.Sum256([]byte(secret))
	setting := idempotency.Setting{Kind: tokenSetting, Name: hex.EncodeToString(digest[:]), Value: string(value)}
	return NewToken{Secret: secret, Setting: setting, Description: string(description)}, nil
}

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][\w.@-]{0,63}$`)

func checkHolder(holder *Principal) error {
	switch {
	case !tokenName.MatchString(holder.Name) || holder.Name == Self.Name:
		return fmt.Errorf("%w: a token's name is 1 to 64 letters, digits and _ . @ -, and is not %q",
			errors.ErrInvalid, Self.Name)
	case !slices.Contains(Roles(), holder.Role):
		return fmt.Errorf("%w: a token's role is agent, approver, auditor or operator", errors.ErrInvalid)
	case holder.Expired():
		return fmt.Errorf("%w: expires is in the past", errors.ErrInvalid)
	}
	return nil
}

func (t *Tokens) checkReach(maker, holder *Principal) error {
	switch {
	case !maker.Includes(holder):
		return fmt.Errorf("%w: a token may give only its own tools, which are %q", errors.ErrForbidden, maker.Tools)
	case !maker.Expires.IsZero() && holder.Expires.After(maker.Expires):
		return fmt.Errorf("%w: a token may not make one that outlives it", errors.ErrForbidden)
	}
	for _, same := range t.byName[holder.Name] {
		switch {
		case !maker.Includes(&same.Principal): // the new token would share its keys and runs, and act in its name
			return fmt.Errorf("%w: the name %s belongs to a token with other tools", errors.ErrForbidden, same.Name)
		case same.Role != holder.Role:
			return fmt.Errorf("%w: the name %s belongs to a token with the role %s", errors.ErrConflict, same.Name, same.Role)
		}
	}
	return nil
}

// Revoke returns the settings that revoke the token with an id, or every token with a name, and that name.
// It reaches only the tokens that List shows the principal.
func (t *Tokens) Revoke(who *Principal, idOrName string) (name string, changes []idempotency.Setting, err error) {
	var takesOperator, leavesOperator bool
	for _, token := range t.bySecret {
		canReplace := token.Role == Operator && !token.Expired() && token.Includes(who)
		named := token.TokenID == idOrName || token.Name == idOrName
		if !named || !who.Includes(&token.Principal) {
			leavesOperator = leavesOperator || canReplace
			continue
		}
		change := idempotency.Setting{Kind: tokenSetting, Name: token.digest}
		if token.Source == "file" {
			change.Kind, change.Value = revokedSetting, token.Name
		}
		name, changes = token.Name, append(changes, change)
		takesOperator = takesOperator || canReplace
	}
	switch {
	case len(changes) == 0:
		return "", nil, fmt.Errorf("%w: no token has that id or name", errors.ErrNotFound)
	case takesOperator && !leavesOperator:
		return "", nil, fmt.Errorf("%w: that would leave no operator's token as wide as yours; create another first",
			errors.ErrConflict)
	}
	return name, changes, nil
}
