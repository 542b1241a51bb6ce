// Package schema reads a call's arguments, validates them against a JSON Schema, repairs what can be repaired
// without loss, and words the remaining faults for a model.
package schema

import (
	"bytes"
	"crypto/sha256"

	"github.com/toolgate/toolgate/internal/jsontree"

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

// Schema is a JSON Schema that is compiled on first use, so that a tool which nobody calls costs only its text.
type Schema struct {
	Options
	text     jsontext.Value
	digest   func() [sha256.Size]byte
	compiled func() (*validator, error)
	// forLarge is a second copy, for values that could have too many faults to hold.
	forLarge func() *largeSchema
}

// Options say how a schema is applied.
type Options struct {
	// FromUpstream leaves a pattern that can't be run for the upstream to enforce.
	FromUpstream bool
	// KeepNulls refuses a null that the schema rejects, where it would otherwise be dropped as meaning nothing.
	KeepNulls bool
}

type validator struct {
	*jsonschema.Schema
	// hasRefs means that the schema has references, so that its size does not bound the work of validating.
	hasRefs bool
	// hasPatterns and backtracks say whether there is any pattern, and any that can be slow on a short text.
	hasPatterns, backtracks bool
	plain                   *plainSchema // nil if it is not plain
	// defaults is the schema that states them, or nil if there can be none.
	defaults *jsonschema.Schema
}

// schemaURL is the base of every schema. A reference that leaves it is refused.
const schemaURL = "toolgate:///schema.json"

// New returns nil for no schema.
func New(text jsontext.Value, options Options) *Schema {
	if len(text) == 0 {
		return nil
	}
	s := &Schema{Options: options, text: text}
	s.digest = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(text) })
	s.compiled = sync.OnceValues(s.compile)
	s.forLarge = sync.OnceValue(s.compileForLarge)
	return s
}

// Digest tells the schema's text from any other.
func (s *Schema) Digest() [16]byte {
	whole := s.digest()
	return [16]byte(whole[:])
}

func (s *Schema) compile() (*validator, error) {
	root, err := jsontree.Parse(string(s.text))
	if err != nil {
		return nil, err
	}
	if path, found := pathTo(&root, isHugeNumber); found {
		return nil, fmt.Errorf("%s has over %d digits", fieldName(path), jsontree.MaxDigits)
	}
	v := &validator{hasRefs: s.mentions(`"$ref"`, `Ref"`), hasPatterns: s.mentions(`"pattern`)}
	// Under these keywords, a pattern that matches everything would refuse valid values.
	lenient := s.FromUpstream && !s.mentions(`"oneOf"`, `"not"`, `"if"`, `"patternProperties"`)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
		p, err := compilePattern(source)
		if err != nil && lenient {
			return regexp.Compile("")
		} else if err != nil {
			return nil, err
		}
		if v.Schema == nil && p.backtracking != nil { // later calls only check a value of the format "regex"
			v.backtracks = true
		}
		return p, nil
	})
	allowNulls(&root)
	if err := compiler.AddResource(schemaURL, forValidator(&root)); err != nil {
		return nil, err
	}
	if v.Schema, err = compiler.Compile(schemaURL); err != nil {
		return nil, schemaFault(root, err)
	}
	if s.mentions(`"default"`, `"required"`) {
		v.defaults = v.Schema
	}
	if root.Get("$defs").Has(defaultsName) {
		if v.defaults, err = compiler.Compile(schemaURL + "#/$defs/" + defaultsName); err != nil {
			return nil, schemaFault(root, err)
		}
	}
	v.plain = readPlain(root.Without("$schema")) // its keywords mean the same in every draft
	return v, nil
}

func (s *Schema) mentions(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(s.text, []byte(text)) })
}

// allowNulls honours OpenAPI's "nullable: true", which schemas are often written or generated with.
// JSON Schema ignores it, so a null that means "clear this" would be dropped as if it meant nothing.
func allowNulls(v *jsontree.Value) {
	for i := range v.Children {
		allowNulls(&v.Children[i])
	}
	if v.Get("nullable").Kind != 't' {
		return
	}
	if declared := v.Get("type"); declared.Kind == '"' && declared.Text != "null" {
		*v = v.With("type", jsontree.Array(declared, jsontree.String("null")))
	}
	if enum := v.Get("enum"); enum.Kind == '[' && enum.Every(jsontree.Value.Given) {
		*v = v.With("enum", jsontree.Array(append(enum.Children, jsontree.Null)...))
	}
}

// KeywordError is a fault in a schema itself.
type KeywordError struct {
	Path    []string // the names and indexes that lead to the keyword
	Problem string
}

func (e *KeywordError) Error() string { return e.Problem }

