package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools"
)

func TestMask(t *testing.T) {
	for _, c := range []struct{ path, arguments, want, taken string }{
		{"pin", `{"pin":1234,"a":{"pin":1}}`, `{"pin":#,"a":{"pin":1}}`, "[{pin 1234}]"},
		{"card_number", `{"cardNumber":"x","n":1.50}`, `{"cardNumber":#,"n":1.50}`, "[{cardNumber x}]"},
		{"card", `{"card":{"a":"x","b":["y",null]}}`, `{"card":#}`, "[{a x} {b y}]"},
		{"to.iban", `{"to":[{"iban":"x","n":1},{"iban":null}]}`, `{"to":[{"iban":#,"n":1},{"iban":null}]}`, "[{iban x}]"},
		{"to.iban", `{"to":"{\"iban\":1}","to.iban":"x"}`, `{"to":#,"to.iban":#}`, `[{iban {"iban":1}} {to.iban x}]`},
		{"pin", `{"other":1}`, `{"other":1}`, "[]"},
	} {
		masked, taken := tools.Mask(e2e.Must(jsontree.Parse(c.arguments))(t), []string{c.path})
		e2e.Equal(t, string(masked.JSON()), strings.ReplaceAll(c.want, "#", `"[redacted]"`))
		e2e.Equal(t, fmt.Sprint(taken), c.taken)
	}
}

func TestAnUpstreamsSensitiveDefaults(t *testing.T) {
	offer := func(name, schema string) tools.Offer {
		return tools.Offer{Name: name, Definition: tools.Definition{InputSchema: jsontext.Value(schema)}}
	}
	offers := []tools.Offer{
		offer("pay", `{"properties":{"card":{"type":"object"},"pin":{}}}`),
		offer("list", `{"properties":{"cards":{}},"additionalProperties":false}`),
	}
	selection := tools.Selection{
		Defaults: tools.Definition{Sensitive: []string{"card.number"}},
		Tools:    map[string]tools.Definition{"pay": {Sensitive: []string{"pin"}}},
	}
	compiled, skipped := selection.Compile("mcp:shop", offers)
	e2e.Equal(t, len(skipped), 0)
	e2e.Equal(t, fmt.Sprint(compiled[0].Sensitive, compiled[1].Sensitive), "[card.number pin] []")

	selection.Defaults.Sensitive = []string{"crad.number"}
	compiled, skipped = selection.Compile("mcp:shop", offers)
	e2e.Equal(t, len(compiled), 0)
	e2e.Contains(t, skipped[0].Reason, "crad.number")
}
