package tools

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/errors"
)

// schema is a JSON Schema that is compiled on first use, so that a tool which nobody calls costs only its text.
type schema struct {
	text     jsontext.Value
	compiled func() (*validator, error)
}

type validator struct {
	*jsonschema.Schema
	// originals maps the names under which providers are shown arguments back to the real ones.
	originals map[string]string
	// refers means that the schema has references, so that its size does not bound the work of validating.
	refers bool
}

// schemaURL is the base of every schema. A reference that leaves it is refused.
const schemaURL = "toolgate:///schema.json"

// newSchema returns nil for no schema. One that an upstream wrote may hold patterns that Go can't run.
func newSchema(text jsontext.Value, upstream bool) *schema {
	if len(text) == 0 {
		return nil
	}
	return &schema{text, sync.OnceValues(func() (*validator, error) { return compileSchema(text, upstream) })}
}

func compileSchema(text jsontext.Value, upstream bool) (*validator, error) {
	root, err := parse(string(text))
	if err != nil {
		return nil, err
	}
	if path, found := root.intractable(); found {
		return nil, fmt.Errorf("%s has over %d digits", fieldName(path), maxDigits)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if upstream {
		compiler.UseRegexpEngine(lenientRegexp)
	}
	root.allowNulls()
	if err := compiler.AddResource(schemaURL, root.native()); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, schemaFault(root, err)
	}
	return &validator{compiled, originalNames(root), bytes.Contains(text, []byte(`"$ref"`)) || bytes.Contains(text, []byte(`Ref"`))}, nil
}

// allowNulls honours OpenAPI's "nullable: true", which schemas are often written or generated with.
// JSON Schema ignores it, so a null that means "clear this" would be dropped as if it meant nothing.
func (v *value) allowNulls() {
	for i := range v.kids {
		v.kids[i].allowNulls()
	}
	if v.get("nullable").kind != 't' {
		return
	}
	if declared := v.get("type"); declared.kind == '"' && declared.text != "null" {
		*v = v.with("type", arrayOf(declared, stringOf("null")))
	}
	if enum := v.get("enum"); enum.kind == '[' && !slices.ContainsFunc(enum.kids, func(item value) bool { return item.kind == 'n' }) {
		*v = v.with("enum", arrayOf(append(enum.kids, value{kind: 'n', text: "null"})...))
	}
}

// schemaFault words a compiler's error for an operator, and points at the faulty keyword.
func schemaFault(root value, err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %q, but no schema is loaded from elsewhere: put it under $defs", strings.TrimPrefix(load.URL, "toolgate:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if rejection, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			first := (&inquiry{root: &root}).faults(rejection)[0]
			return &SettingError{Path: first.path, Err: errors.New(first.clause)}
		}
	}
	return errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.New("not loaded") }

// lenientRegexp leaves a pattern with lookaround or backreferences for the upstream to enforce.
func lenientRegexp(pattern string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return regexp.Compile("")
}

// tree parses the schema anew, for the rare paths that look inside it.
func (s *schema) tree() value {
	if s == nil {
		return objectOf()
	}
	root, err := parse(string(s.text))
	if err != nil || root.kind != '{' {
		return objectOf()
	}
	return root
}

// declares reports whether the schema has a top-level property of that name.
func (s *schema) declares(name string) bool {
	if s == nil || !bytes.Contains(s.text, []byte(name)) {
		return false
	}
	root := s.tree()
	return flatten(root, root).get("properties").has(name)
}

// faults lists what the schema has against a value. Their fixes point into root.
func (s *schema) faults(v *validator, root *value) []fault {
	if path, found := root.intractable(); found {
		return []fault{{path: path, clause: fmt.Sprintf("must have at most %d digits", maxDigits)}}
	}
	if v.refers && !affordable(v.Schema, root) {
		return []fault{{clause: "must be nested less deeply to be checked against this tool's schema"}}
	}
	rejection, rejected := errors.AsType[*jsonschema.ValidationError](v.Validate(root.native()))
	if !rejected {
		return nil
	}
	faults := (&inquiry{root: root, schema: s.tree()}).faults(rejection)
	slices.SortStableFunc(faults, func(a, b fault) int { return slices.CompareFunc(a.path, b.path, compareSteps) })
	return faults
}

// compareSteps puts item 2 before item 10.
func compareSteps(a, b string) int {
	if a != "" && b != "" && len(a) != len(b) && a[0] <= '9' && b[0] <= '9' {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

// native converts a value to the types that the validator reads.
func (v *value) native() any {
	switch v.kind {
	case '{':
		members := make(map[string]any, len(v.kids))
		for i := range v.kids {
			members[v.kids[i].name] = v.kids[i].native()
		}
		return members
	case '[':
		items := make([]any, len(v.kids))
		for i := range v.kids {
			items[i] = v.kids[i].native()
		}
		return items
	case '"':
		return v.text
	case '0':
		if readDecimal(v.text).digits == "" {
			return stdjson.Number("0") // whatever its exponent
		}
		return stdjson.Number(v.text)
	case 'n':
		return nil
	default:
		return v.kind == 't'
	}
}

// intractable finds a number that the validator, which writes numbers out in full, must not be given.
func (v *value) intractable() (path []string, found bool) {
	if v.kind == '0' {
		return nil, len(v.text) > 2*maxDigits || !readDecimal(v.text).tractable()
	}
	for i := range v.kids {
		if path, found = v.kids[i].intractable(); found {
			step := v.kids[i].name
			if v.kind == '[' {
				step = strconv.Itoa(i)
			}
			return slices.Insert(path, 0, step), true
		}
	}
	return nil, false
}

// SchemaFault says why the input schema can't be compiled, in which case it is shown to models but
// only the upstream enforces it. It is nil for every schema that an operator wrote.
func (t *Tool) SchemaFault() error { return t.input.fault() }

// OutputFault says why the output schema can't be compiled.
func (t *Tool) OutputFault() error { return t.output.fault() }

func (s *schema) fault() error {
	if s == nil {
		return nil
	}
	_, err := s.compiled()
	return err
}

// CheckOutput returns a warning if a result breaks the tool's output schema. The call is still a success.
func (t *Tool) CheckOutput(result string) (warning string) {
	if t.output == nil {
		return ""
	}
	v, err := t.output.compiled()
	root, unreadable := parse(result)
	if err != nil || unreadable != nil {
		return ""
	}
	var faults []string
	for _, f := range t.output.faults(v, &root) {
		faults = append(faults, f.about("the result"))
	}
	if len(faults) == 0 {
		return ""
	}
	return "The call succeeded, but its result does not fit the tool's output schema: " + listWithin(faults, 200) + "."
}
