package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/toolgate/toolgate/proto/restjson"
)

const refund = `{"tool":"refund","arguments":` + amount + `}`

func TestRESTAsCurlSendsIt(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	post := func(body string, headers ...string) Response {
		return g.HTTP(AgentToken, "POST", "/v1/calls", body, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	}
	first := post("\ufeff"+refund, "Idempotency-Key", `a "b"`).Is(t, 200, `"status":"succeeded"`, `"result":{"receipt":"refunds-1"}`, `"replayed":false`)
	again := post(`{"tool":"refund","arguments":"{\"amount\": 500}","wait":"1500ms"}`, "Idempotency-Key", `"a \"b\""`).Is(t, 200, `"replayed":true`)
	if first.Header.Get("Idempotent-Replayed") != "" || again.Header.Get("Idempotent-Replayed") != "true" {
		t.Errorf("the headers were %v, then %v", first.Header, again.Header)
	}
	reused := post(`{"tool":"refund","arguments":{"amount":1}}`, "X-Idempotency-Key", `a "b"`).Is(t, 422, `"code":"key_reused"`)
	Contains(t, reused.Header.Get("Content-Type"), "application/json")
	post("{\"tool\":\"refund\",\"arguments\":{\"amount\":1,\"note\":\"\xff\"}}").Is(t, 200, "REPLAN")
	post(`{"tool":"refund","arguments":"{\"amount\":1,\"note\":\"\ud800\"}"}`).Is(t, 200, "REPLAN")
	g.HTTP(AgentToken, "GET", "/v1/calls?status=succeeded&tool=&since=2020-01-01T00:00:00+01:00", "").Is(t, 200, `"arguments":`+amount)

	post(`{"tool":"get_order","arguments":`+order+`,"run":"org/7:chat"}`).Is(t, 200)
	g.HTTP(AgentToken, "GET", "/v1/runs/org/7:chat", "").Is(t, 200, `"name":"org/7:chat"`)
	g.HTTP(OperatorToken, "POST", "/v1/runs/org/7:chat:resume", `{"agent":"agent"}`).Is(t, 200)
	g.Up.Effects("refunds", 1)
}

func TestRESTRefusesWhatItWouldIgnore(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"POST", "/v1/calls", `{"tool":"refund","idempotency_kye":"k"}`, 400, "idempotency_kye"},
		{"POST", "/v1/calls", `{"tool":"get_order","tool":"refund"}`, 400, "twice"},
		{"POST", "/v1/calls", `{"tool":"refund","arguments":{`, 400, "ends too soon"},
		{"POST", "/v1/calls", `{"tool":"refund","wait":"-1s"}`, 400, "wait"},
		{"POST", "/v1/calls", ``, 400, "tool"},
		{"POST", "/v1/calls", "\xff\xfe{\x00}\x00", 400, "UTF-16"},
		{"POST", "/v1/calls?idempotency_key=k", refund, 400, "idempotency_key"},
		{"POST", "/v1/tokens", `{"name":"bot","role":"agent","tools":[]}`, 400, "empty list"},
		{"GET", "/v1/calls?stauts=unknown", "", 400, "stauts"},
		{"GET", "/v1/calls?status=lost", "", 400, "pending, succeeded"},
		{"GET", "/v1/calls?tool=a&tool=b", "", 400, "twice"},
		{"GET", "/v1/calls?tool=a;run=b", "", 400, "semicolon"},
		{"GET", "/v1/calls?page_token=stale", "", 400, "token"},
		{"GET", "/v1/calls?page_size=-1", "", 400, "page"},
		{"GET", "/v1/calls/c_1?id=c_2", "", 400, "id"},
		{"GET", "/v1/status?verbose=1", "", 400, "verbose"},
		{"GET", "/v1/tools?format=cobol", "", 400, "openai"},
		{"GET", "/v1/ledger:export?format=xml", "", 400, "csv"},
		{"DELETE", "/v1/tools/refund", `{"reason":"x"}`, 400, "no body"},
		{"GET", "/v1/calls/c_1", "", 404, "not_found"},
		{"GET", "/v1/nothing", "", 404, "openapi.json"},
		{"DELETE", "/v1/calls", "", 405, "DELETE"},
	} {
		g.HTTP(OperatorToken, c.method, c.path, c.body).Is(t, c.status, `{"error":{"code":`, c.cause)
	}
	g.HTTP(AgentToken, "POST", "/v1/calls", "\x1f\x8b", "Content-Encoding", "gzip").Is(t, 400, "compressed")
	g.Up.Effects("refunds", 0)
}

