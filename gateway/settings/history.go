package settings

import (
	"encoding/hex"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// historySetting is the kind of setting that holds a History as JSON, by its tool's ID.
const historySetting = "history"

// History is what a tool has been, so that its twins outlive a change to its name or its identity.
type History struct {
	// Destination is a digest of where its requests last went.
	Destination string `json:"destination"`
	// Was has the names that it had before.
	Was []string `json:"was,omitzero"`
	// Identities has every identity that it has had, its present one included.
	Identities []Identity `json:"identities,omitzero"`
}

// Identity is an operator's word on which calls are the same job.
type Identity struct {
	Paths []string            `json:"paths"`
	Scope tools.IdentityScope `json:"scope"`
}

// IdentityOf returns a tool's present identity, which has no paths if there is none.
func IdentityOf(tool *tools.Tool) Identity { return Identity{tool.Identity, tool.IdentityScope} }

func (s *Snapshot) readHistory(setting idempotency.Setting) {
	var history History
	if err := json.Unmarshal([]byte(setting.Value), &history); err != nil {
		s.Problems = append(s.Problems, "the stored history of "+setting.Name+" can't be read: "+err.Error())
		return
	}
	s.histories[setting.Name] = history
}

// HistoryOf returns a tool's history up to now, whether or not the store has caught up with it.
func (s *Snapshot) HistoryOf(tool *tools.Tool) History {
	history := s.histories[tool.Name]
	if tool.Owner != "" { // it has had its token's identities, and any that the operator gave its name
		history.inherit(tool.Name, tool.Name, s.histories[tool.ID()])
	} else if destination := hex.EncodeToString(tool.DestinationDigest[:]); history.Destination != destination {
		history.Destination = destination
		for _, name := range s.goneFrom(destination) {
			history.inherit(tool.Name, name, s.histories[name])
		}
	}
	if tool.Was != "" {
		history.inherit(tool.Name, tool.Was, s.histories[tool.Was])
	}
	history.addIdentity(IdentityOf(tool))
	return history
}

// goneFrom returns the names that led to a destination, and no longer do.
func (s *Snapshot) goneFrom(destination string) (names []string) {
	for name, history := range s.histories {
		if history.Destination != destination {
			continue
		}
		if tool := s.registry.Lookup(name); tool == nil || hex.EncodeToString(tool.DestinationDigest[:]) != destination {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// The lists of a History are shared with the Snapshot, so these methods clip them before they append.

func (h *History) inherit(name, formerName string, former History) {
	for _, was := range append([]string{formerName}, former.Was...) {
		if was != name && !slices.Contains(h.Was, was) {
			h.Was = append(slices.Clip(h.Was), was)
		}
	}
	for _, identity := range former.Identities {
		h.addIdentity(identity)
	}
}

func (h *History) addIdentity(identity Identity) {
	if !h.has(identity) {
		h.Identities = append(slices.Clip(h.Identities), identity)
	}
}

// has reports whether an identity is in the history, or is none.
func (h History) has(identity Identity) bool {
	same := func(other Identity) bool {
		return other.Scope == identity.Scope && slices.Equal(other.Paths, identity.Paths)
	}
	return len(identity.Paths) == 0 || slices.ContainsFunc(h.Identities, same)
}

func (h History) setting(id string) (idempotency.Setting, error) {
	value, err := json.Marshal(h)
	return idempotency.Setting{Kind: historySetting, Name: id, Value: string(value)}, err
}

// HistoryChanges returns the settings that bring the stored history of every tool up to now.
func (s *Snapshot) HistoryChanges() (changes []idempotency.Setting, err error) {
	for _, tool := range s.registry.All() {
		if tool.Source == tools.BuiltinSource {
			continue
		}
		stored, now := s.histories[tool.Name], s.HistoryOf(tool)
		hasGrown := len(now.Was) != len(stored.Was) || len(now.Identities) != len(stored.Identities)
		if now.Destination == stored.Destination && !hasGrown {
			continue
		}
		setting, err := now.setting(tool.Name)
		if err != nil {
			return nil, err
		}
		changes = append(changes, setting)
	}
	return changes, nil
}

// ToolOf returns the tool that has a name, or else the one that had it before. It is nil if there is neither.
func (s *Snapshot) ToolOf(name string) *tools.Tool {
	if tool := s.registry.Lookup(name); tool != nil {
		return tool
	}
	for _, tool := range s.registry.All() {
		if slices.Contains(s.HistoryOf(tool).Was, name) {
			return tool
		}
	}
	return nil
}

// ViewOf returns what exists for a principal.
func (s *Snapshot) ViewOf(who *auth.Principal) auth.View {
	if !who.Bounded() {
		return auth.View{Who: who}
	}
	return auth.View{Who: who, FormerNames: sync.OnceValue(func() []string { return s.formerNames(who) })}
}

// formerNames leaves out the names that other tools have now.
func (s *Snapshot) formerNames(who *auth.Principal) (names []string) {
	for _, tool := range s.registry.All() {
		if who.MayUse(tool) {
			names = append(names, s.HistoryOf(tool).Was...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return s.registry.Lookup(name) != nil })
}

// Windows returns how long each tool's calls now stop their twins, under its name and those that it had before.
// Where several tokens declare one name, the longest counts.
func (s *Snapshot) Windows() map[string]time.Duration {
	all := slices.Clone(s.registry.All())
	for _, f := range s.functions {
		all = append(all, s.ToolFor(f.stored.owner, f.stored.name))
	}
	windows := map[string]time.Duration{}
	for _, tool := range all {
		if tool == nil || tool.SkipsTwinCheck() {
			continue
		}
		for _, name := range append([]string{tool.Name}, s.HistoryOf(tool).Was...) {
			windows[name] = max(windows[name], time.Duration(tool.RepeatWindow))
		}
	}
	return windows
}
