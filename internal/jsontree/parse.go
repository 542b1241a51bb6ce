package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on the JSON that Parse reads: arguments, schemas, and results that a rule looks into.
const (
	MaxDepth  = 64
	MaxValues = 1_000_000
)

// Space holds the characters that JSON allows between tokens.
const Space = " \t\r\n"

// The errors that are not jsontext's own. Each reads on from "the text is".
var (
	ErrTrailing = errors.New("followed by more text")
	ErrTooMany  = errors.New("made of more than")
)

// Options say how much of a text is read, and how strictly.
type Options struct {
	MaxDepth, MaxValues int
	// Lenient accepts repeated names and broken Unicode.
	Lenient bool
	// Open, if set, chooses the objects and arrays that get Children. The root's depth is 0.
	// Every value then has Raw in place of Text, so that it can be written back byte for byte.
	Open func(name string, depth int) bool
}

// Parse reads exactly one JSON value, whole and strictly. Its strings share memory with text.
func Parse(text string) (Value, error) {
	return Options{MaxDepth: MaxDepth, MaxValues: MaxValues}.Parse(text)
}

// parser is pooled, so that reading small arguments allocates only once for each object or array.
type parser struct {
	Options
	decoder jsontext.Decoder
	input   bytes.Buffer
	source  string
	stack   []Value // the children of every container that is still open
	// count is the values that have been read, and foreseen those for which readRest has made room.
	count, foreseen int
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// pooledSize is the longest input whose scratch space is worth keeping.
const pooledSize = 16 << 10

// Parse reads exactly one JSON value. Its strings share memory with text.
func (o Options) Parse(text string) (Value, error) {
	p := parsers.Get().(*parser)
	p.Options, p.source, p.count, p.foreseen = o, text, 0, 0
	p.input.Reset()
	p.input.WriteString(text)
	if o.Lenient {
		p.decoder.Reset(&p.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	} else {
		p.decoder.Reset(&p.input)
	}
	root, err := p.read("")
	if err != nil {
		return Value{}, err
	}
	if strings.Trim(text[p.decoder.InputOffset():], Space) != "" {
		return Value{}, ErrTrailing
	}
	if len(text) <= pooledSize {
		p.source = ""
		parsers.Put(p)
	}
	return root, nil
}

// read reads the next value, and gives it a name.
func (p *parser) read(name string) (v Value, err error) {
	p.count++
	if p.count > p.MaxValues {
		return v, p.tooMany()
	}
	v.Name, v.Kind = name, p.decoder.PeekKind()
	switch {
	case v.IsContainer() && (p.Open == nil || p.Open(v.Name, p.decoder.StackDepth())):
		err = p.readChildren(&v)
	case p.Open != nil:
		v.Raw, err = p.raw()
	default:
		v.Text, err = p.scalar()
	}
	return v, err
}

func (p *parser) raw() (string, error) {
	raw, err := p.decoder.ReadValue()
	end := int(p.decoder.InputOffset())
	return p.source[end-len(raw) : end], err
}

func (p *parser) scalar() (string, error) {
	raw, err := p.raw()
	if err != nil || raw[0] != '"' {
		return raw, err
	}
	return Unquote(raw), nil
}

func (p *parser) readChildren(v *Value) (err error) {
	if p.decoder.StackDepth() >= p.MaxDepth {
		return fmt.Errorf("nested more than %d levels deep", p.MaxDepth)
	}
	if _, err = p.decoder.ReadToken(); err != nil {
		return err
	}
	start, end := p.decoder.InputOffset()-1, jsontext.Kind(Closer(v.Kind))
	first := len(p.stack)
	for p.decoder.PeekKind() != end && len(p.stack)-first < manyChildren {
		child, err := p.readChild(v.Kind)
		if err != nil {
			return err
		}
		p.stack = append(p.stack, child)
	}
	if p.decoder.PeekKind() == end {
		v.Children = slices.Clone(p.stack[first:])
	} else if v.Children, err = p.readRest(p.stack[first:], v.Kind); err != nil {
		return err
	}
	clear(p.stack[first:])
	p.stack = p.stack[:first]
	_, err = p.decoder.ReadToken()
	if p.Open != nil {
		v.Raw = p.source[start:p.decoder.InputOffset()]
	}
	return err
}

// manyChildren is where a container leaves the stack. Growing that, and copying from it, takes five times the memory.
const manyChildren = 1024

// readRest returns all the children of a large container, of which some have been read. It allocates them once.
func (p *parser) readRest(read []Value, container jsontext.Kind) ([]Value, error) {
	left := commasInContainer(p.source[p.decoder.InputOffset():])
	p.foreseen += left
	if p.foreseen > p.MaxValues {
		return nil, p.tooMany()
	}
	children := append(make([]Value, 0, len(read)+left), read...)
	for p.decoder.PeekKind() != jsontext.Kind(Closer(container)) {
		child, err := p.readChild(container)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

// commasInContainer counts, up to the end of the container in which a text begins, the commas between its children.
func commasInContainer(text string) (commas int) {
	for i, depth := 0, 0; i < len(text) && depth >= 0; i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',':
			if depth == 0 {
				commas++
			}
		case '"':
			i = closingQuote(text, i)
		}
	}
	return commas
}

// closingQuote returns where the string that opens at an index ends, or an index past the text.
func closingQuote(text string, opening int) int {
	i := opening + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

func (p *parser) readChild(container jsontext.Kind) (Value, error) {
	if container != '{' {
		return p.read("")
	}
	name, err := p.scalar()
	if err != nil {
		return Value{}, err
	}
	return p.read(name)
}

func (p *parser) tooMany() error { return fmt.Errorf("%w %d values", ErrTooMany, p.MaxValues) }

// MostValues is a quick upper bound on the values in a text, and in any JSON that its strings hold unescaped.
func MostValues(text string) int {
	return 1 + strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
}
