package manual_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/grpctest"
)

const succeeded = "c_… succeeded, …"

// configOf returns the page's only configuration that holds a word.
func configOf(t *testing.T, page, word string) string {
	t.Helper()
	var found []string
	for _, config := range e2e.SamplesIn(t, page, "yaml") {
		if strings.Contains(config, word) {
			found = append(found, config)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d configurations in %s hold %q", len(found), page, word)
	}
	return found[0]
}

// serving returns a reader whose gateway has the page's configuration that holds a word.
func serving(t *testing.T, page, word string, env ...string) *reader {
	t.Parallel()
	r := newReader(t, env...)
	r.serve(configOf(t, page, word))
	return r
}

func example(t *testing.T, path string) string {
	return string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), "examples", path)))(t))
}

func TestTheTokensSample(t *testing.T) {
	r := serving(t, "docs/access.md", "tokens:", "SUPPORT_TOKEN=the-token-of-support", "LEAD_TOKEN=the-token-of-the-lead")
	r.enter("TOOLGATE_TOKEN=$LEAD_TOKEN toolgate calls list", "")
	r.enter("! TOOLGATE_TOKEN=$LEAD_TOKEN toolgate call refund {}", "…approver…")
}

func TestTheFallbackSample(t *testing.T) {
	r := serving(t, "docs/agent-loops.md", "fallback:")
	r.up.On("find", e2e.Reply(401, ""), e2e.OK)
	r.enter(`toolgate call search '{"query": "tea"}'`, succeeded)
	e2e.Equal(t, r.up.Effects("find", 2)[1].URL.RawQuery, "q=tea")
}

func TestTheBudgetsSample(t *testing.T) {
	r := serving(t, "docs/budgets.md", "budgets:")
	r.enter(`toolgate call refund '{"amount": 500000}' --user ana`, succeeded)
	r.enter(`toolgate call refund '{"amount": 1}' --user ana`, "WAIT: …approval…")
	r.enter(`toolgate call refund '{"amount": 1}' --user ben`, succeeded)
	r.enter(`toolgate call order '{"items": [{"price": 9.99, "count": 2}, {"price": 10, "count": 1}]}'`, succeeded)
	r.enter("toolgate budgets", "…29.98…")
}

func TestTheConfigurationPagesSample(t *testing.T) {
	r := serving(t, "docs/configuration.md", "x-shop:", "SHOP_KEY=the-shops-key")
	r.up.On("refunds", e2e.Reply(503, "", "X-State", "draining"), e2e.Drop)
	r.up.On("orders", e2e.Reply(200, `{"refunded": true}`))
	const refund = `toolgate call refund '{"order_id": "o_1", "amount": 5}' --key k`
	r.enter(refund, "RETRY: …")
	r.enter(refund+" # a moment later", succeeded)
	e2e.Equal(t, r.up.Effects("refunds", 2)[1].Header.Get("Authorization"), "Bearer the-shops-key")
}

func TestTheListedFunctionSample(t *testing.T) {
	e2e.Program(t, "curl")
	r := serving(t, "docs/functions.md", "function:")
	r.enter(r.local(`curl -s http://127.0.0.1:7420/v1/calls:begin -H "Authorization: Bearer $TOOLGATE_TOKEN" -d '{"tool": "refund",
		"arguments": {"order_id": "o_1", "amount": 50001}, "lease": "a", "definition": {"approval": "false"}}'`), "…awaiting_approval…")
}

func TestTheRetentionSample(t *testing.T) {
	serving(t, "docs/operating.md", "retention:").enter("toolgate status --check", "")
}

func TestTheSensitiveArgumentsSample(t *testing.T) {
	r := serving(t, "docs/privacy.md", "sensitive:")
	r.enter(`toolgate call pay '{"card": {"number": "4242424242424242", "cvc": "737"}}'`, succeeded)
	e2e.Contains(t, r.up.Effects("charges", 1)[0].Text, "4242424242424242")
	r.enter("toolgate ledger export", `…{"card":…"number":…"[redacted]"…`)
}

