package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/console"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/gateway/restapi"
	"github.com/toolgate/toolgate/internal/app/telemetry"
	"github.com/toolgate/toolgate/tools"
)

// monitoring show an operator what the gateway does.
type monitoring struct {
	telemetry *telemetry.Telemetry
	activity  console.Activity
	console   *console.Console
}

const (
	// traceFlushTimeout is how long a trace collector can hold up a shutdown.
	traceFlushTimeout = 3 * time.Second
	// scrapeTimeout is how long a store can hold up a scrape. Prometheus gives up after 10 s.
	scrapeTimeout = 5 * time.Second
)

func (s *server) startTelemetry(ctx context.Context, registry *tools.Registry) (err error) {
	s.telemetry, err = telemetry.New(ctx, telemetry.Options{
		Registry: registry, Log: slog.Default(), Version: Version(), OnEnding: s.activity.Record,
	})
	if err != nil {
		return err
	}
	s.atExit(func() {
		ctx, cancel := context.WithTimeout(context.Background(), traceFlushTimeout)
		defer cancel()
		if err := s.telemetry.Close(ctx); err != nil {
			slog.Warn("the last traces were lost", "error", err)
		}
	})
	return nil
}

func (s *server) startConsole() {
	s.console = console.New(console.Options{
		Gateway: s.gateway, Admin: s.admin, Activity: &s.activity,
		Explain: func(err error) (int, string) {
			status, fault := grpcapi.HTTPStatusOf(err)
			return status, s.secrets.ScrubString(fault.Message())
		},
	})
}

func (s *server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	var status admin.Status
	who, err := s.gateway.Authenticate(grpcapi.Bearer(r.Header["Authorization"]))
	if err == nil {
		err = who.MayAuditAll()
	}
	if err == nil {
		status, err = s.admin.Status(ctx, who)
	}
	if err != nil {
		restapi.WriteError(w, err)
		return
	}
	s.telemetry.Scrape(s.admin, status, s.gateway.AllTools(who)).ServeHTTP(w, r)
}
