package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// TokenInfo is a token without its secret.
type TokenInfo struct {
	Principal
	ID      string // tells apart the tokens that share a name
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
}

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][\w.@-]{0,63}$`)

func (s *settings) indexTokens() {
	s.tokens, s.principals = map[[sha256.Size]byte]*TokenInfo{}, map[string]*Principal{}
	add := func(digest [sha256.Size]byte, info TokenInfo) {
		info.digest = hex.EncodeToString(digest[:])
		revoked := func(s idempotency.Setting) bool { return s.Kind == revokedSetting && s.Name == info.digest }
		if info.ID = "t_" + info.digest[:8]; !slices.ContainsFunc(s.stored, revoked) {
			s.tokens[digest] = &info
			s.principals[info.Name] = cmp.Or(s.principals[info.Name], &info.Principal)
		}
	}
	for _, token := range s.Tokens {
		add(sha256.Sum256([]byte(token.Secret)), TokenInfo{Principal: token.Principal, Source: "file"})
	}
	for _, setting := range s.stored {
		if setting.Kind != tokenSetting {
			continue
		}
		var token storedToken
		digest, err := ledger.ParseDigest(setting.Name)
		if err != nil || json.Unmarshal([]byte(setting.Value), &token) != nil {
			s.problems = append(s.problems, "a stored token can't be read, and is left out")
			continue
		}
		add(digest, TokenInfo{Principal: Principal{Name: token.Name, Role: token.Role, Tools: token.Tools}, Source: "api", Created: token.Created})
	}
}

// Tokens lists the tokens by name.
func (g *Gateway) Tokens(_ context.Context, who *Principal) ([]TokenInfo, error) {
	if err := who.may(audit); err != nil {
		return nil, err
	}
	var tokens []TokenInfo
	for _, token := range g.settings.Load().tokens {
		tokens = append(tokens, *token)
	}
	slices.SortFunc(tokens, func(a, b TokenInfo) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return tokens, nil
}

// CreateToken makes a token, and returns its secret this once. A name that is in use may be given
// again with the same role, so that a token can be replaced with no gap.
func (g *Gateway) CreateToken(ctx context.Context, who *Principal, holder Principal, reason string) (TokenInfo, string, error) {
	reason, err := g.operateOnSettings(ctx, who, reason)
	if err == nil {
		err = g.checkHolder(holder)
	}
	if err != nil {
		return TokenInfo{}, "", err
	}
	value, err := json.Marshal(storedToken{holder.Name, holder.Role, holder.Tools, time.Now().UTC().Truncate(time.Second)})
	if err != nil {
		return TokenInfo{}, "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	secret := "tg_" + rand.Text()
	digest := sha256.Sum256([]byte(secret))
	entry := configured(who, "token.create", reason)
	entry.Agent, entry.Arguments = holder.Name, ledger.NewPayload(string(value))
	if err := g.set(ctx, entry, idempotency.Setting{Kind: tokenSetting, Name: hex.EncodeToString(digest[:]), Value: string(value)}); err != nil {
		return TokenInfo{}, "", err
	}
	g.secrets.Add(secret)
	token := g.settings.Load().tokens[digest]
	if token == nil {
		return TokenInfo{}, "", fmt.Errorf("%w: the token was revoked as it was made", ErrConflict)
	}
	return *token, secret, nil
}

func (g *Gateway) checkHolder(holder Principal) error {
	switch same := g.principal(holder.Name); {
	case !tokenName.MatchString(holder.Name) || same == self:
		return fmt.Errorf("%w: a token's name is 1 to 64 letters, digits and _ . @ -, and is not %q", ErrInvalid, self.Name)
	case holder.Role != Agent && holder.Role != Auditor && holder.Role != Operator:
		return fmt.Errorf("%w: a token's role is agent, auditor or operator", ErrInvalid)
	case same != nil && same.Role != holder.Role:
		return fmt.Errorf("%w: the name %s belongs to a token with the role %s", ErrConflict, same.Name, same.Role)
	}
	return nil
}

// RevokeToken revokes the token with an id, or every token with a name, wherever it was defined.
func (g *Gateway) RevokeToken(ctx context.Context, who *Principal, idOrName, reason string) error {
	reason, err := g.operateOnSettings(ctx, who, reason)
	if err != nil {
		return err
	}
	entry := configured(who, "token.revoke", reason)
	var changes []idempotency.Setting
	operatorLeft := false
	for _, token := range g.settings.Load().tokens {
		if token.ID != idOrName && token.Name != idOrName {
			operatorLeft = operatorLeft || token.Role == Operator
			continue
		}
		change := idempotency.Setting{Kind: tokenSetting, Name: token.digest}
		if token.Source == "file" {
			change.Kind, change.Value = revokedSetting, token.Name
		}
		changes, entry.Agent = append(changes, change), token.Name
	}
	switch {
	case len(changes) == 0:
		return fmt.Errorf("%w: no token has that id or name", ErrNotFound)
	case !operatorLeft:
		return fmt.Errorf("%w: that would leave no operator's token; create another first", ErrConflict)
	}
	entry.Detail = ledger.NewPayload(idOrName)
	return g.set(ctx, entry, changes...)
}
