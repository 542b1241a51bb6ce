package openapi

import (
	"regexp"
	"slices"
	"strings"
)

// constraints returns the keywords of a schema that hold no other schema. It keeps only those that
// are well formed, so that one slip in a spec does not cost the tool.
func (c *converter) constraints(source *node, depth int) *node {
	out := object()
	types := typesOf(source)
	if len(types) == 1 {
		out.set("type", str(types[0]))
	} else {
		out.setList("type", types)
	}
	c.describe(out, source.get("description"), depth)
	out.set("enum", c.enum(source, types))
	for keyword, value := range source.members() {
		if wellFormed(keyword, value) {
			out.set(keyword, value)
		}
	}
	// Before 3.1 these were flags on the bound.
	if source.get("exclusiveMinimum").is('t') {
		out.set("exclusiveMinimum", out.get("minimum")).remove("minimum")
	}
	if source.get("exclusiveMaximum").is('t') {
		out.set("exclusiveMaximum", out.get("maximum")).remove("maximum")
	}
	return out
}

func (c *converter) describe(out, description *node, depth int) {
	if depth > c.described {
		return
	}
	if text := prose(description.string(), c.words); text != "" {
		out.set("description", str(text))
	}
}

// typesOf returns nothing if a type is unknown, since it could then be any.
func typesOf(source *node) []string {
	var types []string
	for _, declared := range append([]*node{source.get("type")}, source.get("type").elements()...) {
		if declared == nil || declared.is('[') {
			continue
		}
		name := strings.ToLower(declared.text)
		if name == "file" {
			name = "string"
		}
		if !slices.Contains([]string{"array", "boolean", "integer", "null", "number", "object", "string"}, name) {
			return nil
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

// enum also mends two common slips: strings that YAML read as something else, and the reverse.
func (c *converter) enum(source *node, types []string) *node {
	values := source.get("enum").elements()
	if source.has("const") {
		values = []*node{source.get("const")}
	}
	if len(values) == 0 || len(values) > c.choices || slices.Equal(types, []string{"array"}) {
		return nil
	}
	out := list()
	for _, value := range values {
		switch {
		case value.is('{'), value.is('['):
			return nil
		case len(types) != 1 || value.string() == "":
		case types[0] == "string":
			value = str(value.text)
		case types[0] == "boolean":
			value = scalar("!!bool", value.text)
		case types[0] == "integer", types[0] == "number":
			value = scalar("!!float", value.text)
		}
		out.items = append(out.items, value)
	}
	return out
}

func wellFormed(keyword string, value *node) bool {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return value.is('0')
	case "multipleOf":
		return value.is('0') && !strings.HasPrefix(value.text, "-") && strings.Trim(value.text, "0.") != ""
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return value.is('0') && strings.Trim(value.text, "0123456789") == "" && len(value.text) < 10
	case "uniqueItems", "deprecated":
		return value.is('t')
	case "format":
		return value.is('"') && value.text != "binary"
	case "default":
		return value.string() != "" && len(value.text) <= 100
	case "pattern":
		_, err := regexp.Compile(value.text) // many specs use lookaheads, which Go lacks
		return value.is('"') && err == nil && !strings.HasPrefix(value.text, "/^")
	}
	return false
}
