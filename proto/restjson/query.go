package restjson

import (
	"cmp"
	"fmt"
	"net/url"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// SetQuery fills the message from query parameters. An empty value leaves its field unset.
func SetQuery(m proto.Message, query url.Values) error {
	message := m.ProtoReflect()
	s := shapeOf(message.Descriptor())
	for name, values := range query {
		f := s.byName[name]
		switch {
		case f == nil || f.nested() || f.IsList() || message.Has(f.FieldDescriptor):
			return fmt.Errorf("unknown query parameter %.60q; the fields are: %s", name, cmp.Or(s.names(), "none"))
		case len(values) > 1:
			return fmt.Errorf("the query parameter %q is given twice", name)
		case values[0] == "":
			continue
		}
		v, err := f.parse(values[0])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		message.Set(f.FieldDescriptor, v)
	}
	return nil
}

// queryOf returns the fields that are set, as SetQuery reads them.
func queryOf(message protoreflect.Message) url.Values {
	query := url.Values{}
	for _, f := range shapeOf(message.Descriptor()).fields {
		if message.Has(f.FieldDescriptor) {
			query.Set(string(f.Name()), f.format(message.Get(f.FieldDescriptor)))
		}
	}
	return query
}
