package schema

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// plainSchema is a quick way to accept the usual value under the usual schema. It never rejects:
// whatever it is not sure of goes to the full validator, which alone words faults.
type plainSchema struct {
	kind       jsontext.Kind
	properties map[string]*plainSchema // each is nil if it is not plain
	required   []string
	closed     bool // other properties are not allowed
	items      *plainSchema
	enum       []string
	// least and most bound a string's length, an array's length, or a number.
	least, most int64
}

var (
	plainKinds  = map[string]jsontext.Kind{"object": '{', "array": '[', "string": '"', "integer": '0', "number": '0', "boolean": 't'}
	leastNames  = map[jsontext.Kind]string{'"': "minLength", '[': "minItems", '0': "minimum"}
	mostNames   = map[jsontext.Kind]string{'"': "maxLength", '[': "maxItems", '0': "maximum"}
	annotations = []string{"title", "description", "default", "examples"}
)

// readPlain returns nil unless a valid schema has one type, and only keywords that plainSchema knows.
func readPlain(s jsontree.Value) *plainSchema {
	p := &plainSchema{kind: plainKinds[s.Get("type").Text], least: math.MinInt64, most: math.MaxInt64}
	if p.kind == 0 {
		return nil
	}
	for _, keyword := range s.Children {
		known := p.readKeyword(keyword)
		if !known {
			return nil
		}
	}
	return p
}

func (p *plainSchema) readKeyword(keyword jsontree.Value) (known bool) {
	switch keyword.Name {
	case "":
		return false
	case "type":
		return true
	case "properties":
		p.properties = map[string]*plainSchema{}
		for _, property := range keyword.Children {
			p.properties[property.Name] = readPlain(property)
		}
		return true
	case "required":
		p.required = stringsIn(keyword)
		return true
	case "additionalProperties":
		p.closed = keyword.Kind != 't'
		return true
	case "items":
		p.items = readPlain(keyword)
		return true
	case "enum":
		p.enum = stringsIn(keyword)
		return p.kind == '"' && len(p.enum) > 0
	case leastNames[p.kind]:
		p.least, known = smallInteger(&keyword)
		return known
	case mostNames[p.kind]:
		p.most, known = smallInteger(&keyword)
		return known
	}
	return slices.Contains(annotations, keyword.Name)
}

func stringsIn(list jsontree.Value) (texts []string) {
	for _, item := range list.Children {
		if item.Kind == '"' {
			texts = append(texts, item.Text)
		}
	}
	return texts
}

func smallInteger(v *jsontree.Value) (int64, bool) {
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, v.Kind == '0' && err == nil
}

// accepts reports whether a value is surely valid. A nil schema is sure of nothing.
func (p *plainSchema) accepts(v *jsontree.Value) bool {
	switch {
	case p == nil:
		return false
	case p.kind == 't':
		return v.Kind == 't' || v.Kind == 'f'
	case p.kind != v.Kind:
		return false
	case p.kind == '0':
		n, small := smallInteger(v)
		return small && p.within(n)
	case p.kind == '"':
		return p.acceptsLength(v.Text) && (p.enum == nil || slices.Contains(p.enum, v.Text))
	case p.kind == '[':
		return p.acceptsItems(v)
	}
	return p.acceptsMembers(v)
}

func (p *plainSchema) within(n int64) bool { return p.least <= n && n <= p.most }

// acceptsLength counts the characters only if the number of bytes leaves a doubt.
func (p *plainSchema) acceptsLength(text string) bool {
	most, least := int64(len(text)), int64(len(text)/utf8.UTFMax)
	return p.within(least) && p.within(most) || p.within(int64(utf8.RuneCountInString(text)))
}

func (p *plainSchema) acceptsItems(array *jsontree.Value) bool {
	for i := range array.Children {
		if !p.items.accepts(&array.Children[i]) {
			return false
		}
	}
	return p.within(int64(len(array.Children)))
}

func (p *plainSchema) acceptsMembers(object *jsontree.Value) bool {
	for i := range object.Children {
		member := &object.Children[i]
		property, declared := p.properties[member.Name]
		if (declared || p.closed) && !property.accepts(member) {
			return false
		}
	}
	isMissing := func(name string) bool { return !object.Has(name) }
	return !slices.ContainsFunc(p.required, isMissing)
}
