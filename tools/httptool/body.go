package httptool

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// payload is an encoded body. The zero value is none.
type payload struct {
	mediaType string
	data      []byte
}

// encode makes the body from the arguments that nothing else has taken.
func (b *Body) encode(args *arguments) (payload, error) {
	if b.Argument == "" {
		members := args.rest()
		if len(members) == 0 && b.Optional {
			return payload{}, nil
		}
		return b.encodeMembers(members)
	}
	whole := args.take(b.Argument)
	if stray := args.rest(); len(stray) > 0 {
		return payload{}, fmt.Errorf("%.60q is not an argument of this tool; the fields of the body go inside %q", stray[0].name, b.Argument)
	}
	switch {
	case whole == nil && b.Optional:
		return payload{}, nil
	case whole == nil:
		return payload{}, fmt.Errorf("%q is missing", b.Argument)
	case b.Encoding == JSON:
		return payload{b.MediaType, whole}, nil
	case b.Encoding == Text:
		return payload{b.MediaType, []byte(text(whole))}, nil
	case whole.Kind() != '{':
		return payload{}, fmt.Errorf("%q must be an object", b.Argument)
	}
	members, err := split(whole)
	if err != nil {
		return payload{}, err
	}
	return b.encodeMembers(members)
}

func (b *Body) encodeMembers(members []member) (payload, error) {
	if b.Encoding == JSON {
		object, err := join(members)
		return payload{b.MediaType, object}, err
	}
	form := fields{escape: escape, declared: b.declares}
	if b.Encoding == Multipart {
		form.escape = verbatim
	}
	for _, m := range members {
		format, stated := b.Fields[m.name]
		if !stated {
			format.Style = DeepObject
		}
		if err := form.add(m.name, m.value, format); err != nil {
			return payload{}, err
		}
	}
	if b.Encoding == Multipart {
		return b.encodeParts(form.list)
	}
	return payload{b.MediaType, []byte(form.encode("&"))}, nil
}

func (b *Body) declares(field string) bool {
	_, declared := b.Fields[field]
	return declared
}

// join makes a JSON object of members.
func join(members []member) (object []byte, err error) {
	size := len("{}")
	for _, m := range members {
		size += len(m.name) + len(m.value) + len(`"":,`)
	}
	object = append(make([]byte, 0, size), '{')
	for i, m := range members {
		if i > 0 {
			object = append(object, ',')
		}
		if object, err = jsontext.AppendQuote(object, m.name); err != nil {
			return nil, err
		}
		object = append(append(object, ':'), m.value...)
	}
	return append(object, '}'), nil
}

func (b *Body) encodeParts(list []field) (payload, error) {
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for _, f := range list {
		create := form.CreateFormField
		if slices.Contains(b.Files, f.name) {
			create = func(name string) (io.Writer, error) { return form.CreateFormFile(name, name) }
		}
		part, err := create(f.name)
		if err == nil {
			_, err = io.WriteString(part, f.value)
		}
		if err != nil {
			return payload{}, err
		}
	}
	err := form.Close()
	return payload{form.FormDataContentType(), data.Bytes()}, err
}
