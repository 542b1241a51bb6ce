package restjson

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// What is spliced in may repeat a name: an upstream's JSON is passed on as it came.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

// Append appends the message as JSON. The result is valid whatever the fields hold.
func Append(dst []byte, m proto.Message) []byte { return appendMessage(dst, m.ProtoReflect()) }

func appendMessage(dst []byte, m protoreflect.Message) []byte {
	s := shapeOf(m.Descriptor())
	if s.whole != nil && m.Has(s.whole.FieldDescriptor) {
		return appendJSON(dst, m.Get(s.whole.FieldDescriptor).String())
	}
	dst = append(dst, '{')
	for _, f := range s.fields {
		if f.always || m.Has(f.FieldDescriptor) {
			dst = append(f.appendField(append(dst, f.label...), m.Get(f.FieldDescriptor)), ',')
		}
	}
	return closeWith(dst, '}')
}

func (f *field) appendField(dst []byte, v protoreflect.Value) []byte {
	switch {
	case f.IsList():
		dst = append(dst, '[')
		for i := range v.List().Len() {
			dst = append(f.appendValue(dst, v.List().Get(i)), ',')
		}
		return closeWith(dst, ']')
	case f.IsMap():
		return appendMap(dst, v.Map())
	default:
		return f.appendValue(dst, v)
	}
}

func (f *field) appendValue(dst []byte, v protoreflect.Value) []byte {
	switch {
	case f.form == toolgatev1.Form_FORM_JSON,
		f.form == toolgatev1.Form_FORM_OBJECT_OR_TEXT && strings.HasPrefix(v.String(), "{"):
		return appendJSON(dst, v.String())
	case f.nested():
		return appendMessage(dst, v.Message())
	case f.quoted():
		return appendString(dst, f.format(v))
	default:
		return append(dst, f.format(v)...)
	}
}

func appendMap(dst []byte, m protoreflect.Map) []byte {
	members := make(map[string]string, m.Len())
	for name, value := range m.Range {
		members[name.String()] = value.String()
	}
	dst = append(dst, '{')
	for _, name := range slices.Sorted(maps.Keys(members)) {
		dst = append(appendString(append(appendString(dst, name), ':'), members[name]), ',')
	}
	return closeWith(dst, '}')
}

// appendJSON splices text in. Text that is not JSON becomes a string, so that it can't pose as other fields.
func appendJSON(dst []byte, text string) []byte {
	spliced := append(dst, text...)
	if jsontext.Value(spliced[len(dst):]).IsValid(allowDuplicates) {
		return spliced
	}
	return appendString(dst, text)
}

func appendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it replaces invalid UTF-8, and reports only that
	return dst
}

// closeWith ends an object or a list, in place of its last comma.
func closeWith(dst []byte, end byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, end)
}
