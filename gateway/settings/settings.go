// Package settings joins the configuration with what operators have set through the API, which the store keeps.
package settings

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/auth/oidc"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// ToolSetting is the kind of setting that holds a registered tool's definition, by the tool's name.
const ToolSetting = "tool"

// Source is the part of a store that keeps settings.
type Source interface {
	Settings(ctx context.Context, known uint64) (settings []idempotency.Setting, revision uint64, err error)
}

// BuildTool makes a tool from a definition that was registered through the API.
type BuildTool func(name string, definition []byte) (*tools.Tool, error)

// Live holds the settings that are in force on this node.
type Live struct {
	Source    Source
	Registry  *tools.Registry
	BuildTool BuildTool
	Log       *slog.Logger

	current atomic.Pointer[Snapshot]
	mu      sync.Mutex // held while the next Snapshot is made
}

// Snapshot is the settings at one moment. It is never changed, only replaced.
type Snapshot struct {
	Config
	Escalation *tools.Mapping
	Access     *auth.Tokens
	Stored     []idempotency.Setting
	// Problems says what was stored but had to be left out.
	Problems []string

	revision   uint64
	registry   *tools.Registry
	pauses     map[string]string
	histories  map[string]History
	registered map[string]registeredTool
	functions  map[string]function // by their tools' IDs
}

type registeredTool struct {
	definition string
	tool       *tools.Tool
}

// Current returns the settings in force. Configure must have succeeded once.
func (l *Live) Current() *Snapshot { return l.current.Load() }

// Configure takes a new configuration, and rebuilds the registered tools under it. An error changes nothing.
func (l *Live) Configure(ctx context.Context, config Config) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := &Snapshot{Config: config}
	next.Limits = config.Limits.Or(runs.Defaults)
	next.MaxInFlight = cmp.Or(config.MaxInFlight, DefaultMaxInFlight)
	next.MaxOpenCalls = cmp.Or(config.MaxOpenCalls, DefaultMaxOpenCalls)
	if config.Escalate != nil {
		next.Escalation, err = tools.CompileTarget(*config.Escalate)
		if err != nil {
			return fmt.Errorf("escalate: %w", err)
		}
	}
	next.Stored, next.revision, err = l.Source.Settings(ctx, 0)
	if err != nil {
		return idempotency.Unavailable(err)
	}
	l.install(next, nil)
	return nil
}

// Refresh catches up with the store's settings, if they have changed.
func (l *Live) Refresh(ctx context.Context) error { return l.refresh(ctx, false) }

// Reread is Refresh for a store that may have gone back, where a known revision can stand for other settings.
func (l *Live) Reread(ctx context.Context) error { return l.refresh(ctx, true) }

func (l *Live) refresh(ctx context.Context, always bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.Current()
	known := current.revision
	if always {
		known = 0
	}
	stored, revision, err := l.Source.Settings(ctx, known)
	if err == nil && (always || revision != known) {
		next := &Snapshot{Config: current.Config, Escalation: current.Escalation, Stored: stored, revision: revision}
		l.install(next, current.registered)
	}
	return idempotency.Unavailable(err)
}

// install derives the rest of a snapshot, reusing the tools that are built already, and puts it in force.
func (l *Live) install(s *Snapshot, built map[string]registeredTool) {
	s.registry, s.Access = l.Registry, auth.NewTokens(s.Tokens, s.People, s.Stored)
	s.pauses, s.histories, s.registered = map[string]string{}, map[string]History{}, map[string]registeredTool{}
	s.functions = map[string]function{}
	var registered []*tools.Tool
	changed := built == nil
	for _, setting := range s.Stored {
		switch setting.Kind {
		case pauseSetting:
			s.pauses[setting.Name] = setting.Value
		case historySetting:
			s.readHistory(setting)
		case functionSetting:
			s.readFunction(setting, l.Current())
		case ToolSetting:
			tool := l.build(s, setting, built[setting.Name])
			if tool != nil {
				changed = changed || tool != built[setting.Name].tool
				s.registered[setting.Name] = registeredTool{setting.Value, tool}
				registered = append(registered, tool)
			}
		}
	}
	s.Problems = append(s.Problems, s.Access.Problems...)
	if HistoryLost(s.Stored) {
		s.Problems = append(s.Problems, historyLostProblem)
	}
	l.current.Store(s)
	if changed || len(built) != len(s.registered) {
		l.Registry.Replace(map[string][]*tools.Tool{tools.APISource: registered})
	}
}

// build returns a registered tool, or nil if its definition no longer works.
func (l *Live) build(s *Snapshot, setting idempotency.Setting, before registeredTool) *tools.Tool {
	if before.definition == setting.Value {
		return before.tool
	}
	tool, err := l.BuildTool(setting.Name, []byte(setting.Value))
	if err != nil {
		tool, err = l.BuildTool(setting.Name, []byte(withMinutesRespelt(setting.Value)))
	}
	if err != nil {
		s.Problems = append(s.Problems, fmt.Sprintf("the registered tool %s is left out: %v", setting.Name, err))
		l.Log.Error("a registered tool is left out", "tool", setting.Name, "error", err)
		return nil
	}
	return tool
}

// Authenticate returns the holder of one of the gateway's tokens, or of the identity provider's.
func (s *Snapshot) Authenticate(secret string) (*auth.Principal, error) {
	if s.People == nil || !oidc.LooksSigned(secret) || s.Access.BySecret(secret) != nil {
		return s.Access.Authenticate(secret)
	}
	who, err := s.People.Authenticate(secret, s.PublicURL)
	if err != nil {
		return nil, err
	}
	return who.As(s.Access.Recall(who.Person)), nil
}

// LimitsOf returns the limits of a principal's runs. The principal is nil if its token is gone.
func (s *Snapshot) LimitsOf(who *auth.Principal) runs.Limits {
	if who == nil {
		return s.Limits
	}
	return who.Limits.Or(s.Limits)
}
