package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// The validator keeps some 300 bytes for each rejection, and never stops early. So in a large value, this file
// takes over its loops over items and members, and ends each once it has seen enough. The verdict is the same.
const (
	// largeValue is the number of values past which that is done.
	largeValue = 1000
	// maxRejections ends one loop. It is far more than a message can name, since each repair needs its rejection.
	maxRejections = 50_000
	// maxInAllLoops is shared out among a schema's loops, since each alternative of an anyOf keeps its own rejections.
	maxInAllLoops = jsontree.MaxValues
	// maxTriesInOtherLoops bounds the rarer loops, such as that of contains, where each try may be a rejection.
	maxTriesInOtherLoops = jsontree.MaxValues
)

// largeSchema is a schema whose loops have been taken over.
type largeSchema struct {
	*jsonschema.Schema
	// original has its loops still, and inOtherLoops is those of its parts that are tried in the ones that stay.
	original     *jsonschema.Schema
	inOtherLoops schemaSet
}

func (s *Schema) compileForLarge() *largeSchema {
	original, _ := s.compiled()
	copied, _ := s.compile() // it has compiled before
	parts := withParts(copied.Schema)
	most := min(maxRejections, 1+maxInAllLoops/max(1, countLoops(parts)))
	for part := range parts {
		takeOverLoops(part, most)
	}
	var looped []*jsonschema.Schema
	for part := range withParts(original.Schema) {
		looped = append(looped, otherLoopsOf(part)...)
	}
	return &largeSchema{Schema: copied.Schema, original: original.Schema, inOtherLoops: withParts(looped...)}
}

// isTooCostly reports whether the loops that stay with the validator could collect too many rejections.
func (l *largeSchema) isTooCostly(root *jsontree.Value) bool {
	if len(l.inOtherLoops) == 0 {
		return false
	}
	tries := 0
	return !walkWithSchemas(l.original, root, func(s *jsonschema.Schema, _ *jsontree.Value) bool {
		if l.inOtherLoops[s] {
			tries++
		}
		return tries <= maxTriesInOtherLoops
	})
}

// otherLoopsOf returns the schemas of the loops that takeOverLoops leaves alone, some of which are nil.
func otherLoopsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	moreItems, _ := s.AdditionalItems.(*jsonschema.Schema)
	looped := []*jsonschema.Schema{s.Contains, s.UnevaluatedItems, s.UnevaluatedProperties, s.PropertyNames, moreItems}
	if others, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(s.PatternProperties) > 0 {
		looped = append(looped, others)
	}
	return slices.AppendSeq(looped, maps.Values(s.PatternProperties))
}

func countLoops(parts schemaSet) (loops int) {
	for s := range parts {
		_, checksOthers := s.AdditionalProperties.(*jsonschema.Schema)
		if s.Items2020 != nil || s.Items != nil || checksOthers {
			loops++
		}
	}
	return loops
}

// takeOverLoops has each loop end once it has the most rejections.
func takeOverLoops(s *jsonschema.Schema, most int) {
	if s.Items2020 != nil {
		s.Extensions = append(s.Extensions, itemLoop{schema: s.Items2020, first: len(s.PrefixItems), most: most})
		s.Items2020 = nil
	}
	// Without items, the validator would apply additionalItems to all of them.
	if items, ok := s.Items.(*jsonschema.Schema); ok && s.AdditionalItems == nil {
		s.Extensions = append(s.Extensions, itemLoop{schema: items, most: most})
		s.Items = nil
	}
	if others, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(s.PatternProperties) == 0 {
		s.Extensions = append(s.Extensions, memberLoop{schema: others, declared: s.Properties, most: most})
		s.AdditionalProperties = nil
	}
}

type schemaSet map[*jsonschema.Schema]bool

// withParts returns some schemas and all those inside them. It skips nil.
func withParts(todo ...*jsonschema.Schema) schemaSet {
	found := schemaSet{}
	for i := 0; i < len(todo); i++ {
		if s := todo[i]; s != nil && !found[s] {
			found[s] = true
			todo = append(todo, partsOf(s)...)
		}
	}
	return found
}

// partsOf returns the schemas inside a schema, some of which are nil.
func partsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	items, _ := s.Items.(*jsonschema.Schema)
	tuple, _ := s.Items.([]*jsonschema.Schema)
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	moreItems, _ := s.AdditionalItems.(*jsonschema.Schema)
	parts := []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, items, s.Items2020, s.Contains, others,
		s.UnevaluatedItems, s.UnevaluatedProperties, s.PropertyNames, moreItems,
	}
	parts = slices.Concat(parts, s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, tuple)
	parts = slices.AppendSeq(parts, maps.Values(s.Properties))
	parts = slices.AppendSeq(parts, maps.Values(s.PatternProperties))
	return slices.AppendSeq(parts, maps.Values(s.DependentSchemas))
}

// itemLoop does the work of the keyword items.
type itemLoop struct {
	schema      *jsonschema.Schema
	first, most int
}

func (l itemLoop) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	for i, rejections := l.first, 0; i < len(items) && rejections < l.most; i++ {
		rejections += validateChild(ctx, l.schema, items[i], strconv.Itoa(i))
	}
}

// memberLoop does the work of the keyword additionalProperties.
type memberLoop struct {
	schema   *jsonschema.Schema
	declared map[string]*jsonschema.Schema
	most     int
}

func (l memberLoop) Validate(ctx *jsonschema.ValidatorContext, value any) {
	members, _ := value.(map[string]any)
	rejections := 0
	for name, member := range members {
		if l.declared[name] == nil && rejections < l.most {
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
