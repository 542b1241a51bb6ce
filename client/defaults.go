package client

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// shape is the part of JSON Schema that says where defaults are.
type shape struct {
	Ref        string           `json:"$ref,omitempty"`
	Default    json.RawMessage  `json:"default,omitempty"`
	Properties map[string]shape `json:"properties,omitempty"`
	Values     *shape           `json:"additionalProperties,omitempty"`
	Items      *shape           `json:"items,omitempty"`
}

// defaults is a JSON Schema that checks nothing. It tells the gateway each field's zero value,
// so that a call still meets its twins after its struct has gained a field.
type defaults struct {
	Defs map[string]shape `json:"$defs"`

	names map[reflect.Type]string // in Defs
}

func defaultsOf(t reflect.Type) *defaults {
	d := &defaults{Defs: map[string]shape{}, names: map[reflect.Type]string{}}
	d.Defs["toolgate-defaults"] = d.refer(t)
	return d
}

// refer describes each type only once, since one may contain itself.
func (d *defaults) refer(t reflect.Type) shape {
	name, known := d.names[t]
	if !known {
		name = strconv.Itoa(len(d.names))
		d.names[t] = name
		d.Defs[name] = d.describe(t)
	}
	return shape{Ref: "#/$defs/" + name}
}

func (d *defaults) describe(t reflect.Type) shape {
	switch t.Kind() {
	case reflect.Pointer:
		return d.refer(t.Elem())
	case reflect.Slice, reflect.Array:
		return shape{Items: new(d.refer(t.Elem()))}
	case reflect.Map:
		return shape{Values: new(d.refer(t.Elem()))}
	case reflect.Struct:
		return shape{Properties: d.describeFields(t)}
	default:
		return shape{}
	}
}

func (d *defaults) describeFields(t reflect.Type) map[string]shape {
	properties := map[string]shape{}
	for _, field := range reflect.VisibleFields(t) {
		tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name := cmp.Or(tagged, field.Name); field.IsExported() && name != "-" {
			property := d.refer(field.Type)
			property.Default = zeroOf(field)[name]
			properties[name] = property
		}
	}
	return properties
}

// zeroOf returns the members that a field gives an object when it has its zero value.
func zeroOf(field reflect.StructField) (members map[string]json.RawMessage) {
	defer func() { _ = recover() }() // a type's own marshaller need not expect a value that the program never sends
	alone := reflect.StructOf([]reflect.StructField{{Name: field.Name, Type: field.Type, Tag: field.Tag}})
	text, _ := json.Marshal(reflect.New(alone).Interface())
	_ = json.Unmarshal(text, &members) // such a field has no default
	return members
}
