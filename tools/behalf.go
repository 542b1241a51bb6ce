package tools

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
)

// Limits on the credentials of one request.
const (
	MaxCredentials    = 16
	MaxCredentialSize = 16 << 10 // bytes
)

// Credentials are a user's own secrets for upstreams, by name. They come with a request, and are never stored.
type Credentials map[string]string

// String keeps the values out of whatever prints them.
func (c Credentials) String() string { return fmt.Sprint(slices.Sorted(maps.Keys(c))) }

var validCredentialName = regexp.MustCompile(`^[\w-]{1,64}$`)

// foldName makes a name the same in a header, whose case is lost and whose underscores some proxies refuse.
func foldName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// With returns the credentials with one more, and leaves c as it is. An empty value adds none. No error quotes a value.
func (c Credentials) With(name, value string) (Credentials, error) {
	value = strings.TrimSpace(value)
	earlier, given := c[foldName(name)]
	var fault string
	switch {
	case !validCredentialName.MatchString(name):
		return c, fmt.Errorf("%w: a credential's name is 1 to 64 letters, digits, _ or -", errors.ErrInvalid)
	case value == "" || value == earlier:
		return c, nil
	case given:
		fault = "is given more than once, and not alike"
	case len(c) == MaxCredentials:
		fault = fmt.Sprintf("is past the %d that a request may have", MaxCredentials)
	case len(value) > MaxCredentialSize:
		fault = fmt.Sprintf("is longer than %d bytes", MaxCredentialSize)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		fault = "holds a control character or is not UTF-8"
	default:
		with := Credentials{foldName(name): value}
		maps.Copy(with, c)
		return with, nil
	}
	return c, fmt.Errorf("%w: the credential %s %s", errors.ErrInvalid, name, fault)
}

// Private lists the values to scrub. An upstream may echo a credential without its scheme, such as "Bearer".
func (c Credentials) Private() (values []redact.Private) {
	for _, value := range c {
		values = append(values, redact.Private{Value: value, IsCredential: true})
		if _, bare, hasScheme := strings.Cut(value, " "); hasScheme {
			values = append(values, redact.Private{Value: bare, IsCredential: true})
		}
	}
	return values
}

// The placeholders that a Behalf fills. No argument can.
const (
	agentPlaceholder      = "caller.agent"
	userPlaceholder       = "caller.user"
	credentialPlaceholder = "credentials." // and a name
)

// Behalf says for whom an attempt is made, to an upstream whose settings ask for that.
type Behalf struct {
	Agent, User string
	Credentials Credentials
}

// IsFromCaller reports whether a Behalf fills the placeholder of this name.
func IsFromCaller(placeholder string) bool {
	return placeholder == agentPlaceholder || placeholder == userPlaceholder ||
		strings.HasPrefix(placeholder, credentialPlaceholder)
}

// Value returns what fills one of its placeholders, or nothing if it lacks that.
func (b Behalf) Value(placeholder string) string {
	switch placeholder {
	case agentPlaceholder:
		return b.Agent
	case userPlaceholder:
		return b.User
	}
	return b.Credentials[foldName(strings.TrimPrefix(placeholder, credentialPlaceholder))]
}

// Fill replaces its placeholders in a text. What it puts in is not read again.
func (b Behalf) Fill(text string) string {
	return Placeholder.ReplaceAllStringFunc(text, func(written string) string {
		if name := strings.Trim(written, "{}"); IsFromCaller(name) {
			return b.Value(name)
		}
		return written
	})
}

// FillHeader is Fill for the value of a header. An error is a failure with nothing sent.
func (b Behalf) FillHeader(template string) (string, error) {
	delimiters := HeaderDelimiters(template)
	for _, placeholder := range NeedsOf(template) {
		if strings.ContainsAny(b.Value(placeholder), delimiters) {
			return "", Unfit(fmt.Errorf("%q goes in a header, and must hold none of %s", placeholder, delimiters))
		}
	}
	return b.Fill(template), nil
}

// Unfit is the failure of a request in which a caller's value does not fit its place. No other arguments would help.
func Unfit(why error) *errors.Failure {
	failure := errors.Fail(errors.BadRequest, errors.Unsent, why.Error())
	failure.Verdict = errors.Stop
	return failure
}

// Lacks returns why it can't fill the placeholders, or nil.
func (b Behalf) Lacks(needs Needs) *errors.Failure {
	for _, placeholder := range needs {
		if b.Value(placeholder) != "" {
			continue
		}
		cause := "it acts for a user, and the request names none"
		if name, isCredential := strings.CutPrefix(placeholder, credentialPlaceholder); isCredential {
			cause = fmt.Sprintf("the request lacks the user's own credential %q", name)
		}
		failure := errors.Fail(errors.BadCredentials, errors.Unsent, cause)
		failure.OfUser = true
		return failure
	}
	return nil
}

// Needs names the placeholders that an executor fills from an attempt's Behalf.
type Needs []string

// NeedsOf finds those placeholders in some settings.
func NeedsOf(settings ...string) (needs Needs) {
	for _, text := range settings {
		needs = append(needs, slices.DeleteFunc(Placeholders(text), func(name string) bool { return !IsFromCaller(name) })...)
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// NeedsIn is NeedsOf for the values of headers or of an environment.
func NeedsIn(settings map[string]string) Needs {
	return NeedsOf(slices.Collect(maps.Values(settings))...)
}

// Credentials reports whether a user's own credential is among them.
func (n Needs) Credentials() bool {
	return slices.ContainsFunc(n, func(name string) bool { return strings.HasPrefix(name, credentialPlaceholder) })
}

// Misplaced is the fault of settings in which the placeholders would not be filled, or nil if there are none.
func (n Needs) Misplaced(rightPlace string) error {
	if len(n) == 0 {
		return nil
	}
	return fmt.Errorf("can't hold {%s}: write it under %s", n[0], rightPlace)
}

// Personal is an Executor that may have Needs.
type Personal interface {
	Needs() Needs
}

// PersonalRequest is a Request whose String would show placeholders that a Behalf fills.
type PersonalRequest interface {
	// StringFor fills those that the Behalf has. It fails as Send would if one does not fit its place.
	StringFor(behalf Behalf) (string, *errors.Failure)
}

// Show is a request's String with the names of its agent and its user filled in.
func Show(request Request, agent, user string) (string, *errors.Failure) {
	switch r := request.(type) {
	case *filledRequest:
		return Show(r.Request, agent, user)
	case *shapedRequest:
		return Show(r.Request, agent, user)
	case PersonalRequest:
		return r.StringFor(Behalf{Agent: agent, User: user})
	}
	return request.String(), nil
}
