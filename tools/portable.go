package tools

import (
	"slices"
	"strings"
)

// A provider refuses a whole request for one schema that it dislikes. So each is shown a schema that
// allows at least what the original does, in the keywords that it knows.

// maxInlined bounds how many references one tool's schema has written out. Past it, they allow anything.
const maxInlined = 300

// rewriter rewrites a schema in the 2020-12 draft, with no references and no malformed keyword.
type rewriter struct {
	root    value
	trail   []string // the references being written out
	inlined int
}

// portableRoot also removes the keywords that OpenAI and Anthropic refuse at the top level.
func portableRoot(root value) value {
	flat := flatten(root, root).without("anyOf", "oneOf", "enum", "const", "not", "if", "then", "else")
	return (&rewriter{root: root, trail: []string{"#"}}).schema(flat)
}

var (
	schemaTypes = []string{"string", "number", "integer", "boolean", "object", "array", "null"}

	// plainKeywords are copied if their value is of one of these kinds.
	plainKeywords = map[string]string{
		"title": `"`, "description": `"`, "format": `"`, "pattern": `"`, "enum": "[", "examples": "[",
		"const": `"0tfn{[`, "default": `"0tfn{[`, "uniqueItems": "tf", "deprecated": "tf",
		"minimum": "0", "maximum": "0", "exclusiveMinimum": "0", "exclusiveMaximum": "0", "multipleOf": "0",
		"minLength": "0", "maxLength": "0", "minItems": "0", "maxItems": "0", "minProperties": "0", "maxProperties": "0",
	}
)

func (r *rewriter) schema(s value) value {
	if s.kind != '{' {
		return objectOf()
	}
	if reference := s.get("$ref"); reference.kind == '"' {
		return r.inline(s.without("$ref"), reference.text)
	}
	out := objectOf()
	for _, keyword := range s.kids {
		if rewritten := r.keyword(s, keyword); rewritten.kind != 0 {
			out.kids = append(out.kids, rewritten.named(keyword.name))
		}
	}
	if slices.Contains(typesOf(out), "array") && !out.has("items") {
		out = out.with("items", objectOf())
	}
	return out
}

func (r *rewriter) inline(siblings value, reference string) value {
	target := resolve(r.root, reference)
	if r.inlined++; r.inlined > maxInlined || slices.Contains(r.trail, reference) || len(r.trail) > MaxDepth/8 {
		outline := objectOf(target.get("type").named("type"), target.get("description").named("description"))
		return r.schema(merge(siblings, outline))
	}
	r.trail = append(r.trail, reference)
	defer func() { r.trail = r.trail[:len(r.trail)-1] }()
	return r.schema(merge(siblings, target))
}

// keyword returns the zero value for one that is left out.
func (r *rewriter) keyword(s, keyword value) value {
	switch keyword.name {
	case "type":
		if types := typesOf(s); len(types) > 0 && !slices.ContainsFunc(types, func(name string) bool { return !slices.Contains(schemaTypes, name) }) {
			return keyword
		}
	case "required":
		if keyword.kind == '[' && !slices.ContainsFunc(keyword.kids, func(name value) bool { return name.kind != '"' }) {
			return keyword
		}
	case "properties":
		if keyword.kind == '{' {
			return r.each(keyword)
		}
	case "anyOf", "oneOf", "allOf", "prefixItems":
		if keyword.kind == '[' && len(keyword.kids) > 0 {
			return r.each(keyword)
		}
	case "items":
		if keyword.kind == '[' && len(keyword.kids) > 0 { // an older draft's tuple
			return objectOf(r.each(keyword).named("anyOf"))
		}
		return r.schema(keyword)
	case "additionalProperties":
		if s.has("patternProperties") {
			return value{}
		} else if keyword.kind == 't' || keyword.kind == 'f' {
			return keyword
		}
		return r.schema(keyword)
	default:
		if keyword.kind != 0 && strings.IndexByte(plainKeywords[keyword.name], byte(keyword.kind)) >= 0 {
			return keyword
		}
	}
	return value{}
}

func (r *rewriter) each(schemas value) value {
	out := value{kind: schemas.kind}
	for _, s := range schemas.kids {
		out.kids = append(out.kids, r.schema(s).named(s.name))
	}
	return out
}
