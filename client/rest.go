package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/proto/restjson"
)

// restConn carries the generated clients' requests over REST.
type restConn struct {
	base, token string
	transport   *http.Transport
}

func newRESTConn(address, token string, config *tls.Config) (*restConn, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the address %q must be a URL such as http://127.0.0.1:7420", address)
	}
	// Go's HTTP/2 resends a POST after some resets, and its HTTP/1 never resends one that has no
	// Idempotency-Key header. The transport is used bare, so that no redirect is followed either.
	var http1 http.Protocols
	http1.SetHTTP1(true)
	return &restConn{strings.TrimSuffix(address, "/"), token, &http.Transport{
		Protocols:           &http1,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}}, nil
}

func (c *restConn) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	route, _ := restjson.RouteOf(method)
	body, err := c.open(ctx, route, request.(proto.Message))
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return broken(ctx, err)
	}
	if err := route.Decode(data, response.(proto.Message)); err != nil {
		return status.Errorf(codes.Unknown, "the reply from %s is not toolgate's: %v", c.base, err)
	}
	return nil
}

// open sends a request, and returns the body of a reply that holds an answer.
func (c *restConn) open(ctx context.Context, route restjson.Route, message proto.Message) (io.ReadCloser, error) {
	request, err := c.request(ctx, route, message)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, broken(ctx, err)
	}
	if reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusUnprocessableEntity {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // the status stands even if its text is cut
	return nil, restjson.ParseFault(reply.StatusCode, data).Err()
}

func (c *restConn) request(ctx context.Context, route restjson.Route, message proto.Message) (*http.Request, error) {
	// This refuses invalid UTF-8, as gRPC would. JSON would change it.
	if _, err := proto.Marshal(message); err != nil {
		return nil, err
	}
	target, body, err := route.Encode(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, route.Method, c.base+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers, _ := metadata.FromOutgoingContext(ctx)
	for name, values := range headers {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// broken reports a request that got no whole reply.
func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if failure, ok := errors.AsType[*net.OpError](err); untrusted || ok && failure.Op == "dial" {
		return status.Errorf(codes.Unavailable, "the server can't be reached: %v", err)
	}
	return status.Errorf(codes.Unavailable, "the connection broke, so the request may have been carried out: %v", err)
}
