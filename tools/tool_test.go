package tools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

func TestDefaults(t *testing.T) {
	equal(t, string(compile(t, "t", tools.Definition{Effect: errors.Read}).Shown()),
		`{"effect":"read","timeout":"30s","idle_timeout":"15s","grace":"2m","key_ttl":"24h","retry":{"retries":3,"backoff":"500ms","max_wait":"10s"},`+
			`"breaker":{"failures":5,"open_for":"30s"},"max_result":65536,"repeat_window":"2m","twins":"refuse","approval_ttl":"7d"}`)
	write := compile(t, "t", tools.Definition{Identity: []string{"id"}, Command: &tools.Command{}})
	equal(t, fmt.Sprint(write.Effect, " ", *write.Retry.Retries, write.Timeout, write.IdleTimeout, write.RepeatWindow, write.SkipsTwinCheck()), "write 0 5m 5m 24h false")
	equal(t, compile(t, "t", write.Definition).Shown(), write.Shown())
}

func TestCompileRefuses(t *testing.T) {
	schema := func(text string) tools.Definition { return tools.Definition{InputSchema: jsontext.Value(text)} }
	rule := func(r tools.ErrorRule) tools.Definition { return tools.Definition{Errors: []tools.ErrorRule{r}} }
	for want, def := range map[string]tools.Definition{
		"retry: a write is never retried":           {Retry: tools.Retry{Retries: new(2)}},
		"retry: a write is":                         {Effect: errors.Write, Retry: tools.Retry{Backoff: 5}},
		"effect: a keyed tool needs":                {Effect: errors.Keyed, HTTP: &tools.HTTP{}},
		`write (did you mean "read"?)`:              {Effect: "raed"},
		"max_result: must be between":               {MaxResult: 10},
		"approval: not valid CEL at column 1":       {Approval: "amount > 5"},
		"approval: must give true or false":         {Approval: "'yes'"},
		"verify.applied: is missing":                {Verify: &tools.Verify{Tool: "get"}},
		"fallback.1.arguments: must give a map":     {Fallback: []tools.Target{{Tool: "a"}, {Tool: "b", Arguments: "[1]"}}},
		`identity.0: the input schema has no`:       {Identity: []string{"ordr_id"}, InputSchema: jsontext.Value(refundSchema)},
		"errors.0.code: must be one of":             rule(tools.ErrorRule{When: "true", Code: errors.Duplicate}),
		"errors.0.when: the rule changes nothing":   rule(tools.ErrorRule{When: "true"}),
		"errors.0.side_effect: done makes":          rule(tools.ErrorRule{When: "true", SideEffect: errors.Done, Verdict: errors.Stop}),
		"input_schema.type: must be object":         schema(`{"type":"string"}`),
		"input_schema.properties.a.type: must be":   schema(`{"properties":{"a":{"type":"text"}}}`),
		"input_schema.required: must be an array":   schema(`{"required":"a"}`),
		"no schema is loaded from elsewhere":        schema(`{"$ref":"file:///dev/null"}`),
		`it refers to "other.json"`:                 schema(`{"$ref":"other.json"}`),
		`input_schema: "maximum" has over 1000`:     schema(`{"maximum":1e999999999}`),
		"output_schema.minLength: must be at least": {OutputSchema: jsontext.Value(`{"minLength":-1}`)},
	} {
		_, err := tools.Compile("t", def, nil)
		fails(t, err, want)
	}
	for _, name := range []string{"", "a b", "..", "a/b", "é", strings.Repeat("a", 65)} {
		_, err := tools.Compile(name, tools.Definition{}, nil)
		fails(t, err, "a tool's name is")
	}
}

func TestAJobIsChecked(t *testing.T) {
	for want, job := range map[string]tools.Job{
		"job.failed: is missing":   {Tool: "r", Arguments: "{}", Done: "true"},
		"job.done: must give true": {Tool: "r", Arguments: "{}", Done: "1", Failed: "false"},
	} {
		_, err := tools.Compile("t", tools.Definition{Job: &job}, nil)
		fails(t, err, want)
	}
	follows := compile(t, "t", tools.Definition{Job: &tools.Job{Tool: "w", Arguments: "{}", Done: "true", Failed: "false"}})
	bad := tools.NewRegistry().Check(map[string][]*tools.Tool{tools.FileSource: {follows, compile(t, "w", tools.Definition{})}})
	fails(t, bad[0], "t: job.tool: the effect of w is write")
}

func TestRemoteReferenceIsNeverFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	for _, keyword := range []string{"$ref", "$schema"} {
		_, err := tools.Compile("t", tools.Definition{InputSchema: fmt.Appendf(nil, `{%q:%q}`, keyword, server.URL)}, nil)
		fails(t, err, "no schema is loaded")
	}
}

func TestShownMasksCredentials(t *testing.T) {
	shown := string(compile(t, "t", tools.Definition{HTTP: &tools.HTTP{
		Headers: map[string]string{"X-Api-Key": "hush", "Accept": "text/csv"},
		Auth:    &tools.Auth{Basic: &tools.Basic{Username: "me", Password: "hush"}},
		TLS:     &tools.TLS{Key: "hush"},
	}}).Shown())
	if strings.Contains(shown, "hush") || !strings.Contains(shown, "text/csv") {
		t.Error(shown)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"90s": "1m30s", "1.5d": "36h", "2d12h": "60h", "14 D": "14d", "1h30m": "1h30m", "0": "0s", "250ms": "250ms"} {
		var d tools.Duration
		equal(t, d.UnmarshalText([]byte(text)), nil)
		equal(t, d.String(), want)
	}
	for _, text := range []string{"", "5", "d", "-1s", "1d-1h", "1d5", "1w", "99999999d", "36501d"} {
		fails(t, new(tools.Duration).UnmarshalText([]byte(text)), "must be a time")
	}
}

func TestACapitalMIsNotTakenForMinutes(t *testing.T) {
	for text, want := range map[string]string{
		"1M": "1m for minutes, or 30d", "6 M": "6m for minutes, or 180d", "1.5M": "45d", "1M12h": "30d", "2Months": "60d",
	} {
		fails(t, new(tools.Duration).UnmarshalText([]byte(text)), want)
	}
	for _, text := range []string{"1H30M", "500MS", "5Ms"} {
		equal(t, new(tools.Duration).UnmarshalText([]byte(text)), nil)
	}
}

func TestNeedsApproval(t *testing.T) {
	tool := compile(t, "t", tools.Definition{Approval: "args.amount > 100"})
	for args, want := range map[string]bool{
		`{"amount":100}`: false, `{"amount":99.5}`: false, `{"amount":1e2}`: false, `{"amount":99.99999999999999999999}`: false,
		`{"amount":100.01}`: true, `{"amount":100.00000000000000000001}`: true, `{"amount":18446744073709551615}`: true, `{"amount":1e999999999}`: true,
		`{"amount":"5"}`: true, `{"Amount":5}`: true, `{"amount":null}`: true,
	} {
		if needed, why := tool.NeedsApproval(&tools.Call{Arguments: jsontext.Value(args)}); needed != want || needed == (why == "") {
			t.Errorf("%s: got %v, %q", args, needed, why)
		}
	}
	costly := compile(t, "t", tools.Definition{Approval: "args.l.exists(a, args.l.exists(b, a > b))"})
	_, why := costly.NeedsApproval(&tools.Call{Arguments: jsontext.Value(`{"l":[` + strings.Repeat("1,", 5000) + `1]}`)})
	fails(t, errors.New(why), "cost limit")
}

