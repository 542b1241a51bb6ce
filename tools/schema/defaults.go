package schema

import (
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
	remover := defaultRemover{stepsLeft: baseSteps + stepsPerValue*root.Count(), digests: map[*any][16]byte{}}
	bare, changed := remover.strip(root, remover.alternatives(v.defaults))
	if !changed || remover.stepsLeft < 0 {
		return a, false
	}
	return Arguments{Digest: bare.Digest(), root: bare}, true
}

// A defaultRemover goes through a value beside all the schemas that may describe each part of it.
type defaultRemover struct {
	stepsLeft int
	digests   map[*any][16]byte // of the defaults and constants that it has met
}

// alternatives returns some schemas with all that they refer to or are made of, each once. Any may be nil.
func (r *defaultRemover) alternatives(schemas ...*jsonschema.Schema) (all []*jsonschema.Schema) {
	for i := 0; i < len(schemas) && r.stepsLeft >= 0; i++ {
		r.stepsLeft -= 1 + len(all)/8
		if s := schemas[i]; s != nil && !slices.Contains(all, s) {
			all = append(all, s)
			schemas = slices.Concat(schemas, []*jsonschema.Schema{s.Ref}, s.AllOf, s.AnyOf, s.OneOf)
		}
	}
	return all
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
	var ofItems []*jsonschema.Schema
	for _, s := range schemas {
		each, _ := s.Items.(*jsonschema.Schema)
		ofItems = append(ofItems, each, s.Items2020)
	}
	ofItems = r.alternatives(ofItems...)
	list.Children = slices.Clone(list.Children)
	for i, item := range list.Children {
		var itemChanged bool
		list.Children[i], itemChanged = r.strip(item, ofItems)
		changed = changed || itemChanged
	}
	return list, changed
}

func (r *defaultRemover) stripMembers(object jsontree.Value, schemas []*jsonschema.Schema) (_ jsontree.Value, changed bool) {
	schemas = slices.DeleteFunc(slices.Clone(schemas), func(s *jsonschema.Schema) bool { return !r.mayDescribe(s, object) })
	kept := make([]jsontree.Value, 0, len(object.Children))
	for _, member := range object.Children {
		bare, memberChanged := member, false
		if member.IsContainer() {
			bare, memberChanged = r.strip(member, r.alternatives(schemasOfMember(schemas, member.Name)...))
		}
		if r.isDefault(schemas, member) || memberChanged && r.isDefault(schemas, bare) {
			changed = true
			continue
		}
		kept = append(kept, bare)
		changed = changed || memberChanged
	}
	object.Children = kept
	return object, changed
}

// mayDescribe reports whether a schema speaks of an object's members, and is not for another tag of a union.
func (r *defaultRemover) mayDescribe(s *jsonschema.Schema, object jsontree.Value) bool {
	r.stepsLeft -= len(object.Children)
	hasOtherTag := func(member jsontree.Value) bool {
		property := s.Properties[member.Name]
		return property != nil && property.Const != nil && !r.equal(member, property.Const)
	}
	_, isMap := s.AdditionalProperties.(*jsonschema.Schema)
	return (len(s.Properties) > 0 || isMap) && r.stepsLeft >= 0 && !slices.ContainsFunc(object.Children, hasOtherTag)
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
		case property == nil || property.Const != nil:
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
	digest, known := r.digests[inSchema]
	if !known {
		wanted := fromValidator(*inSchema)
		digest = wanted.Digest()
		r.digests[inSchema] = digest
	}
	r.stepsLeft -= v.Count() / 8
	return v.Digest() == digest
}
