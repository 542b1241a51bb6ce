package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

const (
	maxErrorBody = 64 << 10
	// streamEnd is how long a stream may take to end after its response, for its connection to be used again.
	streamEnd = 20 * time.Millisecond
	// maxEmptyResumes is how often in a row a resumed stream may end with no event, before its call is given up.
	maxEmptyResumes = 5
)

type httpLink struct {
	*endpoint
	session *session
	header  http.Header
	// id, moved and postTo are learnt in the handshake. postTo is set for the old HTTP+SSE transport alone.
	id            atomic.Pointer[string]
	moved, postTo atomic.Pointer[url.URL]
}

func (l *httpLink) address() *url.URL { return new(*cmp.Or(l.postTo.Load(), l.moved.Load(), l.url)) }

func (l *httpLink) sessionID() string { return *cmp.Or(l.id.Load(), new("")) }

// send makes one HTTP request. A status other than 2xx is a *rejection.
func (l *httpLink) send(ctx context.Context, verb string, c *call, body []byte) (*http.Response, error) {
	credential, token, err := l.credential(ctx)
	if err != nil {
		return nil, err
	}
	header := mcpwire.Header(l.session.revision(), l.sessionID(), c.method, c.name)
	maps.Copy(header, l.header)
	maps.Copy(header, c.header)
	request := &http.Request{
		Method: verb, URL: l.address(), Host: header.Get("Host"), Header: header,
	}
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	credential.Apply(request)
	response, err := l.transport.Send(ctx, request, sendonce.Options{Sending: c.sending})
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	if account := l.session.server.account; account != nil && !l.session.replaces("Authorization") {
		refusal := account.Refused(ctx, token, response)
		if refusal != nil && refusal.Verdict == errors.Retry && c.attempt.Monitor == nil && !c.renewed {
			c.renewed = true // It is not a tool call, so it can go again with the new token.
			return l.send(ctx, verb, c, body)
		}
		if refusal != nil {
			return nil, refusal
		}
	}
	if response.StatusCode == http.StatusUnauthorized && credential.Value != "" {
		if lapsed := l.credentials.Refused(credential); lapsed != nil {
			return nil, lapsed
		}
	}
	if response.StatusCode == http.StatusNotModified { // The classifier would take it for a success.
		return nil, unreadable(nil)
	}
	if l.move(response) {
		return l.send(ctx, verb, c, body)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	reply := tools.Reply{Cut: err != nil || len(text) == maxErrorBody}
	reply.Response = errors.Response{Status: response.StatusCode, Header: response.Header, Body: text}
	secrets := l.session.secrets
	reply, _ = reply.CutSafely(secrets).Scrubbed(secrets)
	return nil, &statusError{reply.Response}
}

// credential returns the server's own credential, or else that of a login, with the login's token.
func (l *httpLink) credential(ctx context.Context) (_ credentials.Credential, token string, err error) {
	if place, _ := l.credentials.Place(); l.session.replaces(place) {
		return credentials.Credential{}, "", nil
	}
	account := l.session.server.account
	if account == nil || l.header["Authorization"] != nil {
		own, err := l.credentials.Get(ctx)
		return own, "", err
	}
	token, err = account.Token(ctx)
	if token == "" {
		return credentials.Credential{}, "", err
	}
	return credentials.Credential{Header: "Authorization", Value: "Bearer " + token}, token, nil
}

// move follows one redirect of the handshake within the origin, since Python servers send /mcp on to /mcp/.
func (l *httpLink) move(response *http.Response) bool {
	to, err := response.Location()
	keepsMethod := response.StatusCode == http.StatusTemporaryRedirect ||
		response.StatusCode == http.StatusPermanentRedirect
	if err != nil || !keepsMethod || to.Host != l.url.Host || l.session.listed() != nil || l.postTo.Load() != nil {
		return false
	}
	moved := *l.url
	moved.Path, moved.RawPath = to.Path, to.RawPath
	return l.moved.CompareAndSwap(nil, &moved)
}

func (l *httpLink) request(ctx context.Context, c *call, m *mcpwire.Message) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	response, err := l.send(ctx, http.MethodPost, c, m.Append(nil))
	if err != nil {
		return l.checkSession(err)
	}
	if l.postTo.Load() != nil { // The response comes on the event stream.
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBody)
		return response.Body.Close()
	}
	if m.Method == "initialize" {
		l.id.Store(new(response.Header.Get(mcpwire.SessionHeader)))
	}
	stream := mcpwire.Stream{Limit: tools.MaxReply, OnEndpoint: func(string) error { return errOldTransport }}
	for empty := 0; ; empty++ {
		resumedAt := stream.LastEventID
		err := l.read(&stream, response, c, hangUp)
		if stream.LastEventID != resumedAt {
			empty = 0
		}
		resumable := errors.Is(err, io.ErrUnexpectedEOF) && stream.LastEventID != "" && !l.session.modern()
		if !resumable || empty == maxEmptyResumes {
			return err
		}
		// A legacy server may end a stream and keep the rest for a GET, which is no resend.
		response, _ = l.resume(ctx, &stream) //nolint:bodyclose // read closes it
		if response == nil {
			return err
		}
	}
}

