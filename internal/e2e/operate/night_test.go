// Package operate_test uses the real binary as an operator and an auditor would.
package operate_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

const (
	done    = "succeeded done continue"
	unknown = "unknown possible stop outcome_unknown"
	held    = "pending none wait awaiting_approval"
)

const shop = `
tools:
  get_order: {effect: read, retry: {retries: 0}, breaker: {failures: 100000}, http: {url: "<up>/orders/{id}"}}
  refund:
    approval: "has(args.amount) && args.amount > 50000"
    breaker: {failures: 100000}
    verify: {tool: get_order, arguments: "{'id': args.order}", applied: "result.refunded"}
    http: {url: "<up>/refunds"}
  charge:
    effect: keyed
    retry: {retries: 0}
    breaker: {failures: 100000}
    http: {url: "<up>/charges", key_header: Idempotency-Key}
`

func order(n int) string { return fmt.Sprintf(`{"order":"%d"}`, n) }

func key(n int) client.Option { return client.Key(fmt.Sprint("key-", n)) }

func stdout(text, _ string) string { return text }

func both(stdout, stderr string) string { return stdout + stderr }

// Of 40 calls that lost their replies, the upstream can confirm 10 and deduplicate 10. A person must look up the rest.
func TestTheNight(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		var back atomic.Bool
		g.Up.On("refunds", e2e.Drop)
		g.Up.On("charges", e2e.Drop)
		g.Up.On("orders", func(w http.ResponseWriter, r *e2e.Request) {
			n, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/orders/"))
			e2e.Reply(200, fmt.Sprintf(`{"refunded":%t}`, back.Load() && n < 10))(w, r)
		})
		for n := range 30 {
			e2e.Call(t, g.Agent, unknown, "refund", order(n), key(n))
		}
		for n := 30; n < 40; n++ {
			e2e.Call(t, g.Agent, "unknown possible retry outcome_unknown", "charge", order(n), key(n))
		}
		e2e.Contains(t, stdout(g.CLI(6, "status", "--check")), "40, the oldest")
		back.Store(true)
		g.Up.On("refunds", e2e.OK)
		g.Up.On("charges", e2e.OK)

		e2e.Contains(t, both(g.CLI(6, "calls", "reconcile", "--reason", "it is back")), "20 still unknown", "by resend", "does not show it applied")
		sheet := fillIn(t, stdout(g.CLI(0, "calls", "list", "--status", "unknown", "--csv")), func(n int) bool { return n < 25 })
		resolve := []string{"calls", "resolve", "--csv", g.Write("sheet.csv", sheet), "--reason", "the provider's report"}
		e2e.Contains(t, both(g.CLI(0, resolve...)), "15 applied, 5 not applied")

		g.CLI(0, "status", "--check")
		g.Up.Effects("refunds", 30)
		g.Up.Effects("charges", 20)
		for n := range 25 {
			e2e.Call(t, g.Agent, done+" replayed", "refund", order(n), key(n))
		}
		e2e.Call(t, g.Agent, done, "refund", order(25), key(25))
		e2e.Contains(t, both(g.CLI(0, resolve...)), "15 already applied, 5 already not applied")
		g.Up.Effects("refunds", 31)

		settled := stdout(g.CLI(0, "ledger", "export", "--kind", "settled", "--actor", "operator"))
		if got := strings.Count(settled, `"reason":"the provider's report: geprüft"`); got != 20 {
			t.Errorf("the ledger has %d of the operator's 20 decisions:\n%s", got, settled)
		}
		checkpoint := g.Write("checkpoint", stdout(g.CLI(0, "ledger", "checkpoint")))
		g.CLI(0, "ledger", "export", "--output", "ledger.jsonl")
		g.CLI(0, "ledger", "verify", "--checkpoint", checkpoint)
		g.Kill()
		e2e.Contains(t, stdout(g.CLI(0, "ledger", "verify", "ledger.jsonl", "--checkpoint", checkpoint)), "Intact")
	})
}

// fillIn decides each row, and saves the sheet as a German spreadsheet would, under a title.
func fillIn(t *testing.T, sheet string, applied func(order int) bool) string {
	rows := e2e.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(sheet, "\ufeff"))).ReadAll())(t)
	for _, row := range rows[1:] {
		var n int
		e2e.Must(fmt.Sscanf(row[len(row)-1], `{"order":"%d"}`, &n))(t)
		row[1], row[3] = map[bool]string{true: "WAHR", false: "FALSCH"}[applied(n)], "geprüft"
	}
	var saved strings.Builder
	w := csv.NewWriter(&saved)
	w.Comma, w.UseCRLF = ';', true
	e2e.Check(t, w.WriteAll(append([][]string{{"Offene Erstattungen"}, {"", ""}}, rows...)))
	return e2e.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved.String()))(t)
}
