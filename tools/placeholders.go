package tools

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Placeholder matches a {placeholder} in a URL or a header's value. Other braces, such as those of JSON, are plain text.
var Placeholder = regexp.MustCompile(`\{[\pL_$@][\pL\pN_$@.:\[\]-]*\}`)

// Placeholders lists the names of the placeholders in a text.
func Placeholders(source string) []string {
	names := Placeholder.FindAllString(source, -1)
	for i, name := range names {
		names[i] = name[1 : len(name)-1]
	}
	return names
}

// HeaderDelimiters returns the characters with which a value could leave its place in a header's template.
func HeaderDelimiters(template string) (delimiters string) {
	if strings.Contains(template, `"`) {
		delimiters += `"\`
	}
	if strings.Contains(template, "=") {
		delimiters += ";,"
	}
	return delimiters
}

// placeholders lists the arguments without which an HTTP tool's request can't be built.
func (d *Definition) placeholders() []string {
	if d.HTTP == nil {
		return nil
	}
	names := Placeholders(d.HTTP.URL)
	for _, header := range slices.Sorted(maps.Keys(d.HTTP.Headers)) {
		names = append(names, Placeholders(d.HTTP.Headers[header])...)
	}
	return slices.DeleteFunc(names, IsFromCaller)
}
