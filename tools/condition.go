package tools

import (
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// Call is what conditions see of a call. It parses its arguments once for all of them, so one goroutine uses it.
type Call struct {
	ID               string
	Agent, User, Run string
	Arguments        jsontext.Value
	// Tree has the same arguments, if they have been parsed already.
	Tree jsontree.Value
	// Secrets are those that its arguments may hold.
	Secrets *redact.Secrets

	parsed, strict ref.Val
}

// WithArguments returns the same call with other arguments.
func (c *Call) WithArguments(tree jsontree.Value) *Call {
	return &Call{ID: c.ID, Agent: c.Agent, User: c.User, Run: c.Run, Arguments: tree.JSON(), Tree: tree, Secrets: c.Secrets}
}

// Excerpt shortens an expression's error, which may quote an argument. It scrubs first, since half a secret matches nothing.
func (c *Call) Excerpt(err error, limit int) string {
	return clip.Text(c.Secrets.ScrubString(err.Error()), limit)
}

// newCallScope is newScope for expressions that also see who made the call.
func newCallScope(variables ...cel.EnvOption) scope {
	return newScope(append(variables,
		cel.Variable("agent", cel.StringType), cel.Variable("user", cel.StringType), cel.Variable("run", cel.StringType))...)
}

// callVariables gives an expression the variables of a call, and some more.
type callVariables struct {
	call *Call
	more variables
	// isStrict makes it an error to read an argument that is also given in another letter case.
	isStrict bool
}

func (c *Call) with(more variables) cel.Activation { return callVariables{call: c, more: more} }

// strictly gives the variables for an expression that may stop the call.
func (c *Call) strictly() cel.Activation { return callVariables{call: c, isStrict: true} }

func (v callVariables) Parent() cel.Activation { return nil }

func (v callVariables) ResolveName(name string) (any, bool) {
	switch name {
	case "agent":
		return types.String(v.call.Agent), true
	case "user":
		return types.String(v.call.User), true
	case "run":
		return types.String(v.call.Run), true
	case "args":
		return v.call.arguments(v.isStrict), true
	}
	value, found := v.more[name]
	if lazy, isLazy := value.(func() ref.Val); isLazy {
		return lazy(), true
	}
	return value, found
}

func (c *Call) arguments(isStrict bool) ref.Val {
	if !c.Tree.Exists() {
		tree, err := jsontree.Parse(string(c.Arguments))
		if err != nil {
			return types.WrapErr(err)
		}
		c.Tree = tree
	}
	converted, convert := &c.parsed, toCEL
	if isStrict {
		converted, convert = &c.strict, toStrictCEL
	}
	if *converted == nil {
		*converted = convert(&c.Tree)
	}
	return *converted
}

// NeedsApproval reports whether a call must wait for an operator, and why.
func (t *Tool) NeedsApproval(call *Call) (needed bool, why string) {
	return t.stops(t.approval, t.Approval, call, "every call of this tool needs approval")
}

// Denies reports whether the tool's deny rule forbids a call, and why.
func (t *Tool) Denies(call *Call) (denied bool, why string) {
	return t.stops(t.deny, t.Deny, call, "every call of this tool is denied")
}

// stops applies a condition that keeps a call from running. One that can't be evaluated holds.
func (t *Tool) stops(condition *expression, source string, call *Call, always string) (stopped bool, why string) {
	if condition == nil {
		return false, ""
	}
	stopped, err := condition.holds(call.strictly())
	switch source = t.written(source); {
	case err != nil:
		return true, fmt.Sprintf("%s could not be evaluated: %s", source, call.Excerpt(err, 200))
	case !stopped:
		return false, ""
	case source == "true":
		return true, always
	}
	return true, source
}
