package oidc

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/errors"
)

// Attempt is one browser's try at signing in. The browser keeps all of it, so any node can finish what another began.
type Attempt struct {
	// Secret is random. The state, the nonce and PKCE's verifier all follow from it.
	Secret string
	// Callback is the address to which the provider sends the browser back.
	Callback string
}

// State is what the provider hands back, and shows that this browser began the attempt.
func (a Attempt) State() string { return a.derive("state") }

func (a Attempt) derive(purpose string) string {
	digest := sha256.Sum256([]byte(purpose + " " + a.Secret))
	return base64.RawURLEncoding.EncodeToString(digest[:])
}

func (p *Provider) clientFor(known *discovery, attempt Attempt) *oauth2.Config {
	scopes := slices.Concat([]string{oidc.ScopeOpenID, "profile", "email"}, p.Scopes)
	slices.Sort(scopes)
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Scopes: slices.Compact(scopes),
		Endpoint: known.provider.Endpoint(), RedirectURL: attempt.Callback,
	}
}

// Begin returns the provider's page at which the browser signs in.
func (p *Provider) Begin(attempt Attempt) (string, error) {
	known, err := p.discover()
	if err != nil {
		return "", err
	}
	nonce, challenge := oidc.Nonce(attempt.derive("nonce")), oauth2.S256ChallengeOption(attempt.derive("verifier"))
	return p.clientFor(known, attempt).AuthCodeURL(attempt.State(), nonce, challenge), nil
}

// Finish trades the code that the browser brought back for who signed in.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (Identity, error) {
	known, err := p.discover()
	if err != nil {
		return Identity{}, err
	}
	ctx = oidc.ClientContext(ctx, client)
	tokens, err := p.clientFor(known, attempt).Exchange(ctx, code, oauth2.VerifierOption(attempt.derive("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its body may echo the client's secret, in any encoding
		return Identity{}, notSignedIn("the identity provider did not take the code: %s %s", refused.Response.Status, refused.ErrorCode)
	}
	if err != nil {
		return Identity{}, notSignedIn("the identity provider did not answer: %v", err)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	verified, identity, err := known.verify(ctx, idToken, []string{p.ClientID})
	switch {
	case err != nil:
		return Identity{}, err
	case verified.Nonce != attempt.derive("nonce"):
		return Identity{}, refusal("is from another sign-in")
	case known.provider.UserInfoEndpoint() == "":
		return identity, nil
	}
	return known.withUserInfo(ctx, identity, tokens)
}

// withUserInfo adds the claims that many providers leave out of an ID token, such as the name and the groups.
func (d *discovery) withUserInfo(ctx context.Context, identity Identity, tokens *oauth2.Token) (Identity, error) {
	var claims Claims
	info, err := d.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&claims)
	}
	switch {
	case err != nil:
		return Identity{}, notSignedIn("the identity provider's userinfo can't be read: %v", err)
	case info.Subject != identity.Subject:
		return Identity{}, notSignedIn("the identity provider's userinfo is of someone else")
	}
	maps.Copy(claims, identity.Claims)
	identity.Claims = claims
	return identity, nil
}

func notSignedIn(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errors.ErrForbidden, fmt.Sprintf(format, args...))
}
