package tools

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// DeclaredSource is the source of a function tool that only its caller has described.
const DeclaredSource = "declared"

// Function marks a tool whose code runs in its caller's process. The gateway only decides whether it may.
type Function struct {
	// PausesFirst means that the function does nothing before its framework pauses it.
	PausesFirst bool `json:"pauses_first,omitzero"`
}

// declaration is the part of a Definition that a caller may give.
// It leaves out whatever would make the gateway call another tool, or loosen the limits of a run.
type declaration struct {
	Description    string         `json:"description"`
	Effect         errors.Effect  `json:"effect"`
	InputSchema    jsontext.Value `json:"input_schema"`
	OutputSchema   jsontext.Value `json:"output_schema"`
	Identity       []string       `json:"identity"`
	IdentityScope  IdentityScope  `json:"identity_scope"`
	Sensitive      []string       `json:"sensitive"`
	RepeatWindow   *Duration      `json:"repeat_window"`
	Twins          string         `json:"twins"`
	Timeout        Duration       `json:"timeout"`
	KeyTTL         Duration       `json:"key_ttl"`
	Retry          Retry          `json:"retry"`
	Breaker        Breaker        `json:"breaker"`
	Concurrency    uint16         `json:"concurrency"`
	Poll           bool           `json:"poll"`
	MaxCallsPerRun uint16         `json:"max_calls_per_run"`
	Deny           string         `json:"deny"`
	Approval       string         `json:"approval"`
	ApprovalTTL    Duration       `json:"approval_ttl"`
	Errors         []ErrorRule    `json:"errors"`
	PausesFirst    bool           `json:"pauses_first"`
}

// Declare compiles the JSON definition that a token gives for its own function.
// The settings of listed, which is the operator's function tool of that name or nil, outrank it.
func Declare(owner, name, definition string, listed *Tool) (*Tool, error) {
	def, err := readDeclaration(definition)
	if err != nil {
		return nil, err
	}
	if listed != nil {
		def = listed.given.over(def)
		def.Sensitive = union(def.Sensitive, listed.Sensitive) // with those that it has from its check
	}
	t, err := Compile(name, def, FunctionExecutor{})
	if err != nil {
		return nil, err
	}
	t.Owner, t.Source = owner, DeclaredSource
	t.noteDestination()
	if listed != nil {
		t.Source, t.Verify = listed.Source, listed.Verify // the registry has checked that link
	}
	return t, nil
}

func readDeclaration(text string) (Definition, error) {
	var d declaration
	if err := json.Unmarshal([]byte(text), &d, json.RejectUnknownMembers(true)); err != nil {
		return Definition{}, declarationFault(err)
	}
	def := Definition{
		Description: d.Description, Effect: d.Effect,
		InputSchema: unlessNull(d.InputSchema), OutputSchema: unlessNull(d.OutputSchema),
		Identity: d.Identity, IdentityScope: d.IdentityScope, Twins: d.Twins, Sensitive: d.Sensitive,
		Timeout: d.Timeout, KeyTTL: d.KeyTTL, Retry: d.Retry, Breaker: d.Breaker, Concurrency: int(d.Concurrency),
		Poll: d.Poll, MaxCallsPerRun: int(d.MaxCallsPerRun), Approval: d.Approval, ApprovalTTL: d.ApprovalTTL,
		Deny: d.Deny, Errors: d.Errors, Function: &Function{PausesFirst: d.PausesFirst},
	}
	if d.RepeatWindow != nil {
		def.RepeatWindow = max(*d.RepeatWindow, Instant)
	}
	if d.Breaker.Failures < 0 {
		return def, settingf("breaker.failures", "must be more than zero")
	}
	// The scope "all" would let one token stop another's calls.
	return def, OneOf("identity_scope", d.IdentityScope, UserScope, TokenScope)
}

