package openapi

import "slices"

// merged returns a schema with its $ref and allOf folded in, one level deep. Where two parts set
// one keyword, the later stands: each is a condition of the whole, so this can only loosen it.
func (c *converter) merged(schema *node) (*node, error) {
	if !schema.has("$ref") && !schema.has("allOf") && !schema.has("oneOf") {
		return schema, c.spend(1)
	}
	whole := object()
	return whole, c.fold(whole, schema, map[*node]bool{})
}

func (c *converter) fold(whole, part *node, folded map[*node]bool) error {
	if folded[part] {
		return nil
	}
	folded[part] = true
	if err := c.spend(1 + len(part.get("properties").keys())/8); err != nil {
		return err
	}
	bases := part.get("allOf").elements()
	if part.get("$ref").is('"') {
		target, err := c.doc.follow(part)
		if err != nil {
			return err
		}
		bases = append([]*node{target}, bases...)
	}
	for _, base := range bases {
		if err := c.fold(whole, base, folded); err != nil {
			return err
		}
	}
	for keyword, value := range part.members() {
		foldKeyword(whole, keyword, value)
	}
	return nil
}

func foldKeyword(whole *node, keyword string, value *node) {
	switch earlier := whole.get(keyword); keyword {
	case "$ref", "allOf":
	case "oneOf":
		// Real branches overlap, and then oneOf refuses what the API accepts.
		whole.set("anyOf", value)
	case "required":
		whole.set(keyword, list(slices.Concat(earlier.elements(), value.elements())...))
	case "items":
		whole.set(keyword, both(earlier, value))
	case "properties":
		properties := object()
		for _, part := range []*node{earlier, value} {
			for name, schema := range part.members() {
				properties.set(name, both(properties.get(name), schema))
			}
		}
		whole.set(keyword, properties)
	default:
		whole.set(keyword, value)
	}
}

func both(a, b *node) *node {
	if a == nil {
		return b
	}
	return object().set("allOf", list(a, b))
}

// identity returns the schema that a $ref, or an allOf of one, merely wraps, and the name it goes by.
func (c *converter) identity(schema *node) (target *node, ref string) {
	for range maxHops {
		if parts := schema.get("allOf").elements(); len(parts) == 1 && !schema.has("properties") {
			schema = parts[0]
			continue
		}
		if !schema.get("$ref").is('"') || schema.has("properties") {
			break
		}
		next, err := c.doc.follow(schema)
		if err != nil {
			break // merged reports it
		}
		schema, ref = next, schema.get("$ref").text
	}
	return schema, ref
}
