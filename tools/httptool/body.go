package httptool

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// payload is an encoded body. The zero value is none.
type payload struct {
	mediaType string
	data      []byte
}

// encode makes the body from the arguments that nothing else has taken.
func (b *Body) encode(args *arguments) (payload, error) {
	if b.Content != nil {
		return b.encodeContent(args.whole)
	}
	if b.Argument == "" {
		members := args.rest()
		if len(members) == 0 && b.Optional {
			return payload{}, nil
		}
		return b.encodeMembers(members)
	}
	whole := args.take(b.Argument)
	if stray := args.rest(); len(stray) > 0 {
		return payload{}, fmt.Errorf("%.60q is not an argument of this tool; the fields of the body go inside %q",
			stray[0].Name, b.Argument)
	}
	switch {
	case whole.Exists():
		return b.encodeWhole(whole)
	case b.Optional:
		return payload{}, nil
	}
	return payload{}, fmt.Errorf("%q is missing", b.Argument)
}

func (b *Body) encodeContent(arguments jsontext.Value) (payload, error) {
	content, err := b.Content(arguments)
	if err != nil {
		return payload{}, fmt.Errorf("the request can't be made from these arguments: %w", err)
	}
	return b.encodeWhole(jsontree.Value{Kind: content.Kind(), Name: "the body", Raw: string(content)})
}

func (b *Body) encodeWhole(whole jsontree.Value) (payload, error) {
	switch {
	case b.Encoding == JSON && whole.Kind == '[':
		return payload{cmp.Or(b.ListMediaType, b.MediaType), []byte(whole.Raw)}, nil
	case b.Encoding == JSON:
		return payload{b.MediaType, []byte(whole.Raw)}, nil
	case b.Encoding == Raw:
		f, err := readFile(whole.Name, whole)
		if b.MediaType == anyBytes { // any other is the one that the API asks for
			return payload{cmp.Or(f.mediaType, anyBytes), f.data}, err
		}
		return payload{b.MediaType, f.data}, err
	case whole.Kind != '{':
		return payload{}, fmt.Errorf("%q must be an object", whole.Name)
	}
	members, err := split(whole.Raw)
	if err != nil {
		return payload{}, err
	}
	return b.encodeMembers(members)
}

func (b *Body) encodeMembers(members []jsontree.Value) (payload, error) {
	if b.Encoding == JSON {
		return payload{b.MediaType, join(members)}, nil
	}
	form := fields{escape: escape, declared: b.declares}
	if b.Encoding == Multipart {
		form.escape = verbatim
	}
	var files []jsontree.Value
	for _, m := range members {
		if b.Encoding == Multipart && slices.Contains(b.Files, m.Name) {
			if m.Given() {
				files = append(files, m)
			}
			continue
		}
		format, stated := b.Fields[m.Name]
		if !stated {
			format.Style = DeepObject
		}
		if err := form.add(m.Name, m, format); err != nil {
			return payload{}, err
		}
	}
	if b.Encoding == Multipart {
		return encodeParts(form.list, files)
	}
	return payload{b.MediaType, []byte(form.encode("&"))}, nil
}

func (b *Body) declares(field string) bool {
	_, declared := b.Fields[field]
	return declared
}

// join makes a JSON object of members.
func join(members []jsontree.Value) []byte {
	size := len("{}")
	for i := range members {
		size += len(members[i].Name) + len(members[i].Raw) + len(`"":,`)
	}
	object := jsontree.Object(members...)
	return object.AppendJSON(make([]byte, 0, size), math.MaxInt)
}

// encodeParts puts the files last, since some servers read no field after one.
func encodeParts(list []field, files []jsontree.Value) (payload, error) {
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for _, f := range list {
		if strings.ContainsAny(f.name, controls) {
			return payload{}, fmt.Errorf("the name %.60q must not hold a line break or a control character", f.name)
		}
		if err := form.WriteField(f.name, f.value); err != nil {
			return payload{}, err
		}
	}
	for _, f := range files {
		if err := writeFiles(form, f); err != nil {
			return payload{}, err
		}
	}
	err := form.Close()
	return payload{form.FormDataContentType(), data.Bytes()}, err
}
