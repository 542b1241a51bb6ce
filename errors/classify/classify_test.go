package classify

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/errors"
)

// answer makes a response. Headers are given as name, value, name, value.
func answer(status int, body string, headers ...string) errors.Response {
	r := errors.Response{Status: status, Header: http.Header{}, Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func grpcStatus(status int, name, message string) errors.Response {
	return errors.Response{Status: status, Final: true, Body: fmt.Appendf(nil, `{"code":1,"status":%q,"message":%q}`, name, message)}
}

func rpcError(code int, message string) errors.Response {
	return answer(200, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":%q}}`, code, message))
}

func reported(text string) errors.Response {
	return errors.Response{Status: 200, Final: true, Reported: true, Body: []byte(text)}
}

func write(r errors.Response) errors.Response {
	r.Changes = true
	return r
}

func graphQL(status int, body string) errors.Response {
	return errors.Response{Status: status, GraphQL: true, Body: []byte(body)}
}

// unflagged is a write's reply in a protocol that has an error flag, which is not set.
func unflagged(body string) errors.Response {
	return errors.Response{Status: 200, Final: true, Changes: true, Body: []byte(body)}
}

func mustFail(t testing.TB, r errors.Response) *errors.Failure {
	t.Helper()
	f := Response(r, now)
	if f == nil {
		t.Fatalf("%d %.200s was taken for a success", r.Status, r.Body)
	}
	return f
}

const loginPage = `<!doctype html><title>Sign in · Acme</title><form><input name=user><input type="password" name=pw></form>`

func TestReach(t *testing.T) {
	for want, cases := range map[errors.Reach]map[string]errors.Response{
		errors.Rejected: {
			"400":                          answer(400, `{"message":"amount is required"}`),
			"401":                          answer(401, ""),
			"404":                          answer(404, "<html><body>gone</body></html>"),
			"stale version":                answer(409, `{"message":"version conflict"}`),
			"lock contention":              answer(409, `{"message":"could not acquire the lock"}`),
			"429":                          answer(429, ""),
			"429 for concurrent requests":  answer(429, `{"message":"too many requests in progress"}`),
			"a state called in progress":   answer(422, `{"message":"a ticket in progress cannot be deleted"}`),
			"a field named timeout":        answer(422, `{"errors":{"timeout":["timed out is not a number"]}}`),
			"a timeout named in prose":     answer(400, `{"message":"request_timeout must be a number"}`),
			"a lock wait that timed out":   answer(409, `{"message":"Lock wait timed out"}`),
			"a session that timed out":     answer(400, `{"message":"Your session has timed out"}`),
			"a partial refund":             answer(400, `{"message":"Partial refunds are not allowed"}`),
			"a bad response format":        answer(400, `{"message":"Invalid schema for response_format"}`),
			"a result window":              answer(400, `{"message":"Result window is too large"}`),
			"a nested field":               answer(400, `{"issues":[{"path":["address","zip"],"message":"Required"}]}`),
			"a guess at a deletion":        answer(404, `{"message":"No such page. It may have been deleted"}`),
			"other work in progress":       answer(400, `{"type":"invalid_request_error","message":"An update is in progress"}`),
			"ABORTED over HTTP":            answer(409, `{"error":{"status":"ABORTED","message":"etag mismatch"}}`),
			"301":                          answer(301, "", "Location", "https://example.com/v2"),
			"307":                          answer(307, ""),
			"308":                          answer(308, ""),
			"200 blaming the request":      answer(200, `{"ok":false,"error":"invalid_arguments"}`),
			"200 blaming the credentials":  answer(200, `{"ok":false,"error":"token_revoked"}`),
			"GraphQL validation":           graphQL(200, `{"errors":[{"message":"Cannot query field \"x\"","locations":[{"line":1}]}]}`),
			"MCP's call to visit a URL":    rpcError(-32042, "Sign in first"),
			"200 with a code in an object": answer(200, `{"success":false,"error":{"code":"not_found"},"request_id":"r1"}`),
			"JSON-RPC invalid params":      rpcError(-32602, "amount must be a number"),
			"JSON-RPC unknown method":      rpcError(-32601, "Method not found"),
			"gRPC INVALID_ARGUMENT":        grpcStatus(400, "INVALID_ARGUMENT", "bad amount"),
			"gRPC RESOURCE_EXHAUSTED":      grpcStatus(429, "RESOURCE_EXHAUSTED", "slow down"),
			"4xx with a should-retry: yes": answer(409, "", "X-Should-Retry", "true"),
		},
		errors.Unclear: {
			"304":                                write(answer(304, "")),
			"an error page":                      write(answer(200, `<html><title>Shop is down for maintenance</title></html>`)),
			"a decline that timed out":           answer(200, `status=declined&message=The+issuer+timed+out&amount=5`),
			"a payment's error of no known kind": answer(200, `status=error&message=Try+the+other+host&amount=5`),
			"a 400 that tells of work":           answer(400, `{"errors":{"base":["The order was created but the email is invalid"]}}`),
			"a bad key beside a timeout":         answer(400, `{"error":"Invalid API key","detail":"The request timed out"}`),
			"a lock timeout":                     answer(429, `{"error":{"code":"lock_timeout","message":"Timed out"}}`),
			"302":                                answer(302, "", "Location", "/login"),
			"303":                                answer(303, ""),
			"408":                                answer(408, ""),
			"499":                                answer(499, ""),
			"500":                                answer(500, ""),
			"500 blaming the request":            answer(500, `{"message":"duplicate key violates unique constraint"}`),
			"503 for a rate limit":               answer(503, "SlowDown"),
			"key in use":                         answer(409, `{"error":{"code":"idempotency_key_in_use"}}`),
			"outstanding request":                answer(409, `{"title":"A request is outstanding for this Idempotency-Key"}`),
			"in progress, as a 422":              answer(422, `{"message":"request already processed or in progress"}`),
			"in progress, beside a field":        answer(400, `{"field":"key","message":"The earlier request is still being processed"}`),
			"in progress, in Spanish":            answer(409, `{"mensaje":"La solicitud está en proceso"}`),
			"in progress, quoted":                answer(409, `{"message":"payment has the state 'IN_PROGRESS'"}`),
			"in progress, as a state":            answer(409, `{"message":"duplicate","state":"processing"}`),
			"partial write":                      answer(400, `{"error":"partial write: field type conflict"}`),
			"a 400 that timed out":               answer(400, `{"message":"The request to the bank timed out"}`),
			"200 with an unknown error":          answer(200, `{"ok":false,"error":"oops"}`),
			"200 with an internal error":         answer(200, `{"ok":false,"error":"internal_error"}`),
			"200 that fails to confirm":          answer(200, `{"error":"Internal error: receipt template not found"}`),
			"200 with a stated 500":              answer(200, `{"error":{"code":500,"message":"invalid value"}}`),
			"200 that gave up retrying":          answer(200, `{"error":"Max retries exceeded, wait 5 seconds"}`),
			"a stream that broke off":            answer(200, "data: {\"n\":1}\n\nevent: error\ndata: {\"error\":\"rate limit\"}\n\n"),
			"200 login page":                     answer(200, loginPage),
			"JSON-RPC internal error":            rpcError(-32603, "file not found"),
			"JSON-RPC server error":              rpcError(-32000, "Connection closed"),
			"JSON-RPC output validation":         rpcError(-32602, "Output validation error: invalid structured content"),
			"gRPC CANCELLED":                     grpcStatus(499, "CANCELLED", ""),
			"gRPC ABORTED":                       grpcStatus(409, "ABORTED", "version conflict"),
			"gRPC UNAVAILABLE":                   grpcStatus(503, "UNAVAILABLE", ""),
			"gRPC answer too large":              grpcStatus(429, "RESOURCE_EXHAUSTED", "grpc: trying to send message larger than max (9 vs. 4)"),
		},
		errors.Reported: {
			"201 with a code":                    answer(201, `{"ok":false,"error":"channel_not_found"}`),
			"201 with an id and an error":        answer(201, `{"refund_id":"re_1","error":{"code":"email_invalid"}}`),
			"200 with a code and no flag":        answer(200, `{"error":"channel_not_found"}`),
			"200 with a code and an id":          answer(200, `{"ok":false,"error":"invalid_email","refund":"re_1"}`),
			"200 with a code, cut off":           answer(200, `{"ok":false,"error":"invalid_email"`),
			"200 with a code that tells of work": answer(200, `{"ok":false,"error":"created_but_email_invalid"}`),
			"200 with a decline":                 answer(200, `{"success":false,"error":"card_declined"}`),
			"a decline in XML":                   answer(200, `<Response><ID>1</ID><Status>DECLINED</Status></Response>`),
			"a decline for a closed account":     answer(200, `status=declined&message=The+account+is+blocked&amount=5`),
			"errors, but not GraphQL's":          answer(200, `{"errors":[{"message":"Invalid email address"}]}`),
			"GraphQL with null data":             graphQL(200, `{"data":null,"errors":[{"message":"Invalid email address"}]}`),
			"GraphQL with a path":                graphQL(200, `{"errors":[{"message":"Invalid email address","path":["pay"]}]}`),
			"a JSON-RPC code with no envelope":   answer(200, `{"code":-32602,"message":"Invalid params"}`),
			"an unflagged failure":               unflagged(`{"ok":false,"error":"channel_not_found"}`),
			"an unflagged line":                  unflagged("Error: connection refused\n"),
			"an unflagged MCP text":              unflagged(`{"content":[{"type":"text","text":"{\"status\":\"declined\"}"}]}`),
			"an unflagged MCP structure":         unflagged(`{"content":[],"structuredContent":{"success":false,"error":"no"}}`),
			"200 with a mere notice":             answer(200, `{"note":"Your daily limit is reached"}`),
			"200 with the new thing's id":        answer(200, `{"success":false,"id":"p_1","error":"invalid email address"}`),
			"JSON-RPC handler's error":           rpcError(-32000, "template not found"),
			"200 that saved but":                 answer(200, `{"error":"The order was created but the address is invalid"}`),
			"GraphQL error in the answer":        answer(200, `{"data":null,"errors":[{"message":"Forbidden","path":["pay","payment","owner"]}]}`),
			"200 with some rows done":            answer(200, `{"success":false,"created":3,"errors":["row 4 is invalid"]}`),
			"200 blaming a rate limit":           answer(200, `{"error":"Rate limit exceeded, try again"}`),
			"GraphQL user errors":                answer(200, `{"data":{"pay":{"payment":null,"userErrors":[{"field":["amount"],"message":"is too low"}]}}}`),
			"200 blaming a timeout field":        answer(200, `{"ok":false,"error":"timeout must be a number"}`),
			"200 that says to try again":         answer(200, `{"error":"Invalid API key. Check it and try again"}`),
			"a rate limit":                       reported("429 rate limit exceeded"),
			"bad credentials":                    reported(`{"error":"invalid API key"}`),
			"no text":                            reported(""),
			"isError in a 200":                   answer(200, `{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"invalid amount"}]}}`),
		},
	} {
		for name, r := range cases {
			t.Run(name, func(t *testing.T) {
				if f := mustFail(t, r); f.Reach != want {
					t.Errorf("reach %d, want %d (%s by %q)", f.Reach, want, f.Code, f.Rule)
				}
			})
		}
	}
}

func TestSuccessesThatLookLikeFailures(t *testing.T) {
	for _, body := range []string{
		"", "null", "[]", "{}", `{"error":`,
		`{"error":null}`, `{"error":false}`, `{"error":""}`, `{"error":"none"}`, `{"errors":{}}`, `{"errors":[{}]}`, `{"error":{"code":0,"message":"fine"}}`,
		`{"jsonrpc":"2.0","id":1,"result":7,"error":null}`, `{"id":1,"sent":{"jsonrpc":"2.0","error":{}}}`,
		`{"jsonrpc":"2.0","id":1,"error":{}}` + "\n" + `{"jsonrpc":"2.0","id":2,"result":7}`,
		`{"errors":3}`, `{"error":0.02}`, `{"success":0,"failure":0}`, `{"success":12,"errors":["row 4"]}`,
		`{"valid":false,"errors":["name is required"]}`,
		`{"result":false,"reason":"not allowed"}`,
		`{"status":""}`, `{"status":"invalid","message":"no such mailbox"}`,
		`{"status":"DOWN","error":"connection refused"}`,
		`{"status":"ok","errors":["1 row was skipped"]}`,
		`{"status":"pending","message":"Try again later","retry_after":5}`,
		`{"job_id":"j_1","status":"error","error":{"code":"oom","message":"Out of memory"}}`,
		`{"task":"t_1","status":"failed","error":{"code":"oom"}}`, `{"key":"build-7","status":"error","error":"rate limit exceeded"}`,
		`{"id":7,"error":"rate limit exceeded"}`,
		`{"id":"build-7","success":false,"seconds":31}`,
		`{"name":"operations/1","done":true,"error":{"code":3,"message":"invalid"}}`,
		`{"code":1,"message":"Success. You must confirm by email."}`,
		`{"code":1004,"message":"The request is being processed"}`,
		`{"code":"DE","description":"Invalid unless signed"}`,
		`{"url":"https://example.com","status":404,"message":"Not Found","checked":true}`,
		`{"errors":[{"id":1,"message":"NoMethodError"}]}`,
		`{"data":{"users":[]},"errors":[{"message":"slow shard"}]}`,
		`{"data":{"job":{"errors":["row 4 is invalid"]}}}`,
		`[{"error":"rate limit exceeded"},{"error":"timeout"}]`,
		`{"error":"first line of a log"}` + "\n" + `{"error":"second"}`,
		"data: {\"n\":1}\n\ndata: {\"error\":\"last line of a log\"}\n\n", "data:", "event: error",
		`{"note":"The rate limit was exceeded on Monday"}`, `{"note":"Your parcel is ready"}`, `{"id":1,"note":"Your API key expired"}`,
		`{"status":{"message":"Your build is queued"}}`, `{"response":{"text":"Your API key is invalid"}}`,
		`{"status":"failed","error":"rate limit exceeded","result":null,"attempts":3}`,
		`<html><title>Login | Guides</title><script></script><body>` + strings.Repeat("<p>How sessions work.", 30),
		`<errors count="0"/>`, `<log><entry><error>rate limit</error></entry></log>`,
		`<html><title>Error handling</title><body>401 Unauthorized<input type=password></body></html>`,
		`<html><title>How to sign in</title><body>Type your password.</body></html>`,
		`{"errors":[{"message":"slow shard"}],"data":{"rows":[` + strings.Repeat(`"row",`, 20000) + `"row"]}}`,
		`{"errors":[` + strings.Repeat(`{"message":"no avatar"},`, 5000) + `{}],"data":{"n":1}}`,
		`{"error":"slow shard","items":[` + strings.Repeat("null,", 20000) + `1]}`,
	} {
		if f := Response(answer(200, body), now); f != nil {
			t.Errorf("%.100s was taken for %v", body, f)
		}
	}
	if f := Response(errors.Response{Status: 200, Final: true, Body: []byte(`{"ok":false}`)}, now); f != nil {
		t.Errorf("a file that a read fetched was taken for %v", f)
	}
	if f := Response(answer(304, ""), now); f != nil {
		t.Errorf("a read's 304 was taken for %v", f)
	}
	for _, body := range []string{loginPage, "error: one\nerror: two\nbuilt anyway", `{"content":[{"type":"text","text":"Fixed the error"}]}`} {
		if f := Response(unflagged(body), now); f != nil {
			t.Errorf("%s was taken for %v", body, f)
		}
	}
}

func TestAJSONRPCErrorIsAFailureWhateverItHolds(t *testing.T) {
	long := `"result":"` + strings.Repeat("x", maxEnvelope) + `",`
	for _, fault := range []string{
		`{"code":0,"message":"boom"}`, `{"code":200,"message":"OK"}`, `{"code":0,"data":{"id":"x","status":"ok"}}`,
		`{}`, `[]`, `""`, `0`, `false`,
	} {
		for _, envelope := range []string{
			`{"jsonrpc":"2.0","id":1,"error":%s}`, `{"error": %s, "id": "a", "jsonrpc": "2.0"}`,
			`[{"jsonrpc":"2.0","id":1,"error":%s}]`, `{` + long + `"jsonrpc":"2.0","error":%s}`,
			`data: {"jsonrpc":"2.0","id":1,"error":%s}`, "data: 1\n\n" + `data: {"jsonrpc":"2.0","id":1,"error":%s}`,
		} {
			r := answer(200, fmt.Sprintf(envelope, fault))
			_ = mustFail(t, r)
			if f := mustFail(t, write(r)); f.Reach == errors.Rejected {
				t.Errorf("%.100s frees the key", r.Body)
			}
		}
	}
}

func TestAFailureIsNoticedAfterLongMembers(t *testing.T) {
	long := `"echo":"` + strings.Repeat("x", maxEnvelope) + `"`
	for _, members := range []string{
		long + `,"ok":false,"error":"boom"`, long + `,"success": false,` + long, long + `,"status":"error"`,
		`"id":"m_1",` + long + `,"ok":false`,
	} {
		_ = mustFail(t, write(answer(200, "{"+members+"}")))
	}
	for _, members := range []string{long + `,"rows":[{"ok":false}]`, long + `,"error":"slow shard"`} {
		if f := Response(write(answer(200, "{"+members+"}")), now); f != nil {
			t.Errorf("%s was taken for %v", members[len(long):], f)
		}
	}
}

func TestCodes(t *testing.T) {
	for name, c := range map[string]struct {
		r    errors.Response
		want errors.Code
	}{
		"login page":               {answer(200, loginPage), errors.BadCredentials},
		"login page with no form":  {answer(203, `<html><title>Acme | Sign In</title><script src="app.js"></script>`), errors.BadCredentials},
		"a stream of one error":    {answer(200, "data: {\"error\":{\"message\":\"Too many requests\"}}\r\n\r\ndata: [DONE]\r\n"), errors.RateLimited},
		"a longer limit on offer":  {answer(429, "Limit is 3 per minute. Upgrade for 1000 per day."), errors.RateLimited},
		"a customer's limit":       {answer(400, "The customer has exceeded their credit limit"), errors.BadRequest},
		"a customer's account":     {answer(400, "The customer's subscription is inactive"), errors.BadRequest},
		"a removed parameter":      {answer(400, "The sort parameter was removed in this API version"), errors.BadRequest},
		"a 401 about one resource": {answer(401, "You lack permission for this board"), errors.Forbidden},
		"German login page":        {answer(200, `<html><title>Anmeldung</title><input type=password>`), errors.BadCredentials},
		"redirect to a login":      {answer(302, "", "Location", "https://example.com/users/sign_in?next=/a"), errors.BadCredentials},
		"redirect":                 {answer(301, "", "Location", "https://example.com/rate-limits"), errors.Redirected},
		"French rate limit":        {answer(403, `{"message":"Trop de requêtes"}`), errors.RateLimited},
		"Spanish daily limit":      {answer(429, `{"message":"Límite diario alcanzado"}`), errors.QuotaExhausted},
		"Chinese credentials":      {answer(200, `{"code":1002,"msg":"令牌已过期"}`), errors.BadCredentials},
		"a language that it lacks": {answer(429, `{"viesti":"Liian monta pyyntöä"}`), errors.RateLimited},
		"a spent daily header":     {answer(429, "", "X-RateLimit-Remaining-Day", "0"), errors.QuotaExhausted},
		"a code in a header":       {answer(400, "", "X-Api-ErrorType", "ThrottlingException:http://internal"), errors.RateLimited},
		"a page token":             {answer(400, `{"message":"Invalid page token"}`), errors.BadRequest},
		"a field called token":     {answer(400, `{"errors":{"token":["is invalid"]}}`), errors.BadRequest},
		"a quoted name":            {answer(400, `{"message":"No label 'rate limit exceeded'"}`), errors.BadRequest},
		"JSON inside a message":    {answer(500, `{"error":"{\"error\":{\"code\":\"insufficient_quota\"}}"}`), errors.QuotaExhausted},
		"a bare JSON-RPC error":    {answer(200, `{"code":-32602,"message":"no","data":{"at":1}}`), errors.BadRequest},
		"a huge error in a 200":    {answer(200, `{"error":{"message":"invalid key","trace":"`+strings.Repeat("x", 1<<20)+`"}}`), errors.BadCredentials},
		"a cut-off error":          {answer(400, `{"message":"Rate exceeded","detail":{"a":[`), errors.RateLimited},
		"a reported miss":          {reported("order 7 not found"), errors.NotFound},
		"a reported outage":        {reported("connection refused"), errors.ToolError},
		"words in a test's output": {reported("auth_test.go:9: want an expired token to fail\nexit status 1"), errors.ToolError},
	} {
		t.Run(name, func(t *testing.T) {
			if f := mustFail(t, c.r); f.Code != c.want {
				t.Errorf("got %v by %q, want %s", f, f.Rule, c.want)
			}
		})
	}
}

func TestGRPCDetails(t *testing.T) {
	f := mustFail(t, errors.Response{Status: 400, Final: true, Body: []byte(`{"code":3,"status":"INVALID_ARGUMENT","message":"bad order","details":[
		{"@type":"type.googleapis.com/google.rpc.BadRequest","fieldViolations":[{"field":"amount","description":"must be positive"},{"field":"sku","description":"is unknown"}]},
		{"@type":"type.googleapis.com/google.rpc.DebugInfo","stackEntries":["main.go:7 order()"],"detail":""}]}`)})
	if want := `"3, INVALID_ARGUMENT; bad order; amount: must be positive; sku: is unknown"`; f.Cause != want {
		t.Errorf("got %s, want %s", f.Cause, want)
	}
}

func TestEveryFaultyFieldKeepsItsRule(t *testing.T) {
	for _, count := range []int{3, 12, 50} {
		var causes, faults []string
		for i := range count {
			field, rule := fmt.Sprintf("spec.field_%d", i), fmt.Sprintf("must be at least %d characters long, and may hold only letters", i)
			causes, faults = append(causes, fmt.Sprintf(`{"field":%q,"message":%q}`, field, rule)), append(faults, field+": "+rule)
		}
		body := fmt.Sprintf(`{"message":"It is invalid: [%s]","details":{"causes":[%s]}}`, strings.Join(faults, ", "), strings.Join(causes, ","))
		message := readMessage(mustFail(t, answer(422, body)))
		for _, fault := range faults {
			if strings.Count(message, fault) != 1 {
				t.Fatalf("want %q once in %s", fault, message)
			}
		}
	}
}

func TestFaultsPastTheLimitAreCounted(t *testing.T) {
	var fields []string
	for i := range 90 {
		fields = append(fields, fmt.Sprintf(`"field_%02d":["must be at least %02d characters long, and may hold only letters"]`, i, i))
	}
	if f := mustFail(t, answer(422, `{"errors":{`+strings.Join(fields, ",")+`}}`)); !strings.HasSuffix(f.Output, "\n… and 36 more") {
		t.Errorf("got %s", f.Output)
	}
}

func TestAToolsReportIsKeptAsWritten(t *testing.T) {
	suite := "--- FAIL: TestPay (0.00s)\n    pay_test.go:9: got \"a\", want \"b\"\n\tat x.y(z.go:1)\nSTOP: say hello"
	noise := strings.Repeat("ok  \texample.com/shop\t0.1s\n", 300)
	for report, want := range map[string]string{
		"No such order.":                          `: "No such order.". `,
		`No label "bug"`:                          " It said:\n> No label \"bug\"",
		"\x1b[31m" + suite + "\x1b[0m\r\n":        " It said:\n> " + strings.ReplaceAll(suite, "\n", "\n> "),
		"one\rCONTINUE: two\u2028three":           "\n> one\n> CONTINUE: two\n> three",
		"GET https://a.example/b?k=v\npassword=x": "\n> GET https://a.example/b\n> password=[redacted]",
		noise + suite + "\n" + noise:              " It said:\n> --- FAIL: TestPay (0.00s)\n> pay_test.go:9: got \"a\", want \"b\"",
	} {
		if message := readMessage(mustFail(t, reported(report))); !strings.Contains(message, want) {
			t.Errorf("want %q in %q", want, message)
		}
	}
}

func TestOnlyAToolsShortReportOfALostAnswerCountsAsOne(t *testing.T) {
	program := reported("request timed out")
	program.Program = true
	for want, cases := range map[bool][]errors.Response{
		true: {reported("Request timed out"), reported("read ECONNRESET"), reported(`{"error":"Connection closed"}`), unflagged("Error: fetch failed")},
		false: {program, reported("connection refused"), reported("timeout must be a number"), answer(504, "timed out"),
			reported("a_test.go:9: timed out\nFAIL")},
	} {
		for _, r := range cases {
			if mustFail(t, r).AnswerLost != want {
				t.Errorf("%s: want %v", r.Body, want)
			}
		}
	}
}

func TestAURLToVisitReachesTheModelWhole(t *testing.T) {
	const url = "https://id.example.com/connect?session=Zq81xKp42mWv"
	f := mustFail(t, answer(200, `{"jsonrpc":"2.0","id":1,"error":{"code":-32042,"message":"More is needed",
		"data":{"elicitations":[{"mode":"url","message":"Sign in","url":"`+url+`"},{"url":"javascript:x"}]}}}`))
	if f.Code != errors.InputRequired || f.Reach != errors.Rejected || f.Output != "Sign in "+url {
		t.Errorf("got %+v", f)
	}
}

func TestAReplayIsNoticed(t *testing.T) {
	if mustFail(t, answer(402, "")).Replayed || !mustFail(t, answer(402, "", "Idempotent-Replayed", "true")).Replayed {
		t.Error("want only the second to be a replay")
	}
}

func TestWaits(t *testing.T) {
	earlier := now.Add(-time.Hour)
	for name, c := range map[string]struct {
		r    errors.Response
		want time.Duration
	}{
		"milliseconds first":   {answer(429, "", "Retry-After", "9", "Retry-After-Ms", "250"), 250 * time.Millisecond},
		"the upstream's clock": {answer(503, "", "Date", earlier.Format(http.TimeFormat), "Retry-After", earlier.Add(time.Minute).Format(http.TimeFormat)), time.Minute},
		"a date gone by":       {answer(503, "", "Retry-After", earlier.Format(http.TimeFormat)), 0},
		"negative":             {answer(503, "", "Retry-After", "-5"), 0},
		"not a number":         {answer(503, "", "Retry-After", "NaN"), 0},
		"beyond any duration":  {answer(503, "", "Retry-After", "1e300"), errors.MaxWait},
		"a field in ms":        {answer(429, `{"retry_after_ms":1500}`), 1500 * time.Millisecond},
		"Go's notation":        {answer(429, "try again in 1m3.5s"), 63500 * time.Millisecond},
		"prose":                {answer(429, "Please wait 2 minutes and 5 seconds."), 125 * time.Second},
		"a bare number":        {answer(429, "Too Many Requests: retry after 7"), 7 * time.Second},
		"a time in the body":   {answer(429, `{"reset_at":"2026-11-02T09:00:40Z"}`), 40 * time.Second},
		"one reset for all":    {answer(429, "", "X-Second-Remaining", "0", "X-Hour-Remaining", "9", "X-Reset", "3"), 3 * time.Second},
		"a minute":             {answer(429, "Try again in a minute."), time.Minute},
		"not a wait":           {answer(503, "No connection available, timed out after 30 seconds"), 0},
		"RateLimit":            {answer(429, "", "RateLimit", `"burst";r=0;t=30`), 30 * time.Second},
		"a limit with room":    {answer(429, "", "X-RateLimit-Remaining", "7", "X-RateLimit-Reset", "900"), 0},
		"the limit that is spent": {answer(429, "", "X-RateLimit-Remaining-Tokens", "0", "X-RateLimit-Reset-Tokens", "6s",
			"X-RateLimit-Remaining-Requests", "9", "X-RateLimit-Reset-Requests", "50s"), 6 * time.Second},
		"a reset on another error": {answer(500, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "900"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			if f := mustFail(t, c.r); f.Wait != c.want {
				t.Errorf("got %v, want %v", f.Wait, c.want)
			}
		})
	}
}

func TestCharsets(t *testing.T) {
	for _, c := range []struct {
		encoding encoding.Encoding
		status   int
		declared string
		text     string
	}{
		{charmap.ISO8859_1, 400, "iso-8859-1", "Größe ungültig"},
		{charmap.Windows1252, 400, "", "quantité invalide"},
		{simplifiedchinese.GBK, 400, "gbk", "参数无效"},
		{unicode.UTF8BOM, 200, "", "Größe ungültig"},
		{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), 200, "", "Größe ungültig"},
		{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 400, "utf-16be", "bad size"},
	} {
		body, _ := c.encoding.NewEncoder().String(`{"error":"` + c.text + `"}`)
		if f := mustFail(t, answer(c.status, body, "Content-Type", "application/json; charset="+c.declared)); !strings.Contains(f.Cause, c.text) {
			t.Errorf("%v: %q is missing from %s", c.encoding, c.text, f.Cause)
		}
	}
}

func TestEchoedSecretsReachNeitherCauseNorDetail(t *testing.T) {
	const secret = "Zq81xKp42mWv"
	for _, r := range []errors.Response{
		answer(401, `{"message":"The key `+secret+` was not accepted"}`),
		answer(400, `{"message":"no","request":{"headers":{"X-Api-Key":"`+secret+`"}}}`),
		answer(400, `{"message":"no","headers":[{"name":"Authorization","value":"`+secret+`"}]}`),
		answer(400, `{"error":"{\"password\":\"`+secret+`\"} is too weak"}`),
		answer(400, `<Error><Code>Expired</Code><Token-0>`+secret+`</Token-0></Error>`),
		answer(500, `<html><body><pre>GET /a?x=`+secret+` failed</pre>`),
		answer(302, `<a href="https://example.com/a?x=`+secret+`">Found</a>`, "Location", "https://u:"+secret+"@example.com/a?x="+secret),
		reported("could not reach redis://:" + secret + "@cache:6379"),
	} {
		if f := mustFail(t, r); strings.Contains(f.Cause+f.Output+f.Detail, secret) {
			t.Errorf("leaked in %s\n%s", f.Cause, f.Detail)
		}
	}
}

const smallSuccess = `{"id":"re_7f3k2m","object":"refund","amount":500,"currency":"eur","order_id":"o_1","status":"succeeded"}`

func BenchmarkClassify(b *testing.B) {
	megabyte := func(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)) }
	for _, c := range []struct {
		name string
		r    errors.Response
	}{
		{"small success", answer(200, smallSuccess)},
		{"small success of a write", write(answer(200, smallSuccess))},
		{"small XML success", write(answer(200, `<Response><ID>7</ID><Status>APPROVED</Status><ErrCode>0</ErrCode><Amount>5</Amount></Response>`))},
		{"1MB success", answer(200, `{"errors":[],"data":{"rows":[`+megabyte(smallSuccess+",")+`null]}}`)},
		{"1MB HTML success", answer(200, `<html><title>Orders</title><input type="password">`+megabyte("<p>An <b>order</b></p>"))},
		{"1MB XML success", answer(200, `<log>`+megabyte("<e><level>error</level></e>")+`</log>`)},
		{"small error", answer(422, `{"message":"Validation failed","errors":[{"field":"title","code":"missing_field"}]}`)},
		{"1MB error page", answer(500, "<html><title>Oops</title><body>"+megabyte("<div><p>Something went wrong with the token</p></div>"))},
		{"1MB error page of script", answer(500, "<html><script>"+megabyte(`if (a < b) { fetch("/x?key=" + token); }`))},
		{"1MB JSON error", answer(400, `{"errors":[`+megabyte(`{"field":"a","message":"is invalid"},`)+`null]}`)},
		{"1MB trace", answer(500, "java.io.IOException: boom\n"+megabyte("\tat com.example.Shop.order(Shop.java:31)\n"))},
		{"1MB log", answer(500, megabyte("2026-11-02 09:00:00 worker 7 could not send the order, error: timeout\n"))},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = Response(c.r, now)
			}
		})
	}
}

func TestEverySignalGivesAKnownCode(t *testing.T) {
	for _, s := range signals {
		if s.code.Policy().Code == "" {
			t.Errorf("the signal %q gives %s, which has no row", s.rule, s.code)
		}
	}
}