// read returns nil once c has its response.
func (l *httpLink) read(stream *mcpwire.Stream, response *http.Response, c *call, hangUp func()) error {
	defer response.Body.Close()
	response.Body = &meteredBody{ReadCloser: response.Body, call: c, length: response.ContentLength}
	err := stream.Read(response, func(m *mcpwire.Message) bool {
		if m.Error != nil && (m.ID == nil || m.ID.Kind() == 'n') {
			c.finish(outcome{response: m})
		}
		l.session.receive(m, c)
		return len(c.outcome) == 0
	})
	switch {
	case err == nil:
		defer time.AfterFunc(streamEnd, hangUp).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
	case len(c.outcome) > 0:
		return nil
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case errors.Is(err, mcpwire.ErrTooLarge) || errors.Is(err, mcpwire.ErrInvalid):
		return unreadable(err)
	}
	return err
}

func (l *httpLink) resume(ctx context.Context, stream *mcpwire.Stream) (*http.Response, error) {
	if !sleep.For(ctx, stream.Retry) {
		return nil, context.Cause(ctx)
	}
	header := http.Header{"Accept": {"text/event-stream"}}
	if stream.LastEventID != "" {
		header.Set("Last-Event-Id", stream.LastEventID)
	}
	return l.send(ctx, http.MethodGet, &call{header: header}, nil)
}

// staleSession matches how servers refuse a session that they have forgotten, or a revision that they have dropped.
var staleSession = regexp.MustCompile(`(?i)session|protocol.?version|not initiali[sz]ed`)

// checkSession ends a session that the server plainly refuses. The specification says 404; many servers say 400.
// The request was refused unread, and whether to send it again is for the gateway to say.
// Any other refusal only makes the session suspect.
func (l *httpLink) checkSession(err error) error {
	r, ok := errors.AsType[*statusError](err)
	hasSession := l.sessionID() != "" || l.postTo.Load() != nil
	if !ok || !hasSession && l.session.listed() == nil {
		return err
	}
	// A modern server also gives 400 for a call's own params, and may name an argument such as session_id.
	ownFault := mcpwire.Decode[mcpwire.Fault](mcpwire.Decode[mcpwire.Message](r.Body).Error).Code == jsonrpc.CodeInvalidParams
	switch {
	case r.Status == http.StatusNotFound && hasSession:
	case r.Status == http.StatusBadRequest && staleSession.Match(r.Body) && (hasSession || !ownFault):
	default:
		return err
	}
	l.session.served.Store(true) // A restart of the server is no reason to back off.
	l.session.end(l.session.serverFault("had restarted, or ended the session"))
	return errors.Fail(errors.Contended, errors.Rejected, "its MCP server had restarted, or ended the session")
}

func (l *httpLink) post(ctx context.Context, m *mcpwire.Message) error {
	response, err := l.send(ctx, http.MethodPost, &call{method: m.Method}, m.Append(nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (l *httpLink) listen() {
	if l.sessionID() == "" {
		return
	}
	stream := mcpwire.Stream{Limit: tools.MaxReply}
	l.session.keepOpen(func() bool {
		response, err := l.resume(l.session.ctx, &stream)
		if err != nil {
			r, rejected := errors.AsType[*statusError](err)
			if rejected && r.Status != http.StatusMethodNotAllowed {
				l.session.suspect.Store(true)
			}
			return !rejected || r.Status >= 500
		}
		defer response.Body.Close()
		_ = stream.Read(response, func(m *mcpwire.Message) bool {
			l.session.receive(m, nil)
			return true
		})
		return true
	})
}

func (l *httpLink) close() {
	if l.sessionID() == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if response, err := l.send(ctx, http.MethodDelete, &call{}, nil); err == nil {
		response.Body.Close()
	}
}
