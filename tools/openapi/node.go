package openapi

import (
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value that keeps the order of members and the digits of numbers.
// A nil node is an absent value, and can be read like any other.
type node struct {
	kind jsontext.Kind
	// text is a scalar as it was written, without quotes.
	text   string
	items  []*node
	names  []string
	fields map[string]*node
	// file is the document that an object came from, for its $ref.
	file string
}

func object() *node               { return &node{kind: '{', fields: map[string]*node{}} }
func list(items ...*node) *node   { return &node{kind: '[', items: items} }
func str(text string) *node       { return &node{kind: '"', text: text} }
func typed(jsonType string) *node { return object().set("type", str(jsonType)) }

var falseNode, nullNode = &node{kind: 'f', text: "false"}, &node{kind: 'n', text: "null"}

func strs(texts []string) *node {
	n := list()
	for _, text := range texts {
		n.items = append(n.items, str(text))
	}
	return n
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.fields[name]
}

func (n *node) has(name string) bool { return n.get(name) != nil }

// string returns a scalar's text, or "" for null and anything else.
func (n *node) string() string {
	if n == nil || n.kind == 'n' {
		return ""
	}
	return n.text
}

func (n *node) elements() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// strings returns the distinct texts of a list, or that of a lone string.
func (n *node) strings() []string {
	if n.is('"') {
		return []string{n.text}
	}
	var texts []string
	seen := map[string]bool{"": true}
	for _, item := range n.elements() {
		if text := item.string(); !seen[text] {
			texts, seen[text] = append(texts, text), true
		}
	}
	return texts
}

func (n *node) keys() []string {
	if n == nil {
		return nil
	}
	return n.names
}

func (n *node) members() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for _, name := range n.keys() {
			if !yield(name, n.fields[name]) {
				return
			}
		}
	}
}

// set adds or replaces a member. A nil value changes nothing.
func (n *node) set(name string, value *node) *node {
	if value == nil {
		return n
	}
	if !n.has(name) {
		n.names = append(n.names, name)
	}
	n.fields[name] = value
	return n
}

// setList sets a list of strings, unless it is empty.
func (n *node) setList(name string, texts []string) {
	if len(texts) > 0 {
		n.set(name, strs(texts))
	}
}

func (n *node) remove(name string) {
	delete(n.fields, name)
	n.names = slices.DeleteFunc(n.names, func(other string) bool { return other == name })
}

// only returns a copy with just the named members, less any null ones.
func (n *node) only(names ...string) *node {
	picked := object()
	for _, name := range names {
		if value := n.get(name); !value.is('n') {
			picked.set(name, value)
		}
	}
	return picked
}

// errTooLarge also ends the expansion of YAML aliases, which can be exponential.
var errTooLarge = fmt.Errorf("its schema is over %d KB even when cut down", maxSchema>>10)

// encode returns the node as JSON, or errTooLarge past limit bytes.
func (n *node) encode(limit int) (jsontext.Value, error) {
	out := n.appendJSON(nil, limit)
	if len(out) > limit {
		return nil, errTooLarge
	}
	return slices.Clone(out), nil
}

func (n *node) appendJSON(out []byte, limit int) []byte {
	if len(out) > limit {
		return out
	}
	switch n.kind {
	case '{':
		out = append(out, '{')
		for i, name := range n.names {
			out = str(name).appendJSON(comma(out, i), limit)
			out = n.fields[name].appendJSON(append(out, ':'), limit)
		}
		return append(out, '}')
	case '[':
		out = append(out, '[')
		for i, item := range n.items {
			out = item.appendJSON(comma(out, i), limit)
		}
		return append(out, ']')
	case '"':
		out, _ = jsontext.AppendQuote(out, n.text) // it replaces what is not UTF-8
		return out
	}
	return append(out, n.text...)
}

func comma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

// decode reads some members of a node as one of kin-openapi's types. That library is given one
// piece at a time and never a schema: it refuses a whole document for one flaw, and rounds numbers.
func decode[T any](n *node, names ...string) (*T, error) {
	value := new(T)
	encoded, err := n.only(names...).encode(maxSchema)
	if err == nil {
		err = json.Unmarshal(encoded, value)
	}
	return value, err
}
