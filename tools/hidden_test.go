package tools_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

// echo answers with the arguments and the key that it was sent.
type echo jsontext.Value

func (echo) Prepare(arguments jsontext.Value) (tools.Request, error) { return echo(arguments), nil }
func (e echo) String() string                                        { return string(e) }

func (e echo) Send(_ context.Context, attempt tools.Attempt) (tools.Reply, error) {
	body := fmt.Appendf(nil, `{"key":%q,"got":%s}`, attempt.Call, string(e))
	return tools.Reply{Response: errors.Response{Status: http.StatusOK, Body: body}}, nil
}

func callEcho(t *testing.T, tool *tools.Tool, text string) string {
	t.Helper()
	request := e2e.Must(tool.Executor.Prepare(e2e.Must(tool.Check(read(t, text)))(t).Text))(t)
	return e2e.Must(request.Send(t.Context(), tools.Attempt{Call: "c_1"}))(t).JSON()
}

var fixedAccount = map[string]jsontext.Value{"account_id": []byte(`"acct_1"`)}

func TestAModelCanNeitherSeeNorSetAFixedArgument(t *testing.T) {
	const object = `{"required":["account_id","n"],"properties":{"account_id":{"type":"string"},"n":{}}}`
	for _, input := range []string{"", object, `{"allOf":[` + object + `]}`} {
		tool := e2e.Must(tools.Compile("t", tools.Definition{InputSchema: []byte(input), Fixed: fixedAccount}, echo{}))(t)
		e2e.Lacks(t, string(tool.Schema()), "account_id")
		equal(t, callEcho(t, tool, `{"n":1.50}`), `{"key":"c_1","got":{"n":1.50,"account_id":"acct_1"}}`)
		for _, name := range []string{"account_id", "Account_ID", "accountId", "account_id[]"} {
			_, err := tool.Check(read(t, `{"n":1,"`+name+`":"acct_2"}`))
			fails(t, err, "is set by the tool itself")
		}
	}
}

func TestAFixedNameStaysInNestedObjects(t *testing.T) {
	const input = `{"$ref":"#/$defs/a","$defs":{"a":{"required":["account_id"],"properties":{"account_id":{},"to":{"$ref":"#/$defs/a"}}}}}`
	tool := compile(t, "t", tools.Definition{InputSchema: []byte(input), Fixed: fixedAccount})
	e2e.Must(tool.Check(read(t, `{"to":{"account_id":1}}`)))(t)
	_, err := tool.Check(read(t, `{"to":{}}`))
	fails(t, err, `"to.account_id" is missing`)
}

// The UUID is pinned, since a resend after an upgrade must carry the same key.
func TestTheGatewayFillsTheKey(t *testing.T) {
	const uuid = "2ceb4df5-993c-4a2b-b048-9db9b4b8ac35"
	tool := e2e.Must(tools.Compile("t", tools.Definition{KeyArgument: "key", KeyFormat: tools.UUIDKeys}, echo{}))(t)
	equal(t, callEcho(t, tool, `{"key":"made up","n":1}`), `{"key":"`+uuid+`","got":{"n":1,"key":"`+uuid+`"}}`)
	equal(t, e2e.Must(tool.Check(read(t, `{"key":"a","n":1}`)))(t).Digest, read(t, `{"n":1}`).Digest)

	tool = compile(t, "t", tools.Definition{KeyFormat: tools.UUIDKeys, Verify: &tools.Verify{Tool: "v", Arguments: "{'k': key}", Applied: "true"}})
	equal(t, string(e2e.Must(tool.VerifyArguments(&tools.Call{ID: "c_1", Arguments: []byte(`{}`)}))(t)), `{"k":"`+uuid+`"}`)
}

func TestHiddenArgumentsAreChecked(t *testing.T) {
	for want, def := range map[string]tools.Definition{
		`fixed.account_id: the input schema has no argument "account_id" (did you mean "accountId"?)`: {
			Fixed: fixedAccount, InputSchema: []byte(`{"properties":{"accountId":{}}}`)},
		"key_argument: the input schema has no argument": {KeyArgument: "k", InputSchema: []byte(`{"additionalProperties":false}`)},
		"can't be part of identity":                      {Fixed: fixedAccount, Identity: []string{"account_id"}},
		"is the key_argument too":                        {Fixed: fixedAccount, KeyArgument: "account_id"},
		"key_format: must be one of id, uuid":            {KeyFormat: "guid"},
	} {
		_, err := tools.Compile("t", def, nil)
		fails(t, err, want)
	}
}

