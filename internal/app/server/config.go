package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/internal/app/config"
)

func (s *server) readConfig() (*config.File, error) {
	if s.Config == "" && s.FindConfig != nil {
		s.Config = s.FindConfig()
	}
	if s.Config == "" {
		slog.Warn(`there is no configuration; "toolgate init" writes one`)
		return config.Parse("toolgate.yaml", nil)
	}
	if !s.OmitUnset {
		return config.Load(s.Config)
	}
	file, err := config.LoadAvailable(s.Config)
	if err != nil {
		return nil, err
	}
	for _, omitted := range file.Omitted {
		slog.Error("left out of the configuration",
			"section", omitted.Section, "name", omitted.Name, "error", omitted.Cause)
	}
	return file, nil
}

// withDefaults gives a configuration that has no address the listener's, and one with no tokens the data folder's.
func (s *server) withDefaults(core settings.Config) (settings.Config, error) {
	core.PublicURL = cmp.Or(core.PublicURL, s.listeners.address(s.TLSCert).URL)
	if len(core.Tokens) > 0 {
		return core, nil
	}
	for _, role := range []auth.Role{auth.Agent, auth.Operator} {
		secret, err := s.Data.EnsureToken(string(role))
		if err != nil {
			return core, err
		}
		core.Tokens = append(core.Tokens, auth.Token{
			Principal: auth.Principal{Name: string(role), Role: role}, Secret: secret,
		})
		slog.Info("using the data folder's token", "role", role, "file", s.Data.TokenFile(string(role)))
	}
	return core, nil
}

func (s *server) reload(ctx context.Context) {
	if err := s.applyConfig(ctx); err != nil {
		slog.Error("the reload failed", "error", err)
		return
	}
	slog.Info("reloaded", "config", s.Config)
}

// applyConfig does all that can fail for a fault in the files before it changes anything.
func (s *server) applyConfig(ctx context.Context) error {
	file, err := s.readConfig()
	if err != nil {
		return err
	}
	certificate, err := loadCertificate(&s.Options)
	if err != nil {
		return err
	}
	core, err := s.withDefaults(file.Gateway)
	if err != nil {
		return err
	}
	if err := s.gateway.Ready(ctx); err != nil { // or the tools would change without the tokens
		return err
	}
	if err := s.catalog.Apply(ctx, file); err != nil {
		return err
	}
	s.certificate.Store(certificate)
	s.guard.Store(s.guardFor(file))
	if err := s.gateway.Reload(ctx, core, file.ChangesSince(s.file)...); err != nil {
		return fmt.Errorf("the tools are new, but the tokens and limits are not, so reload again: %w", err)
	}
	s.admin.Sessions.EndOutdated(ctx)
	s.file = file
	return nil
}
