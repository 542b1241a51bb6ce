package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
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
		var pairs []string
		for _, private := range taken {
			pairs = append(pairs, "{"+private.Name+" "+private.Value+"}")
			e2e.Equal(t, private.IsCredential, false)
		}
		e2e.Equal(t, fmt.Sprint(pairs), c.taken)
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

func TestASensitiveDefaultAppliesWhereverAToolHasIt(t *testing.T) {
	for _, c := range []struct{ path, properties, want string }{
		{"iban", `"items":{"items":{"properties":{"iban":{},"bic":{}}}}`, "[items.iban]"},
		{"iban", `"iban":{},"payee":{"properties":{"IBAN":{}}}`, "[iban payee.IBAN]"},
		{"card.number", `"card_number":{},"payer":{"properties":{"card":{"type":"object"}}}`, "[card_number payer.card.number]"},
		{"card.number", `"card":{"properties":{"number":{}}},"order":{"properties":{"number":{}}}`, "[card.number]"},
	} {
		schema := jsontext.Value(`{"properties":{` + c.properties + `}}`)
		selection := tools.Selection{Defaults: tools.Definition{Sensitive: []string{c.path}}}
		compiled, skipped := selection.Compile("mcp:bank", []tools.Offer{{Name: "pay", Definition: tools.Definition{InputSchema: schema}}})
		e2e.Equal(t, len(skipped), 0)
		e2e.Equal(t, fmt.Sprint(compiled[0].Sensitive), c.want)
	}
}

func TestASensitivePathThatWouldMaskNothingIsRefused(t *testing.T) {
	const nested = `{"properties":{"items":{"items":{"properties":{"iban":{},"next":{"$ref":"#"}}}}}}`
	for _, c := range []struct{ path, schema, meant string }{
		{"args.card", "", "card"},
		{"$.card.number", "", "card.number"},
		{"/card/number", "", "card.number"},
		{"items[0].iban", "", "items.iban"},
		{"items.*.iban", nested, "items.iban"},
		{"iban", nested, "items.iban"},
	} {
		_, err := tools.Compile("t", tools.Definition{Sensitive: []string{c.path}, InputSchema: jsontext.Value(c.schema)}, nil)
		fails(t, err, fmt.Sprintf("(did you mean %q?)", c.meant))
	}
	compile(t, "t", tools.Definition{Sensitive: []string{"card[number]", "args"}})
	compile(t, "t", tools.Definition{Sensitive: []string{"passport"}, InputSchema: jsontext.Value(nested)})
	compile(t, "t", tools.Definition{Sensitive: []string{"args.card"}, InputSchema: jsontext.Value(`{"properties":{"args":{}}}`)})
}

func TestAToolMasksWhatItHandsToASensitiveArgument(t *testing.T) {
	for mapping, want := range map[string]string{
		``:                                  "[card.number]",
		`args`:                              "[card.number]",
		`{'card': args.pay, 'n': args.n}`:   "[pay.number]",
		`{'card': {'number': args['pan']}}`: "[pan]",
		`{'card': {'number': args.?a.orValue('') + args.b[0].c.trim(), 'n': args.n}}`: "[a b.c]",
		`args.n > 1 ? {'card': [args.a]} : args`:                                      "[a.number card.number]",
		`{'card': args.cards.map(c, {'number': c.pan})}`:                              "[cards]",
		`{'card': {'number': 'ours'}, 'n': args.n}`:                                   "[]",
	} {
		r := tools.NewRegistry()
		r.Replace(sources{tools.FileSource: {
			compile(t, "a", tools.Definition{Effect: errors.Read, Fallback: []tools.Target{{Tool: "b", Arguments: mapping}}}),
			linked(t, "b", errors.Read, "c"),
			compile(t, "c", tools.Definition{Effect: errors.Read, Sensitive: []string{"card.number"}}),
			compile(t, "checked", tools.Definition{Verify: &tools.Verify{Tool: "c", Arguments: mapping, Applied: "true"}}),
		}})
		e2e.Equal(t, fmt.Sprint(r.Lookup("a").Sensitive), want)
		e2e.Equal(t, fmt.Sprint(r.Lookup("checked").Sensitive), want)
	}
}

func TestACallersPlaceholderThatWouldNotBeFilledIsRefused(t *testing.T) {
	header := func(value string) tools.Definition {
		return tools.Definition{HTTP: &tools.HTTP{Headers: map[string]string{"X-For": value}}}
	}
	fixed := func(value string) tools.Definition {
		return tools.Definition{Fixed: map[string]jsontext.Value{"customer": jsontext.Value(value)}}
	}
	for want, def := range map[string]tools.Definition{
		"X-For: the gateway does not fill {caller.user_id}": header("{caller.user_id}"),
		"does not fill {credential.pay}":                    header("Bearer {credential.pay}"),
		"does not fill {Caller.User}":                       header("{Caller.User}"),
		"does not fill { caller.user }":                     header("{ caller.user }"),
		"does not fill {credentials.}":                      header("{credentials.}"),
		"http.url: the gateway does not fill":               {HTTP: &tools.HTTP{URL: "https://example.com/{caler.user}"}},
		"command.env.WHO: the gateway does not fill":        {Command: &tools.Command{Env: map[string]string{"WHO": "{caller.name}"}}},
		"fixed.customer: can't hold {caller.user}":          fixed(`{"id":"{caller.user}"}`),
		"fixed.customer: the gateway does not fill":         fixed(`"{caller.id}"`),
	} {
		_, err := tools.Compile("t", def, nil)
		fails(t, err, want)
	}
	declared := header("{caller.id} {seller.id} {caller} {caller.user} {credentials.my-key}")
	declared.InputSchema = jsontext.Value(`{"properties":{"caller.id":{}}}`)
	compile(t, "t", declared)
}

func TestADeclaredFunctionMasksWhatItsCheckDoes(t *testing.T) {
	r := tools.NewRegistry()
	r.Replace(sources{tools.FileSource: {
		compile(t, "pay", tools.Definition{Function: &tools.Function{}, Verify: &tools.Verify{Tool: "get", Applied: "true"}}),
		compile(t, "get", tools.Definition{Effect: errors.Read, Sensitive: []string{"card"}}),
	}})
	declared := e2e.Must(tools.Declare("agent", "pay", `{"sensitive":["pin"]}`, r.Lookup("pay")))(t)
	e2e.Equal(t, fmt.Sprint(declared.Sensitive), "[card pin]")
}
