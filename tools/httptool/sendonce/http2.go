package sendonce

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/toolgate/toolgate/errors"
)

// maxIdleShared is long because an HTTP/2 server says which requests it took before it closes.
// It stays under the minute after which load balancers drop a connection.
const maxIdleShared = 50 * time.Second

// sharedConn is an HTTP/2 connection, which carries many requests at once. It closes by itself when idle.
type sharedConn struct {
	*http.ClientConn
	route route
	// answered is set once the server has replied, which shows that it accepted the TLS handshake.
	answered atomic.Bool
}

// startHTTP2 speaks HTTP/2 on a connection that is past its proxy and its handshake. Unlike an
// http.Transport, an http.ClientConn never resends.
func startHTTP2(ctx context.Context, c *conn) (*sharedConn, error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return c.stream, nil },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		IdleConnTimeout:        maxIdleShared,
		MaxResponseHeaderBytes: maxHead,
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // any TLS is in the stream already
	client, err := transport.NewClientConn(ctx, "http", "upstream:80")
	if err == nil {
		err = client.Reserve()
	}
	if err != nil {
		c.close()
		return nil, handshakeRefusal(err)
	}
	s := &sharedConn{ClientConn: client, route: c.route}
	shared.add(s)
	client.SetStateHook(func(*http.ClientConn) { s.tidy() })
	return s, nil
}

// tidy takes a closed connection out of the pool.
func (s *sharedConn) tidy() {
	if s.Err() != nil {
		shared.remove(s)
	}
}

// send uses the stream that was reserved for the request.
func (s *sharedConn) send(ctx context.Context, req *http.Request, options Options) (*http.Response, error) {
	if err := options.begin(ctx); err != nil {
		s.Release()
		return nil, cause(ctx, err)
	}
	var wrote atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { wrote.Store(true) }}
	written := make(chan error, 1)
	trace.WroteRequest = func(info httptrace.WroteRequestInfo) { written <- info.Err }
	resp, err := s.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil && ctx.Err() != nil {
		// The connection may be dead with no sign of it, and would then swallow every later request.
		shared.remove(s)
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, s.explain(err, wrote.Load())
	}
	s.answered.Store(true)
	if resp.StatusCode == http.StatusMisdirectedRequest {
		shared.remove(s)
	}
	body := &streamBody{ReadCloser: resp.Body, ctx: ctx}
	// Flow control can hold back a body of any size.
	if resp.StatusCode/100 == 2 && !options.Repeatable {
		body.written = written
	}
	resp.Body = body
	return resp, nil
}

// leftUnread is net/http's error, which it does not export, for a stream after the last that a GOAWAY names.
const leftUnread = "http2: Transport received Server's graceful shutdown GOAWAY"

// explain spots the failures by which HTTP/2 promises that the server did not act (RFC 9113, section 8.7).
func (s *sharedConn) explain(err error, wrote bool) error {
	if !s.answered.Load() {
		if refusal, ok := errors.AsType[*errors.Failure](handshakeRefusal(err)); ok {
			return refusal
		}
	}
	reset, _ := errors.AsType[http2.StreamError](err)
	var failure *errors.Failure
	switch {
	case reset.Code == http2.ErrCodeRefusedStream:
		failure = errors.Fail(errors.Unavailable, errors.Rejected, "it turned the request away unread")
	case err.Error() == leftUnread:
		failure = errors.Fail(errors.Unavailable, errors.Rejected, "it closed the connection with the request unread")
	case reset.Code == http2.ErrCodeHTTP11Required:
		failure = errors.Fail(errors.Unreachable, errors.Unclear, "it takes this request only over HTTP/1.1")
		failure.Verdict, failure.Hint = errors.Stop, `An operator must set http_version to "1.1".`
	case !wrote:
		failure = errors.Fail(errors.Unreachable, errors.Unsent, "the connection closed before the request was written")
	default:
		return err
	}
	failure.Rule, failure.Detail = "http2", err.Error()
	return failure
}

// streamBody gives the reason why its context ended, as an HTTP/1.1 body does.
type streamBody struct {
	io.ReadCloser
	ctx context.Context
	// written, if set, gets the end of the request's write. The reply counts only if that was whole.
	written chan error
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(b.awaitWrite(), err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = cause(b.ctx, err)
	}
	return n, err
}

func (b *streamBody) awaitWrite() (err error) {
	if b.written == nil {
		return nil
	}
	select {
	case err = <-b.written:
		b.written = nil
	case <-b.ctx.Done():
		err = b.ctx.Err()
	}
	if err != nil {
		return notSentWhole(err)
	}
	return nil
}

// shared is the process's one pool of HTTP/2 connections.
var shared = sharedPool{conns: map[route][]*sharedConn{}}

// sharedPool never changes a list in place, so that one can be read without the lock, which state hooks take.
type sharedPool struct {
	mu    sync.Mutex
	conns map[route][]*sharedConn // oldest first
}

// reserve returns a connection on which a stream is now reserved, or nil.
func (p *sharedPool) reserve(route route) *sharedConn {
	p.mu.Lock()
	conns := p.conns[route]
	p.mu.Unlock()
	for _, s := range conns {
		if s.Reserve() == nil {
			return s
		}
		s.tidy()
	}
	return nil
}

func (p *sharedPool) add(s *sharedConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[s.route] = append(slices.Clip(p.conns[s.route]), s)
}

// remove gives a connection no new request. Those that it has go on, and it closes when it is idle.
func (p *sharedPool) remove(s *sharedConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[s.route] = slices.DeleteFunc(slices.Clone(p.conns[s.route]), func(other *sharedConn) bool { return other == s })
	if len(p.conns[s.route]) == 0 {
		delete(p.conns, s.route)
	}
}
