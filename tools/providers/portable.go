package providers

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools/schema"
)

// A provider refuses a whole request for one schema that it dislikes. So each is shown a schema that
// allows at least what the original does, in the keywords that it knows.

// maxInlined bounds how many references one tool's schema has written out. Past it, they allow anything.
const maxInlined = 300

// rewriter rewrites a schema in the 2020-12 draft, with no references and no malformed keyword.
type rewriter struct {
	root    jsontree.Value
	trail   []string // the references being written out
	inlined int
}

// portableRoot also removes the keywords that OpenAI and Anthropic refuse at the top level.
func portableRoot(root jsontree.Value) jsontree.Value {
	flat := schema.Flatten(root, root).Without("anyOf", "oneOf", "enum", "const", "not", "if", "then", "else")
	return (&rewriter{root: root, trail: []string{"#"}}).schema(flat)
}

var (
	schemaTypes = []string{"string", "number", "integer", "boolean", "object", "array", "null"}

	// plainKeywords are copied if their value is of one of these kinds.
	plainKeywords = map[string]string{
		"title": `"`, "description": `"`, "format": `"`, "enum": "[", "examples": "[",
		"const": `"0tfn{[`, "default": `"0tfn{[`, "uniqueItems": "tf", "deprecated": "tf",
		"minimum": "0", "maximum": "0", "exclusiveMinimum": "0", "exclusiveMaximum": "0", "multipleOf": "0",
		"minLength": "0", "maxLength": "0", "minItems": "0", "maxItems": "0", "minProperties": "0", "maxProperties": "0",
	}
)

func (r *rewriter) schema(s jsontree.Value) jsontree.Value {
	if s.Kind != '{' {
		return jsontree.Object()
	}
	if reference := s.Get("$ref"); reference.Kind == '"' {
		return r.inline(s.Without("$ref"), reference.Text)
	}
	out := jsontree.Object()
	for _, keyword := range s.Children {
		if rewritten := r.keyword(s, keyword); rewritten.Kind != 0 {
			out.Children = append(out.Children, rewritten.Named(keyword.Name))
		}
	}
	if slices.Contains(schema.TypesOf(out), "array") && !out.Has("items") {
		out = out.With("items", jsontree.Object())
	}
	return out
}

func (r *rewriter) inline(siblings jsontree.Value, reference string) jsontree.Value {
	target := schema.Resolve(r.root, reference)
	r.inlined++
	if r.inlined > maxInlined || slices.Contains(r.trail, reference) || len(r.trail) > jsontree.MaxDepth/8 {
		outline := jsontree.Object(target.Get("type").Named("type"), target.Get("description").Named("description"))
		return r.schema(schema.Merge(siblings, outline))
	}
	r.trail = append(r.trail, reference)
	defer func() { r.trail = r.trail[:len(r.trail)-1] }()
	return r.schema(schema.Merge(siblings, target))
}

// keyword returns the zero value for one that is left out.
func (r *rewriter) keyword(s, keyword jsontree.Value) jsontree.Value {
	isList := keyword.Kind == '[' && len(keyword.Children) > 0
	switch keyword.Name {
	case "properties":
		if keyword.Kind == '{' {
			return r.each(keyword)
		}
	case "anyOf", "oneOf", "allOf", "prefixItems":
		if isList {
			return r.each(keyword)
		}
	case "items":
		if isList { // an older draft's tuple
			return jsontree.Object(r.each(keyword).Named("anyOf"))
		}
		return r.schema(keyword)
	case "additionalProperties":
		if s.Has("patternProperties") {
			return jsontree.Value{}
		}
		if keyword.Kind == 't' || keyword.Kind == 'f' {
			return keyword
		}
		return r.schema(keyword)
	default:
		if isPortable(s, keyword) {
			return keyword
		}
	}
	return jsontree.Value{}
}

// isPortable reports whether providers accept a keyword that holds no schema.
func isPortable(s, keyword jsontree.Value) bool {
	switch keyword.Name {
	case "type":
		unknown := func(name string) bool { return !slices.Contains(schemaTypes, name) }
		types := schema.TypesOf(s)
		return len(types) > 0 && !slices.ContainsFunc(types, unknown)
	case "pattern": // providers refuse lookaround and backreferences, as Go does
		_, err := syntax.Parse(keyword.Text, syntax.Perl)
		return err == nil && keyword.Kind == '"'
	case "required":
		return keyword.Kind == '[' && keyword.Every(func(name jsontree.Value) bool { return name.Kind == '"' })
	}
	return keyword.Kind != 0 && strings.IndexByte(plainKeywords[keyword.Name], byte(keyword.Kind)) >= 0
}

func (r *rewriter) each(schemas jsontree.Value) jsontree.Value {
	out := jsontree.Value{Kind: schemas.Kind}
	for _, s := range schemas.Children {
		out.Children = append(out.Children, r.schema(s).Named(s.Name))
	}
	return out
}
