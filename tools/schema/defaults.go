package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// defaultsName is the entry of $defs in which a program that wants nothing checked may still state its defaults.
const defaultsName = "toolgate-defaults"

// Bare is arguments less their defaults, at any depth. They are for comparing, and may not fit the schema.
type Bare struct {
	// Certain lacks each member whose value the schema leaves no doubt of, so different arguments stay different.
	// It is nil if there is no such member.
	Certain *Arguments
	// Likely also lacks those that have the default of only some of a union's alternatives, and so may be what
	// tells those apart. It is nil if there is no such member.
	Likely *Arguments
}

// WithoutDefaults takes the defaults out of arguments.
func (s *Schema) WithoutDefaults(a Arguments) (bare Bare) {
	certain := defaultRemover{}
	bare.Certain = certain.remove(s, a, nil)
	if certain.doubted {
		likely := defaultRemover{guesses: true}
		bare.Likely = likely.remove(s, a, nil)
	}
	return bare
}

// IdentityDigests returns those of the arguments, and those that they have without the defaults inside an identity's
// objects. An identity's own members stay, even if they have their defaults.
func (s *Schema) IdentityDigests(a Arguments, paths []string) [][16]byte {
	digests := a.IdentityDigests(paths)
	if !slices.ContainsFunc(paths, func(path string) bool { return memberAt(a.object(), path).IsContainer() }) {
		return digests
	}
	if bare := new(defaultRemover).remove(s, a, paths); bare != nil {
		isKnown := func(digest [16]byte) bool { return slices.Contains(digests, digest) }
		digests = append(digests, slices.DeleteFunc(bare.IdentityDigests(paths), isKnown)...)
	}
	return digests
}

// A defaultRemover goes through a value beside all the schemas that may describe each part of it.
type defaultRemover struct {
	// guesses has it remove what any alternative takes for a default. doubted means that it has kept such a member.
	guesses, doubted bool

	stepsLeft int
	stated    map[*any]statedValue // the defaults and constants that it has met
}

// remove returns nil if it changes nothing. It keeps the members at the given paths, and those that lead to them.
func (r *defaultRemover) remove(s *Schema, a Arguments, keep []string) *Arguments {
	if s == nil {
		return nil
	}
	v, err := s.compiled()
	if err != nil || v.defaults == nil {
		return nil
	}
	root := a.object()
	r.stepsLeft, r.stated = baseSteps+stepsPerValue*root.Count(), map[*any]statedValue{}
	bare, changed := r.strip(root, r.alternatives(v.defaults), keep)
	if !changed || r.stepsLeft < 0 {
		return nil
	}
	return &Arguments{Digest: bare.Digest(), root: bare}
}

type statedValue struct {
	digest [16]byte
	size   int // as JSON
}

// alternatives returns some schemas with all that they refer to or are made of, each once.
// It leaves out those that only point to others. Under a nil one the value may be anything.
func (r *defaultRemover) alternatives(schemas ...*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	for i := 0; i < len(schemas) && r.stepsLeft >= 0; i++ {
		r.stepsLeft -= 1 + len(all)/8
		if s := cmp.Or(schemas[i], anything); !slices.Contains(all, s) {
			all = append(all, s)
			schemas = append(schemas, madeOf(s)...)
		}
	}
	return slices.DeleteFunc(all, onlyPoints)
}

var anything = &jsonschema.Schema{}

func madeOf(s *jsonschema.Schema) []*jsonschema.Schema {
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	if s.Ref != nil {
		return append(parts, s.Ref)
	}
	return parts
}

func onlyPoints(s *jsonschema.Schema) bool {
	return len(s.Properties) == 0 && s.Items == nil && s.Items2020 == nil && len(madeOf(s)) > 0
}

func allows(s *jsonschema.Schema, typeName string) bool {
	return s.Types == nil || slices.Contains(s.Types.ToStrings(), typeName)
}

// strip returns a value without its defaults, and whether it had any.
func (r *defaultRemover) strip(v jsontree.Value, schemas []*jsonschema.Schema, keep []string) (_ jsontree.Value, changed bool) {
	r.stepsLeft -= len(schemas)
	switch {
	case len(schemas) == 0 || len(schemas) == 1 && schemas[0] == anything || r.stepsLeft < 0:
	case v.Kind == '[':
		return r.stripItems(v, schemas)
	case v.Kind == '{':
		return r.stripMembers(v, schemas, keep)
	}
	return v, false
}

func (r *defaultRemover) stripItems(list jsontree.Value, schemas []*jsonschema.Schema) (_ jsontree.Value, changed bool) {
	listed := 0 // how many items have a schema of their own
	for _, s := range schemas {
		listed = max(listed, len(s.PrefixItems))
	}
	ofRest := r.alternatives(schemasOfItem(schemas, listed)...)
	list.Children = slices.Clone(list.Children)
	for i, item := range list.Children {
		if !item.IsContainer() || r.stepsLeft < 0 {
			continue
		}
		ofItem := ofRest
		if i < listed {
			ofItem = r.alternatives(schemasOfItem(schemas, i)...)
		}
		var itemChanged bool
		list.Children[i], itemChanged = r.strip(item, ofItem, nil)
		changed = changed || itemChanged
	}
	return list, changed
}

