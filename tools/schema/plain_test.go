package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// acceptedQuickly fails if the quick path accepts a value that the full validator rejects.
func acceptedQuickly(t *testing.T, schema, value string) bool {
	root, err := jsontree.Parse(value)
	if err != nil || schema == "" {
		return false
	}
	v, err := New(jsontext.Value(schema), Options{}).compiled()
	if _, huge := pathTo(&root, isHugeNumber); err != nil || huge || !v.plain.accepts(&root) {
		return false
	}
	if err := v.Validate(forValidator(&root)); err != nil {
		t.Fatalf("%s was accepted under %s: %v", value, schema, err)
	}
	return true
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// randomCase returns a schema, and a value that is often of its type.
func randomCase(r *rand.Rand, depth int) (schema, value string) {
	kind := oneOf(r, "object", "array", "string", "integer", "number", "boolean")
	keywords := []string{`"type":"` + kind + `"`}
	switch {
	case kind == "object" && depth < 3:
		a, aValue := randomCase(r, depth+1)
		b, bValue := randomCase(r, depth+1)
		keywords = append(keywords, `"properties":{"a":`+a+`,"b":`+b+`}`)
		value = `{"a":` + aValue + oneOf(r, "", `,"b":`+bValue, `,"c":1`) + `}`
	case kind == "array" && depth < 3:
		items, item := randomCase(r, depth+1)
		keywords = append(keywords, `"items":`+items)
		value = oneOf(r, "[]", "["+item+"]", "["+item+","+item+",null]")
	case kind == "string":
		value = oneOf(r, `""`, `"a"`, `"éé"`, `"\ud83d\ude00"`, `"abc"`)
	case kind == "boolean":
		value = oneOf(r, "true", "false", "null")
	default:
		value = oneOf(r, "0", "-0", "1", "2", "-3", "1.5", "2.0", "1e1", "9223372036854775808", `"1"`)
	}
	for range r.IntN(3) {
		bound := oneOf(r, "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "exclusiveMinimum")
		keywords = append(keywords, oneOf(r, fmt.Sprintf(`"%s":%s`, bound, oneOf(r, "0", "1", "2", "1.5")),
			`"required":["b"]`, `"additionalProperties":`+oneOf(r, "false", "true", `{"type":"string"}`),
			`"enum":`+oneOf(r, `["a",1]`, `[1]`), `"title":"t"`, `"nullable":true`, `"uniqueItems":true`))
	}
	return "{" + strings.Join(keywords, ",") + "}", value
}

func TestTheQuickPathAcceptsOnlyWhatIsValid(t *testing.T) {
	r, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		schema, value := randomCase(r, 0)
		if acceptedQuickly(t, schema, value) {
			accepted++
		}
	}
	if accepted < 300 {
		t.Errorf("only %d of 3,000 values took the quick path", accepted)
	}
}

func FuzzPlainSchema(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		schema, value := randomCase(r, 0)
		f.Add(schema, value)
	}
	f.Fuzz(func(t *testing.T, schema, value string) { acceptedQuickly(t, schema, value) })
}
