package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

const upstreamSecret = "secret-of-the-upstream"

// startHTTPExample serves a folder of examples/ with the upstream's URL and secret in two variables.
func startHTTPExample(t *testing.T, folder, urlName, secretName string, beside ...string) *e2e.Gateway {
	read := func(name string) string {
		return string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), "examples", folder, name)))(t))
	}
	g := e2e.New(t, read("toolgate.yaml"))
	for _, name := range beside {
		g.Write(name, read(name))
	}
	g.Env = append(g.Env, urlName+"="+g.Up.URL, secretName+"="+upstreamSecret)
	g.Restart()
	return g
}

func TestHTTPExample(t *testing.T) {
	g := startHTTPExample(t, "http", "SHOP_URL", "SHOP_KEY")
	e2e.Call(t, g.Agent, "succeeded none continue", "get_order", `{"id":"o/1"}`)
	read := g.Up.Effects("orders", 1)[0]
	e2e.Contains(t, read.RequestURI+" "+read.Header.Get("Authorization"), "/orders/o%2F1 Bearer "+upstreamSecret)

	g.Up.On("refunds", e2e.Drop, e2e.OK)
	const refund = `{"order_id":"o_1","amount":500}`
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown", "refund", refund)
	e2e.Call(t, g.Agent, "refused possible stop outcome_unknown", "refund", refund)
	g.Up.Effects("refunds", 1)

	g.Up.On("charges", e2e.Drop, e2e.OK)
	charge := e2e.Call(t, g.Agent, "succeeded done continue", "charge", `{"customer":"c_1","amount":900,"metadata":{"order":7}}`)
	for _, try := range g.Up.Effects("charges", 2) {
		e2e.Contains(t, try.Header.Get("Idempotency-Key")+" "+try.Text, charge.Id, "metadata%5Border%5D=7")
	}
}

func TestOpenAPIExample(t *testing.T) {
	const token = "token-that-was-issued"
	g := startHTTPExample(t, "openapi", "LIBRARY_URL", "LIBRARY_SECRET", "library.yaml")
	g.Up.On("token", e2e.Reply(200, `{"access_token":"`+token+`","expires_in":3600}`))
	g.Up.On("books", e2e.Reply(200, `{"asked_by":"`+token+`"}`))
	if found := e2e.Call(t, g.Agent, "succeeded none continue", "findBooks", `{"subjects":["go","http"]}`); strings.Contains(found.Result, token) {
		t.Fatalf("the token reached a model in %s", found.Result)
	}
	read := g.Up.Effects("books", 1)[0]
	e2e.Contains(t, read.RequestURI+" "+read.Header.Get("Authorization"), "/books?subjects=go,http Bearer "+token)

	g.Up.On("shelves", e2e.Drop, e2e.OK)
	e2e.Call(t, g.Agent, "succeeded done continue", "setShelf", `{"isbn":"1","shelf":"A"}`)
	g.Up.Effects("shelves", 2)

	g.Up.On("loans", e2e.Drop, e2e.OK)
	const loan = `{"isbn":"1","member":7}`
	e2e.Call(t, g.Agent, "refused none replan unknown_tool", "clearLoans", `{}`)
	e2e.Call(t, g.Agent, "refused none replan invalid_arguments", "lendBook", `{"isbn":"1","member":7,"days":90}`)
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown", "lendBook", loan, client.Key("loan-1"))
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown replayed", "lendBook", loan, client.Key("loan-1"))
	g.Up.Effects("loans", 1)
	g.Up.Effects("token", 1)
}

// BenchmarkManyTools shows what the size of a spec adds to a call, and the time of one page of its tools.
func BenchmarkManyTools(b *testing.B) {
	for _, count := range []int{1, 1700} {
		var spec strings.Builder
		spec.WriteString("openapi: 3.0.3\npaths:\n")
		for i := range count {
			fmt.Fprintf(&spec, "  /things%d/{id}: {get: {operationId: get%[1]d, description: %s, parameters: [{name: page, in: query, schema: {type: integer}}]}}\n", i, strings.Repeat("Words. ", 80))
		}
		g := e2e.New(b, `openapi: {things: {spec: ./things.yaml, base_url: "<up>"}}`)
		g.Write("things.yaml", spec.String())
		g.Restart()
		b.Run(fmt.Sprint("call/", count), func(b *testing.B) {
			for b.Loop() {
				e2e.Call(b, g.Agent, "succeeded none continue", "get0", `{"id":"a","page":2}`)
			}
		})
		b.Run(fmt.Sprint("list/", count), func(b *testing.B) {
			for b.Loop() {
				g.HTTP(e2e.AgentToken, "GET", "/v1/tools", "").Is(b, 200)
			}
		})
	}
}