func schemasOfItem(lists []*jsonschema.Schema, i int) (schemas []*jsonschema.Schema) {
	for _, list := range lists {
		each, _ := list.Items.(*jsonschema.Schema)
		switch {
		case !allows(list, "array"):
		case i < len(list.PrefixItems):
			schemas = append(schemas, list.PrefixItems[i])
		default:
			schemas = append(schemas, cmp.Or(list.Items2020, each))
		}
	}
	return schemas
}

func (r *defaultRemover) stripMembers(
	object jsontree.Value, schemas []*jsonschema.Schema, keep []string,
) (_ jsontree.Value, changed bool) {
	objects := slices.DeleteFunc(slices.Clone(schemas), func(s *jsonschema.Schema) bool { return !allows(s, "object") })
	fitting := slices.DeleteFunc(slices.Clone(objects), func(s *jsonschema.Schema) bool { return r.rulesOut(s, object) })
	kept := make([]jsontree.Value, 0, len(object.Children))
	for _, member := range object.Children {
		if r.stepsLeft < 0 {
			break
		}
		bare, memberChanged, keepInside := member, false, pathsInside(keep, member.Name)
		if member.IsContainer() {
			bare, memberChanged = r.strip(member, r.alternatives(schemasOfMember(fitting, member.Name)...), keepInside)
		}
		isDefault := func(v jsontree.Value) bool { return r.isDefault(v, objects, fitting) }
		mayGo := len(keepInside) == 0 && !slices.Contains(keep, member.Name)
		if mayGo && (isDefault(member) || memberChanged && isDefault(bare)) {
			changed = true
			continue
		}
		kept = append(kept, bare)
		changed = changed || memberChanged
	}
	object.Children = kept
	return object, changed
}

// pathsInside returns the rest of each dotted path that leads into a member.
func pathsInside(paths []string, name string) (inside []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			inside = append(inside, rest)
		}
	}
	return inside
}

// tagOf returns the one value that a schema allows for a member, or nil.
func tagOf(object *jsonschema.Schema, name string) *any {
	if property := object.Properties[name]; property != nil {
		return property.Const
	}
	return nil
}

// rulesOut reports whether a schema is for another alternative of a union, with or without that one's defaults.
func (r *defaultRemover) rulesOut(s *jsonschema.Schema, object jsontree.Value) bool {
	r.stepsLeft -= len(object.Children) * (1 + len(s.Required)/8)
	hasOtherTag := func(member jsontree.Value) bool {
		tag := tagOf(s, member.Name)
		return tag != nil && !r.equal(member, tag)
	}
	isMissing := func(name string) bool {
		property := s.Properties[name]
		if property == nil || property.Default != nil || object.Has(name) {
			return false
		}
		return !slices.ContainsFunc(r.alternatives(property), func(s *jsonschema.Schema) bool { return allows(s, "null") })
	}
	return r.stepsLeft < 0 || slices.ContainsFunc(object.Children, hasOtherTag) || slices.ContainsFunc(s.Required, isMissing)
}

func schemasOfMember(objects []*jsonschema.Schema, name string) (schemas []*jsonschema.Schema) {
	for _, object := range objects {
		property, declared := object.Properties[name]
		if !declared {
			property, _ = object.AdditionalProperties.(*jsonschema.Schema)
		}
		schemas = append(schemas, property)
	}
	return schemas
}

// isDefault requires the schemas that fit an object to agree, since the member may be what tells them apart.
// A guess needs only one of them.
func (r *defaultRemover) isDefault(member jsontree.Value, objects, fitting []*jsonschema.Schema) bool {
	agrees := func(object *jsonschema.Schema) bool { return r.isDefaultIn(object, member) }
	disagrees := func(object *jsonschema.Schema) bool { return !agrees(object) }
	isTag := func(object *jsonschema.Schema) bool { return tagOf(object, member.Name) != nil }
	switch {
	case !slices.ContainsFunc(fitting, agrees):
		return false
	case slices.ContainsFunc(fitting, isTag): // it is what ruled the others out
		return !slices.ContainsFunc(objects, disagrees)
	case len(fitting) > 1 && slices.ContainsFunc(fitting, disagrees):
		r.doubted = true
		return r.guesses
	}
	return true
}

func (r *defaultRemover) isDefaultIn(object *jsonschema.Schema, member jsontree.Value) bool {
	switch property := object.Properties[member.Name]; {
	case property == nil:
		return false
	case property.Default != nil:
		return r.equal(member, property.Default)
	}
	// A strict model must give every member, and says null for nothing.
	return member.Kind == 'n' && slices.Contains(object.Required, member.Name)
}

// equal compares a value with one in a schema, which the validator keeps as an any.
func (r *defaultRemover) equal(v jsontree.Value, inSchema *any) bool {
	if r.stepsLeft < 0 {
		return false
	}
	stated, known := r.stated[inSchema]
	if !known {
		value := fromValidator(*inSchema)
		stated = statedValue{value.Digest(), len(value.JSON())}
		r.stated[inSchema] = stated
	}
	// A value that is far longer is not worth digesting. One that is a little longer may only spell a number otherwise.
	longest := 2*stated.size + 16
	size := len(v.AppendJSON(nil, longest))
	r.stepsLeft -= size / 64
	return size <= longest && v.Digest() == stated.digest
}
