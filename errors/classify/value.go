package classify

import (
	"bytes"
	"iter"
	"strings"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A value is JSON text, read in place. It may be cut off or malformed: all that follows the fault is then one last value.
type value string

func (v value) kind() byte {
	if v == "" {
		return 0
	}
	return v[0]
}

func (v value) isObject() bool { return v.kind() == '{' }
func (v value) isArray() bool  { return v.kind() == '[' }
func (v value) isString() bool { return v.kind() == '"' }
func (v value) isScalar() bool { return !v.isObject() && !v.isArray() }

// unquoted is a scalar as written, without its quotes.
func (v value) unquoted() string { return strings.Trim(string(v), `"`) }

// text is a scalar with its escapes undone.
func (v value) text() string {
	if !v.isString() || !strings.Contains(string(v), `\`) {
		return v.unquoted()
	}
	text, _ := jsontext.AppendUnquote(nil, v) // on an error, what came before it is still of use
	return string(text)
}

// A reader steps through JSON text without copying it. Readers are pooled, since every success is looked at.
type reader struct {
	decoder jsontext.Decoder
	source  bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// children yields an object's members, or an array's items with no names.
func (v value) children() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.isScalar() {
			return
		}
		r := readers.Get().(*reader)
		r.source = *bytes.NewBuffer(unsafe.Slice(unsafe.StringData(string(v)), len(v))) // the decoder only reads it
		r.decoder.Reset(&r.source, textutil.LenientJSON)
		_, _ = r.decoder.ReadToken() // the bracket, which isScalar has seen
		for more := true; more; {
			var name, child value
			if v.isObject() {
				name, more = r.next(v)
			}
			if more {
				child, more = r.next(v)
			}
			more = child != "" && yield(name.unquoted(), child) && more
		}
		readers.Put(r)
	}
}

// next returns the next name or value in parent, and whether more can be read after it.
func (r *reader) next(parent value) (next value, more bool) {
	if kind := r.decoder.PeekKind(); kind == '}' || kind == ']' {
		return "", false
	}
	raw, err := r.decoder.ReadValue()
	end := int(r.decoder.InputOffset())
	if err != nil {
		return value(strings.TrimLeft(string(parent[end:]), textutil.JSONSpace+",:]}")), false
	}
	return parent[end-len(raw) : end], true
}

// first returns the first child, or "".
func (v value) first() value {
	for _, child := range v.children() {
		return child
	}
	return ""
}

// last returns an object's last member.
func (v value) last() (name string, last value) {
	for n, child := range v.children() {
		name, last = n, child
	}
	return name, last
}

// get returns the member of that name, or "".
func (v value) get(name string) value {
	for n, child := range v.children() {
		if n == name {
			return child
		}
	}
	return ""
}

// only returns the child of a value that has exactly one, or "".
func (v value) only() (only value) {
	for _, child := range v.children() {
		if only != "" {
			return ""
		}
		only = child
	}
	return only
}

func (v value) isValid() bool { return jsontext.Value(v).IsValid(textutil.LenientJSON) }

// isSingle tells one value from lines of them, such as a log whose first entry is an error.
func (v value) isSingle() bool {
	decoder := jsontext.NewDecoder(bytes.NewBufferString(string(v)), textutil.LenientJSON)
	return decoder.SkipValue() != nil || strings.Trim(string(v[decoder.InputOffset():]), textutil.JSONSpace) == ""
}

func stringValue(text string) value { return value(textutil.JSONString(text)) }

// member writes one member for objectOf.
func member(name string, v value) string { return textutil.JSONString(name) + ":" + string(v) }

func objectOf(members []string) value { return value("{" + strings.Join(members, ",") + "}") }

// maxSmall bounds the values that are worth a second reading, in bytes.
const maxSmall = 2 << 10

// isEmpty reports whether the value is null, "", 0, or holds only nulls and empty collections.
func (v value) isEmpty() bool {
	if v.isScalar() {
		return v == "" || v == "null" || v == `""` || v == "0"
	}
	if !v.isHollow() {
		return false
	}
	for _, child := range v.children() {
		if child != "null" && child != "[]" && child != "{}" {
			return false
		}
	}
	return true
}

// isHollow reports whether a small value holds nothing but nulls, zeros and empty strings, at any depth.
// It needs no decoder and stops at the first thing that it finds, so it costs a real payload next to nothing.
func (v value) isHollow() bool {
	if v.isScalar() {
		return v.isEmpty() || v == `"0"`
	}
	if len(v) > maxSmall {
		return false
	}
	hasText := false // the last string had content, so it must turn out to be a name
	for rest := string(v); rest != ""; {
		c := rest[0]
		rest = rest[1:]
		switch c {
		case ' ', '\t', '\r', '\n', '{', '[', '0', 'n', 'u', 'l':
		case ':':
			hasText = false
		case ',', '}', ']':
			if hasText {
				return false
			}
		case '"':
			var text string
			text, rest, _ = strings.Cut(rest, `"`)
			hasText = text != "" && text != "0"
		default:
			return false
		}
	}
	return !hasText
}
