package tools

import (
	"slices"
	"strings"
)

// Gemini's "parameters" take a subset of OpenAPI 3.0: every value has one type, an object has
// properties, an array has items, and only strings have an enum.

var geminiKeywords = []string{"title", "description", "pattern", "default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}

func geminiDeclaration(entry, root value) value {
	portable := renameArguments(portableRoot(root), geminiArgument)
	if len(portable.get("properties").kids) == 0 && !open(portable) {
		return entry
	}
	if parameters, ok := geminiSchema(portable); ok && !open(portable) {
		return entry.with("parameters", parameters)
	}
	// Free-form objects and values of any type can be put only in the field that takes JSON Schema.
	return entry.with("parametersJsonSchema", portable)
}

// open reports whether an object says that it takes members which it does not name.
func open(s value) bool {
	others := s.get("additionalProperties")
	return others.kind == 't' || others.kind == '{'
}

// geminiSchema rewrites a portable schema, and reports whether the subset can express it.
func geminiSchema(s value) (value, bool) {
	s = (&flattener{budget: 200}).flatten(s, false)
	options, nullable := alternativesOf(s)
	out := objectOf()
	for _, keyword := range s.kids {
		if slices.Contains(geminiKeywords, keyword.name) && keyword.kind != 'n' {
			out.kids = append(out.kids, keyword)
		}
	}
	if nullable {
		out = out.with("nullable", trueValue)
	}
	if len(options) == 0 {
		return geminiTyped(s, out)
	}
	rewritten := arrayOf()
	for _, option := range options {
		option, ok := geminiSchema(option)
		if !ok {
			return value{}, false
		}
		rewritten.kids = append(rewritten.kids, merge(out, option))
	}
	if len(rewritten.kids) == 1 {
		return rewritten.kids[0], true
	}
	return objectOf(rewritten.named("anyOf")), true // which may have no keyword beside it
}

// alternativesOf splits a schema that allows several types or forms, and sets null apart.
func alternativesOf(s value) (options []value, nullable bool) {
	types := typesOf(s)
	if len(types) > 1 {
		for _, name := range types {
			options = append(options, s.with("type", stringOf(name)))
		}
	} else if len(types) == 0 || types[0] == "object" && !s.has("properties") {
		options = choices(s)
	}
	all := len(options)
	options = slices.DeleteFunc(options, func(option value) bool { return option.get("type").text == "null" })
	return options, len(options) < all
}

func geminiTyped(s, out value) (value, bool) {
	allowed := slices.DeleteFunc(append(slices.Clone(s.get("enum").kids), s.get("const")), func(v value) bool { return v.kind == 0 || v.kind == 'n' })
	types := typesOf(s)
	for _, name := range []string{"string", "integer", "number", "boolean"} {
		if len(types) == 0 && len(allowed) > 0 && !slices.ContainsFunc(allowed, func(v value) bool { return !v.is(name) }) {
			types = []string{name}
		}
	}
	if len(types) == 0 || types[0] == "null" {
		return value{}, false
	}
	out = merge(objectOf(stringOf(strings.ToUpper(types[0])).named("type")), out)
	switch {
	case types[0] == "object":
		return geminiObject(s, out)
	case types[0] == "array":
		items, ok := geminiSchema(s.get("items"))
		return out.with("items", items), ok
	case len(allowed) > 0 && types[0] == "string" && !slices.ContainsFunc(allowed, func(v value) bool { return v.kind != '"' || v.text == "" }):
		return out.with("enum", arrayOf(allowed...)), true
	case len(allowed) > 0:
		return out.with("description", stringOf(strings.TrimSpace(out.get("description").text+" One of "+string(arrayOf(allowed...).json())+"."))), true
	case types[0] == "string" && s.get("format").text == "date-time":
		return out.with("format", s.get("format")), true
	}
	return out, true
}

func geminiObject(s, out value) (value, bool) {
	properties, required := objectOf(), arrayOf()
	for _, property := range s.get("properties").kids {
		rewritten, ok := geminiSchema(property)
		if !ok {
			return value{}, false
		}
		properties.kids = append(properties.kids, rewritten.named(property.name))
	}
	for _, name := range s.get("required").kids {
		if properties.has(name.text) {
			required.kids = append(required.kids, name)
		}
	}
	if out = out.with("properties", properties); len(required.kids) > 0 {
		out = out.with("required", required)
	}
	return out, len(properties.kids) > 0
}
