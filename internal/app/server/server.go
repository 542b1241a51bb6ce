package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/internal/app/catalog"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/tools"
)

type server struct {
	Options
	secrets   redact.Secrets
	catalog   *catalog.Catalog
	gateway   *gateway.Gateway
	admin     *admin.Admin
	listeners *listeners
	monitoring

	// A reload replaces these.
	file        *config.File
	guard       atomic.Pointer[browserGuard]
	certificate atomic.Pointer[tls.Certificate]

	exits []func()
}

// Run serves until ctx ends, and then lets the running calls finish.
func Run(ctx context.Context, options Options) error {
	s := &server{Options: options}
	if s.Store == "" { // PostgreSQL waits for its own disk, and the spares would only take its turns
		addSpareProcs()
	}
	go tuneCollector(ctx)
	defer s.exit()
	if err := s.start(ctx); err != nil {
		return errors.New(s.secrets.ScrubString(err.Error()))
	}
	for {
		select {
		case <-s.Reload:
			s.reload(ctx)
		case err := <-s.listeners.failed:
			return errors.Join(err, s.drain())
		case <-ctx.Done():
			return s.drain()
		}
	}
}

// atExit has something closed after the drain, before whatever was opened earlier.
func (s *server) atExit(closeIt func()) { s.exits = append(s.exits, closeIt) }

func (s *server) exit() {
	for _, closeIt := range slices.Backward(s.exits) {
		closeIt()
	}
}

func (s *server) start(ctx context.Context) error {
	if err := startLog(&s.Options, &s.secrets); err != nil {
		return err
	}
	file, err := s.readConfig()
	if err != nil {
		return err
	}
	lock, err := s.Data.Lock()
	if err != nil {
		return err
	}
	s.atExit(func() { _ = lock.Close() })
	if err := s.openListeners(); err != nil {
		return err
	}
	if err := s.startGateway(ctx, file); err != nil {
		return err
	}
	s.file = file
	s.guard.Store(s.guardFor(file))
	s.startConsole()
	options := grpcapi.Options{Version: Version(), Problems: s.problems, ConsoleLink: s.console.Link}
	if err := s.serveListeners(grpcapi.New(s.gateway, options)); err != nil {
		return err
	}
	at := s.listeners.address(s.TLSCert)
	if s.Config != "" {
		at.Config, _ = filepath.Abs(s.Config)
	}
	switch err := lock.Announce(at); {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		slog.Error("the disk is too full to note the server's address, so commands must be given it", "error", err)
	case err != nil:
		return err
	}
	slog.Info("serving", "http", at.URL, "grpc", at.GRPC, "config", s.Config, "data", s.Data, "version", Version())
	if s.Ready != nil {
		s.Ready(at)
	}
	return nil
}

func (s *server) startGateway(ctx context.Context, file *config.File) error {
	core, err := s.withDefaults(file.Gateway)
	if err != nil {
		return err
	}
	store, err := s.openStore(ctx)
	if err != nil {
		return err
	}
	s.atExit(func() {
		if err := store.Close(); err != nil {
			slog.Error("closing the store", "error", err)
		}
	})
	registry := tools.NewRegistry()
	s.catalog = catalog.New(registry, &s.secrets, string(s.Data), slog.Default())
	registry.Lister = func(ctx context.Context, source string) { s.catalog.Refresh(ctx, source, true) }
	s.atExit(s.catalog.Close)
	if err := s.catalog.Apply(ctx, file); err != nil {
		return err
	}
	if err := s.startTelemetry(ctx, registry); err != nil {
		return err
	}
	s.gateway, err = gateway.New(ctx, gateway.Options{
		Config: core, Store: store, Registry: registry, BuildTool: s.catalog.Build, DataDir: string(s.Data),
		Secrets: &s.secrets, Log: slog.Default(), Observer: s.telemetry, Trace: crashTrace(),
	})
	if err != nil {
		return err
	}
	s.atExit(s.gateway.Close)
	s.admin = admin.New(s.gateway)
	s.admin.Problems = s.problems
	s.admin.Sessions.EndOutdated(ctx)
	s.catalog.BeforeApply = s.admin.CheckReload
	return nil
}

func (s *server) problems() (problems []string) {
	for _, problem := range s.catalog.Problems() {
		problems = append(problems, s.secrets.ScrubString(problem))
	}
	return problems
}

// drain keeps the listeners open, so that probes see it and new calls are told that nothing was sent.
func (s *server) drain() error {
	slog.Info("draining")
	ctx, cancel := context.WithTimeout(context.Background(), s.DrainTimeout)
	defer cancel()
	if err := s.gateway.Drain(ctx); err != nil {
		return fmt.Errorf("--drain-timeout passed, so writes may be left unknown: %w", err)
	}
	return nil
}
