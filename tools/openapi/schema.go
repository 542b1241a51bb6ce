package openapi

import (
	"fmt"
	"path"
	"slices"
)

// converter turns OpenAPI schemas into self-contained JSON Schema 2020-12 for requests.
type converter struct {
	doc *document
	// share is the size in bytes that each argument is cut down to, and detail that of the one in hand.
	share int
	detail
	// work is how many more schemas may be visited, since $refs can multiply without end.
	work int
	// open holds the depth of each schema that is being converted.
	open map[*node]int
	// recursive lists the schemas that contain themselves, and so go in $defs.
	recursive []definition
}

type definition struct {
	name   string
	schema *node
}

func newConverter(doc *document, share int) *converter {
	return &converter{doc: doc, share: share, detail: details[0], work: maxSchema, open: map[*node]int{}}
}

func (c *converter) spend(work int) error {
	if c.work -= work; c.work < 0 {
		return errTooLarge
	}
	return nil
}

// convert returns the schema of a value at a depth: 1 for an argument, 2 for its members.
func (c *converter) convert(schema *node, depth int) (*node, error) {
	source, err := c.merged(schema)
	if err != nil {
		return nil, err
	}
	out := c.constraints(source, depth)
	self, ref := c.identity(schema)
	if _, inside := c.open[self]; inside {
		return allowNull(source, c.reference(self, ref, out)), nil
	}
	c.open[self] = depth
	defer delete(c.open, self)
	for _, add := range []func(out, source *node, depth int) error{c.addProperties, c.addItems, c.addBranches} {
		if err := add(out, source, depth); err != nil {
			return nil, err
		}
	}
	return allowNull(source, out), nil
}

func (c *converter) reference(schema *node, ref string, annotated *node) *node {
	i := slices.IndexFunc(c.recursive, func(d definition) bool { return d.schema == schema })
	if i < 0 {
		i = len(c.recursive)
		name := slug(path.Base(ref))
		if name == "" || slices.ContainsFunc(c.recursive, func(d definition) bool { return d.name == name }) {
			name = fmt.Sprintf("%s-%d", name, i)
		}
		c.recursive = append(c.recursive, definition{name, schema})
	}
	return annotated.only("description").set("$ref", str("#/$defs/"+c.recursive[i].name))
}

// definitions returns $defs, or nil if nothing recurs.
func (c *converter) definitions() (*node, error) {
	if len(c.recursive) == 0 {
		return nil, nil
	}
	defs := object()
	for i := 0; i < len(c.recursive); i++ { // converting one may find another
		if i == maxDefinitions {
			return nil, errTooLarge
		}
		schema, err := c.argument(c.recursive[i].schema)
		if err != nil {
			return nil, err
		}
		defs.set(c.recursive[i].name, schema)
	}
	return defs, nil
}

// addProperties leaves out the read-only ones, which only a reply holds.
func (c *converter) addProperties(out, source *node, depth int) error {
	if depth >= c.depth {
		return nil
	}
	properties, readOnly := object(), map[string]bool{}
	for name, schema := range source.get("properties").members() {
		whole, err := c.merged(schema)
		if readOnly[name] = whole.get("readOnly").is('t'); err == nil && !readOnly[name] {
			whole, err = c.member(schema, depth)
			properties.set(name, whole)
		}
		if err != nil {
			return err
		}
	}
	if len(properties.names) > 0 {
		out.set("properties", properties)
	}
	out.setList("required", slices.DeleteFunc(list(source.get("required").elements()...).strings(), func(name string) bool { return readOnly[name] }))
	return c.addOthers(out, source, depth)
}

// member converts the schema of a member of an object, which at depth 0 is the arguments themselves.
func (c *converter) member(schema *node, depth int) (*node, error) {
	if depth == 0 {
		return c.argument(schema)
	}
	return c.convert(schema, depth+1)
}

// addOthers says what an object may hold besides its properties.
func (c *converter) addOthers(out, source *node, depth int) error {
	const keyword = "additionalProperties"
	switch others := source.get(keyword); {
	case source.has("patternProperties"), source.has("anyOf") && others.is('f'):
	case others.is('f'):
		out.set(keyword, others)
	case len(others.keys()) > 0:
		schema, err := c.member(others, depth)
		out.set(keyword, schema)
		return err
	}
	return nil
}

func (c *converter) addItems(out, source *node, depth int) error {
	items := source.get("items")
	if !items.is('{') || source.has("prefixItems") {
		return nil
	}
	// A list costs no depth, since one of unknown items is of little use to a model.
	schema, err := c.convert(items, depth)
	out.set("items", schema)
	return err
}

func (c *converter) addBranches(out, source *node, depth int) error {
	branches := list()
	for _, branch := range source.get("anyOf").elements() {
		// A subtype inherits its base's list of subtypes, which would send a validator round for ever.
		if self, _ := c.identity(branch); c.isOpenAt(self, depth) {
			return nil
		}
		schema, err := c.convert(branch, depth)
		if err != nil {
			return err
		}
		branches.items = append(branches.items, schema)
	}
	unconstrained := func(branch *node) bool { return len(branch.names) == 0 }
	if len(branches.items) > 0 && !slices.ContainsFunc(branches.items, unconstrained) {
		out.set("anyOf", branches)
	}
	return nil
}

func (c *converter) isOpenAt(schema *node, depth int) bool {
	at, open := c.open[schema]
	return open && at == depth
}

// allowNull says in JSON Schema what OpenAPI 3.0 and Swagger say with a flag.
func allowNull(source, out *node) *node {
	if !source.get("nullable").is('t') && !source.get("x-nullable").is('t') {
		return out
	}
	if out.has("$ref") {
		return out.only("description").set("anyOf", list(out.only("$ref"), typed("null")))
	}
	if types := out.get("type").strings(); len(types) > 0 && !slices.Contains(types, "null") {
		out.setList("type", append(types, "null"))
	}
	if values := out.get("enum"); values != nil && !slices.ContainsFunc(values.items, func(v *node) bool { return v.is('n') }) {
		values.items = append(values.items, nullNode)
	}
	if branches := out.get("anyOf"); branches != nil {
		branches.items = append(branches.items, typed("null"))
	}
	return out
}
