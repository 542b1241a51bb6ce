package operate_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestExplainAgreesWithARealCall(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `
x-tool: &tool
  breaker: {failures: 1000}
  errors: [{when: "status == 503 && headers['x-state'] == 'draining'", side_effect: none, hint: Try the replica.}]
tools:
  read: {<<: *tool, effect: read, retry: {retries: 0}, http: {url: "<up>/any"}}
  keyed: {<<: *tool, effect: keyed, retry: {retries: 0}, http: {url: "<up>/any", key_header: Key}}
  write: {<<: *tool, http: {url: "<up>/any"}}`)
	for n, reply := range []e2e.Step{
		e2e.Reply(200, `{"id":1}`),
		e2e.Reply(200, `{"ok":false,"error":"invalid_auth"}`),
		e2e.Reply(403, `{"message":"API rate limit exceeded"}`, "Retry-After", "60"),
		e2e.Reply(422, `{"message":"not for `+e2e.OtherToken+`"}`),
		e2e.Reply(503, `{}`),
		e2e.Reply(503, `{}`, "X-State", "draining"),
	} {
		g.Up.On("any", reply)
		response, err := http.Get(g.Up.URL + "/any")
		e2e.Check(t, err)
		saved := g.Write("saved", string(e2e.Must(httputil.DumpResponse(response, true))(t)))
		e2e.Check(t, response.Body.Close())
		for _, tool := range []string{"read", "keyed", "write"} {
			var x map[string]any
			e2e.Check(t, json.Unmarshal([]byte(stdout(g.CLI(0, "explain", saved, "--tool", tool, "--json"))), &x))
			got := strings.ReplaceAll(fmt.Sprint(x["status"], " ", x["side_effect"], " ", x["next"], " ", x["code"], " ", x["message"]), " <nil>", "")
			call := e2e.Must(g.Agent.Call(t.Context(), tool, order(n)))(t)
			if want := strings.TrimSpace(e2e.Outcome(call) + " " + strings.ReplaceAll(call.Message, call.Id, "c_example")); got != want {
				t.Errorf("reply %d to %s is explained as\n%s\nand answered\n%s", n, tool, got, want)
			}
		}
	}
}
