package httptool

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools"
)

// oneLevel reads only the members or items of a value, and leaves each as it was written.
var oneLevel = jsontree.Options{
	MaxDepth: 1, MaxValues: jsontree.MaxValues, Open: func(_ string, depth int) bool { return depth == 0 },
}

// split returns the members of an object or the items of an array.
func split(raw string) ([]jsontree.Value, error) {
	container, err := oneLevel.Parse(raw)
	return container.Children, err
}

// escape leaves only letters, digits and "-._~", which mean nothing anywhere in a URL.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// harmless undoes the escapes of the reserved characters that can't end a path, or a name or a value in a query.
var harmless = strings.NewReplacer(
	"%2F", "/", "%3A", ":", "%40", "@", "%21", "!", "%24", "$", "%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",")

func escapeReserved(s string) string { return harmless.Replace(escape(s)) }

func verbatim(s string) string { return s }

// arguments are a call's arguments, and which of them have found their place.
type arguments struct {
	whole   jsontext.Value
	members []jsontree.Value
	placed  []bool
	// behalf is nil until the request is sent or shown. A placeholder that it does not fill stands for itself.
	behalf *tools.Behalf
}

func parseArguments(object jsontext.Value, behalf *tools.Behalf) (*arguments, error) {
	if object.Kind() != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	members, err := split(string(object))
	return &arguments{object, members, make([]bool, len(members)), behalf}, err
}

// take marks an argument as placed and returns it, or the zero Value if it is absent or null.
func (a *arguments) take(name string) jsontree.Value {
	for i := range a.members {
		if a.members[i].Name == name {
			a.placed[i] = true
			if a.members[i].Given() {
				return a.members[i]
			}
		}
	}
	return jsontree.Value{}
}

// fromCaller returns what fills a placeholder that no argument may.
func (a *arguments) fromCaller(placeholder string) jsontree.Value {
	if a.behalf == nil || a.behalf.Value(placeholder) == "" {
		return jsontree.String("{" + placeholder + "}")
	}
	return jsontree.String(a.behalf.Value(placeholder))
}

// rest returns the arguments that nothing has taken.
func (a *arguments) rest() []jsontree.Value {
	rest := make([]jsontree.Value, 0, len(a.members))
	for i, m := range a.members {
		if !a.placed[i] {
			rest = append(rest, m)
		}
	}
	return rest
}
