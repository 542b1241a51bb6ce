// Package sendonce is an HTTP client transport that writes each request once.
//
// net/http's Transport resends a request when a reused connection dies, and reports only the last
// try. This one never does. Over HTTP/1.1 it also writes and reads in the calling goroutine, so a
// connection costs no goroutines of its own.
package sendonce

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"unique"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
)

// Transport sends requests over connections that it shares with every Transport of the same TLS
// settings. Idle ones close by themselves, so there is nothing to close.
type Transport struct {
	settings unique.Handle[tools.TLS]
	tls      *tls.Config
	proxy    func(*http.Request) (*url.URL, error)
}

// New returns a transport that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Settings may be nil.
func New(settings *tools.TLS) (*Transport, error) {
	if settings == nil {
		settings = new(tools.TLS)
	}
	config, err := credentials.TLS(settings)
	if err != nil {
		return nil, err
	}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	return &Transport{settings: unique.Make(*settings), tls: config, proxy: http.ProxyFromEnvironment}, nil
}

// Options say how one request is sent.
type Options struct {
	// Sending, if set, is called just before the first byte is written. If it fails, nothing is sent.
	Sending func() error
	// Repeatable means that losing the reply does no harm, so an older idle connection will do.
	Repeatable bool
	Version    Version
}

// Version is a version of HTTP. The zero value is whichever a TLS server prefers, and HTTP/1.1 without TLS.
type Version string

// The versions.
const (
	HTTP1 Version = "1.1"
	HTTP2 Version = "2"
)

// begin says whether the request may now be written.
func (o Options) begin(ctx context.Context) error {
	if ctx.Err() != nil || o.Sending == nil {
		return ctx.Err()
	}
	return o.Sending()
}

// Send writes the request once and returns when the head of the reply has come. The caller must
// close the body. No error quotes the URL, which may hold a credential.
func (t *Transport) Send(ctx context.Context, req *http.Request, options Options) (*http.Response, error) {
	c, multiplexed, err := t.connect(ctx, req, options)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, cause(ctx, err)
	}
	if multiplexed != nil {
		return multiplexed.send(ctx, req, options)
	}
	wire, err := c.route.encode(req)
	if err == nil {
		err = options.begin(ctx)
	}
	if err != nil {
		c.close()
		return nil, cause(ctx, err)
	}
	return c.exchange(ctx, req, wire, options)
}

// connect returns a live connection of one of the two kinds.
func (t *Transport) connect(ctx context.Context, req *http.Request, options Options) (*conn, *sharedConn, error) {
	route, err := t.route(req, options.Version)
	if err != nil {
		return nil, nil, err
	}
	if c := idle.take(route, options.Repeatable); c != nil {
		return c, nil, nil
	}
	if s := shared.reserve(route); s != nil {
		return nil, s, nil
	}
	c, err := t.dial(ctx, route)
	if err != nil || !c.http2 {
		return c, nil, err
	}
	s, err := startHTTP2(ctx, c)
	return nil, s, err
}

// cause prefers the reason why ctx ended to the I/O error which that caused.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// route is what must be equal for two requests to share a connection.
type route struct {
	scheme, host string
	proxy        string
	version      Version
	settings     unique.Handle[tools.TLS]
}

func (t *Transport) route(req *http.Request, version Version) (route, error) {
	r := route{scheme: req.URL.Scheme, host: req.URL.Host, version: version, settings: t.settings}
	if r.scheme != "http" && r.scheme != "https" {
		return r, fmt.Errorf("the URL's scheme is %q, not http or https", r.scheme)
	}
	proxy, err := t.proxy(req)
	if err != nil {
		return r, errors.New("HTTP_PROXY or HTTPS_PROXY can't be used")
	}
	if proxy != nil {
		r.proxy = proxy.String()
	}
	return r, nil
}

// usualHead is room for a request's line and headers.
const usualHead = 4 << 10

// encode puts the whole request in one buffer, so that a fault in it is found before sending.
func (r route) encode(req *http.Request) (*bytes.Buffer, error) {
	wire := buffers.Get().(*bytes.Buffer)
	wire.Grow(usualHead + int(req.ContentLength))
	if r.proxy == "" || r.scheme == "https" {
		return wire, req.Write(wire)
	}
	proxy, err := url.Parse(r.proxy)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	authorizeProxy(req, proxy)
	return wire, req.WriteProxy(wire)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func releaseBuffer(wire *bytes.Buffer) {
	if wire.Cap() <= 64<<10 {
		wire.Reset()
		buffers.Put(wire)
	}
}
