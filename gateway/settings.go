package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// The kinds of setting in the store.
const (
	toolSetting    = "tool"    // a definition, by the tool's name
	tokenSetting   = "token"   // a storedToken, by its secret's digest
	revokedSetting = "revoked" // a token of the configuration that no longer counts, by its secret's digest
	pauseSetting   = "pause"   // paused or exempt, by the tool's name or AllGuarded
)

// settings is the configuration, joined with what operators have set through the API. It is never changed, only replaced.
type settings struct {
	Config
	escalation *tools.Mapping
	revision   uint64
	stored     []idempotency.Setting

	tokens     map[[sha256.Size]byte]*TokenInfo
	principals map[string]*Principal
	pauses     map[string]string
	registered map[string]registeredTool
	problems   []string
}

type registeredTool struct {
	definition string
	tool       *tools.Tool
}

// Reload takes a new configuration, and rebuilds the registered tools under it. An error changes nothing.
func (g *Gateway) Reload(ctx context.Context, config Config) error {
	if err := g.configure(ctx, config); err != nil {
		return err
	}
	g.logError("recording a reload", g.enterAlone(configured(self, "config.reload", "")))
	g.logError("scheduling verify checks", g.armChecks(ctx, true))
	return nil
}

func (g *Gateway) configure(ctx context.Context, config Config) (err error) {
	g.settingsMu.Lock()
	defer g.settingsMu.Unlock()
	next := &settings{Config: config}
	next.Limits = config.Limits.Or(runs.Defaults)
	if config.Escalate != nil {
		if next.escalation, err = tools.CompileTarget(*config.Escalate); err != nil {
			return fmt.Errorf("escalate: %w", err)
		}
	}
	if next.stored, next.revision, err = g.store.Settings(ctx, 0); err != nil {
		return storeError(err)
	}
	for _, token := range config.Tokens {
		g.secrets.Add(token.Secret)
	}
	g.install(next, nil)
	return nil
}

// refreshSettings catches up with the store's settings, if they have changed.
func (g *Gateway) refreshSettings(ctx context.Context) error {
	g.settingsMu.Lock()
	defer g.settingsMu.Unlock()
	current := g.settings.Load()
	stored, revision, err := g.store.Settings(ctx, current.revision)
	if err == nil && revision != current.revision {
		g.install(&settings{Config: current.Config, escalation: current.escalation, stored: stored, revision: revision}, current.registered)
	}
	return storeError(err)
}

// install derives the rest of new settings, reusing the tools that are built already, and puts them in force.
func (g *Gateway) install(s *settings, built map[string]registeredTool) {
	s.pauses, s.registered = map[string]string{}, map[string]registeredTool{}
	var registered []*tools.Tool
	changed := built == nil
	for _, setting := range s.stored {
		switch setting.Kind {
		case pauseSetting:
			s.pauses[setting.Name] = setting.Value
		case toolSetting:
			known := built[setting.Name]
			if known.definition != setting.Value {
				tool, err := g.buildTool(setting.Name, []byte(setting.Value))
				if err != nil {
					s.problems = append(s.problems, fmt.Sprintf("the registered tool %s is left out: %v", setting.Name, err))
					g.log.Error("a registered tool is left out", "tool", setting.Name, "error", err)
					continue
				}
				known, changed = registeredTool{setting.Value, tool}, true
			}
			s.registered[setting.Name], registered = known, append(registered, known.tool)
		}
	}
	s.indexTokens()
	g.settings.Store(s)
	if changed || len(built) != len(s.registered) {
		g.registry.Replace(map[string][]*tools.Tool{tools.APISource: registered})
	}
}

// operateOnSettings begins an action that builds on the settings, which another node may have just changed.
func (g *Gateway) operateOnSettings(ctx context.Context, who *Principal, reason string) (string, error) {
	reason, err := g.operate(who, reason)
	if err != nil {
		return "", err
	}
	return reason, g.refreshSettings(ctx)
}

// set commits settings with the entry that says who changed them, and puts them in force on this node.
func (g *Gateway) set(ctx context.Context, entry ledger.Entry, changes ...idempotency.Setting) error {
	err := g.decide(idempotency.Scope{}, func(d *decision) {
		d.change.Settings = changes
		d.enter(entry)
	})
	if err != nil {
		return err
	}
	return g.refreshSettings(ctx)
}

func configured(who *Principal, action, reason string) ledger.Entry {
	return ledger.Entry{Kind: ledger.Configured, Actor: who.Name, Action: action, Reason: reason}
}