func TestDefaultsFixOnlyWhatAToolTakes(t *testing.T) {
	offer := func(name, properties string) tools.Offer {
		return tools.Offer{
			Name: name, Definition: tools.Definition{InputSchema: []byte(`{"properties":{` + properties + `}}`)},
			Executor: func(tools.Definition) (tools.Executor, error) { return echo{}, nil },
		}
	}
	all := []tools.Offer{offer("a", `"account_id":{},"n":{}`), offer("b", `"n":{}`), offer("c", `"account_id":{},"path_account_id":{}`)}
	selection := tools.Selection{
		Defaults: tools.Definition{Fixed: fixedAccount},
		Tools:    map[string]tools.Definition{"a": {Fixed: map[string]jsontext.Value{"n": []byte("1")}}},
	}
	compiled, _ := selection.Compile("openapi:x", all)
	for i, want := range []string{`{"account_id":"acct_1","n":1}`, `{}`, `{"account_id":"acct_1","path_account_id":"acct_1"}`} {
		equal(t, callEcho(t, compiled[i], `{}`), `{"key":"c_1","got":`+want+`}`)
	}
	compiled, skipped := selection.Compile("openapi:x", all[1:2])
	equal(t, len(compiled), 0)
	fails(t, skipped[0].Fault, `defaults: no tool of this upstream has the argument "account_id"`)
}

func TestAResultIsShaped(t *testing.T) {
	tool := e2e.Must(tools.Compile("t", tools.Definition{Result: "result.got.items.map(i, {'id': i.id, 'by': args.by})"}, echo{}))(t)
	equal(t, callEcho(t, tool, `{"by":"me","items":[{"id":18446744073709551617,"noise":1}]}`), `[{"by":"me","id":18446744073709551617}]`)
	equal(t, callEcho(t, tool, `{"by":"me"}`), `{"key":"c_1","got":{"by":"me"}}`)
}

func TestPlaceholdersAreRequiredArguments(t *testing.T) {
	def := tools.Definition{Effect: errors.Read, HTTP: &tools.HTTP{URL: "http://h/{account_id}/{id}", Headers: map[string]string{"X": "{x}"}}, Fixed: fixedAccount}
	equal(t, string(compile(t, "t", def).Schema()),
		`{"type":"object","properties":{"id":{"type":"string"},"x":{"type":"string"}},"required":["id","x"],"additionalProperties":true}`)
	e2e.Must(compile(t, "t", def).Check(read(t, `{"id":7,"x":[1]}`)))(t)

	def.InputSchema = []byte(`{"properties":{"id":{"type":"integer"}},"additionalProperties":false}`)
	e2e.Contains(t, string(compile(t, "t", def).Schema()), `"properties":{"id":{"type":"integer"},"x":{}}`, `"required":["id","x"]`)
	e2e.Must(compile(t, "t", def).Check(read(t, `{"id":7,"x":"a"}`)))(t)
}

func TestANullIsNeverDroppedFromAMergePatch(t *testing.T) {
	_, err := compile(t, "t", tools.Definition{
		InputSchema: []byte(`{"properties":{"due":{"type":"string"}}}`),
		HTTP:        &tools.HTTP{Headers: map[string]string{"content-type": "application/merge-patch+json"}},
	}).Check(read(t, `{"due":null}`))
	fails(t, err, `"due" must be a string (got null)`)
}

func TestAnApprovalRuleThatReadsNoSuchArgument(t *testing.T) {
	tool := compile(t, "t", tools.Definition{
		InputSchema: []byte(`{"properties":{"amount":{},"account_id":{}}}`), Fixed: fixedAccount,
		Approval: "args.amount > 1 || has(args.amuont) || args['x'] || args.?account_id.hasValue()",
	})
	equal(t, strings.Split(errors.Join(tool.Warnings()...).Error(), "\n"), []string{
		`approval: reads "account_id", which the gateway adds only after approval`,
		`approval: reads "amuont", which the input schema does not list (did you mean "amount"?)`,
		`approval: reads "x", which the input schema does not list`,
	})
}
