// Package httptool makes one attempt at a tool that is an HTTP request.
package httptool

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

// New returns the executor of a definition that has an http section. A fault in that section is
// a *tools.SettingError.
func New(def tools.Definition, secrets *redact.Secrets) (tools.Executor, error) {
	if def.HTTP == nil {
		return nil, errors.New("the tool has no http section")
	}
	if def.KeyArgument != "" && def.HTTP.Content != "" && !strings.Contains(def.HTTP.Content, def.KeyArgument) {
		return nil, tools.Under(errors.New("does not use the key_argument, so the key would not be sent"), "http", "content")
	}
	executor, err := build(def.HTTP, def.Effect, secrets)
	return executor, tools.Under(err, "http")
}

func build(spec *tools.HTTP, effect errors.Effect, secrets *redact.Secrets) (tools.Executor, error) {
	op, err := describe(spec, effect)
	if err != nil {
		return nil, err
	}
	client, err := NewClient(spec.Auth, spec.TLS, secrets)
	if err != nil {
		return nil, err
	}
	return client.Executor(op, effect)
}

func describe(spec *tools.HTTP, effect errors.Effect) (op Operation, err error) {
	op = Operation{Method: http.MethodPost, URL: spec.URL, Headers: spec.Headers, KeyHeader: spec.KeyHeader}
	if effect == errors.Read && spec.Content == "" {
		op.Method = http.MethodGet
	}
	op.Method, op.Version = strings.ToUpper(cmp.Or(spec.Method, op.Method)), sendonce.Version(spec.Version)
	bodiless := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodDelete}, op.Method)
	if !bodiless || spec.Body != "" || spec.Content != "" || spec.Files != nil {
		op.Body, err = describeBody(spec)
	}
	return op, err
}

var mediaTypes = map[Encoding]string{JSON: "application/json", Form: "application/x-www-form-urlencoded", Raw: anyBytes}

func describeBody(spec *tools.HTTP) (body *Body, err error) {
	encoding := cmp.Or(Encoding(strings.ToLower(spec.Body)), JSON)
	body = &Body{Encoding: encoding, MediaType: mediaTypes[encoding], Files: spec.Files}
	if body.Content, err = tools.CompileContent(spec.Content); err != nil {
		return nil, tools.Under(err, "content")
	}
	switch {
	case encoding == Raw && body.Content == nil:
		return nil, tools.Under(errors.New("is missing: a raw body needs it, as in args.file"), "content")
	case encoding != Multipart && spec.Files != nil:
		return nil, tools.Under(errors.New("needs body: multipart"), "files")
	}
	return body, tools.OneOf("body", encoding, JSON, Form, Multipart, Raw)
}

// Client holds what the operations of one upstream share.
type Client struct {
	transport   *sendonce.Transport
	credentials *credentials.Source
	secrets     *redact.Secrets
}

// NewClient checks an upstream's credentials and adds them to secrets. Auth and tls may be nil.
func NewClient(auth *tools.Auth, tls *tools.TLS, secrets *redact.Secrets) (*Client, error) {
	transport, err := sendonce.New(tls)
	if err != nil {
		return nil, err
	}
	source, err := credentials.New(auth, tls, secrets)
	if err != nil {
		return nil, err
	}
	return &Client{transport, source, secrets}, nil
}

// CredentialPlace names the header or the query parameter that carries the client's credential.
func (c *Client) CredentialPlace() (header, query string) { return c.credentials.Place() }

// Executor returns the executor of one operation.
func (c *Client) Executor(op Operation, effect errors.Effect) (tools.Executor, error) {
	if !httpguts.ValidHeaderFieldName(op.Method) || op.Method == http.MethodConnect {
		return nil, tools.Under(fmt.Errorf("%q is not a method that a tool can use", op.Method), "method")
	}
	if err := tools.OneOf("http_version", op.Version, sendonce.HTTP1, sendonce.HTTP2); err != nil {
		return nil, err
	}
	target, err := parseTarget(op.URL, op.Params)
	if err != nil {
		return nil, tools.Under(err, "url")
	}
	headers, err := parseHeaders(op)
	if err != nil {
		return nil, err
	}
	op.KeyHeader = http.CanonicalHeaderKey(op.KeyHeader)
	e := &executor{c, op, effect, target, headers, slices.Concat(tools.NeedsOf(op.URL), tools.NeedsIn(op.Headers))}
	if err := e.placeCredentials(); err != nil {
		return nil, err
	}
	return e, nil
}

// placeCredentials finds those that are written in the URL or a header, and keeps auth's place free.
func (e *executor) placeCredentials() error {
	written := e.headers.fixed["Authorization"]
	if written != nil {
		e.secrets.Add(written[0][strings.IndexByte(written[0], ' ')+1:])
	}
	if user := e.target.origin.User; user != nil {
		password, _ := user.Password()
		basic, err := credentials.Basic(tools.Basic{Username: user.Username(), Password: password}, e.secrets)
		if err != nil || written != nil {
			return tools.Under(cmp.Or(err, errors.New("holds a user, but headers sets Authorization too")), "url")
		}
		e.target.origin.User, e.headers.fixed[basic.Header] = nil, []string{basic.Value}
	}
	header, query := e.credentials.Place()
	isPersonal := func(name string) bool {
		return strings.EqualFold(name, header) && len(tools.NeedsOf(e.op.Headers[name])) > 0
	}
	isTaken := e.headers.fixed[header] != nil || slices.ContainsFunc(slices.Collect(maps.Keys(e.op.Headers)), isPersonal)
	if header != "" && (isTaken || header == e.op.KeyHeader) {
		return tools.Under(fmt.Errorf("sets the header %s, which another setting sets too", header), "auth")
	}
	if query != "" {
		e.target.fixed = append(e.target.fixed, query)
	}
	return nil
}
