package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/errors"
)

// The validator keeps some 300 bytes for each rejection, and never stops early. So in a large value, this file
// takes over its loops over items and members, and ends each once it has seen enough. The verdict is the same.
const (
	// largeValue is the number of values past which that is done.
	largeValue = 1000
	// maxRejections ends one loop. It is far more than a message can name, since each repair needs its rejection.
	maxRejections = 50_000
)

func (s *Schema) compileForLarge() *jsonschema.Schema {
	v, _ := s.compile() // it has compiled before
	takeOverLoops(v.Schema, map[*jsonschema.Schema]bool{})
	return v.Schema
}

func takeOverLoops(s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	for _, part := range partsOf(s) {
		takeOverLoops(part, seen)
	}
	if s.Items2020 != nil {
		s.Extensions = append(s.Extensions, itemLoop{schema: s.Items2020, first: len(s.PrefixItems)})
		s.Items2020 = nil
	}
	// Without items, the validator would apply additionalItems to all of them.
	if items, ok := s.Items.(*jsonschema.Schema); ok && s.AdditionalItems == nil {
		s.Extensions = append(s.Extensions, itemLoop{schema: items})
		s.Items = nil
	}
	if others, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(s.PatternProperties) == 0 {
		s.Extensions = append(s.Extensions, memberLoop{schema: others, declared: s.Properties})
		s.AdditionalProperties = nil
	}
}

// partsOf returns the schemas inside a schema, some of which are nil.
func partsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	items, _ := s.Items.(*jsonschema.Schema)
	tuple, _ := s.Items.([]*jsonschema.Schema)
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	parts := []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, items, s.Items2020, s.Contains, others,
		s.UnevaluatedItems, s.UnevaluatedProperties,
	}
	parts = slices.Concat(parts, s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, tuple)
	parts = slices.AppendSeq(parts, maps.Values(s.Properties))
	parts = slices.AppendSeq(parts, maps.Values(s.PatternProperties))
	return slices.AppendSeq(parts, maps.Values(s.DependentSchemas))
}

// itemLoop does the work of the keyword items.
type itemLoop struct {
	schema *jsonschema.Schema
	first  int
}

func (l itemLoop) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	for i, rejections := l.first, 0; i < len(items) && rejections < maxRejections; i++ {
		rejections += validateChild(ctx, l.schema, items[i], strconv.Itoa(i))
	}
}

// memberLoop does the work of the keyword additionalProperties.
type memberLoop struct {
	schema   *jsonschema.Schema
	declared map[string]*jsonschema.Schema
}

func (l memberLoop) Validate(ctx *jsonschema.ValidatorContext, value any) {
	members, _ := value.(map[string]any)
	rejections := 0
	for name, member := range members {
		if l.declared[name] == nil && rejections < maxRejections {
			rejections += validateChild(ctx, l.schema, member, name)
		}
	}
}

// validateChild returns how many rejections it has added.
func validateChild(ctx *jsonschema.ValidatorContext, s *jsonschema.Schema, child any, step string) int {
	rejection, rejected := errors.AsType[*jsonschema.ValidationError](ctx.Validate(s, child, []string{step}))
	if !rejected {
		return 0
	}
	ctx.AddErr(rejection)
	return countRejections(rejection)
}

func countRejections(rejection *jsonschema.ValidationError) int {
	count := 1
	for _, cause := range rejection.Causes {
		count += countRejections(cause)
	}
	return count
}
