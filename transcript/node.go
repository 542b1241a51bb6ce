package transcript

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxValues is the most messages, blocks and fields of theirs that one transcript may hold.
const MaxValues = 500_000

// node is a JSON value that keeps its own text, so that what is not changed goes back out as it came.
type node struct {
	name string // in the object that holds it
	raw  string
	kids []node // members or elements, where opened
}

// opened reports whether a format looks inside the members of this name. All others stay text.
func opened(name string) bool {
	switch name {
	case "", "content", "tool_calls", "function", "custom", "output", "parts",
		"functionCall", "function_call", "functionResponse", "function_response", "response":
		return true
	}
	return false
}

// maxDepth reaches a field of a block of a result in a message.
const maxDepth = 5

type parser struct {
	text    string
	input   bytes.Buffer
	decoder jsontext.Decoder
	values  int
	stack   []node // the kids of every value that is still open
}

// parse reads text in one pass. Duplicate names and broken Unicode are a model's own
// words, or a fault in one call's arguments, and no reason to refuse a transcript.
func (p *parser) parse(text string) (node, error) {
	p.text = text
	p.input.Reset()
	p.input.WriteString(text)
	p.decoder.Reset(&p.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	root, err := p.value("", 0)
	if err != nil {
		return root, fmt.Errorf("reading JSON: %w", err)
	}
	if _, err := p.decoder.ReadToken(); err != io.EOF { //nolint:errorlint // the bare EOF is the clean end
		return root, fmt.Errorf("text follows the JSON value, after byte %d", len(root.raw))
	}
	return root, nil
}

func (p *parser) value(name string, depth int) (node, error) {
	if p.values++; p.values > MaxValues {
		return node{}, fmt.Errorf("over %d messages, blocks and fields", MaxValues)
	}
	kind := p.decoder.PeekKind()
	if kind != '{' && kind != '[' || depth == maxDepth || !opened(name) {
		raw, err := p.whole()
		return node{name: name, raw: raw}, err
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return node{}, err
	}
	start, base := p.decoder.InputOffset()-1, len(p.stack)
	for next := p.decoder.PeekKind(); next != '}' && next != ']'; next = p.decoder.PeekKind() {
		kid, err := p.kid(kind == '{', depth+1)
		if err != nil {
			return node{}, err
		}
		p.stack = append(p.stack, kid)
	}
	_, err := p.decoder.ReadToken()
	kids := slices.Clone(p.stack[base:])
	p.stack = p.stack[:base]
	return node{name: name, raw: p.text[start:p.decoder.InputOffset()], kids: kids}, err
}

func (p *parser) kid(named bool, depth int) (node, error) {
	if !named {
		return p.value("", depth)
	}
	quoted, err := p.whole()
	if err != nil {
		return node{}, err
	}
	return p.value(node{raw: quoted}.text(), depth)
}

func (p *parser) whole() (string, error) {
	value, err := p.decoder.ReadValue()
	end := int(p.decoder.InputOffset())
	return p.text[end-len(value) : end], err
}

func (n node) is(kind byte) bool { return n.raw != "" && n.raw[0] == kind }

func (n node) present() bool { return n.raw != "" && !n.is('n') }

func (n node) empty() bool {
	return !n.present() || n.raw == `""` || n.is('[') && len(n.kids) == 0
}

// get returns the last member that has one of the names and is not null, or the zero node.
func (n node) get(names ...string) node {
	for i := len(n.kids) - 1; i >= 0; i-- {
		if kid := &n.kids[i]; slices.Contains(names, kid.name) && kid.present() {
			return *kid
		}
	}
	return node{}
}

func (n node) elements() []node {
	if n.is('[') {
		return n.kids
	}
	return nil
}

// text is a string's text, and any other value's JSON.
func (n node) text() string {
	if !n.is('"') {
		return n.raw
	}
	if !strings.Contains(n.raw, `\`) {
		return n.raw[1 : len(n.raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, n.raw) // broken Unicode becomes U+FFFD
	return string(text)
}

// with returns the object with the member in place of any of its name. A member with no value only removes.
func (n node) with(member node) node {
	namesake := func(kid node) bool { return kid.name == member.name }
	at := slices.IndexFunc(n.kids, namesake)
	kids := slices.DeleteFunc(slices.Clone(n.kids), namesake)
	if at < 0 {
		at = len(kids)
	}
	return object(slices.Insert(kids, at, member)...).as(n.name)
}

func (n node) as(name string) node {
	n.name = name
	return n
}

func str(name, text string) node {
	quoted, _ := jsontext.AppendQuote(nil, text) // broken Unicode becomes U+FFFD
	return node{name: name, raw: string(quoted)}
}

// object leaves out the members that have no value.
func object(members ...node) node {
	members = slices.DeleteFunc(members, func(m node) bool { return m.raw == "" })
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = str("", m.name).raw + ":" + m.raw
	}
	return node{raw: "{" + strings.Join(texts, ",") + "}", kids: members}
}

func array(name string, elements ...node) node {
	return node{name: name, raw: "[" + strings.Join(raws(elements), ",") + "]", kids: elements}
}

func raws(nodes []node) []string {
	texts := make([]string, len(nodes))
	for i := range nodes {
		texts[i] = nodes[i].raw
	}
	return texts
}
