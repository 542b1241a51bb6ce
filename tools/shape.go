package tools

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// resolve follows a reference within a schema. Any other reference gives the zero value.
func resolve(root value, reference string) value {
	fragment, local := strings.CutPrefix(reference, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return value{}
	}
	for step := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(step); err == nil && root.kind == '[' && i >= 0 && i < len(root.kids) {
			root = root.kids[i]
		} else {
			root = root.get(step)
		}
	}
	return root
}

// flattener merges the parts of a schema into one. Its budget ends a cycle of references.
type flattener struct {
	root   value
	budget int
}

// flatten returns a schema with its $ref and allOf merged in, and with the properties of its
// alternatives, as optional ones. It describes; only the original validates.
func flatten(root, s value) value { return (&flattener{root, 200}).flatten(s, true) }

func (f *flattener) flatten(s value, alternatives bool) value {
	if f.budget--; f.budget < 0 || s.kind != '{' {
		return objectOf()
	}
	flat := s.without("$ref", "allOf")
	if s.has("$ref") {
		flat = merge(flat, f.flatten(resolve(f.root, s.get("$ref").text), alternatives))
	}
	for _, part := range s.get("allOf").kids {
		flat = merge(flat, f.flatten(part, alternatives))
	}
	if !alternatives {
		return flat
	}
	offered := objectOf()
	for _, choice := range choices(s) {
		for _, property := range f.flatten(choice, true).get("properties").kids {
			offered = offered.with(property.name, either(offered.get(property.name), property))
		}
	}
	if len(offered.kids) == 0 {
		return flat
	}
	return merge(flat, objectOf(offered.named("properties")))
}

func choices(s value) []value { return slices.Concat(s.get("anyOf").kids, s.get("oneOf").kids) }

// either returns a schema that allows what a or b does. The first may be the zero value.
func either(a, b value) value {
	options := []value{a}
	if a.kind == 0 {
		return b
	} else if len(a.kids) == 1 && a.has("anyOf") {
		options = slices.Clip(a.kids[0].kids)
	}
	if slices.ContainsFunc(options, func(option value) bool { return option.digest() == b.digest() }) {
		return a
	}
	return objectOf(arrayOf(append(options, b)...).named("anyOf"))
}

// merge adds to a schema the keywords, properties and required names that only another has.
func merge(s, other value) value {
	for _, keyword := range other.kids {
		own := s.get(keyword.name)
		if own.kind == 0 {
			s = s.with(keyword.name, keyword)
			continue
		}
		if keyword.name != "properties" && keyword.name != "required" {
			continue
		}
		own.kids = slices.Clip(own.kids)
		for _, item := range keyword.kids {
			if !slices.ContainsFunc(own.kids, func(v value) bool { return v.name == item.name && (own.kind == '{' || v.text == item.text) }) {
				own.kids = append(own.kids, item)
			}
		}
		s = s.with(keyword.name, own)
	}
	return s
}

// typesOf lists the types that a schema allows, or that its keywords imply.
func typesOf(s value) []string {
	switch declared := s.get("type"); {
	case declared.kind == '"':
		return []string{declared.text}
	case declared.kind == '[':
		return texts(declared)
	case s.has("properties"):
		return []string{"object"}
	case s.has("items"):
		return []string{"array"}
	}
	return nil
}

func texts(list value) []string {
	all := make([]string, len(list.kids))
	for i := range list.kids {
		all[i] = list.kids[i].text
	}
	return all
}

const maxShape = 320

// shapeOf outlines a valid call: the required arguments and those that the caller tried, or all if there are none.
func shapeOf(root, tried value) (shape string) {
	for depth := 3; depth > 0; depth-- {
		if shape = outlineObject(root, flatten(root, root), tried, depth); len(shape) <= maxShape {
			break
		}
	}
	return Clip(shape, maxShape)
}

func outline(root, s, tried value, depth int) string {
	s = flatten(root, s)
	if s.has("const") {
		return Clip(string(s.get("const").json()), briefLength)
	}
	if allowed := s.get("enum").kids; len(allowed) > 0 {
		var options []string
		for _, option := range allowed[:min(len(allowed), 4)] {
			options = append(options, option.brief())
		}
		if len(allowed) > len(options) {
			options = append(options, ellipsis)
		}
		return strings.Join(options, "|")
	}
	types := slices.DeleteFunc(typesOf(s), func(name string) bool { return name == "null" })
	switch {
	case len(types) == 0:
		if i := slices.IndexFunc(choices(s), func(c value) bool { return c.get("type").text != "null" }); i >= 0 && depth > -2 {
			return outline(root, choices(s)[i], tried, depth-1)
		}
		return "<any>"
	case types[0] == "string":
		return `"<string>"`
	case types[0] == "object" && depth > 0 && s.has("properties"):
		return outlineObject(root, s, tried, depth)
	case types[0] == "array" && depth > -2 && s.get("items").kind == '{':
		return "[" + outline(root, s.get("items"), value{}, depth-1) + "]"
	}
	return "<" + Clip(types[0], briefLength) + ">"
}

func outlineObject(root, s, tried value, depth int) string {
	properties, names := s.get("properties"), texts(s.get("required"))
	for _, property := range properties.kids {
		if tried.has(property.name) && !slices.Contains(names, property.name) {
			names = append(names, property.name)
		}
	}
	if len(names) == 0 {
		names = properties.names()
	}
	var members []string
	for length := 0; len(members) < len(names) && length <= maxShape; {
		name := names[len(members)]
		members = append(members, Quote(name)+":"+outline(root, properties.get(name), tried.get(name), depth-1))
		length += len(members[len(members)-1])
	}
	return "{" + strings.Join(members, ",") + "}"
}
