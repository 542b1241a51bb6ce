package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// functionSetting is the kind of setting that holds a function tool's definition as its token sent it,
// less any sensitive defaults, by the tool's ID.
const functionSetting = "function"

// Limits on what one token may declare.
const (
	MaxDeclared   = 500      // tools
	MaxDefinition = 64 << 10 // bytes of each
	maxIdentities = 32       // that one tool has had, since every call is looked for under each
)

// replacedFor is how long a replaced definition is used without being stored again. During a deployment the old
// program and the new one take turns, and would otherwise write the store at every call.
const replacedFor = time.Minute

// declared is one definition of a token's function tool. It is compiled when it is first used.
type declared struct {
	owner, name, definition string
	compiled                atomic.Pointer[compiledFunction]
}

type compiledFunction struct {
	listed *tools.Tool // the operator's tool that it was compiled under, or nil
	tool   *tools.Tool
	err    error
}

func (d *declared) under(listed *tools.Tool) (*tools.Tool, error) {
	c := d.compiled.Load()
	if c == nil || c.listed != listed {
		c = &compiledFunction{listed: listed}
		c.tool, c.err = tools.Declare(d.owner, d.name, d.definition, listed)
		d.compiled.Store(c)
	}
	return c.tool, c.err
}

// function is a declared tool's stored definition, and the one that this node had before.
type function struct {
	stored, replaced *declared
	changed          time.Time
}

// readFunction keeps what an earlier snapshot, which may be nil, has compiled.
func (s *Snapshot) readFunction(setting idempotency.Setting, earlier *Snapshot) {
	var f function
	if earlier != nil {
		f = earlier.functions[setting.Name]
	}
	if f.stored == nil || f.stored.definition != setting.Value {
		owner, name, _ := strings.Cut(setting.Name, "/")
		stored := &declared{owner: owner, name: name, definition: setting.Value}
		f = function{stored: stored, replaced: f.stored, changed: time.Now()}
	}
	s.functions[setting.Name] = f
}

// Listed returns the operator's tool of a name, or nil. A function tool answers to its former names too,
// since a program that still uses one would otherwise declare a tool of its own, free of the operator's rules.
func (s *Snapshot) Listed(name string) *tools.Tool {
	if tool := s.registry.Lookup(name); tool != nil {
		return tool
	}
	for _, tool := range s.registry.All() {
		if tool.Function != nil && slices.Contains(s.HistoryOf(tool).Was, name) {
			return tool
		}
	}
	return nil
}

// ToolFor returns the tool that a name stands for in an agent's calls, or nil.
func (s *Snapshot) ToolFor(agent, name string) *tools.Tool {
	listed := s.Listed(name)
	if listed != nil {
		if listed.Function == nil {
			return listed
		}
		name = listed.Name
	}
	if f, ok := s.functions[tools.DeclaredID(agent, name)]; ok {
		tool, _ := f.stored.under(listed) // a fault is told to the next caller who sends that definition
		return cmp.Or(tool, listed)
	}
	return listed
}

// ToolOfCall returns the tool that a stored call was made to, even if it has been renamed. It is nil if it is gone.
func (s *Snapshot) ToolOfCall(call *idempotency.Call) *tools.Tool {
	if tool := s.ToolFor(call.Agent, call.Tool); tool != nil {
		return tool
	}
	return s.ToolOf(call.Tool)
}

// Declared lists by name the function tools that only tokens have described: an agent's, or with "" one for each name.
func (s *Snapshot) Declared(agent string) (list []*tools.Tool) {
	for _, f := range s.functions {
		d := f.stored
		if agent != "" && d.owner != agent || s.Listed(d.name) != nil {
			continue
		}
		if tool, _ := d.under(nil); tool != nil {
			list = append(list, tool)
		}
	}
	slices.SortFunc(list, func(a, b *tools.Tool) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Owner, b.Owner))
	})
	return slices.CompactFunc(list, func(a, b *tools.Tool) bool { return a.Name == b.Name })
}

// Namesakes returns a tool, or if it is one that only tokens have described, each token's tool of its name.
func (s *Snapshot) Namesakes(tool *tools.Tool) (list []*tools.Tool) {
	if tool.Source != tools.DeclaredSource {
		return []*tools.Tool{tool}
	}
	for _, f := range s.functions {
		if f.stored.name != tool.Name {
			continue
		}
		if own, _ := f.stored.under(nil); own != nil {
			list = append(list, own)
		}
	}
	return list
}

// KnownFunction returns the tool for a definition that needs no storing, or nil.
// listed is the operator's function tool of that name, or nil.
func (s *Snapshot) KnownFunction(agent, name, definition string, listed *tools.Tool) *tools.Tool {
	var tool *tools.Tool
	switch f := s.functions[tools.DeclaredID(agent, name)]; {
	case f.stored != nil && f.stored.definition == definition:
		tool, _ = f.stored.under(listed)
	case f.replaced != nil && f.replaced.definition == definition && time.Since(f.changed) < replacedFor:
		tool, _ = f.replaced.under(listed)
	}
	if tool == nil || !s.histories[tool.ID()].has(IdentityOf(tool)) {
		return nil
	}
	return tool
}

// DeclareChanges returns the settings that store a declared tool, with the identities that it has had.
func (s *Snapshot) DeclareChanges(tool *tools.Tool, definition string) ([]idempotency.Setting, error) {
	if _, known := s.functions[tool.ID()]; !known && s.countDeclared(tool.Owner) >= MaxDeclared {
		return nil, fmt.Errorf("%w: a token may declare %d function tools; an operator can remove those that are not used",
			errors.ErrConflict, MaxDeclared)
	}
	changes := []idempotency.Setting{{Kind: functionSetting, Name: tool.ID(), Value: definition}}
	history := s.histories[tool.ID()]
	if history.has(IdentityOf(tool)) {
		return changes, nil
	}
	if len(history.Identities) >= maxIdentities {
		return nil, fmt.Errorf("%w: %s has had %d identities, which is the most; give it a new name",
			errors.ErrConflict, tool.Name, maxIdentities)
	}
	history.addIdentity(IdentityOf(tool))
	setting, err := history.setting(tool.ID())
	return append(changes, setting), err
}

func (s *Snapshot) countDeclared(agent string) (count int) {
	for _, f := range s.functions {
		if f.stored.owner == agent {
			count++
		}
	}
	return count
}

// UndeclareChanges returns the settings that remove every token's definition of a name. Its twins stay.
func (s *Snapshot) UndeclareChanges(name string) (changes []idempotency.Setting) {
	for id, f := range s.functions {
		if f.stored.name == name {
			changes = append(changes, idempotency.Setting{Kind: functionSetting, Name: id})
		}
	}
	return changes
}
