package mcpwire

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A result may hold megabytes. These take one apart in a single pass and with no copy, so the parts share its bytes.

// Members returns an object's members. It reports false if the value is no object, or is not valid under the options.
func Members(object jsontext.Value, options ...jsontext.Options) (_ Object, valid bool) {
	members := Object{}
	if object.Kind() != '{' {
		return members, false
	}
	children, valid := split(object, options)
	for pair := range slices.Chunk(children[:len(children)/2*2], 2) {
		members[Decode[string](pair[0])] = pair[1]
	}
	return members, valid
}

// Items returns an array's items, or nil for any other value.
func Items(array jsontext.Value) []jsontext.Value {
	if array.Kind() != '[' {
		return nil
	}
	items, _ := split(array, []jsontext.Options{Lenient})
	return items
}

// split returns an array's items, or an object's names and values in turn, up to any fault.
func split(parent jsontext.Value, options []jsontext.Options) (children []jsontext.Value, valid bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(parent), options...) // It reads a Buffer in place.
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var child jsontext.Value
		child, err = decoder.ReadValue()
		if err == nil {
			end := int(decoder.InputOffset())
			children = append(children, parent[end-len(child):end:end])
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return children, err == nil && len(bytes.Trim(parent[decoder.InputOffset():], " \t\r\n")) == 0
}

// JoinArray is Encode for items that are known to be valid. It does not read them again.
func JoinArray(items []jsontext.Value) jsontext.Value {
	parts := [][]byte{[]byte("[")}
	for i, item := range items {
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, item)
	}
	return slices.Concat(append(parts, []byte("]"))...)
}
