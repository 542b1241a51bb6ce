package openapi

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools/httptool"
)

// bodyArgument holds a body whose fields can't be arguments of their own.
const bodyArgument = "body"

// arguments lays an operation's inputs out as one object.
type arguments struct {
	doc        *document
	parameters []parameter
	body       *body // or nil
	// whole is the body's schema with its parts merged.
	whole *node
}

// layOut decides whether the body's fields are arguments, and gives every argument its own name.
func (a *arguments) layOut() error {
	taken := map[string]bool{}
	if a.body != nil {
		c := newConverter(a.doc, 0)
		var err error
		if a.whole, err = c.merged(a.body.schema); err != nil {
			return err
		}
		if err := a.body.settleFields(c, a.whole); err != nil {
			return err
		}
		if a.body.Encoding == httptool.Text || !c.isRecord(a.whole) {
			a.body.Argument, taken[bodyArgument] = bodyArgument, true
		}
		for name, schema := range a.whole.get("properties").members() {
			field, _ := c.merged(schema) // converting it reports any fault
			taken[name] = taken[name] || a.body.Argument == "" && !field.get("readOnly").is('t')
		}
	}
	a.nameParameters(taken)
	return nil
}

// mayBeEmpty reports whether the body is a JSON object of arguments that needs none of them.
func (a *arguments) mayBeEmpty() bool {
	return a.body.Encoding == httptool.JSON && a.body.Argument == "" &&
		!slices.ContainsFunc([]string{"required", "minProperties", "anyOf"}, a.whole.has)
}

// nameParameters puts its place before the name of a parameter that clashes, as in path_id.
func (a *arguments) nameParameters(taken map[string]bool) {
	var clashing []*parameter
	for i := range a.parameters {
		if p := &a.parameters[i]; taken[p.Argument] {
			clashing = append(clashing, p)
		} else {
			taken[p.Argument] = true
		}
	}
	for _, p := range clashing {
		for taken[p.Argument] {
			p.Argument = string(p.In) + "_" + p.Argument
		}
		taken[p.Argument] = true
	}
}

// isRecord reports whether a schema is an object that names all its fields in one place.
func (c *converter) isRecord(schema *node) bool {
	properties := schema.get("properties")
	if !isObject(schema) || len(properties.keys()) == 0 && !schema.get("additionalProperties").is('f') {
		return false
	}
	for _, branch := range schema.get("anyOf").elements() {
		variant, err := c.merged(branch)
		if err != nil || slices.ContainsFunc(variant.get("properties").keys(), func(name string) bool { return !properties.has(name) }) {
			return false
		}
	}
	return true
}

// schema returns the most detailed schema that is small enough for a model. The largest arguments
// lose detail first.
func (a *arguments) schema() (jsontext.Value, error) {
	for share := targetSchema; share >= 128; share /= 2 {
		if schema, err := a.schemaWithin(share, targetSchema); !errors.Is(err, errTooLarge) {
			return schema, err
		}
	}
	return a.schemaWithin(0, maxSchema)
}

func (a *arguments) schemaWithin(share, limit int) (jsontext.Value, error) {
	c := newConverter(a.doc, share)
	properties := object()
	var required []string
	for _, p := range a.parameters {
		schema, err := c.argument(both(p.schema, object().set("description", p.description)))
		if err != nil {
			return nil, err
		}
		if properties.set(p.Argument, schema); p.required {
			required = append(required, p.Argument)
		}
	}
	fields, err := a.bodyFields(c)
	if err != nil {
		return nil, err
	}
	for name, schema := range fields.get("properties").members() {
		properties.set(name, schema)
	}
	root := typed("object").set("properties", properties)
	root.setList("required", strs(append(required, fields.get("required").strings()...)).strings())
	root.set("dependentRequired", fields.get("dependentRequired")).set("additionalProperties", fields.get("additionalProperties"))
	defs, err := c.definitions()
	if err != nil {
		return nil, err
	}
	return root.set("$defs", defs).encode(limit)
}

// bodyFields returns the schema of an object that holds just the body's arguments.
func (a *arguments) bodyFields(c *converter) (*node, error) {
	fields := object()
	if a.body != nil && a.body.Argument == "" {
		self, _ := c.identity(a.body.schema)
		c.open[self] = 0
		defer delete(c.open, self)
		err := c.addProperties(fields, a.whole, 0)
		if a.body.Optional {
			requireOnlyTogether(fields)
		}
		return fields, err
	}
	fields.set("additionalProperties", falseNode)
	if a.body == nil {
		return fields, nil
	}
	if !a.body.Optional {
		fields.setList("required", []string{bodyArgument})
	}
	if a.body.Encoding == httptool.Text {
		text := typed("string").set("description", str("The request's body, as "+a.body.MediaType+"."))
		return fields.set("properties", object().set(bodyArgument, text)), nil
	}
	schema, err := c.argument(a.body.schema)
	return fields.set("properties", object().set(bodyArgument, schema)), err
}

// requireOnlyTogether makes the required fields of an optional body so only once any field is given.
func requireOnlyTogether(fields *node) {
	required := fields.get("required")
	if required == nil {
		return
	}
	dependent := object()
	for _, name := range fields.get("properties").keys() {
		dependent.setList(name, slices.DeleteFunc(required.strings(), func(other string) bool { return other == name }))
	}
	if fields.remove("required"); len(dependent.names) > 0 {
		fields.set("dependentRequired", dependent)
	}
}
