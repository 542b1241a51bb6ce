package schema

import (
	"cmp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// defaultsName is the entry of $defs in which a program that wants nothing checked may still state its defaults.
const defaultsName = "toolgate-defaults"

// WithoutDefaults returns the arguments less each member, at any depth, that only has its default.
// It reports false if there is none. The result is for comparing, and may not fit the schema.
//
// A member goes only if the schema leaves no doubt of its value, so different arguments stay different.
func (s *Schema) WithoutDefaults(a Arguments) (Arguments, bool) {
	if s == nil {
		return a, false
	}
	v, err := s.compiled()
	if err != nil || v.defaults == nil {
		return a, false
	}
	root := a.object()
	remover := defaultRemover{stepsLeft: baseSteps + stepsPerValue*root.Count(), stated: map[*any]statedValue{}}
	bare, changed := remover.strip(root, remover.alternatives(v.defaults))
	if !changed || remover.stepsLeft < 0 {
		return a, false
	}
	return Arguments{Digest: bare.Digest(), root: bare}, true
}

// A defaultRemover goes through a value beside all the schemas that may describe each part of it.
type defaultRemover struct {
	stepsLeft int
	stated    map[*any]statedValue // the defaults and constants that it has met
}

type statedValue struct {
	digest [16]byte
	size   int // as JSON
}

// alternatives returns some schemas with all that they refer to or are made of, each once.
// It leaves out those that only point to others. If one is nil, the value may be anything, and it returns none.
func (r *defaultRemover) alternatives(schemas ...*jsonschema.Schema) []*jsonschema.Schema {
	if slices.Contains(schemas, nil) {
		return nil
	}
	var all []*jsonschema.Schema
	for i := 0; i < len(schemas) && r.stepsLeft >= 0; i++ {
		r.stepsLeft -= 1 + len(all)/8
		if s := schemas[i]; !slices.Contains(all, s) {
			all = append(all, s)
			schemas = append(schemas, madeOf(s)...)
		}
	}
	return slices.DeleteFunc(all, onlyPoints)
}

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
func (r *defaultRemover) strip(v jsontree.Value, schemas []*jsonschema.Schema) (_ jsontree.Value, changed bool) {
	r.stepsLeft -= len(schemas)
	switch {
	case len(schemas) == 0 || r.stepsLeft < 0:
	case v.Kind == '[':
		return r.stripItems(v, schemas)
	case v.Kind == '{':
		return r.stripMembers(v, schemas)
	}
	return v, false
}

func (r *defaultRemover) stripItems(list jsontree.Value, schemas []*jsonschema.Schema) (_ jsontree.Value, changed bool) {
	list.Children = slices.Clone(list.Children)
	for i, item := range list.Children {
		if item.IsContainer() && r.stepsLeft >= 0 {
			r.stepsLeft -= len(schemas)
			var itemChanged bool
			list.Children[i], itemChanged = r.strip(item, r.alternatives(schemasOfItem(schemas, i)...))
			changed = changed || itemChanged
		}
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

func (r *defaultRemover) stripMembers(object jsontree.Value, schemas []*jsonschema.Schema) (_ jsontree.Value, changed bool) {
	objects := slices.DeleteFunc(slices.Clone(schemas), func(s *jsonschema.Schema) bool { return !allows(s, "object") })
	fitting := slices.DeleteFunc(slices.Clone(objects), func(s *jsonschema.Schema) bool { return r.rulesOut(s, object) })
	kept := make([]jsontree.Value, 0, len(object.Children))
	for _, member := range object.Children {
		if r.stepsLeft < 0 {
			break
		}
		bare, memberChanged := member, false
		if member.IsContainer() {
			bare, memberChanged = r.strip(member, r.alternatives(schemasOfMember(fitting, member.Name)...))
		}
		judges := fitting
		if slices.ContainsFunc(fitting, func(s *jsonschema.Schema) bool { return tagOf(s, member.Name) != nil }) {
			judges = objects // it is what ruled the others out
		}
		if r.isDefault(judges, member) || memberChanged && r.isDefault(judges, bare) {
			changed = true
			continue
		}
		kept = append(kept, bare)
		changed = changed || memberChanged
	}
	object.Children = kept
	return object, changed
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

// isDefault requires all of an object's schemas to agree, since the member may be what tells them apart.
func (r *defaultRemover) isDefault(objects []*jsonschema.Schema, member jsontree.Value) bool {
	disagrees := func(object *jsonschema.Schema) bool {
		switch property := object.Properties[member.Name]; {
		case property == nil:
			return true
		case property.Default != nil:
			return !r.equal(member, property.Default)
		}
		// A strict model must give every member, and says null for nothing.
		return member.Kind != 'n' || !slices.Contains(object.Required, member.Name)
	}
	return len(objects) > 0 && !slices.ContainsFunc(objects, disagrees)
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
