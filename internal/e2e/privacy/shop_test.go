// Package privacy_test tries users' own credentials, sensitive arguments and erasure on the real binary.
package privacy_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const shop = `
tools:
  pay:
    sensitive: [card.number, card.cvc]
    approval: "args.order.startsWith('large')"
    breaker: {failures: 1000}
    input_schema:
      properties:
        order: {type: string}
        card: {properties: {number: {pattern: "^[0-9]+$"}, cvc: {type: string}}}
    verify:
      tool: get_payments
      arguments: "{'number': args.card.number}"
      applied: "result.payments.exists(p, p.number == args.card.number)"
      absent_after: 1ms
    http:
      url: <up>/payments
      headers: &personal {Authorization: "Bearer {credentials.pay}", X-Caller: "{caller.agent} for {caller.user}"}
  get_payments: {effect: read, retry: {retries: 0}, http: {url: <up>/list, headers: *personal}}
  charge:
    effect: keyed
    sensitive: [card]
    retry: {retries: 0}
    http: {url: <up>/charges, key_header: Idempotency-Key, headers: *personal}
  transfer:
    fallback: [transfer_as_us]
    http: {url: "<up>/transfers/{caller.user}?token={credentials.pay}"}
  transfer_as_us: {http: {url: <up>/ours}}
  export:
    sensitive: [card]
    job: {tool: get_task, arguments: "{'id': result.task}", done: "result.done", failed: "false"}
    http: {url: <up>/exports, headers: *personal}
  get_task: {effect: read, http: {url: <up>/tasks, headers: *personal}}
  enrol:
    sensitive: [card]
    approval: "args.order.startsWith('large')"
    verify: {tool: get_cards, applied: "args.card.number in result.cards", absent_after: 1ms}
    http: {url: <up>/enrolments}
  get_cards: {effect: read, http: {method: POST, url: <up>/cards}}
  note: {http: {url: <up>/notes}}
`

const (
	credential = "tok_0f_ada_herself"
	number     = "4000056655665556"
	cvc        = "7319"

	done     = "succeeded done continue"
	unknown  = "unknown possible stop outcome_unknown"
	awaiting = "pending none wait awaiting_approval"
	ready    = "pending none retry ready"
	lacking  = "refused none stop bad_credentials"
)

func order(id string) string {
	return fmt.Sprintf(`{"order":%q,"card":{"number":%q,"cvc":%q}}`, id, number, cvc)
}

// asAda has the options of a call with her credential.
func asAda(more ...client.Option) []client.Option {
	return append(more, client.User("ada"), client.Credential("pay", credential))
}

var adasHeaders = []string{"Toolgate-User", "ada", "Toolgate-Credential-Pay", credential}

// echo answers with all that it was sent, in several encodings.
func echo(status int) e2e.Step {
	return func(w http.ResponseWriter, r *e2e.Request) {
		sent := r.Header.Get("Authorization") + " " + r.URL.RawQuery + " " + r.Text
		body, _ := json.Marshal(map[string]string{
			"message": "got " + sent, "escaped": url.QueryEscape(sent),
			"encoded": base64.StdEncoding.EncodeToString([]byte(r.Header.Get("Authorization"))),
		})
		e2e.Reply(status, string(body), "Location", "/cards/"+number)(w, r)
	}
}

func overMCP(g *e2e.Gateway, path, tool, arguments, meta string, headers ...string) e2e.Response {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":%s}}`,
		tool, arguments, meta)
	headers = append(headers, "Content-Type", "application/json", "Accept", "application/json")
	return g.HTTP(e2e.AgentToken, "POST", path, body, headers...)
}

// stands looks a call up as the operator, which changes nothing.
func stands(t *testing.T, g *e2e.Gateway, id string) *client.Call {
	t.Helper()
	return e2e.Must(g.Operator.GetCall(t.Context(), &v1.GetCallRequest{Id: id}))(t).Call
}

func await(t *testing.T, g *e2e.Gateway, id, outcome string) {
	t.Helper()
	e2e.Eventually(t, id+" to be "+outcome, func() bool { return e2e.Outcome(stands(t, g, id)) == outcome })
}

func awaitEntry(t *testing.T, g *e2e.Gateway, id, text string) {
	t.Helper()
	e2e.Eventually(t, "an entry with "+text, func() bool {
		return strings.Contains(g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?call="+id, "").Body, text)
	})
}
