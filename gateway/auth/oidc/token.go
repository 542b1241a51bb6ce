package oidc

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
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
	verified, identity, err := known.verify(context.Background(), token, audiences)
	if err != nil {
		return Identity{}, err
	}
	// An ID token always has a client's id as an audience, but need not have either claim.
	mayBeIDToken := slices.Contains(verified.Audience, p.ClientID) || identity.Claims.hasAny("nonce", "at_hash")
	isAccessToken := identity.Claims.hasAny("scope", "scp") || typedAsAccessToken(token)
	if mayBeIDToken && !isAccessToken {
		return Identity{}, refusal("is an ID token, or can't be told from one: it has no scope, and no type at+jwt")
	}
	return identity, nil
}

func (c Claims) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c[name] != nil })
}

// typedAsAccessToken reports whether a JWT's header has the type that RFC 9068 gives to access tokens.
func typedAsAccessToken(token string) bool {
	var header struct {
		Type string `json:"typ"`
	}
	encoded, _, _ := strings.Cut(token, ".")
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &header) != nil {
		return false
	}
	return strings.TrimPrefix(strings.ToLower(header.Type), "application/") == "at+jwt"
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
