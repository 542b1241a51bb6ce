package mcpwire_test

import (
	"bytes"
	"maps"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/mcpwire"
)

func FuzzMembersAgreesWithUnmarshal(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : [ 1, {"b":"]"} ] , "\u0063":null}`, `{"a":1,"a":2}`, `{"a":"\ud800"}`, `{"a":1`, `{"a"`, `{"a":1,}`, `{"a":1]`, `[1]`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want mcpwire.Object
		err := json.Unmarshal(text, &want)
		got, valid := mcpwire.Members(text)
		if valid != (err == nil && want != nil) {
			t.Fatalf("valid is %v, and Unmarshal says %v", valid, err)
		}
		if !valid {
			return
		}
		if !maps.EqualFunc(got, want, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("got %s, want %s", got, want)
		}
		for _, member := range got {
			joined := mcpwire.JoinArray(mcpwire.Items(member))
			if member.Kind() == '[' && !bytes.Equal(mcpwire.Encode(joined), mcpwire.Encode(member)) {
				t.Fatalf("%s became %s", member, joined)
			}
		}
	})
}
