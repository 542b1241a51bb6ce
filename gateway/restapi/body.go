package restapi

import (
	"bytes"
	"net/http"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/proto/restjson"
)

// body is a request's whole body. grpc-gateway would report one that is too large as merely invalid.
type body struct{ bytes.Buffer }

const maxPooled = 64 << 10

var bodies = sync.Pool{New: func() any { return new(body) }}

func readBody(w http.ResponseWriter, r *http.Request) (*body, error) {
	limit := grpcapi.SizeLimit(r.URL.Path)
	if r.ContentLength > int64(limit) {
		return nil, grpcapi.TooLarge(limit)
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, status.Errorf(codes.InvalidArgument,
			"a compressed body is not accepted: send it without Content-Encoding: %.20q", coding)
	}
	source := r.Body
	if r.ContentLength < 0 {
		source = http.MaxBytesReader(w, source, int64(limit))
	}
	b := bodies.Get().(*body)
	_, err := b.ReadFrom(source)
	if err == nil {
		return b, nil
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		w.Header().Set("Connection", "close") // or else net/http waits for the rest before it answers
		return nil, grpcapi.TooLarge(limit)
	}
	if errors.Is(err, errors.ErrUnavailable) {
		return nil, err
	}
	return nil, status.Errorf(codes.InvalidArgument, "the request's body did not arrive whole: %v", err)
}

// Decode consumes the body.
func (b *body) Decode(v any) error { return marshaler{}.Unmarshal(b.Next(b.Len()), v) }

func (b *body) Close() error { return nil }

func (b *body) release() {
	if b.Cap() <= maxPooled {
		b.Reset()
		bodies.Put(b)
	}
}

// refuseUnread refuses a query or a body that the route would ignore: it might hold a key or a filter.
func refuseUnread(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, params map[string]string) {
		switch {
		case r.URL.RawQuery != "" && !routeOf(r).TakesQuery():
			WriteError(w, status.Errorf(codes.InvalidArgument, "this route takes no query, but got %.60q", r.URL.RawQuery))
		case r.ContentLength > 0 && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
			WriteError(w, status.Errorf(codes.InvalidArgument, "a %s takes no body; put its fields in the query", r.Method))
		default:
			next(w, r, params)
		}
	}
}

var withoutWildcards = strings.NewReplacer("=**", "", "=*", "")

func routeOf(r *http.Request) restjson.Route {
	pattern, _ := runtime.HTTPPattern(r.Context())
	path := withoutWildcards.Replace(pattern.String())
	for _, route := range restjson.Routes() {
		if route.Method == r.Method && route.Path() == path {
			return route
		}
	}
	panic("no route for " + path) // Both lists are generated from the same .proto files.
}
