package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// WithoutDefaults returns the arguments less each member, at any depth, that only has its default.
// It reports false if there is none. The result is for comparing, and may not fit the schema.
func (s *Schema) WithoutDefaults(a Arguments) (Arguments, bool) {
	if s == nil {
		return a, false
	}
	v, err := s.compiled()
	if err != nil || !v.mayHaveDefaults {
		return a, false
	}
	root := a.object()
	finder := defaultFinder{digests: map[*jsonschema.Schema][16]byte{}, isDefault: map[*jsontree.Value]bool{}}
	walkWithSchemas(v.Schema, &root, finder.visit)
	bare, changed := finder.strip(&root)
	if !changed {
		return a, false
	}
	return Arguments{Digest: bare.Digest(), root: bare}, true
}

type defaultFinder struct {
	digests map[*jsonschema.Schema][16]byte // of each property's default
	// isDefault is true for a member that equals every default given for it. So the tag of a union stays,
	// since each alternative has its own.
	isDefault map[*jsontree.Value]bool
}

func (f defaultFinder) visit(object *jsonschema.Schema, v *jsontree.Value) bool {
	if v.Kind != '{' {
		return true
	}
	for i := range v.Children {
		member := &v.Children[i]
		property := object.Properties[member.Name]
		switch {
		case property == nil:
		case property.Default != nil:
			f.note(member, member.Digest() == f.digestOfDefault(property))
		case slices.Contains(object.Required, member.Name): // a strict model must give it, and says null for nothing
			f.note(member, member.Kind == 'n')
		}
	}
	return true
}

func (f defaultFinder) note(member *jsontree.Value, isDefault bool) {
	soFar, seen := f.isDefault[member]
	f.isDefault[member] = isDefault && (soFar || !seen)
}

func (f defaultFinder) digestOfDefault(property *jsonschema.Schema) [16]byte {
	digest, known := f.digests[property]
	if !known {
		value := fromValidator(*property.Default)
		digest = value.Digest()
		f.digests[property] = digest
	}
	return digest
}

// strip returns a value without the members that were found, and whether it had any.
func (f defaultFinder) strip(v *jsontree.Value) (bare jsontree.Value, changed bool) {
	bare = *v
	bare.Children = make([]jsontree.Value, 0, len(v.Children))
	for i := range v.Children {
		if f.isDefault[&v.Children[i]] {
			changed = true
			continue
		}
		child, childChanged := f.strip(&v.Children[i])
		bare.Children = append(bare.Children, child)
		changed = changed || childChanged
	}
	return bare, changed
}
