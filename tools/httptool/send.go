package httptool

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

const maxRedirects = 5

func (r *request) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	if len(r.needs) == 0 {
		return r.send(ctx, attempt)
	}
	filled, err := r.onBehalf(attempt.Behalf)
	if err != nil {
		return tools.Reply{}, err
	}
	return filled.send(ctx, attempt)
}

func (r *request) send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	credential, err := r.credentials.Get(ctx)
	if err != nil {
		return tools.Reply{}, err
	}
	options := sendonce.Options{Sending: attempt.Monitor.Sending, Repeatable: r.effect == errors.Read, Version: r.op.Version}
	for redirects := 0; ; redirects++ {
		resp, err := r.transport.Send(ctx, r.build(attempt, credential), options)
		if err != nil {
			return tools.Reply{}, err
		}
		if resp.StatusCode == http.StatusUnauthorized {
			if lapsed := r.credentials.Refused(credential); lapsed != nil {
				resp.Body.Close()
				return tools.Reply{}, lapsed
			}
		}
		next := r.redirected(resp)
		if next == nil || redirects == maxRedirects {
			reply, err := readReply(ctx, resp, &attempt)
			reply.GraphQL = mayListErrors(reply.Body) && r.isGraphQL()
			return reply, err
		}
		resp.Body.Close()
		r, options.Sending = next, nil
	}
}

// mayListErrors spares nearly every reply a parse of its request.
func mayListErrors(body []byte) bool {
	return bytes.Contains(body[:min(len(body), 4<<10)], []byte(`"errors"`))
}

// isGraphQL goes by the path, or by a member "query" in the body.
func (r *request) isGraphQL() bool {
	var body struct {
		Query string `json:"query"`
	}
	return strings.HasSuffix(strings.TrimRight(r.url.Path, "/"), "/graphql") ||
		json.Unmarshal(r.body.data, &body) == nil && body.Query != ""
}

func (r *request) build(attempt tools.Attempt, credential credentials.Credential) *http.Request {
	u := r.url
	req := &http.Request{Method: r.method, URL: &u, Header: r.headerFor(attempt)}
	req.Host = req.Header.Get("Host")
	if len(r.body.data) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body.data)), int64(len(r.body.data))
	}
	credential.Apply(req)
	return req
}

// redirected returns the request that follows a redirect, or nil if the reply is the answer. Only a
// read follows one, and only within its origin, so that no credential or argument goes elsewhere.
func (r *request) redirected(resp *http.Response) *request {
	if r.effect != errors.Read || resp.StatusCode/100 != 3 {
		return nil
	}
	to, err := resp.Location()
	if err != nil || to.Scheme != r.url.Scheme || !strings.EqualFold(to.Host, r.url.Host) {
		return nil
	}
	next := *r
	next.url.Path, next.url.RawPath = to.Path, to.RawPath
	next.url.RawQuery = notInURL.ReplaceAllStringFunc(to.RawQuery, escape)
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusFound, http.StatusSeeOther:
		next.body = (payload{})
		if next.method != http.MethodHead {
			next.method = http.MethodGet
		}
	default:
		return nil
	}
	return &next
}
