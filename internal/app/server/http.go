package server

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/gateway/console"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/gateway/restapi"
)

// pages holds everything that HTTP serves beside the REST API. A handler with
// endless streams ends them through s.listeners.http.RegisterOnShutdown.
func (s *server) pages() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handler := range s.ownPages() {
		mux.Handle(pattern, handler)
	}
	mux.Handle("GET /{$}", s.console)
	mux.Handle(console.Prefix, s.console)
	s.serveMCP(mux)
	return mux
}

// Routes lists the patterns that HTTP serves beside the REST API, the console and MCP.
func Routes() []string { return slices.Collect(maps.Keys(new(server).ownPages())) }

func (s *server) ownPages() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /healthz":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") },
		"GET /readyz":       s.serveReady,
		"GET /openapi.json": restapi.ServeOpenAPI,
		"GET /metrics":      s.serveMetrics,

		"GET " + resourcePath:          s.serveResource,
		"GET " + resourcePath + "/mcp": s.serveResource,
	}
}

// serveReady needs no token, so it does not say why.
func (s *server) serveReady(w http.ResponseWriter, r *http.Request) {
	if s.gateway.Ready(r.Context()) != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

var noSniff = []string{"nosniff"}

func (s *server) handler(service *grpcapi.Service) (http.Handler, error) {
	api, err := restapi.New(service)
	pages := s.pages()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X-Content-Type-Options"] = noSniff
		switch err := s.guard.Load().check(r); {
		case err != nil:
			message := s.gateway.ScrubEcho(status.Convert(err).Message(), grpcapi.Echoable(r)...)
			restapi.WriteError(w, status.Error(status.Code(err), message))
		case strings.HasPrefix(r.URL.Path, restapi.Prefix):
			api.ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	}), err
}
