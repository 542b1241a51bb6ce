package settings

import (
	"slices"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// AllGuarded stands for every guarded tool, now or later, in place of a name to pause or resume.
const AllGuarded = "*"

// A pause setting is named by a tool or by AllGuarded, and has one of these values.
const (
	pauseSetting = "pause"
	paused       = "paused"
	exempt       = "exempt" // from the pause of AllGuarded, or of a name that it had before
)

// Paused reports whether an operator has paused a tool, under its name or one that it had before.
func (s *Snapshot) Paused(tool *tools.Tool) bool {
	if len(s.pauses) == 0 {
		return false
	}
	if own, ok := s.pauses[tool.Name]; ok {
		return own == paused
	}
	return slices.ContainsFunc(s.HistoryOf(tool).Was, s.PausedByName) || s.PausedWithAll(tool)
}

// PausedFor reports whether a pause stops an agent's call. The pause after lost history spares the gateway's own
// calls, so that it can escalate that loss.
func (s *Snapshot) PausedFor(agent string, tool *tools.Tool) bool {
	if agent == auth.Self.Name && HistoryLost(s.Stored) {
		return s.PausedByName(tool.Name)
	}
	return s.Paused(tool)
}

// PausedWithAll reports whether a pause of AllGuarded covers a tool, unless that is exempt.
func (s *Snapshot) PausedWithAll(tool *tools.Tool) bool {
	return s.PausedByName(AllGuarded) && tool.Effect.Guarded()
}

// PausedByName reports whether a pause is stored under exactly this name.
func (s *Snapshot) PausedByName(name string) bool { return s.pauses[name] == paused }

// PauseChanges returns the settings that pause or resume a name, or AllGuarded. The name's own comes last.
// Resuming AllGuarded also accepts any lost history.
func PauseChanges(stored []idempotency.Setting, name string, pause bool) []idempotency.Setting {
	own := idempotency.Setting{Kind: pauseSetting, Name: name}
	var cleared []idempotency.Setting
	for _, s := range stored {
		switch {
		case name == AllGuarded && !pause && isUnseenBranch(s):
			cleared = append(cleared, idempotency.Setting{Kind: branchSetting, Name: s.Name, Value: accepted})
		case s.Kind != pauseSetting:
		case name == AllGuarded && s.Value == exempt:
			cleared = append(cleared, idempotency.Setting{Kind: pauseSetting, Name: s.Name})
		case name != AllGuarded && s.Name == AllGuarded:
			own.Value = exempt
		}
	}
	if pause {
		own.Value = paused
	}
	return append(cleared, own)
}

// ToolPauseChanges is PauseChanges for a tool. It clears any pause of a former name, unless another tool has that now.
func (s *Snapshot) ToolPauseChanges(tool *tools.Tool, pause bool) []idempotency.Setting {
	changes := PauseChanges(s.Stored, tool.Name, pause)
	own := len(changes) - 1
	for _, name := range s.HistoryOf(tool).Was {
		switch {
		case !s.PausedByName(name):
		case s.registry.Lookup(name) == nil:
			changes = append(changes, idempotency.Setting{Kind: pauseSetting, Name: name})
		case !pause:
			changes[own].Value = exempt
		}
	}
	return changes
}