// schemaFault words a compiler's error for an operator, and points at the faulty keyword.
func schemaFault(root jsontree.Value, err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %q, but no schema is loaded from elsewhere: put it under $defs",
			strings.TrimPrefix(load.URL, "toolgate:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if rejection, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			first := (&faultFinder{finder: jsontree.Finder{}, root: &root}).explain(rejection)[0]
			return &KeywordError{Path: first.path, Problem: first.problem}
		}
	}
	return errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.New("not loaded") }

// Tree parses the schema anew, for the rare paths that look inside it.
func (s *Schema) Tree() jsontree.Value {
	if s == nil {
		return jsontree.Object()
	}
	root, err := jsontree.Parse(string(s.text))
	if err != nil || root.Kind != '{' {
		return jsontree.Object()
	}
	return root
}

// Declares reports whether the schema has a top-level property of that name.
func (s *Schema) Declares(name string) bool {
	if s == nil || !s.mentions(name) {
		return false
	}
	root := s.Tree()
	return Flatten(root, root).Get("properties").Has(name)
}

// faults lists why the schema rejects a value that takes size bytes. Their fixes point into root.
func (s *Schema) faults(v *validator, root *jsontree.Value, size int) []fault {
	if path, found := pathTo(root, isHugeNumber); found {
		return []fault{{path: path, problem: fmt.Sprintf("must have at most %d digits", jsontree.MaxDigits)}}
	}
	if v.plain.accepts(root) {
		return nil
	}
	if v.hasRefs && !cheapToValidate(v.Schema, root) {
		return []fault{{problem: "must be nested less deeply to be checked against this tool's schema"}}
	}
	if v.backtracks || v.hasPatterns && size > quickText {
		if slow := slowPattern(v.Schema, root); slow != nil {
			return []fault{*slow}
		}
	}
	schema := v.Schema
	if root.Count() > largeValue {
		large := s.forLarge()
		if large.isTooCostly(root) {
			return []fault{{problem: "must have fewer values to be checked against this tool's schema"}}
		}
		schema = large.Schema
	}
	rejection, rejected := errors.AsType[*jsonschema.ValidationError](schema.Validate(forValidator(root)))
	if !rejected {
		return nil
	}
	finder := faultFinder{finder: jsontree.Finder{}, root: root, schema: s.Tree(), keepNulls: s.KeepNulls}
	faults := finder.explain(rejection)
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

// noMembers stands for every empty object, since the validator changes nothing.
var noMembers = map[string]any{}

// forValidator converts a value to the types that the validator reads.
func forValidator(v *jsontree.Value) any {
	switch v.Kind {
	case '{':
		if len(v.Children) == 0 {
			return noMembers
		}
		members := make(map[string]any, len(v.Children))
		for i := range v.Children {
			members[v.Children[i].Name] = forValidator(&v.Children[i])
		}
		return members
	case '[':
		items := make([]any, len(v.Children))
		for i := range v.Children {
			items[i] = forValidator(&v.Children[i])
		}
		return items
	case '"':
		return v.Text
	case '0':
		if jsontree.ReadDecimal(v.Text).Digits == "" {
			return stdjson.Number("0") // whatever its exponent
		}
		return stdjson.Number(v.Text)
	case 'n':
		return nil
	default:
		return v.Kind == 't'
	}
}

// isHugeNumber spots a number that the validator, which writes numbers out in full, must not be given.
func isHugeNumber(v *jsontree.Value) bool {
	return v.Kind == '0' && (len(v.Text) > 2*jsontree.MaxDigits || !jsontree.ReadDecimal(v.Text).WithinMaxDigits())
}

// pathTo finds the first value in a tree that is wanted.
func pathTo(v *jsontree.Value, wanted func(*jsontree.Value) bool) (path []string, found bool) {
	for i := range v.Children {
		if path, found := pathTo(&v.Children[i], wanted); found {
			step := v.Children[i].Name
			if v.Kind == '[' {
				step = strconv.Itoa(i)
			}
			return slices.Insert(path, 0, step), true
		}
	}
	return nil, wanted(v)
}

// Fault says why the schema can't be compiled. It is a *KeywordError if one keyword is to blame.
func (s *Schema) Fault() error {
	if s == nil {
		return nil
	}
	_, err := s.compiled()
	return err
}

// CheckOutput returns a warning if a result breaks the tool's output schema. The call is still a success.
func (s *Schema) CheckOutput(result string) (warning string) {
	if s == nil {
		return ""
	}
	v, err := s.compiled()
	root, unreadable := jsontree.Parse(result)
	if err != nil || unreadable != nil {
		return ""
	}
	var faults []string
	for _, f := range s.faults(v, &root, len(result)) {
		faults = append(faults, f.sentence("the result"))
	}
	if len(faults) == 0 {
		return ""
	}
	return "The call succeeded, but its result does not fit the tool's output schema: " + listWithin(faults, 200) + "."
}
