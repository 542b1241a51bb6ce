package restjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// MaxItems bounds the lists and maps of a request together, whose items cost far more memory than their bytes.
const MaxItems = 100_000

// ErrTooManyItems is the error past that.
var ErrTooManyItems = fmt.Errorf("more than %d items", MaxItems)

// UnmarshalRequest reads a request, and refuses a field that is unknown or repeated. It keeps no part of data.
func UnmarshalRequest(data []byte, m proto.Message) error {
	d := decoder{scanner: scanner{TrimBOM(data)}, strict: true}
	return d.document(m)
}

// UnmarshalReply reads a reply, and skips the fields and enum values that a newer server has added.
func UnmarshalReply(data []byte, m proto.Message) error {
	d := decoder{scanner: scanner{data}}
	return d.document(m)
}

// TrimBOM removes the mark that some editors put at the start of a UTF-8 file.
func TrimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

type decoder struct {
	scanner
	strict bool
	items  int
}

func (d *decoder) countItem() error {
	d.items++
	if d.strict && d.items > MaxItems {
		return ErrTooManyItems
	}
	return nil
}

func (d *decoder) document(m proto.Message) error {
	if err := d.message(m.ProtoReflect()); err != nil {
		return err
	}
	d.skipSpace()
	if len(d.rest) > 0 {
		return d.expected("nothing more")
	}
	return nil
}

func (d *decoder) message(m protoreflect.Message) error {
	s := shapeOf(m.Descriptor())
	d.skipSpace()
	start := d.rest
	var seen uint64 // no message has more than 64 fields
	err := d.members(func(name []byte) error {
		f := s.byName[string(name)]
		switch {
		case f == nil && d.strict:
			return fmt.Errorf("unknown field %.60q; the fields are: %s", name, cmp.Or(s.names(), "none"))
		case f == nil:
			_, err := d.value()
			return err
		case seen&(1<<f.Index()) != 0:
			return fmt.Errorf("the field %q is given twice", name)
		}
		seen |= 1 << f.Index()
		if err := d.field(m, f); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	if err == nil && s.whole != nil {
		m.Set(s.whole.FieldDescriptor, protoreflect.ValueOfString(string(start[:len(start)-len(d.rest)])))
	}
	return err
}

func (d *decoder) field(m protoreflect.Message, f *field) error {
	switch {
	case (f.form != toolgatev1.Form_FORM_JSON || f.IsList()) && d.takeNull():
		return nil
	case f.IsMap():
		return d.stringMap(m.Mutable(f.FieldDescriptor).Map())
	case f.IsList():
		return d.list(m.Mutable(f.FieldDescriptor).List(), f)
	case f.nested():
		return d.message(m.Mutable(f.FieldDescriptor).Message())
	}
	v, err := d.scalar(f)
	if err == nil {
		m.Set(f.FieldDescriptor, v)
	}
	return err
}

func (d *decoder) list(list protoreflect.List, f *field) error {
	err := d.each('[', ']', "a list", func() error {
		i := list.Len()
		if err := d.countItem(); err != nil {
			return err
		}
		if err := d.item(list, f); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		return nil
	})
	if err == nil && d.strict && !f.always && list.Len() == 0 {
		return errors.New("an empty list would be taken for one that was left out")
	}
	return err
}

func (d *decoder) item(list protoreflect.List, f *field) error {
	if f.nested() {
		return d.message(list.AppendMutable().Message())
	}
	v, err := d.scalar(f)
	if err == nil {
		list.Append(v)
	}
	return err
}

// stringMap reads credentials, or HTTP headers in each form that libraries give them. No error quotes a value.
func (d *decoder) stringMap(m protoreflect.Map) error {
	fault := errNoStringMap
	err := d.members(func(name []byte) error {
		if err := d.countItem(); err != nil {
			return err
		}
		key := protoreflect.ValueOfString(string(name)).MapKey()
		if m.Has(key) {
			fault = fmt.Errorf("%.60q is given twice", name)
			return fault
		}
		value, err := d.headerValue()
		m.Set(key, protoreflect.ValueOfString(string(value)))
		return err
	})
	if err != nil && !errors.Is(err, errCutOff) && !errors.Is(err, ErrTooManyItems) {
		return fault
	}
	return err
}

var errNoStringMap = errors.New("expected an object of strings")

// headerValue reads a string, a number, null, or a list of strings, which it joins as HTTP does.
func (d *decoder) headerValue() ([]byte, error) {
	if d.takeNull() {
		return nil, nil
	}
	switch jsontext.Value(d.rest).Kind() {
	case '0':
		return d.spliced(toolgatev1.Form_FORM_JSON)
	case '[':
		var values [][]byte
		err := d.each('[', ']', "a list", func() error {
			value, err := d.text()
			values = append(values, value)
			return cmp.Or(err, d.countItem())
		})
		return bytes.Join(values, []byte(", ")), err
	default:
		return d.text()
	}
}

func (d *decoder) scalar(f *field) (protoreflect.Value, error) {
	if f.form == toolgatev1.Form_FORM_JSON || f.form == toolgatev1.Form_FORM_OBJECT_OR_TEXT {
		text, err := d.spliced(f.form)
		return protoreflect.ValueOfString(string(text)), err
	}
	text, err := d.spelling(f)
	if err != nil {
		return protoreflect.Value{}, err
	}
	v, err := f.parse(string(text))
	if !d.strict && f.words != nil {
		return v, nil
	}
	return v, err
}

func (d *decoder) spelling(f *field) ([]byte, error) {
	if f.quoted() {
		return d.text()
	}
	word, err := d.value()
	if err == nil && f.Kind() != protoreflect.BoolKind && !jsontext.Value(word).IsValid() {
		return nil, errNotJSON
	}
	return word, err
}

var errNotJSON = errors.New("must be valid JSON")

func (d *decoder) spliced(form toolgatev1.Form) ([]byte, error) {
	raw, err := d.value()
	switch {
	case err != nil:
		return nil, err
	case form == toolgatev1.Form_FORM_JSON && !jsontext.Value(raw).IsValid(allowDuplicates):
		return nil, errNotJSON
	case form == toolgatev1.Form_FORM_OBJECT_OR_TEXT && raw[0] == '"':
		// A string that is not valid text goes on still quoted: mending it would change what the model wrote.
		if text, err := unquote(raw); err == nil {
			return text, nil
		}
	}
	return raw, nil
}
