package grpcapi

import (
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
)

// The headers that name a request's user and its run.
const (
	UserHeader = "Toolgate-User"
	RunHeader  = "Toolgate-Run"
)

// gRPC's metadata has those names in lower case.
var userKey, runKey = strings.ToLower(UserHeader), strings.ToLower(RunHeader)

// credentialHeader opens the name of each header that holds one of the user's own credentials.
const credentialHeader = "Toolgate-Credential-"

// WithCredentials returns the principal with the credentials among a request's headers, or its gRPC metadata.
func WithCredentials(who *auth.Principal, headers map[string][]string) (_ *auth.Principal, err error) {
	const n = len(credentialHeader)
	for name, values := range headers {
		if len(name) < n || !strings.EqualFold(name[:n], credentialHeader) {
			continue
		}
		for _, value := range values {
			who, err = who.WithCredentials(map[string]string{name[n:]: value})
			if err != nil {
				return nil, err
			}
		}
	}
	return who, nil
}

// Headers are the values of the request headers, or of the gRPC metadata, that the API reads.
type Headers struct {
	Authorization, IdempotencyKey, TraceParent, User, Run []string
	// All has every one, for those whose names are not fixed.
	All map[string][]string
}

func headersOf(md metadata.MD) Headers {
	return Headers{
		Authorization: md["authorization"], IdempotencyKey: append(md["idempotency-key"], md["x-idempotency-key"]...),
		TraceParent: md["traceparent"], User: md[userKey], Run: md[runKey], All: md,
	}
}

// caller is a request's context once its token has been accepted.
type caller struct {
	context.Context
	who     *auth.Principal
	headers Headers
	upload  *upload // nil over REST
}

type callerKey struct{}

func (c *caller) Value(key any) any {
	if key == (callerKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Admit checks a request's token before its body is read, and returns the context to serve it in.
func (s *Service) Admit(ctx context.Context, headers Headers) (context.Context, error) {
	c, err := s.admit(ctx, headers)
	if err != nil {
		return ctx, err
	}
	return c, nil
}

func (s *Service) admit(ctx context.Context, headers Headers) (*caller, error) {
	who, err := s.gateway.Authenticate(Bearer(headers.Authorization))
	if err != nil {
		return nil, StatusOf(err)
	}
	who, err = WithCredentials(who, headers.All)
	if err != nil {
		return nil, StatusOf(err)
	}
	return &caller{Context: ctx, who: who, headers: headers}, nil
}

// Bearer returns the token of an Authorization header, or nothing unless there is exactly one.
func Bearer(authorization []string) string {
	if len(authorization) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(authorization[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// caller returns who sent the request. It checks the token now if Admit has not, so no transport can skip the check.
func (s *Service) caller(ctx context.Context) (*caller, error) {
	if c, ok := ctx.Value(callerKey{}).(*caller); ok {
		return c, nil
	}
	md, _ := metadata.FromIncomingContext(ctx)
	return s.admit(ctx, headersOf(md))
}

// actingFor returns the principal with the user that the header or the field names.
func (c *caller) actingFor(field string) (*auth.Principal, error) {
	user, err := gateway.Agree("user", field, c.headers.User...)
	if err != nil {
		return nil, StatusOf(err)
	}
	who, err := c.who.ActingFor(user)
	return who, StatusOf(err)
}

// callFields are what every request that runs or previews tools may give both as a field and as a header.
type callFields interface {
	GetUser() string
	GetRun() string
}

// callContext is who makes a request that runs tools, under which key and in which run.
type callContext struct {
	who                   *auth.Principal
	key, run, traceParent string
}

func (s *Service) callContext(ctx context.Context, r callFields) (call callContext, err error) {
	c, err := s.caller(ctx)
	if err != nil {
		return call, err
	}
	if call.who, err = c.actingFor(r.GetUser()); err != nil {
		return call, err
	}
	if r, ok := r.(interface{ GetCredentials() map[string]string }); ok {
		if call.who, err = call.who.WithCredentials(r.GetCredentials()); err != nil {
			return call, StatusOf(err)
		}
	}
	if r, ok := r.(interface{ GetIdempotencyKey() string }); ok {
		if call.key, err = c.key(r.GetIdempotencyKey()); err != nil {
			return call, err
		}
	}
	call.traceParent = TraceParent(c.headers.TraceParent...)
	call.run, err = gateway.Agree("run", r.GetRun(), c.headers.Run...)
	return call, StatusOf(err)
}

// key returns the key from the header or the field. A bad header is an error: ignoring it would run the call unkeyed.
func (c *caller) key(field string) (string, error) {
	values := c.headers.IdempotencyKey
	if len(values) == 0 {
		return field, nil
	}
	key, ok := unquoteKey(strings.TrimSpace(values[0]))
	switch {
	case len(values) > 1:
		return "", invalid("Idempotency-Key is given twice")
	case !ok:
		return "", invalid("Idempotency-Key must be UTF-8 text, bare or in one pair of double quotes")
	case key == "":
		return "", invalid("Idempotency-Key is empty")
	case field != "" && field != key:
		return "", invalid("Idempotency-Key and idempotency_key differ")
	}
	return key, nil
}

// A quoted key is a string of RFC 8941, whose only escapes are for the quote and the backslash.
var (
	quotedKey   = regexp.MustCompile(`^"(?:[^"\\]|\\["\\])*"$`)
	unescapeKey = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

func unquoteKey(value string) (key string, ok bool) {
	if !strings.HasPrefix(value, `"`) {
		return value, utf8.ValidString(value)
	}
	if !quotedKey.MatchString(value) {
		return "", false
	}
	return unescapeKey.Replace(value[1 : len(value)-1]), utf8.ValidString(value)
}

var traceParentForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// TraceParent returns the one trace context that a request gives. It drops a malformed one, as W3C Trace Context asks.
func TraceParent(values ...string) string {
	if len(values) == 1 && traceParentForm.MatchString(values[0]) {
		return values[0]
	}
	return ""
}