// DefaultsIn returns the schema that states the defaults in a caller's own definition, or nil.
func DefaultsIn(definition string) *schema.Schema {
	def, _ := readDeclaration(definition) // Declare says why it can't be read
	return schema.New(def.InputSchema, schema.Options{})
}

func unlessNull(value jsontext.Value) jsontext.Value {
	if value.Kind() == 'n' {
		return nil
	}
	return value
}

// declarationFault words an error of the JSON reader without its Go types.
func declarationFault(err error) error {
	fault, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("it is not valid JSON: %w", err)
	}
	path := strings.Split(strings.TrimPrefix(string(fault.JSONPointer), "/"), "/")
	switch {
	case fault.JSONPointer == "":
		return errors.New("it must be an object")
	case errors.Is(err, json.ErrUnknownName) && len(path) == 1:
		var names []string
		for field := range reflect.TypeFor[declaration]().Fields() {
			names = append(names, field.Tag.Get("json"))
		}
		return Under(fmt.Errorf("a caller can't set this%s; it can set %s",
			spelling.DidYouMean(path[0], names), strings.Join(names, ", ")), path...)
	}
	return Under(cmp.Or(fault.Err, errors.New("has the wrong type")), path...)
}

// over returns an operator's definition, with a caller's settings in the place of those that it leaves out.
func (d Definition) over(declared Definition) Definition {
	if d.Effect != "" || len(d.Identity) > 0 || d.RepeatWindow != 0 || d.Twins != "" || d.Verify != nil {
		// The operator counts on the twin rules, so the caller can't turn them off by another setting.
		declared.Twins, declared.RepeatWindow = "", 0
		if !declared.Effect.Guarded() {
			declared.Effect = ""
		}
	}
	if cmp.Or(d.Effect, declared.Effect, errors.Write) == errors.Write {
		declared.Retry = Retry{}
	}
	if len(d.Identity) > 0 {
		declared.IdentityScope = ""
	}
	d.Sensitive = union(d.Sensitive, declared.Sensitive)
	declared.Breaker, declared.Concurrency = Breaker{}, 0 // all tokens share these
	d.Function = &Function{PausesFirst: d.Function.PausesFirst || declared.Function.PausesFirst}
	merged, fallback := reflect.ValueOf(&d).Elem(), reflect.ValueOf(declared)
	for i := range merged.NumField() {
		if merged.Field(i).IsZero() {
			merged.Field(i).Set(fallback.Field(i))
		}
	}
	return d
}

// longestLease bounds how long a caller that has died keeps a call pending.
const longestLease = Duration(day)

func (d *Definition) checkFunction() error {
	switch {
	case d.Function == nil:
		return nil
	case d.Timeout > longestLease:
		return settingf("timeout", "is the length of a lease, which is at most %s; extend the lease instead", longestLease)
	case len(d.Fallback) > 0:
		return settingf("fallback", "a function tool has no fallback: its caller decides what else to try")
	case d.Job != nil:
		return settingf("job", "a function tool has no job: the function waits for its own work")
	}
	return nil
}

// ID tells a tool from all others, those that other tokens have declared under its name included.
func (t *Tool) ID() string {
	if t.Owner == "" {
		return t.Name
	}
	return DeclaredID(t.Owner, t.Name)
}

// DeclaredID is the ID of a token's function tool. Neither name can hold a slash.
func DeclaredID(owner, name string) string { return owner + "/" + name }

// FunctionExecutor is the executor of every function tool. Its requests can be shown, and never sent.
type FunctionExecutor struct{}

// Prepare implements Executor.
func (FunctionExecutor) Prepare(arguments jsontext.Value) (Request, error) {
	return functionRequest(arguments), nil
}

type functionRequest jsontext.Value

func (r functionRequest) String() string { return "run the caller's own function with " + string(r) }

func (functionRequest) Send(context.Context, Attempt) (Reply, error) {
	return Reply{}, errors.Fail(errors.Internal, errors.Unsent, "only its caller can run a function")
}
