package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Upstream is an HTTP server that records every request. A route is the first segment of a path.
type Upstream struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	scripts  map[string][]Step
	requests map[string][]*Request
}

// Request is a request that reached the upstream.
type Request struct {
	*http.Request
	Route, Text string
	N           int // from 1, on its route
}

// Step answers one request.
type Step func(http.ResponseWriter, *Request)

// NewUpstream runs an upstream until the test ends. It answers OK unless told otherwise.
func NewUpstream(t testing.TB) *Upstream {
	u := &Upstream{t: t, scripts: map[string][]Step{}, requests: map[string][]*Request{}}
	server := httptest.NewServer(u)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	u.URL = server.URL
	return u
}

// On scripts the next requests to a route. The last step repeats.
func (u *Upstream) On(route string, steps ...Step) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.scripts[route] = steps
}

func (u *Upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body) // a cut-off request counts too
	route, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	request := &Request{Request: r, Route: route, Text: string(text)}
	u.record(request)(w, request)
}

func (u *Upstream) record(r *Request) Step {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.requests[r.Route] = append(u.requests[r.Route], r)
	r.N = len(u.requests[r.Route])
	script := u.scripts[r.Route]
	if len(script) == 0 {
		return OK
	}
	if len(script) > 1 {
		u.scripts[r.Route] = script[1:]
	}
	return script[0]
}

// Requests returns what has reached a route.
func (u *Upstream) Requests(route string) []*Request {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.requests[route])
}

// Effects requires that exactly n requests have reached a route, and returns them.
func (u *Upstream) Effects(route string, n int) []*Request {
	u.t.Helper()
	requests := u.Requests(route)
	if len(requests) != n {
		u.t.Fatalf("%d requests reached %s, want %d", len(requests), route, n)
	}
	return requests
}

// Await waits until n requests have reached a route.
func (u *Upstream) Await(route string, n int) {
	u.t.Helper()
	Eventually(u.t, fmt.Sprintf("request %d to %s", n, route), func() bool { return len(u.Requests(route)) >= n })
}

// OK answers {"receipt":"ROUTE-N"}.
func OK(w http.ResponseWriter, r *Request) {
	Reply(http.StatusOK, fmt.Sprintf(`{"receipt":"%s-%d"}`, r.Route, r.N))(w, r)
}

// Reply answers with a status, a JSON body, and headers given as names and values in turn.
func Reply(status int, body string, headers ...string) Step {
	return func(w http.ResponseWriter, _ *Request) {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Drop takes the request, and breaks the connection.
func Drop(http.ResponseWriter, *Request) { panic(http.ErrAbortHandler) }

// Hang takes the request, and never answers.
func Hang(_ http.ResponseWriter, r *Request) { <-r.Context().Done() }

// Gate holds requests until it is closed. Make one with make.
type Gate chan struct{}

// Then waits for the gate, and takes a step.
func (g Gate) Then(step Step) Step {
	return func(w http.ResponseWriter, r *Request) {
		select {
		case <-g:
			step(w, r)
		case <-r.Context().Done():
		}
	}
}
