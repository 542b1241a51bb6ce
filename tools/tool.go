package tools

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools/providers"
	"github.com/toolgate/toolgate/tools/schema"
)

// The sources of tools that keep the names they were given. Any other is a kind, a colon and an upstream's name.
const (
	FileSource    = "file"
	APISource     = "api"
	BuiltinSource = "builtin"
)

// The kinds of upstream whose tools are discovered.
const (
	MCPKind     = "mcp:"
	OpenAPIKind = "openapi:"
	GRPCKind    = "grpc:"
)

// ReadResult is the name of the gateway's own tool that pages through a large result.
const ReadResult = "read_result"

// Tool is a definition that is ready to call. It never changes once it is in a Registry.
type Tool struct {
	Name string
	// Alias is the name in a form that every model provider accepts. Most often it is Name.
	Alias string
	// Definition has its defaults filled in. Retry.Retries is never nil, and is 0 for a write.
	Definition
	Source string
	// Owner is the token that declared a function tool for itself, or empty. Such a tool is in no Registry.
	Owner string
	// UpstreamName is a discovered tool's name at its upstream, and Listing an MCP server's own entry for it.
	UpstreamName, Listing string
	// AppOnly means that it is for an MCP App's page, and is offered to no model.
	AppOnly bool
	// Address is a discovered tool's Destination.
	Address string
	// DestinationDigest stands for Destination, once the tool is in a Registry.
	// Place then says it to a person: a host, a program or an upstream's name, with no path or credential.
	DestinationDigest [16]byte
	Place             string
	// Envelope is a discovered tool's EnvelopeOf. KeyScope stands for that and for all else by which an upstream knows a key.
	Envelope string
	KeyScope [16]byte
	Executor Executor
	// Needs is what the executor must be told of a caller.
	Needs Needs

	input, output                            *schema.Schema
	originalNames                            func() map[string]string // see providers.OriginalNames
	approval, verifyArguments, verifyApplied *expression
	deny, result, summary                    *expression
	hidden                                   []string // the arguments that the gateway fills
	job                                      compiledJob
	conditions                               []*expression // one for each of Errors
	fallbacks                                []*Mapping
	views                                    *viewCache
	given                                    *Definition // a function tool's, without the defaults
	origin                                   *Tool       // what a registry was given, of which this is its copy
}

// Compile checks an operator's definition and fills in its defaults. The tool's Source is FileSource
// until a Registry lists it under another. An error is a *SettingError.
func Compile(name string, def Definition, executor Executor) (*Tool, error) {
	if !operatorName.MatchString(name) {
		return nil, Under(errors.New("a tool's name is 1 to 64 letters, digits, _, - or ., " +
			"and starts with none of the last two"))
	}
	t := &Tool{Name: name, Definition: def, Source: FileSource}
	if def.Function != nil {
		t.given = &def
	}
	t.setSchemas(false)
	if err := cmp.Or(t.checkSchemas(), t.compile()); err != nil {
		return nil, err
	}
	t.SetExecutor(executor)
	return t, nil
}

func (t *Tool) compile() error {
	err := cmp.Or(
		t.checkValues(), t.checkEffect(), t.checkFunction(), t.checkPlaceholders(),
		t.checkHidden(), t.checkSensitive(), t.checkTwinSettings(), t.checkOnCancel(), t.compileExpressions(),
	)
	if err != nil {
		return err
	}
	t.fillDefaults()
	t.Alias, t.views = providers.ToolName(t.Name), new(viewCache)
	t.originalNames = sync.OnceValue(func() map[string]string { return providers.OriginalNames(t.input.Tree()) })
	return nil
}

// setSchemas fits the input schema to what a model may give: every placeholder, and no hidden argument.
func (t *Tool) setSchemas(fromUpstream bool) {
	t.hidden = t.hiddenArguments()
	input, placeholders := t.InputSchema, t.placeholders()
	if len(t.hidden)+len(placeholders) > 0 {
		if root, _ := jsontree.Parse(string(input)); root.Kind == '{' {
			input = schema.WithoutArguments(schema.WithRequired(root, placeholders, jsontree.Object()), t.hidden).JSON()
		}
	}
	t.input = schema.New(input, schema.Options{FromUpstream: fromUpstream, KeepNulls: t.HTTP.isMergePatch()})
	t.output = schema.New(t.OutputSchema, schema.Options{FromUpstream: fromUpstream})
}

func (t *Tool) checkSchemas() error {
	if err := t.OutputFault(); err != nil {
		return Under(err, "output_schema")
	}
	if err := t.SchemaFault(); err != nil {
		return Under(err, "input_schema")
	}
	if allowed := schema.TypesOf(t.input.Tree()); len(allowed) > 0 && !slices.Contains(allowed, "object") {
		return settingf("input_schema.type", "must be object: a tool's arguments have names")
	}
	return nil
}

