package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// The validator tries every alternative in full and can't be interrupted. So where alternatives refer
// to their own schema, as the and/or of a filter do, its work doubles with each level of a value.
const (
	baseSteps     = 500_000
	stepsPerValue = 16
)

// cheapToValidate reports whether validating a value takes steps in proportion to its size.
func cheapToValidate(s *jsonschema.Schema, v *jsontree.Value) bool {
	return walkWithSchemas(s, v, func(*jsonschema.Schema, *jsontree.Value) bool { return true })
}

// visitor returns false to end a walk.
type visitor func(*jsonschema.Schema, *jsontree.Value) bool

// walkWithSchemas visits each part of a value with each schema that may be tried on it.
// It reports false if it ran out of steps.
func walkWithSchemas(s *jsonschema.Schema, v *jsontree.Value, visit visitor) bool {
	e := budgetedWalk{baseSteps + stepsPerValue*v.Count(), visit}
	e.visitSchema(s, v, make([]*jsonschema.Schema, 0, 16))
	return e.stepsLeft >= 0
}

// budgetedWalk is a walk with a budget of steps.
type budgetedWalk struct {
	stepsLeft int
	visit     visitor
}

// visitSchema takes a step for each schema that may be tried on the value or inside it.
// The trail holds those already being tried on this value, which the validator does not enter again.
func (e *budgetedWalk) visitSchema(s *jsonschema.Schema, v *jsontree.Value, trail []*jsonschema.Schema) {
	if s == nil || e.stepsLeft < 0 || slices.Contains(trail, s) {
		return
	}
	e.stepsLeft -= 1 + len(v.Children)/8
	if !e.visit(s, v) {
		e.stepsLeft = -1
	}
	trail = append(trail, s)
	single := []*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}
	for _, group := range [...][]*jsonschema.Schema{single, s.AllOf, s.AnyOf, s.OneOf} {
		for _, part := range group {
			e.visitSchema(part, v, trail)
		}
	}
	if s.DynamicRef != nil {
		e.visitSchema(s.DynamicRef.Ref, v, trail)
	}
	for _, dependent := range s.DependentSchemas {
		e.visitSchema(dependent, v, trail)
	}
	for i := 0; i < len(v.Children) && e.stepsLeft >= 0; i++ {
		e.visitChild(s, v, i, trail[len(trail):])
	}
}

func (e *budgetedWalk) visitChild(s *jsonschema.Schema, v *jsontree.Value, i int, trail []*jsonschema.Schema) {
	kid := &v.Children[i]
	if v.Kind == '[' {
		each, _ := s.Items.(*jsonschema.Schema)
		tuple, _ := s.Items.([]*jsonschema.Schema)
		tuple = slices.Concat(tuple, s.PrefixItems)
		if i < len(tuple) {
			each = tuple[i]
		} else if each == nil {
			each, _ = s.AdditionalItems.(*jsonschema.Schema)
		}
		for _, part := range [...]*jsonschema.Schema{each, s.Items2020, s.Contains, s.UnevaluatedItems} {
			e.visitSchema(part, kid, trail)
		}
		return
	}
	if s.PropertyNames != nil {
		e.visitSchema(s.PropertyNames, new(jsontree.String(kid.Name)), trail)
	}
	named, declared := s.Properties[kid.Name]
	if !declared {
		named, _ = s.AdditionalProperties.(*jsonschema.Schema)
		e.visitSchema(s.UnevaluatedProperties, kid, trail)
	}
	e.visitSchema(named, kid, trail)
	for pattern, part := range s.PatternProperties {
		if pattern.MatchString(kid.Name) {
			e.visitSchema(part, kid, trail)
		}
	}
}
