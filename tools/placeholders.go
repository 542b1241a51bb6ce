package tools

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/spelling"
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

// dottedName matches what may be meant as a caller's placeholder, even if it is too far off to be read as one.
var dottedName = regexp.MustCompile(`\{\s*(\pL+)[.:][^{}"\s]*\s*\}`)

// CheckPlaceholders refuses a slip for a caller's placeholder, which a model would fill or which would be sent as text.
// The arguments are names that are known to be meant.
func CheckPlaceholders(text string, arguments ...string) error {
	for _, match := range dottedName.FindAllStringSubmatch(text, -1) {
		name, first := strings.Trim(match[0], "{}"), match[1]
		isNear := spelling.IsSlip(first, "caller") || spelling.IsSlip(first, "credentials")
		if isNear && !canBeFilled(name) && !slices.Contains(arguments, name) {
			return fmt.Errorf("the gateway does not fill %s: it fills {%s}, {%s} and {%sNAME}",
				match[0], agentPlaceholder, userPlaceholder, credentialPlaceholder)
		}
	}
	return nil
}

// CheckPlaceholdersIn is CheckPlaceholders for the values of headers or of an environment.
func CheckPlaceholdersIn(settings map[string]string, arguments ...string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := CheckPlaceholders(settings[name], arguments...); err != nil {
			return Under(err, name)
		}
	}
	return nil
}

func canBeFilled(placeholder string) bool {
	if name, isCredential := strings.CutPrefix(placeholder, credentialPlaceholder); isCredential {
		return validCredentialName.MatchString(name)
	}
	return IsFromCaller(placeholder)
}

// checkPlaceholders refuses a caller's placeholder that is misspelt, or is where nothing would fill it.
func (d *Definition) checkPlaceholders() error {
	for _, name := range slices.Sorted(maps.Keys(d.Fixed)) {
		value := string(d.Fixed[name])
		misplaced := NeedsOf(value).Misplaced("url, headers, metadata or env, since a fixed value is sent as it is")
		if err := cmp.Or(misplaced, CheckPlaceholders(value)); err != nil {
			return Under(err, "fixed", name)
		}
	}
	switch {
	case d.HTTP != nil:
		declared := d.flatInput().Get("properties").Names()
		return cmp.Or(
			Under(CheckPlaceholders(d.HTTP.URL, declared...), "http", "url"),
			Under(CheckPlaceholdersIn(d.HTTP.Headers, declared...), "http", "headers"),
		)
	case d.Command != nil:
		declared := d.flatInput().Get("properties").Names()
		return cmp.Or(
			Under(CheckPlaceholders(strings.Join(d.Command.Argv, " "), declared...), "command", "argv"),
			Under(CheckPlaceholdersIn(d.Command.Env), "command", "env"),
		)
	}
	return nil
}
