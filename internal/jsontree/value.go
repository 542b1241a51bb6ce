// Package jsontree holds parsed JSON that keeps the order of members and the digits of numbers.
package jsontree

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is one JSON value. The zero Value is an absent one, and can be read like any other.
// Copies share their Children, so change a tree only through With and Without, or after cloning them.
type Value struct {
	Kind jsontext.Kind
	// Name is set on a member of an object.
	Name string
	// Text is a string's content, or a number, boolean or null as it was written.
	Text string
	// Raw is the value's own JSON. It stands in place of Text in a tree that was read with Options.Open.
	Raw string
	// Children are an object's members or an array's items.
	Children []Value
}

// The literals.
var (
	True  = Value{Kind: 't', Text: "true"}
	False = Value{Kind: 'f', Text: "false"}
	Null  = Value{Kind: 'n', Text: "null"}
)

// String makes a string.
func String(text string) Value { return Value{Kind: '"', Text: text} }

// Number makes a number of a valid literal.
func Number(literal string) Value { return Value{Kind: '0', Text: literal} }

// Object makes an object of named values.
func Object(members ...Value) Value { return Value{Kind: '{', Children: members} }

// Array makes an array.
func Array(items ...Value) Value { return Value{Kind: '[', Children: items} }

// Strings makes an array of strings.
func Strings(texts []string) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = String(text)
	}
	return Array(items...)
}

// Named returns the value as a member of that name.
func (v Value) Named(name string) Value {
	v.Name = name
	return v
}

// Exists reports whether there is a value, which may be null.
func (v Value) Exists() bool { return v.Kind != 0 }

// Given reports whether there is a value other than null.
func (v Value) Given() bool { return v.Kind != 0 && v.Kind != 'n' }

// IsContainer reports whether the value is an object or an array.
func (v Value) IsContainer() bool { return v.Kind == '{' || v.Kind == '[' }

// Plain returns a string's content, nothing for null, and anything else as it was written.
// A container gives nothing unless it has Raw.
func (v Value) Plain() string {
	switch {
	case v.Kind == 'n':
		return ""
	case v.Raw == "":
		return v.Text
	case v.Kind == '"':
		return Unquote(v.Raw)
	}
	return v.Raw
}

// Members returns an object's members, and nothing for any other value.
func (v Value) Members() []Value {
	if v.Kind != '{' {
		return nil
	}
	return v.Children
}

// Items returns an array's items, and nothing for any other value.
func (v Value) Items() []Value {
	if v.Kind != '[' {
		return nil
	}
	return v.Children
}

// Names lists the names of an object's members.
func (v Value) Names() []string {
	names := make([]string, len(v.Members()))
	for i := range names {
		names[i] = v.Children[i].Name
	}
	return names
}

// Every reports whether all of the children pass a test.
func (v Value) Every(test func(Value) bool) bool {
	return !slices.ContainsFunc(v.Children, func(child Value) bool { return !test(child) })
}

// Count returns how many values the tree holds, itself included.
func (v *Value) Count() int {
	total := 1
	for i := range v.Children {
		total += v.Children[i].Count()
	}
	return total
}

// Index finds a member of an object, or returns -1.
func (v Value) Index(name string) int {
	for i := range v.Members() {
		if v.Children[i].Name == name {
			return i
		}
	}
	return -1
}

// Has reports whether an object has the member.
func (v Value) Has(name string) bool { return v.Index(name) >= 0 }

// Get returns a member of an object, or the zero Value.
func (v Value) Get(name string) Value {
	if i := v.Index(name); i >= 0 {
		return v.Children[i]
	}
	return Value{}
}

// With returns a copy of an object in which the member is set, or removed if it is the zero Value.
func (v Value) With(name string, member Value) Value {
	at := v.Index(name)
	if at < 0 && !member.Exists() {
		return v
	} else if at < 0 {
		at = len(v.Members())
	}
	v = v.Without(name)
	if member.Exists() {
		v.Children = slices.Insert(v.Children, at, member.Named(name))
	}
	return v
}

// Without returns a copy of an object that lacks these members.
func (v Value) Without(names ...string) Value {
	kept := make([]Value, 0, len(v.Members())+1) // With adds one
	for _, member := range v.Members() {
		if !slices.Contains(names, member.Name) {
			kept = append(kept, member)
		}
	}
	return Object(kept...).Named(v.Name)
}

// JSON writes the value without spaces, except that Raw is copied as it is. An absent member is left out.
func (v Value) JSON() jsontext.Value { return v.AppendJSON(nil, math.MaxInt) }

// AppendJSON appends the value's JSON. It gives up soon after dst has grown past limit bytes.
func (v *Value) AppendJSON(dst []byte, limit int) []byte {
	switch {
	case v.Raw != "":
		return append(dst, v.Raw...)
	case v.Kind == '"':
		return appendQuoted(dst, v.Text)
	case !v.IsContainer():
		return append(dst, v.Text...)
	}
	dst = append(dst, byte(v.Kind))
	start := len(dst)
	for i := 0; i < len(v.Children) && len(dst) <= limit; i++ {
		child := &v.Children[i]
		if !child.Exists() {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Kind == '{' {
			dst = append(appendQuoted(dst, child.Name), ':')
		}
		dst = child.AppendJSON(dst, limit)
	}
	return append(dst, Closer(v.Kind))
}

// Closer returns the bracket that ends an object or an array.
func Closer(opener jsontext.Kind) byte {
	if opener == '{' {
		return '}'
	}
	return ']'
}

// Quote makes a JSON string of any text. Invalid UTF-8 becomes U+FFFD.
func Quote(text string) string {
	room := len(text) + len(text)/16 + 2 // so that a few escapes don't have a large text copied again
	return asString(appendQuoted(make([]byte, 0, room), text))
}

// asString spares a text of many megabytes a copy. Nothing else may have the bytes.
func asString(own []byte) string { return unsafe.String(unsafe.SliceData(own), len(own)) }

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the error only says that something was replaced
	return dst
}

// Unquote returns the content of a JSON string.
func Unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // a broken escape becomes U+FFFD
	return asString(text)
}