func TestTheHTTPToolSample(t *testing.T) {
	r := serving(t, "docs/upstreams.md", "X-Shop")
	r.enter(`toolgate call get_order '{"id": "o_1", "shop": "north"}'`, succeeded)
	request := r.up.Effects("orders", 1)[0]
	e2e.Equal(t, request.URL.Path+" "+request.Header.Get("X-Shop"), "/orders/o_1 north")
}

func TestTheShapingSample(t *testing.T) {
	r := serving(t, "docs/upstreams.md", "open_issues:")
	r.up.On("graphql", e2e.Reply(200, `{"data": {"issues": [{"number": 7, "title": "Tea", "body": "A long story"}]}}`))
	output, _ := r.shell(`toolgate call open_issues '{"repo": "shop"}'`)
	e2e.Contains(t, output, "Tea")
	e2e.Lacks(t, output, "A long story")
	e2e.Contains(t, r.up.Effects("graphql", 1)[0].Text, `"variables":{"r":"shop"}`)
}

func TestTheFixedArgumentsSample(t *testing.T) {
	r := serving(t, "docs/upstreams.md", "fixed:")
	r.enter(`toolgate call refund '{"amount": 5}'`, succeeded)
	request := r.up.Effects("accounts", 1)[0]
	e2e.Contains(t, request.URL.Path+request.Text, "/accounts/acct_1/refunds", `"idempotency_key":"`)
}

func TestTheJobSample(t *testing.T) {
	r := serving(t, "docs/upstreams.md", "job:")
	r.up.On("reindex", e2e.Reply(202, `{"taskUid": 7}`))
	r.up.On("tasks", e2e.Reply(200, `{"status": "processing"}`), e2e.Reply(200, `{"status": "succeeded"}`))
	r.enter("toolgate call reindex {}", succeeded)
	e2e.Equal(t, r.up.Effects("tasks", 2)[1].URL.Path, "/tasks/7")
}

func TestTheOpenAPISample(t *testing.T) {
	t.Parallel()
	r := newReader(t, "LIBRARY_KEY=the-librarys-key")
	r.save("library.yaml", example(t, "openapi/library.yaml"))
	r.serve(configOf(t, "docs/upstreams.md", "openapi:"))
	r.enter("toolgate call findBooks {}", succeeded)
	e2e.Equal(t, r.up.Effects("books", 1)[0].Header.Get("Authorization"), "Bearer the-librarys-key")
	r.enter(`toolgate call lendBook '{"isbn": "1", "member": 7}'`, succeeded)
	r.enter(`toolgate call lendBook '{"isbn": "1", "member": 7, "days": 3}'`, "c_… refused as duplicate")
	r.enter("toolgate tools list", "setShelf …idempotent…")
	r.enter("toolgate call clearLoans {}", "c_… refused as unknown_tool")
}

func TestTheCommandSample(t *testing.T) {
	r := serving(t, "docs/upstreams.md", "search_code:")
	r.save("list.txt", "-green tea\n")
	r.enter(`toolgate call search_code '{"text": "-green", "limit": 1}'`, "…list.txt:1:-green tea…")
	r.enter(`toolgate call search_code '{"text": "no\u0074hing has this"}'`, succeeded)
}

func TestTheGRPCSample(t *testing.T) {
	t.Parallel()
	listener := e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	received := make(chan metadata.MD, 1)
	file := grpctest.Compile(t, filepath.Join(checkout.Root(), "examples", "grpc", "shop.proto"))
	grpctest.Serve(t, listener, file, func(ctx context.Context, _, _ string, send func(string) error) error {
		sent, _ := metadata.FromIncomingContext(ctx)
		received <- sent
		return send(`{"refunded": 5}`)
	})
	r := newReader(t)
	r.serve(strings.Replace(configOf(t, "docs/upstreams.md", "grpc_servers:"),
		"shop.example.com:443", listener.Addr().String()+"\n    plaintext: true", 1))
	r.enter(`toolgate call Shop_Refund '{"order_id": 1, "amount": 5}' # a moment later`, succeeded)
	sent := <-received
	e2e.Equal(t, sent["x-team"], []string{"support"})
	e2e.Contains(t, sent["idempotency-key"][0], "c_")
}