func TestMappingsKeepEveryDigit(t *testing.T) {
	const args = `{"id":9007199254740993,"big":123456789012345678901234567890,"rate":0.12345678901234567890123,"price":19.99,"o":{"z":1.0,"a":null}}`
	for source, want := range map[string]string{
		"":     args,
		"args": args,
		"{'n': args.id + 2, 'l': [args.big, args.rate, args.price], 'o': args.o}": `{"l":[123456789012345678901234567890,0.12345678901234567890123,19.99],"n":9007199254740995,"o":{"z":1.0,"a":null}}`,
		"{?'x': args.?absent, 'c': int(math.round(args.price * 100.0))}":          `{"c":1999}`,
	} {
		mapping, err := tools.CompileTarget(tools.Target{Tool: "other", Arguments: source})
		if err != nil {
			t.Fatal(err)
		}
		got, err := mapping.Apply(jsontext.Value(args))
		equal(t, fmt.Sprint(got, err), want+" <nil>")
	}
	for _, source := range []string{"{'a': args.absent}", "{'a': double(args.big)}", "{1: 2}", "args.id", "{'a': 1.0/0.0}"} {
		mapping, _ := tools.CompileTarget(tools.Target{Tool: "other", Arguments: source})
		if got, err := mapping.Apply(jsontext.Value(args)); err == nil {
			t.Errorf("%s gave %s", source, got)
		}
	}
}

func TestVerify(t *testing.T) {
	tool := compile(t, "t", tools.Definition{Verify: &tools.Verify{Tool: "get", Arguments: "{'ref': call_id}", Applied: "result.refunds.exists(r, r.id == args.id)"}})
	call := &tools.Call{ID: "c_1", Arguments: jsontext.Value(`{"id":100000000000000000000001}`)}
	mapped, _ := tool.VerifyArguments(call)
	equal(t, string(mapped), `{"ref":"c_1"}`)
	for result, want := range map[string]string{
		`{"refunds":[{"id":100000000000000000000001}]}`: "true <nil>",
		`{"refunds":[{"id":100000000000000000000002}]}`: "false <nil>",
		`{}`: "false no such key: refunds",
	} {
		equal(t, fmt.Sprint(tool.VerifyApplied(call, jsontext.Value(result))), want)
	}
}

func TestCheckOutput(t *testing.T) {
	tool := compile(t, "t", tools.Definition{OutputSchema: jsontext.Value(`{"type":"object","properties":{"id":{"type":"string"}}}`)})
	equal(t, tool.CheckOutput(`{"id":"r_1"}`), "")
	fails(t, errors.New(tool.CheckOutput(`{"id":null}`)), `succeeded, but its result does not fit the tool's output schema: "id" must be a string (got null).`)
	fails(t, errors.New(tool.CheckOutput(`"ok"`)), `the result must be an object`)
}

func TestRulesOverruleTheClassifier(t *testing.T) {
	tool := compile(t, "t", tools.Definition{Errors: []tools.ErrorRule{
		{When: "status == 409 && body.code == 'exists'", SideEffect: errors.Done},
		{When: "headers['X-STATE'] == 'draining'", SideEffect: errors.None, Hint: "It is being deployed."},
		{When: "body.outcome == 'later'", Code: errors.RateLimited},
		{When: "text.contains('half')", SideEffect: errors.Possible, Verdict: errors.Stop},
		{When: "status < 500", Hint: "See the manual."},
	}})
	judge := func(status int, body string, header http.Header) *errors.Failure {
		return tool.Judge(tools.Reply{Response: errors.Response{Status: status, Body: []byte(body), Header: header}}, time.Now())
	}
	equal(t, judge(409, `{"code":"exists"}`, nil), nil)
	equal(t, judge(200, `{"id":1}`, nil), nil)
	for _, c := range []struct {
		got     *errors.Failure
		code    errors.Code
		verdict errors.Verdict
		reach   errors.Reach
		rule    string
	}{
		{judge(503, "", http.Header{"X-State": {"draining"}}), errors.Unavailable, errors.Retry, errors.Rejected, "errors[1]"},
		{judge(200, `{"outcome":"later"}`, nil), errors.RateLimited, errors.Retry, errors.Unclear, "errors[2]"},
		{judge(404, "only half was found", nil), errors.NotFound, errors.Stop, errors.Unclear, "errors[3]"},
		{judge(404, "no such order", nil), errors.NotFound, errors.Replan, errors.Rejected, "errors[4]"},
	} {
		equal(t, fmt.Sprint(c.got.Code, c.got.Verdict, c.got.Reach, c.got.Rule[:len(c.rule)]), fmt.Sprint(c.code, c.verdict, c.reach, c.rule))
	}
	equal(t, judge(404, "", nil).Hint, "See the manual.")
}
