package httptool

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
)

// member is one member of a JSON object, or with no name one element of an array.
type member struct {
	name  string
	value jsontext.Value
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// split returns the members of an object or an array, as slices of it.
func split(composite jsontext.Value) ([]member, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(composite))
	open, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	named := open.Kind() == '{'
	members := make([]member, 0, 4)
	for kind := decoder.PeekKind(); kind != '}' && kind != ']'; kind = decoder.PeekKind() {
		var m member
		if named {
			name, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			m.name = name.String()
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		m.value = composite[end-len(value) : end]
		members = append(members, m)
	}
	return members, nil
}

func isComposite(value jsontext.Value) bool { return value.Kind() == '{' || value.Kind() == '[' }

// text is a string's content, nothing for null, and anything else as it was written, so numbers keep every digit.
func text(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		unquoted, _ := jsontext.AppendUnquote(nil, value) // split has checked it
		return string(unquoted)
	case 'n':
		return ""
	}
	return string(value)
}

// escape leaves only letters, digits and "-._~", which mean nothing anywhere in a URL.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func verbatim(s string) string { return s }

// arguments are a call's arguments, and which of them have found their place.
type arguments struct {
	members []member
	placed  []bool
}

func parseArguments(object jsontext.Value) (*arguments, error) {
	if object.Kind() != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	members, err := split(object)
	return &arguments{members, make([]bool, len(members))}, err
}

// take marks an argument as placed and returns it, or nil if it is absent or null.
func (a *arguments) take(name string) jsontext.Value {
	for i, m := range a.members {
		if m.name == name {
			a.placed[i] = true
			if m.value.Kind() != 'n' {
				return m.value
			}
		}
	}
	return nil
}

func (a *arguments) require(name string) (jsontext.Value, error) {
	if value := a.take(name); value != nil {
		return value, nil
	}
	return nil, fmt.Errorf("%q is missing", name)
}

// rest returns the arguments that nothing has taken.
func (a *arguments) rest() []member {
	rest := make([]member, 0, len(a.members))
	for i, m := range a.members {
		if !a.placed[i] {
			rest = append(rest, m)
		}
	}
	return rest
}
