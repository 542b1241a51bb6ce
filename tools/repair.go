package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxRepairRounds is how often a repair may uncover another, as with a string inside a string's object.
const maxRepairRounds = 4

// maxRepairNotes bounds the record of one call's repairs.
const maxRepairNotes = 20

// fix replaces a value that the schema rejected. A replacement with no kind drops it.
type fix struct {
	target      *value
	replacement value
}

// repair returns the arguments as the schema accepts them, or else the faults that no repair cures.
func (s *schema) repair(a Arguments) (Arguments, []string) {
	v, err := s.compiled()
	if err != nil {
		return a, nil
	}
	if len(v.originals) > 0 {
		a = a.renamed(v.originals)
	}
	for round := 0; ; round++ {
		root := a.root
		faults := s.faults(v, &root)
		if len(faults) == 0 {
			return a.withPlainIntegers(v.Schema), nil
		}
		if round == maxRepairRounds || !slices.ContainsFunc(faults, fault.curable) {
			return a, describeFaults(faults)
		}
		// Other copies of the arguments share their tree, so the fixes go to a copy of it.
		repaired := root.fixed(fixesOf(faults))
		if repaired, err = parse(string(repaired.json())); err != nil {
			return a, []string{"the arguments are " + err.Error()}
		}
		a = a.holding(repaired)
		a.Repairs = noteRepairs(a.Repairs, faults)
	}
}

func fixesOf(faults []fault) map[*value]value {
	fixes := make(map[*value]value)
	for _, f := range faults {
		if f.curable() {
			fixes[f.fix.target] = f.fix.replacement
		}
	}
	return fixes
}

func (v *value) fixed(fixes map[*value]value) value {
	if replacement, ok := fixes[v]; ok {
		return replacement.named(v.name)
	}
	result := *v
	result.kids = slices.Clone(v.kids)
	for i := range v.kids {
		result.kids[i] = v.kids[i].fixed(fixes)
	}
	return result
}

func noteRepairs(notes []string, faults []fault) []string {
	notes = slices.Clip(notes)
	for _, f := range faults {
		switch {
		case !f.curable() || len(notes) > maxRepairNotes:
		case len(notes) == maxRepairNotes:
			notes = append(notes, "and more")
		case f.fix.replacement.kind == 0:
			notes = append(notes, fmt.Sprintf("dropped %s, which was null", fieldName(f.path)))
		default:
			notes = append(notes, fmt.Sprintf("read %s out of a string", fieldName(f.path)))
		}
	}
	return slices.Compact(notes)
}

// renamed gives arguments that a provider was shown under another name their own again.
func (a Arguments) renamed(originals map[string]string) Arguments {
	root, notes := a.root, slices.Clip(a.Repairs)
	for i, member := range a.root.kids {
		if original, ok := originals[member.name]; ok && !root.has(original) {
			root.kids = slices.Clone(root.kids)
			root.kids[i].name = original
			notes = append(notes, fmt.Sprintf("took %q for %q", member.name, original))
		}
	}
	if len(notes) == len(a.Repairs) {
		return a
	}
	a.Repairs = notes
	return a.holding(root)
}

// unwrapped returns the fix for a string that holds, as JSON, a value of the kind that was wanted.
func unwrapped(got *value, rejection jsonschema.ErrorKind) *fix {
	if got.kind != '"' {
		return nil
	}
	inner, err := parse(got.text)
	if err != nil || inner.kind == '"' || inner.kind == 'n' {
		return nil
	}
	if _, huge := inner.intractable(); huge {
		return nil
	}
	equal := func(wanted any) bool { v := fromNative(wanted); return v.digest() == inner.digest() }
	var fits bool
	switch k := rejection.(type) {
	case *kind.Type:
		fits = slices.ContainsFunc(k.Want, inner.is)
	case *kind.Enum:
		fits = slices.ContainsFunc(k.Want, equal)
	case *kind.Const:
		fits = equal(k.Want)
	}
	if !fits {
		return nil
	}
	return &fix{got, inner}
}

// is reports whether the value has a type of JSON Schema.
func (v value) is(schemaType string) bool {
	switch v.kind {
	case '0':
		return schemaType == "number" || schemaType == "integer" && readDecimal(v.text).exponent >= 0
	case 't', 'f':
		return schemaType == "boolean"
	case '{':
		return schemaType == "object"
	case '[':
		return schemaType == "array"
	case '"':
		return schemaType == "string"
	default:
		return schemaType == "null"
	}
}

// isProperty reports whether a schema is that of a named property. Only there does null mean
// "unset"; in a list or a free map it may mean something, and is never dropped.
func isProperty(location string) bool {
	parent := location[:max(strings.LastIndexByte(location, '/'), 0)]
	return strings.HasSuffix(parent, "/properties")
}
