package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
)

func TestTheSchemaForLargeValuesGivesTheSameVerdicts(t *testing.T) {
	wrappers := []string{
		`%s`, `{"not":%s}`, `{"oneOf":[%s,{"type":"array"}]}`, `{"if":%s,"then":{"type":"object"}}`,
		`{"allOf":[%s],"unevaluatedItems":false,"unevaluatedProperties":false}`,
		`{"$schema":"http://json-schema.org/draft-07/schema#","allOf":[%s]}`,
		`{"prefixItems":[true],"items":%s}`, `{"properties":{"b":true},"additionalProperties":%s}`,
	}
	r, verdicts := rand.New(rand.NewPCG(5, 6)), map[bool]int{}
	for range 3000 {
		text, value := randomCase(r, 0)
		text, value = fmt.Sprintf(oneOf(r, wrappers...), text), fmt.Sprintf(oneOf(r, `%s`, `[0,%s]`, `{"a":%s,"b":0}`), value)
		s := New(jsontext.Value(text), Options{})
		v, err := s.compiled()
		if err != nil { // a keyword came twice, or has a bound that it can't take
			continue
		}
		root, _ := jsontree.Parse(value)
		valid := v.Validate(forValidator(&root)) == nil
		if err := s.forLarge().Validate(forValidator(&root)); valid != (err == nil) {
			t.Fatalf("%s under %s: valid is %v, but as a large value: %v", value, text, valid, err)
		}
		verdicts[valid]++
	}
	if verdicts[true] < 300 || verdicts[false] < 300 {
		t.Errorf("too few cases of one kind: %v", verdicts)
	}
}

func TestALargeValueHasABoundedNumberOfRejections(t *testing.T) {
	s := New(jsontext.Value(`{"items":{"items":{"type":"string"}}}`), Options{})
	row := "[" + strings.Repeat("0,", 999) + "0]"
	root, _ := jsontree.Parse("[" + strings.Repeat(row+",", 299) + row + "]")
	rejection, rejected := errors.AsType[*jsonschema.ValidationError](s.forLarge().Validate(forValidator(&root)))
	if !rejected {
		t.Fatal("numbers were taken for strings")
	}
	if n := countRejections(rejection); n > 2*maxRejections {
		t.Errorf("%d rejections were kept", n)
	}
}

func TestRareLoopsRefuseOnlyWhatCouldHaveTooManyRejections(t *testing.T) {
	s := New(jsontext.Value(`{"contains":{"anyOf":[{"type":"string"},{"type":"null"},{"type":"boolean"}]}}`), Options{})
	for items, want := range map[int]bool{200_000: false, 300_000: true} {
		root, _ := jsontree.Parse("[" + strings.Repeat("0,", items) + "null]")
		if got := s.forLarge().isTooCostly(&root); got != want {
			t.Errorf("%d items: too costly is %v", items, got)
		}
	}
}

func TestManyAlternativesShareTheirRejections(t *testing.T) {
	s := New(jsontext.Value(`{"anyOf":[`+strings.Repeat(`{"items":{"type":"string"}},`, 39)+`{"items":false}]}`), Options{})
	root, _ := jsontree.Parse("[" + strings.Repeat("0,", maxRejections) + "0]")
	rejection, rejected := errors.AsType[*jsonschema.ValidationError](s.forLarge().Validate(forValidator(&root)))
	if !rejected || countRejections(rejection) > maxInAllLoops*11/10 {
		t.Errorf("rejected is %v, and too many rejections may have been kept", rejected)
	}
}

func TestNamesAndFurtherItemsCountAsRareLoops(t *testing.T) {
	const alternatives = `{"anyOf":[{"const":"a"},{"const":"b"},{"const":"c"},{"const":"d"}]}`
	names := make([]string, 250_000)
	for i := range names {
		names[i] = fmt.Sprintf(`"%d":0`, i)
	}
	for text, value := range map[string]string{
		`{"propertyNames":` + alternatives + `}`: "{" + strings.Join(names, ",") + "}",
		`{"$schema":"http://json-schema.org/draft-07/schema#","items":[true],"additionalItems":` + alternatives + `}`: "[" +
			strings.Repeat("0,", len(names)) + "0]",
	} {
		root, _ := jsontree.Parse(value)
		if !New(jsontext.Value(text), Options{}).forLarge().isTooCostly(&root) {
			t.Errorf("%s may collect over a million rejections", text)
		}
	}
}