// minResult leaves a preview room for its note.
const minResult = 512

// maxRetries keeps the doubling of a backoff in range.
const maxRetries = 20

func (d *Definition) checkValues() error {
	if d.MaxResult != 0 && (d.MaxResult < minResult || d.MaxResult > MaxReply) {
		return settingf("max_result", "must be between %d bytes and %dMB", minResult, MaxReply>>20)
	}
	if retries := d.Retry.Retries; retries != nil && (*retries < 0 || *retries > maxRetries) {
		return settingf("retry.retries", "must be between 0 and %d", maxRetries)
	}
	return cmp.Or(
		OneOf("effect", d.Effect, errors.Read, errors.Idempotent, errors.Keyed, errors.Write),
		OneOf("key_format", d.KeyFormat, IDKeys, UUIDKeys),
	)
}

func (d *Definition) checkEffect() error {
	retries := d.Retry.Backoff != 0 || d.Retry.MaxWait != 0 || d.Retry.Retries != nil && *d.Retry.Retries != 0
	switch effect := cmp.Or(d.Effect, errors.Write); {
	case effect == errors.Write && retries:
		return settingf("retry",
			"a write is never retried: remove retry, or set effect to read, idempotent or keyed if the tool is one")
	case effect == errors.Keyed && d.HTTP != nil && d.HTTP.KeyHeader == "" && d.KeyArgument == "":
		return settingf("effect", "a keyed tool needs http.key_header or key_argument, on which its upstream deduplicates")
	}
	return nil
}

func (t *Tool) compileExpressions() (err error) {
	if t.approval, err = callScope.compile(t.Approval, types.BoolKind); err != nil {
		return Under(err, "approval")
	}
	if t.deny, err = callScope.compile(t.Deny, types.BoolKind); err != nil {
		return Under(err, "deny")
	}
	if t.summary, err = argsScope.compile(t.Summary, types.StringKind); err != nil {
		return Under(err, "summary")
	}
	if t.result, err = resultScope.compile(t.Result, types.DynKind); err != nil {
		return Under(err, "result")
	}
	for i, rule := range t.Errors {
		condition, err := rule.compile()
		if err != nil {
			return Under(err, "errors", strconv.Itoa(i))
		}
		t.conditions = append(t.conditions, condition)
	}
	for i, target := range t.Fallback {
		mapping, err := CompileTarget(target)
		if err != nil {
			return Under(err, "fallback", strconv.Itoa(i))
		}
		t.fallbacks = append(t.fallbacks, mapping)
	}
	return cmp.Or(Under(t.compileVerify(), "verify"), Under(t.compileJob(), "job"))
}

func (t *Tool) compileVerify() (err error) {
	switch {
	case t.Verify == nil:
		return nil
	case t.Verify.Tool == "":
		return settingf("tool", "is missing")
	case strings.TrimSpace(t.Verify.Applied) == "":
		return settingf("applied", "is missing")
	}
	if t.verifyArguments, err = verifyScope.compile(t.Verify.Arguments, types.MapKind); err != nil {
		return Under(err, "arguments")
	}
	t.verifyApplied, err = appliedScope.compile(t.Verify.Applied, types.BoolKind)
	return Under(err, "applied")
}

func (t *Tool) fillDefaults() {
	fill := func(setting *Duration, standard time.Duration) { *setting = cmp.Or(*setting, Duration(standard)) }
	t.Effect, t.Twins = cmp.Or(t.Effect, errors.Write), cmp.Or(t.Twins, refuseTwins)
	t.MaxResult, t.Breaker.Failures = cmp.Or(t.MaxResult, 64<<10), cmp.Or(t.Breaker.Failures, 5)
	if t.Command != nil || strings.HasPrefix(t.Source, MCPKind) {
		fill(&t.Timeout, 5*time.Minute)
		fill(&t.IdleTimeout, time.Duration(t.Timeout)) // a silent stretch of a build is normal
	}
	if len(t.Identity) > 0 {
		fill(&t.RepeatWindow, day)
		t.IdentityScope = cmp.Or(t.IdentityScope, UserScope)
	}
	fill(&t.Timeout, 30*time.Second)
	fill(&t.IdleTimeout, 15*time.Second)
	fill(&t.Grace, 2*time.Minute)
	fill(&t.KeyTTL, day)
	fill(&t.RepeatWindow, 2*time.Minute)
	fill(&t.ApprovalTTL, 7*day)
	fill(&t.Breaker.OpenFor, 30*time.Second)
	if t.Effect == errors.Write {
		t.Retry = Retry{Retries: new(0)}
		return
	}
	t.Retry.Retries = cmp.Or(t.Retry.Retries, new(3))
	fill(&t.Retry.Backoff, 500*time.Millisecond)
	fill(&t.Retry.MaxWait, 10*time.Second)
}
