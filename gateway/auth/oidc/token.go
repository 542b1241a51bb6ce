package oidc

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
)

// Claims are what the provider says of a person, by name.
type Claims map[string]jsontext.Value

// Identity is a person for whom the provider vouches.
type Identity struct {
	Subject string
	Claims  Claims
	// Expires is the end of the token that says so.
	Expires time.Time
}

// LooksSigned reports whether a bearer token has the form of a JWT.
func LooksSigned(token string) bool { return strings.Count(token, ".") == 2 }

// VerifyAccessToken returns whose a JWT is, if the provider issued it for one of the audiences.
func (p *Provider) VerifyAccessToken(token string, audiences []string) (Identity, error) {
	known, err := p.discover()
	if err != nil {
		return Identity{}, err
	}
	_, identity, err := known.verify(context.Background(), token, audiences)
	if err == nil && identity.Claims.ofIDToken() {
		return Identity{}, refusal("is an ID token, and not an access token")
	}
	return identity, err
}

// ofIDToken tells an ID token from an access token, since both may have the client's id as their audience.
func (c Claims) ofIDToken() bool {
	has := func(name string) bool { return c[name] != nil }
	return (has("nonce") || has("at_hash")) && !has("scope") && !has("scp")
}

func (d *discovery) verify(ctx context.Context, token string, audiences []string) (*oidc.IDToken, Identity, error) {
	verified, err := d.verifier.Verify(ctx, token)
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return nil, Identity{}, refusal("expired at " + expired.Expiry.UTC().Format(time.RFC3339))
	}
	if err != nil {
		return nil, Identity{}, refusal(fmt.Sprintf("is not one of the identity provider's (%.200s)", err.Error()))
	}
	identity := Identity{Subject: verified.Subject, Expires: verified.Expiry}
	forUs := func(audience string) bool {
		return slices.Contains(audiences, audience) || slices.Contains(audiences, bareAddress(audience))
	}
	switch {
	case !slices.ContainsFunc(verified.Audience, forUs):
		return nil, Identity{}, refusal(fmt.Sprintf("is for another audience than %q", audiences))
	case verified.Subject == "":
		return nil, Identity{}, refusal("names no subject")
	}
	return verified, identity, verified.Claims(&identity.Claims)
}

// bareAddress drops what MCP clients may leave at the end of a server's address: a query, or a slash.
func bareAddress(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return strings.TrimSuffix(address, "/")
}

func refusal(why string) error { return fmt.Errorf("%w: this one %s", errors.ErrUnauthenticated, why) }
