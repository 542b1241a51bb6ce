package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/tools"
)

// This file has what a transport asks before it makes a call.

// Authenticate returns whose token a secret is.
func (g *Gateway) Authenticate(secret string) (*auth.Principal, error) {
	return g.records.Settings.Current().Authenticate(secret)
}

// Memory is what a transport counts its large requests and its unread answers against.
func (g *Gateway) Memory() *Memory { return g.memory }

// Memory is a node's budgets of bytes.
type Memory = memory.Budget

// Transfer is an answer that has yet to be read.
type Transfer = memory.Transfer

// ScrubEcho makes an error fit to send, if it may quote the texts of a request.
func (g *Gateway) ScrubEcho(message string, request ...string) string {
	return g.records.Secrets.ScrubEcho(message, request...)
}

// StorableID makes a label of any id that a model or an editor chose. Some proxies pack a whole signature into one.
func (g *Gateway) StorableID(id string) string { return label.FromID(g.records.Secrets, id) }

// Tools lists by name the tools that the gateway can run for the principal, which are those to offer a model.
func (g *Gateway) Tools(who *auth.Principal) []*tools.Tool {
	all := g.records.Settings.Registry.All()
	leftOut := func(tool *tools.Tool) bool { return tool.Function != nil || !who.MayUse(tool) }
	if !slices.ContainsFunc(all, leftOut) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), leftOut)
}

// AllTools is Tools with the function tools. An agent sees only those that it has declared itself, or the operator has.
func (g *Gateway) AllTools(who *auth.Principal) []*tools.Tool {
	owner := who.Name
	if who.MayAudit() == nil {
		owner = ""
	}
	all := slices.Concat(g.records.Settings.Registry.All(), g.records.Settings.Current().Declared(owner))
	slices.SortFunc(all, func(a, b *tools.Tool) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(tool *tools.Tool) bool { return !who.MayUse(tool) })
}

// Tool returns one of AllTools.
func (g *Gateway) Tool(who *auth.Principal, name string) (*tools.Tool, error) {
	if tool := g.toolFor(who, name); tool != nil {
		return tool, nil
	}
	for _, tool := range g.AllTools(who) { // another token may have declared it
		if tool.Name == name {
			return tool, nil
		}
	}
	return nil, fmt.Errorf("%w: no tool is named %q", errors.ErrNotFound, label.Text(g.records.Secrets, name, MaxLabel))
}

// toolFor returns the tool that a name stands for in the principal's calls, or nil.
func (g *Gateway) toolFor(who *auth.Principal, name string) *tools.Tool {
	if tool := g.records.Settings.Current().ToolFor(who.Name, name); tool != nil && who.MayUse(tool) {
		return tool
	}
	return nil
}

// OnToolsChange calls changed after each change to the tools, until it is cancelled.
func (g *Gateway) OnToolsChange(changed func()) (cancel func()) {
	return g.records.Settings.Registry.Subscribe(changed)
}

// Agree returns the one value that a request gives for its user or its run, in any number of places.
// Empty ones don't count.
func Agree(name, value string, others ...string) (string, error) {
	for _, other := range others {
		switch {
		case value == "":
			value = other
		case other != "" && other != value:
			return "", fmt.Errorf("%w: the %s is given more than once, and not alike", errors.ErrInvalid, name)
		}
	}
	return value, nil
}
