package tools_test

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

func TestAnotherLetterCaseDoesNotGetPastARule(t *testing.T) {
	for _, c := range []struct {
		rule, args string
		stopped    bool
	}{
		{"args.amount > 100", `{"amount":1,"Amount":999}`, true},
		{"args['amount'] > 100", `{"AMOUNT":999,"amount":1}`, true},
		{"has(args.amount) && args.amount > 100", `{"Amount":999}`, true},
		{"args.?amount.orValue(0) > 100", `{"Amount":999}`, true},
		{"'force' in args", `{"Force":true}`, true},
		{"args.sum > 100", `{"sum":1,"ſum":999}`, true},
		{"args.items.exists(i, i.price > 100)", `{"items":[{"price":1},{"price":1,"Price":999}]}`, true},
		{"args.amount > 100", `{"amount":1,"env":{"Amount":9,"path":"a","PATH":"b"},"id":1,"ID":2}`, false},
		{"has(args.amount) && args.amount > 100", `{"_amount":999}`, false},
		{"args.a != args.b", `{"a":{"x":1},"b":{"x":1}}`, false},
	} {
		tool := compile(t, "t", tools.Definition{Approval: c.rule, Deny: c.rule})
		call := &tools.Call{Arguments: jsontext.Value(c.args)}
		held, _ := tool.NeedsApproval(call)
		denied, why := tool.Denies(call)
		if held != c.stopped || denied != c.stopped {
			t.Errorf("%s on %s: held %v, denied %v (%s)", c.rule, c.args, held, denied, why)
		}
	}
}

func TestAnotherLetterCaseDoesNotGetPastABudget(t *testing.T) {
	for _, source := range []string{"args.amount", "args.amount * 2", "[args.amount]"} {
		arguments := read(t, `{"amount":1,"Amount":999}`)
		formula := e2e.Must(tools.CompileFormula(source))(t)
		_, err := formula.Numbers(&tools.Call{Arguments: arguments.Text, Tree: arguments.Tree()})
		fails(t, err, `"Amount" could be taken for "amount"`)
	}
}

func TestAnIdentityMustBeSpeltAsItIsListed(t *testing.T) {
	open := compile(t, "t", tools.Definition{Identity: []string{"order_id", "to.iban", "id"}})
	for args, fault := range map[string]string{
		`{"orderId":"o_1"}`:         `"orderId" must be spelt "order_id"`,
		`{"id":1,"to":{"IBAN":""}}`: `"to.IBAN" must be spelt "to.iban"`,
		`{"To":{"iban":""}}`:        `"To.iban" must be spelt "to.iban"`,
	} {
		_, err := open.Check(read(t, args))
		fails(t, err, fault)
	}
	for _, args := range []string{`{}`, `{"id":1,"_id":2}`, `{"order_id":"o_1","To":{"name":""}}`, `{"to":"x"}`} {
		e2e.Must(open.Check(read(t, args)))(t)
	}
	declaresBoth := compile(t, "t", tools.Definition{Identity: []string{"id"}, InputSchema: []byte(`{"properties":{"id":{},"_id":{}}}`)})
	e2e.Must(declaresBoth.Check(read(t, `{"_id":2}`)))(t)
}