func TestEveryRouteNeedsAToken(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	for _, route := range restjson.Routes() {
		path := strings.NewReplacer("{", "", "}", "").Replace(route.Path())
		Contains(t, g.HTTP("", route.Method, path, "").Is(t, 401).Header.Get("WWW-Authenticate"), "Bearer")
		g.HTTP("wrong", route.Method, path, "").Is(t, 401)
	}
}

func TestABodyIsNotAwaitedOnceItIsRefused(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	for _, c := range []struct {
		token, rest string
		status      int
	}{
		{"wrong", "Content-Length: 4000000\r\n\r\n", 401},
		{AgentToken, "Content-Length: 5000000\r\n\r\n", 413},
		{AgentToken, "Transfer-Encoding: chunked\r\n\r\n500000\r\n" + strings.Repeat(" ", 4<<20+1), 413},
	} {
		conn := Must(net.Dial("tcp", strings.TrimPrefix(g.URL, "http://")))(t)
		Check(t, conn.SetDeadline(time.Now().Add(Patience)))
		fmt.Fprintf(conn, "POST /v1/calls HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s", c.token, c.rest)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Check(t, err)
		if response.StatusCode != c.status {
			t.Errorf("got %s, want %d", response.Status, c.status)
		}
		Check(t, conn.Close())
		_ = response.Body.Close()
	}
}

func TestHostAndOrigin(t *testing.T) {
	t.Parallel()
	g := Start(t, shop, "--allowed-hosts", "gate.test", "--allowed-origins", "https://app.test")
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Host", "localhost:7420", 200},
		{"Host", "[::1]:7420", 200},
		{"Host", "GATE.test", 200},
		{"Host", "other.test", 403},
		{"Host", "127.0.0.1.other.test:7420", 403},
		{"Origin", g.URL, 200},
		{"Origin", "https://app.test", 200},
		{"Origin", "http://127.0.0.1:1", 403},
		{"Origin", "https://other.test", 403},
		{"Origin", "null", 403},
	} {
		for _, path := range []string{"/v1/tools", "/openapi.json"} {
			if got := g.HTTP(AgentToken, "GET", path, "", c.header, c.value); got.Status != c.status {
				t.Errorf("%s with %s %s gave %d, want %d", path, c.header, c.value, got.Status, c.status)
			}
		}
	}
}

func TestOpenAPIDescribesRealReplies(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	document := Must(openapi3.NewLoader().LoadFromData([]byte(g.HTTP("", "GET", "/openapi.json", "").Is(t, 200).Body)))(t)
	Check(t, document.Validate(t.Context()))
	for _, schema := range document.Components.Schemas { // so that a field which it leaves out is noticed
		schema.Value.AdditionalProperties.Has = new(false)
	}
	g.Up.On("orders", Reply(429, `{}`, "Retry-After", "120"))
	for _, c := range []struct{ method, route, path, body string }{
		{"POST", "/v1/calls", "", `{"tool":"refund","arguments":` + amount + `,"run":"a","idempotency_key":"k"}`},
		{"POST", "/v1/calls", "", `{"tool":"refund","arguments":"cut {","idempotency_key":"k"}`},
		{"POST", "/v1/calls", "", `{"tool":"get_order","arguments":` + order + `,"run":"a"}`},
		{"POST", "/v1/calls", "", `{"tol":1}`},
		{"POST", "/v1/calls:batch", "", `{"calls":[{"tool":"wire"}]}`},
		{"POST", "/v1/calls:preview", "", refund},
		{"GET", "/v1/runs/{run}", "/v1/runs/a", ""},
		{"GET", "/v1/tools/{name}", "/v1/tools/refund", ""},
		{"GET", "/v1/calls", "", ""},
		{"GET", "/v1/tools", "", ""},
		{"GET", "/v1/ledger", "", ""},
		{"GET", "/v1/ledger/heads", "", ""},
		{"GET", "/v1/tokens", "", ""},
		{"GET", "/v1/status", "", ""},
	} {
		got := g.HTTP(OperatorToken, c.method, cmp.Or(c.path, c.route), c.body)
		route := &routers.Route{Spec: document, Operation: document.Paths.Value(c.route).GetOperation(c.method)}
		input := &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: &http.Request{Method: c.method}, Route: route},
			Status:                 got.Status, Header: got.Header,
		}
		if err := openapi3filter.ValidateResponse(t.Context(), input.SetBodyBytes([]byte(got.Body))); err != nil {
			t.Errorf("%s %s: %v", c.method, c.route, err)
		}
	}
}
