package tools

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// Summarize says in a line what a call does. It is empty if the tool has no summary, or that fails on these arguments.
func (t *Tool) Summarize(args string) string {
	if t.summary == nil {
		return ""
	}
	result, _, _ := t.summary.program.Eval(variables{"args": lazyJSON([]byte(args))})
	text, _ := result.(types.String)
	return string(text)
}

// Weighs reports whether the tool's identity or its approval rule reads the argument that a dotted path starts with.
func (t *Tool) Weighs(path string) bool {
	name, _, _ := strings.Cut(path, ".")
	isIdentity := func(part string) bool { return part == path || strings.HasPrefix(part, path+".") }
	return slices.ContainsFunc(t.Identity, isIdentity) || slices.Contains(t.approval.argumentNames(), name)
}

// Warnings lists the arguments that the tool's expressions read, but that no call can hold or its schema does not list.
// Each is a *SettingError.
func (t *Tool) Warnings() (warnings []error) {
	expressions := t.expressions()
	for _, setting := range slices.Sorted(maps.Keys(expressions)) {
		for _, name := range expressions[setting].distinctArguments() {
			if err := t.CheckReadable(name); err != nil {
				warnings = append(warnings, settingf(setting, "%w", err))
			}
		}
	}
	return warnings
}

// expressions returns those that see a call's arguments, by their settings. One that is not set is nil.
func (t *Tool) expressions() map[string]*expression {
	all := map[string]*expression{
		"approval": t.approval, "deny": t.deny, "summary": t.summary, "result": t.result,
		"verify.arguments": t.verifyArguments, "verify.applied": t.verifyApplied,
		"job.arguments": t.job.arguments, "job.done": t.job.done, "job.failed": t.job.failed,
	}
	for i, fallback := range t.fallbacks {
		all[fmt.Sprintf("fallback.%d.arguments", i)] = fallback.arguments
	}
	return all
}

// CheckReadable returns why an expression that reads this argument is likely to be mistaken, or nil.
func (t *Tool) CheckReadable(argument string) error {
	if slices.Contains(t.hidden, argument) {
		return fmt.Errorf("reads %q, which the gateway adds only after approval", argument)
	}
	root := t.input.Tree()
	declared := schema.Flatten(root, root).Get("properties").Names()
	if len(declared) == 0 || slices.Contains(declared, argument) {
		return nil
	}
	return fmt.Errorf("reads %q, which the input schema does not list%s", argument, spelling.DidYouMean(argument, declared))
}

func (e *expression) distinctArguments() []string {
	names := e.argumentNames()
	slices.Sort(names)
	return slices.Compact(names)
}

// Mapping is a compiled Target.
type Mapping struct {
	Tool      string
	arguments *expression
}

// CompileTarget compiles a target's arguments. An error is a *SettingError.
func CompileTarget(target Target) (*Mapping, error) {
	if target.Tool == "" {
		return nil, settingf("tool", "is missing")
	}
	arguments, err := argsScope.compile(target.Arguments, types.MapKind)
	if err != nil {
		return nil, Under(err, "arguments")
	}
	return &Mapping{target.Tool, arguments}, nil
}

// Apply makes the target's arguments from those of the first call.
func (m *Mapping) Apply(args jsontext.Value) (jsontext.Value, error) {
	return m.arguments.arguments(args, variables{})
}

// Fallbacks lists the tools that may serve in this one's place, in order.
func (t *Tool) Fallbacks() []*Mapping { return t.fallbacks }

// VerifyArguments makes the arguments of the read that checks on an unknown call.
func (t *Tool) VerifyArguments(call *Call) (jsontext.Value, error) {
	vars := t.keyVariables(call.ID)
	vars["agent"], vars["user"], vars["run"] = call.Agent, call.User, call.Run
	return t.verifyArguments.arguments(call.Arguments, vars)
}

// VerifyApplied reports whether that read's result shows that the call took effect.
func (t *Tool) VerifyApplied(call *Call, result jsontext.Value) (bool, error) {
	if t.verifyApplied == nil {
		return false, fmt.Errorf("%s has no verify check", t.Name)
	}
	return t.verifyApplied.holds(t.checkVariables(call, result, http.StatusOK))
}

// VerifyMiss is VerifyApplied for a read that found nothing, and whose upstream said so with this body.
// A rule that does not ask for the status was written for a success. So it can show only that the call is absent,
// and only from an API's own answer: a proxy's 404 is no JSON object.
func (t *Tool) VerifyMiss(call *Call, body jsontext.Value) (applied, known bool) {
	if len(body) == 0 {
		body = jsontext.Value("null")
	}
	applied, err := t.verifyApplied.holds(t.checkVariables(call, body, http.StatusNotFound))
	return applied, err == nil && (t.verifyApplied.uses("status") || !applied && body.Kind() == '{')
}

func (t *Tool) checkVariables(call *Call, result jsontext.Value, status int) cel.Activation {
	vars := t.keyVariables(call.ID)
	vars["result"], vars["status"] = lazyJSON(result), types.Int(status)
	return call.with(vars)
}

func (t *Tool) keyVariables(callID string) variables {
	return variables{"call_id": types.String(callID), "key": types.String(t.Key(callID))}
}
