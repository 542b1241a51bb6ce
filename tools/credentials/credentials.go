// Package credentials proves to an upstream who is calling: by a header, a query parameter, an
// OAuth2 token or a client certificate.
package credentials

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
)

// Credential is a value for one header or one query parameter. The zero value is none.
type Credential struct {
	Header, Query string
	Value         string
}

// Apply puts the credential on a request, in place of any value there.
func (c Credential) Apply(req *http.Request) {
	if c.Header != "" {
		req.Header[c.Header] = []string{c.Value}
	}
	if c.Query != "" {
		name := url.QueryEscape(c.Query) + "="
		pairs := slices.DeleteFunc(strings.Split(req.URL.RawQuery, "&"), func(pair string) bool {
			return pair == "" || strings.HasPrefix(pair, name)
		})
		req.URL.RawQuery = strings.Join(append(pairs, name+url.QueryEscape(c.Value)), "&")
	}
}

// Source gives an upstream's current credential. It is safe for concurrent use.
type Source struct {
	// fixed lacks its value if that comes from grant.
	fixed Credential
	grant *grant
}

// New checks auth, and adds its secret values to secrets. The TLS settings serve an OAuth2 token
// endpoint. Either may be nil.
func New(auth *tools.Auth, settings *tools.TLS, secrets *redact.Secrets) (*Source, error) {
	s := new(Source)
	if settings != nil {
		secrets.Add(settings.Key)
	}
	if auth == nil {
		return s, nil
	}
	var err error
	ways := []bool{auth.Bearer != "", auth.Basic != nil, auth.APIKey != nil, auth.OAuth2 != nil}
	switch misplaced := refusePlaceholders(auth); {
	case misplaced != nil:
		err = misplaced
	case len(slices.DeleteFunc(ways, func(set bool) bool { return !set })) != 1:
		err = errors.New("set exactly one of bearer, basic, api_key and oauth2, and not to an empty value")
	case auth.Basic != nil:
		s.fixed, err = Basic(*auth.Basic, secrets)
	case auth.APIKey != nil:
		s.fixed, err = apiKey(*auth.APIKey, secrets)
	case auth.OAuth2 != nil:
		s.fixed.Header = authorization
		s.grant, err = sharedGrant(*auth.OAuth2, settings, secrets)
	default:
		s.fixed, err = bearer(auth.Bearer, secrets)
	}
	if err != nil {
		return nil, tools.Under(err, "auth")
	}
	return s, nil
}

// refusePlaceholders finds the caller's placeholders in auth, which is the gateway's own and never fills them.
func refusePlaceholders(auth *tools.Auth) error {
	basic, key := cmp.Or(auth.Basic, new(tools.Basic)), cmp.Or(auth.APIKey, new(tools.APIKey))
	values := auth.Bearer + " " + basic.Username + " " + basic.Password + " " + key.Value
	return cmp.Or(tools.NeedsOf(values).Misplaced("headers, or metadata for gRPC"), tools.CheckPlaceholders(values))
}

// Place names the header or the query parameter that the credential goes in.
func (s *Source) Place() (header, query string) { return s.fixed.Header, s.fixed.Query }

// Get returns the credential, after fetching a token if one is needed. Call it before
// Monitor.Sending: its error is an Unsent *errors.Failure, or the cause of ctx.
func (s *Source) Get(ctx context.Context) (Credential, error) {
	if s.grant == nil {
		return s.fixed, nil
	}
	value, err := s.grant.get(ctx)
	return Credential{Header: authorization, Value: value}, err
}

// Refused reports that the upstream answered 401, so that the next Get fetches a new token. It
// returns a failure to give in place of that answer if the token may just have lapsed, and else nil.
func (s *Source) Refused(c Credential) *errors.Failure {
	if s.grant == nil || !s.grant.forget(c.Value) {
		return nil
	}
	failure := errors.Fail(errors.BadCredentials, errors.Rejected,
		"its access token had lapsed, and the next call gets a new one")
	failure.Verdict, failure.Rule = errors.Retry, "oauth2: 401 on an old token"
	return failure
}

const authorization = "Authorization"

func bearer(token string, secrets *redact.Secrets) (Credential, error) {
	const scheme = "Bearer "
	token = strings.TrimSpace(token)
	if len(token) > len(scheme) && strings.EqualFold(token[:len(scheme)], scheme) {
		token = token[len(scheme):]
	}
	secrets.Add(token)
	return Credential{Header: authorization, Value: scheme + token}, checkValue("bearer", token)
}

// Basic returns the credential of HTTP basic authentication.
func Basic(b tools.Basic, secrets *redact.Secrets) (Credential, error) {
	if strings.Contains(b.Username, ":") || b.Username+b.Password == "" {
		return Credential{}, errors.New("basic needs a username, and it can't hold a colon")
	}
	encoded := EncodeBasic(b.Username, b.Password)
	secrets.Add(encoded, b.Password)
	if b.Password == "" {
		secrets.Add(b.Username) // many APIs take their key as the user name
	}
	return Credential{Header: authorization, Value: "Basic " + encoded}, nil
}

// EncodeBasic returns what follows "Basic " in a header.
func EncodeBasic(username, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
}

func apiKey(key tools.APIKey, secrets *redact.Secrets) (Credential, error) {
	c := Credential{Header: http.CanonicalHeaderKey(key.Header), Query: key.Query, Value: strings.TrimSpace(key.Value)}
	secrets.Add(c.Value)
	if (c.Header == "") == (c.Query == "") {
		return c, errors.New("api_key needs either header or query")
	}
	if c.Header != "" && !httpguts.ValidHeaderFieldName(c.Header) {
		return c, errors.New("api_key's header is not a valid header name")
	}
	return c, checkValue("api_key's value", c.Value)
}

func checkValue(setting, value string) error {
	if value == "" || !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("%s is empty, or holds a line break or another control character", setting)
	}
	return nil
}
