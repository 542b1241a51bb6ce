// Package httptool makes one attempt at a tool that is an HTTP request.
package httptool

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

// New returns the executor of a definition that has an http section.
func New(def tools.Definition, secrets *errors.Secrets) (tools.Executor, error) {
	if def.HTTP == nil {
		return nil, errors.New("the tool has no http section")
	}
	op, err := describe(def.HTTP, def.Effect)
	if err != nil {
		return nil, err
	}
	client, err := NewClient(def.HTTP.Auth, def.HTTP.TLS, secrets)
	if err != nil {
		return nil, err
	}
	return client.Executor(op, def.Effect)
}

func describe(spec *tools.HTTP, effect errors.Effect) (Operation, error) {
	op := Operation{Method: http.MethodPost, URL: spec.URL, Headers: spec.Headers, KeyHeader: spec.KeyHeader}
	if effect == errors.Read {
		op.Method = http.MethodGet
	}
	op.Method = strings.ToUpper(cmp.Or(spec.Method, op.Method))
	if spec.Body == "" && slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodDelete}, op.Method) {
		return op, nil
	}
	switch encoding := Encoding(strings.ToLower(spec.Body)); encoding {
	case JSON, "":
		op.Body = &Body{Encoding: JSON, MediaType: "application/json"}
	case Form:
		op.Body = &Body{Encoding: Form, MediaType: "application/x-www-form-urlencoded"}
	default:
		return op, fmt.Errorf("body must be json or form, not %q", spec.Body)
	}
	return op, nil
}

// Client holds what the operations of one upstream share.
type Client struct {
	transport   *sendonce.Transport
	credentials *credentials.Source
	secrets     *errors.Secrets
}

// NewClient checks an upstream's credentials and adds them to secrets. Auth and tls may be nil.
func NewClient(auth *tools.Auth, tls *tools.TLS, secrets *errors.Secrets) (*Client, error) {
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
		return nil, fmt.Errorf("%q is not a method that a tool can use", op.Method)
	}
	if effect == errors.Keyed && op.KeyHeader == "" {
		return nil, errors.New("a keyed tool needs key_header, or its upstream could not tell a retry from a new call")
	}
	target, err := parseTarget(op.URL, op.Params)
	if err != nil {
		return nil, err
	}
	headers, err := parseHeaders(op)
	if err != nil {
		return nil, err
	}
	op.KeyHeader = http.CanonicalHeaderKey(op.KeyHeader)
	e := &executor{c, op, effect, target, headers}
	if err := e.settleCredentials(); err != nil {
		return nil, err
	}
	return e, nil
}

// settleCredentials finds those that are written in the URL or a header, and keeps auth's place free.
func (e *executor) settleCredentials() error {
	written := e.headers.fixed["Authorization"]
	if written != nil {
		e.secrets.Add(written[0][strings.IndexByte(written[0], ' ')+1:])
	}
	if user := e.target.origin.User; user != nil {
		password, _ := user.Password()
		basic, err := credentials.Basic(tools.Basic{Username: user.Username(), Password: password}, e.secrets)
		if err != nil || written != nil {
			return errors.Join(err, errors.New("the user in url can't be used; move it to auth"))
		}
		e.target.origin.User, e.headers.fixed[basic.Header] = nil, []string{basic.Value}
	}
	header, query := e.credentials.Place()
	if header != "" && (e.headers.fixed[header] != nil || header == e.op.KeyHeader) {
		return fmt.Errorf("the header %s is set by auth and by another setting", header)
	}
	if query != "" {
		e.target.fixed = append(e.target.fixed, query)
	}
	return nil
}
