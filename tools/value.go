package tools

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
)

// Limits on the JSON that is read whole: arguments, schemas, and results that a rule looks into.
const (
	MaxDepth  = 64
	MaxValues = 1_000_000
)

var (
	errTooDeep  = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	errTooMany  = fmt.Errorf("made of more than %d values", MaxValues)
	errTrailing = errors.New("followed by more text")
)

// value is parsed JSON that keeps the order of members and the digits of numbers.
type value struct {
	kind jsontext.Kind
	name string  // set on a member of an object
	text string  // a string's content, or a number, boolean or null as it was written
	kids []value // members or items
}

// parser is pooled, so that reading small arguments allocates once for each object or array.
type parser struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	source  string
	stack   []value
	count   int
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// pooledSize is the longest input whose scratch space is worth keeping.
const pooledSize = 16 << 10

// parse reads exactly one JSON value. Its strings share memory with text.
func parse(text string) (value, error) {
	p := parsers.Get().(*parser)
	p.source, p.count = text, 0
	p.input.Reset()
	p.input.WriteString(text)
	p.decoder.Reset(&p.input)
	v, err := p.value()
	if err != nil {
		return value{}, err
	}
	if strings.Trim(text[p.decoder.InputOffset():], jsonSpace) != "" {
		return value{}, errTrailing
	}
	if len(text) <= pooledSize {
		p.source = ""
		parsers.Put(p)
	}
	return v, nil
}

const jsonSpace = " \t\r\n"

func (p *parser) value() (value, error) {
	if p.count++; p.count > MaxValues {
		return value{}, errTooMany
	}
	switch kind := p.decoder.PeekKind(); kind {
	case '{':
		return p.container(kind, '}')
	case '[':
		return p.container(kind, ']')
	default:
		text, err := p.scalar()
		return value{kind: kind, text: text}, err
	}
}

func (p *parser) scalar() (string, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return "", err
	}
	end := int(p.decoder.InputOffset())
	text := p.source[end-len(raw) : end]
	if raw[0] != '"' {
		return text, nil
	}
	return unquote(text), nil
}

func (p *parser) container(kind, end jsontext.Kind) (v value, err error) {
	if p.decoder.StackDepth() >= MaxDepth {
		return v, errTooDeep
	}
	if _, err = p.decoder.ReadToken(); err != nil {
		return v, err
	}
	first := len(p.stack)
	for p.decoder.PeekKind() != end {
		var name string
		if kind == '{' {
			if name, err = p.scalar(); err != nil {
				return v, err
			}
		}
		if v, err = p.value(); err != nil {
			return v, err
		}
		if len(p.stack) == cap(p.stack) { // append grows a long slice by only a quarter, which makes five times the garbage
			p.stack = slices.Grow(p.stack, len(p.stack))
		}
		p.stack = append(p.stack, v.named(name))
	}
	v = value{kind: kind, kids: slices.Clone(p.stack[first:])}
	clear(p.stack[first:])
	p.stack = p.stack[:first]
	_, err = p.decoder.ReadToken()
	return v, err
}

// unquote returns the content of a valid JSON string.
func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return string(text)
}

// appendQuoted appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// Quote makes a JSON string of any text.
func Quote(text string) string { return string(appendQuoted(make([]byte, 0, len(text)+2), text)) }

func stringOf(text string) value        { return value{kind: '"', text: text} }
func objectOf(members ...value) value   { return value{kind: '{', kids: members} }
func arrayOf(items ...value) value      { return value{kind: '[', kids: items} }
func (v value) named(name string) value { v.name = name; return v }

var (
	trueValue  = value{kind: 't', text: "true"}
	falseValue = value{kind: 'f', text: "false"}
)

// index finds a member of an object, or returns -1.
func (v value) index(name string) int {
	if v.kind == '{' {
		for i := range v.kids {
			if v.kids[i].name == name {
				return i
			}
		}
	}
	return -1
}

func (v value) has(name string) bool { return v.index(name) >= 0 }

// get returns a member of an object, or the zero value, which has no kind.
func (v value) get(name string) value {
	if i := v.index(name); i >= 0 {
		return v.kids[i]
	}
	return value{}
}

// with returns a copy of an object in which the member is set.
func (v value) with(name string, member value) value {
	v.kind, v.kids = '{', slices.Clone(v.kids)
	if i := v.index(name); i >= 0 {
		v.kids[i] = member.named(name)
	} else {
		v.kids = append(v.kids, member.named(name))
	}
	return v
}

// without returns a copy of an object that lacks these members.
func (v value) without(names ...string) value {
	v.kids = slices.DeleteFunc(slices.Clone(v.kids), func(m value) bool { return slices.Contains(names, m.name) })
	return v
}

func (v value) names() []string {
	names := make([]string, len(v.kids))
	for i := range v.kids {
		names[i] = v.kids[i].name
	}
	return names
}

// json writes the value without spaces. A member with no kind is left out.
func (v value) json() jsontext.Value { return v.appendJSON(nil) }

func (v *value) appendJSON(dst []byte) []byte {
	switch v.kind {
	case '"':
		return appendQuoted(dst, v.text)
	case '{', '[':
		dst = append(dst, byte(v.kind))
		start := len(dst)
		for i := range v.kids {
			if v.kids[i].kind == 0 {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			if v.kind == '{' {
				dst = append(appendQuoted(dst, v.kids[i].name), ':')
			}
			dst = v.kids[i].appendJSON(dst)
		}
		return append(dst, closer(v.kind))
	default:
		return append(dst, v.text...)
	}
}

func closer(opener jsontext.Kind) byte {
	if opener == '{' {
		return '}'
	}
	return ']'
}
