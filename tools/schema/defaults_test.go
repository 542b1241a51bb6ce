package schema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomModel returns an object's schema, and every value that a program could make of it with its defaults filled in.
func randomModel(random *rand.Rand) (schema string, values []string) {
	kinds := []struct {
		schema     string
		isRequired bool
		values     []string
	}{
		{`{"type":"integer"}`, true, []string{"1", "2"}},
		{`{"type":["integer","null"]}`, true, []string{"1", "null"}},
		{`{"type":"integer","default":1}`, false, []string{"1", "2"}},
		{`{"type":"integer","default":2}`, true, []string{"1", "2"}},
		{`{"const":1,"default":1}`, false, []string{"1"}},
		{`{"const":2}`, true, []string{"2"}},
	}
	var properties, required []string
	values = []string{""}
	for _, name := range []string{`"a"`, `"b"`, `"c"`} {
		if random.IntN(3) == 0 {
			continue
		}
		kind := kinds[random.IntN(len(kinds))]
		properties = append(properties, name+":"+kind.schema)
		if kind.isRequired {
			required = append(required, name)
		}
		var longer []string
		for _, start := range values {
			for _, value := range kind.values {
				longer = append(longer, start+","+name+":"+value)
			}
		}
		values = longer
	}
	for i, members := range values {
		values[i] = "{" + strings.TrimPrefix(members, ",") + "}"
	}
	const format = `{"type":"object","properties":{%s},"required":[%s]}`
	return fmt.Sprintf(format, strings.Join(properties, ","), strings.Join(required, ",")), values
}

func TestDifferentArgumentsStayDifferentWithoutTheirDefaults(t *testing.T) {
	random, stripped := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		var models []string
		values := map[string]bool{}
		for range 1 + random.IntN(3) {
			model, made := randomModel(random)
			models = append(models, model)
			for _, value := range made {
				values[value] = true
			}
		}
		text := `{"anyOf":[` + strings.Join(models, ",") + `]}`
		s, byDigest := New([]byte(text), Options{}), map[[16]byte]string{}
		for _, value := range slices.Sorted(maps.Keys(values)) {
			arguments, _ := ReadArguments(value)
			digests := [][16]byte{arguments.Digest}
			if bare := s.WithoutDefaults(arguments).Certain; bare != nil {
				digests = append(digests, bare.Digest)
				stripped++
			}
			for _, digest := range digests {
				if other, taken := byDigest[digest]; taken {
					t.Fatalf("%s is taken for %s under %s", value, other, text)
				}
				byDigest[digest] = value
			}
		}
	}
	if stripped < 1000 {
		t.Fatalf("only %d values had a default", stripped)
	}
}
