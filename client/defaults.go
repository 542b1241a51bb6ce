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

// defaults is a JSON Schema that checks nothing, since its "if" has no "then". It tells the gateway each field's
// zero value, so that a call still meets its twins after its struct has gained a field.
type defaults struct {
	If   shape            `json:"if"`
	Defs map[string]shape `json:"$defs"`

	names map[reflect.Type]string // in Defs
}

func defaultsOf(t reflect.Type) *defaults {
	d := &defaults{Defs: map[string]shape{}, names: map[reflect.Type]string{}}
	d.If = d.refer(t)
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
	var zeros map[string]json.RawMessage
	zero, _ := json.Marshal(reflect.New(t).Interface())
	if json.Unmarshal(zero, &zeros) != nil { // it is written as something else, as a time is
		return nil
	}
	properties := map[string]shape{}
	for _, field := range reflect.VisibleFields(t) {
		tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name := cmp.Or(tagged, field.Name); field.IsExported() && name != "-" {
			property := d.refer(field.Type)
			property.Default = zeros[name]
			properties[name] = property
		}
	}
	return properties
}
