package httptool

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools"
)

// template is text with a literal before, between and after its slots.
type template struct {
	literals []string
	slots    []Param
}

// parseTemplate finds the placeholders. One that no param describes is the caller's, or the argument of its own name.
func parseTemplate(source string, in Place, params []Param) template {
	t := template{literals: tools.Placeholder.Split(source, -1)}
	for _, name := range tools.Placeholders(source) {
		slot := Param{Argument: name, Name: name, In: in, fromCaller: tools.IsFromCaller(name)}
		for _, p := range params {
			if p.In == in && p.Name == name {
				slot = p
			}
		}
		t.slots = append(t.slots, slot)
	}
	return t
}

// fill replaces each slot by its escaped argument, which must hold none of the forbidden characters.
func (t template) fill(args *arguments, escape func(string) string, forbidden string) (string, error) {
	if len(t.slots) == 0 {
		return t.literals[0], nil
	}
	var filled strings.Builder
	filled.WriteString(t.literals[0])
	for i, slot := range t.slots {
		value := slot.valueIn(args)
		if !value.Exists() {
			return "", fmt.Errorf("%q is missing", slot.Argument)
		}
		written, err := slot.inline(value, escape)
		if err != nil {
			return "", err
		}
		if slot.isTaken(written) {
			return "", fmt.Errorf("%q can't be %q, since that path belongs to another operation", slot.Argument, written)
		}
		if at := strings.IndexAny(written, forbidden); at >= 0 {
			return "", fmt.Errorf("%q goes in a header, and must not hold %q", slot.Argument, written[at:at+1])
		}
		filled.WriteString(written)
		filled.WriteString(t.literals[i+1])
	}
	return filled.String(), nil
}

// valueIn returns what fills a slot.
func (p Param) valueIn(args *arguments) jsontree.Value {
	if p.fromCaller {
		return args.fromCaller(p.Name)
	}
	return args.take(p.Argument)
}

// isTaken reports whether a path with this value in it is another operation's.
func (p Param) isTaken(value string) bool {
	if p.Reserved { // servers pass over a slash that is doubled or at an end
		value = strings.ToLower(path.Clean("/" + value)[1:])
	}
	return slices.ContainsFunc(p.Taken, func(taken string) bool {
		if !p.Reserved {
			return strings.EqualFold(taken, value)
		}
		matched, _ := path.Match(strings.ToLower(taken), value)
		return matched
	})
}
