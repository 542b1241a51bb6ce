// Package cluster_test runs several real gateways on one PostgreSQL.
package cluster_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const shop = `
tools:
  refund: {http: {method: POST, url: "<up>/refunds"}}
  quick_refund: {timeout: 1s, grace: 1m, http: {method: POST, url: "<up>/refunds"}}
  pay: {identity: [order], http: {method: POST, url: "<up>/payments"}}
  wire: {approval: "true", http: {method: POST, url: "<up>/wires"}}
  get_order: {effect: read, http: {method: GET, url: "<up>/orders"}}
  checked_refund:
    verify: {tool: get_order, arguments: "{}", applied: "has(result.receipt)"}
    http: {method: POST, url: "<up>/refunds"}
`

const (
	amount   = `{"amount":500}`
	done     = "succeeded done continue"
	replayed = done + " replayed"
	running  = "pending possible wait running"
	lost     = "unknown possible stop outcome_unknown"
)

var (
	key    = client.Key("return-1")
	noWait = client.Wait(0)
)

// nodes starts a gateway for each URL, all in front of one upstream.
func nodes(t *testing.T, config string, urls ...string) (started []*Gateway) {
	for _, url := range urls {
		g := New(t, "", "--store", url)
		if len(started) > 0 {
			g.Up = started[0].Up
		}
		g.Configure(config)
		g.Restart()
		started = append(started, g)
	}
	return started
}

func pair(t *testing.T) (a, b *Gateway) {
	t.Parallel()
	url := pgtest.Database(t)
	both := nodes(t, shop, url, url)
	return both[0], both[1]
}

func outcomeOf(t *testing.T, g *Gateway, id string) string {
	return Outcome(Must(g.Operator.GetCall(t.Context(), &v1.GetCallRequest{Id: id}))(t).GetCall())
}

func awaitOutcome(t *testing.T, g *Gateway, id, prefix string) {
	t.Helper()
	Eventually(t, "the call to be "+prefix, func() bool { return strings.HasPrefix(outcomeOf(t, g, id), prefix) })
}

func awaitReadiness(t *testing.T, g *Gateway, status int) {
	t.Helper()
	Eventually(t, "/readyz to be "+http.StatusText(status), func() bool { return g.HTTP("", "GET", "/readyz", "").Status == status })
}

func wantIntact(t *testing.T, g *Gateway) {
	t.Helper()
	if verdict := Must(g.Auditor.VerifyLedger(t.Context(), &v1.VerifyLedgerRequest{}))(t); !verdict.Intact || verdict.Entries == 0 {
		t.Fatalf("the ledger is %v", verdict)
	}
}

func TestACallerJoinsACallOnAnotherNode(t *testing.T) {
	a, b := pair(t)
	gate := make(Gate)
	a.Up.On("refunds", gate.Then(OK))
	first := Call(t, a.Agent, running, "refund", amount, key, noWait)
	Call(t, b.Agent, running+" replayed", "refund", amount, key, client.Wait(50*time.Millisecond))
	b.Restart() // It gives up its own claims alone.
	time.AfterFunc(100*time.Millisecond, func() { close(gate) })
	Contains(t, Call(t, b.Agent, replayed, "refund", amount, key).Id, first.Id)
	a.Up.Effects("refunds", 1)
	wantIntact(t, b)
}

func TestAnUnknownCallStopsATwinThatHasOnlyItsIdentityArguments(t *testing.T) {
	a, b := pair(t)
	a.Up.On("payments", Drop, OK)
	Call(t, a.Agent, lost, "pay", `{"order":"o-1","note":"thanks"}`, key)
	Call(t, b.Agent, "refused possible stop outcome_unknown", "pay", `{"order":"o-1"}`, client.Key("return-2"))
	a.Up.Effects("payments", 1)
}

func TestAFrozenNodesLateReplySettlesItsCall(t *testing.T) {
	a, b := pair(t)
	gate := make(Gate)
	a.Up.On("refunds", gate.Then(OK))
	call := Call(t, a.Agent, running, "quick_refund", amount, key, noWait)
	a.Up.Await("refunds", 1)
	a.Freeze()
	close(gate)
	awaitOutcome(t, b, call.Id, "unknown")
	a.Signal(syscall.SIGCONT)
	awaitOutcome(t, b, call.Id, done)
	Call(t, b.Agent, replayed, "quick_refund", amount, key)
	a.Up.Effects("refunds", 1)
}

func TestBackgroundWorkHappensOnce(t *testing.T) {
	a, b := pair(t)
	held := Call(t, a.Agent, "pending none wait awaiting_approval", "wire", amount)
	Must(b.Operator.ApproveCall(t.Context(), &v1.ApproveCallRequest{Id: held.Id, Reason: "checked"}))(t)
	awaitOutcome(t, a, held.Id, done)

	a.Up.On("refunds", Drop)
	checking := make(Gate)
	a.Up.On("orders", checking.Then(OK))
	unsettled := Must(a.Agent.Call(t.Context(), "checked_refund", amount))(t)
	a.Up.Await("orders", 1)
	time.Sleep(1500 * time.Millisecond) // Both nodes sweep meanwhile.
	close(checking)
	awaitOutcome(t, b, unsettled.Id, done)
	a.Up.Effects("wires", 1)
	a.Up.Effects("orders", 1)
}

func TestSettingsReachEveryNode(t *testing.T) {
	a, b := pair(t)
	ctx := t.Context()
	token := Must(a.Operator.CreateToken(ctx, &v1.CreateTokenRequest{Name: "billing", Role: v1.Role_ROLE_AGENT}))(t)
	definition := `{"effect":"read","http":{"method":"GET","url":"` + a.Up.URL + `/stock"}}`
	Must(a.Operator.PutTool(ctx, &v1.PutToolRequest{Name: "get_stock", Definition: definition}))(t)
	answers := func(want string) {
		t.Helper()
		Eventually(t, "the other node to answer "+want, func() bool {
			call, err := b.REST(token.Secret).Call(ctx, "get_stock", "{}")
			if err != nil {
				return strings.Contains(err.Error(), want)
			}
			return strings.Contains(Outcome(call), want)
		})
	}
	answers("succeeded")
	Must(a.Operator.PauseTool(ctx, &v1.PauseToolRequest{Name: "get_stock", Reason: "stocktaking"}))(t)
	answers("paused")
	Must(a.Operator.RevokeToken(ctx, &v1.RevokeTokenRequest{Token: "billing", Reason: "leaked"}))(t)
	answers("Unauthenticated")
}

func TestWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	database := pgtest.NewServer(t)
	g := nodes(t, shop, database.URL)[0]
	gate := make(Gate)
	g.Up.On("refunds", gate.Then(OK))
	inHand := Call(t, g.Agent, running, "refund", amount, key, noWait)
	g.Up.Await("refunds", 1)

	database.Crash()
	awaitReadiness(t, g, http.StatusServiceUnavailable)
	close(gate)
	g.AwaitLog("could not be recorded")
	g.HTTP(AgentToken, "POST", "/v1/calls", `{"tool":"refund","arguments":{"amount":900}}`).Is(t, http.StatusServiceUnavailable)

	database.Start()
	awaitReadiness(t, g, http.StatusOK)
	awaitOutcome(t, g, inHand.Id, done)
	Contains(t, Call(t, g.Agent, replayed, "refund", amount, key).Result, "refunds-1")
	g.Up.Effects("refunds", 1)
	wantIntact(t, g)
}

func TestAClaimInDoubtIsNeverSent(t *testing.T) {
	t.Parallel()
	link := pgtest.NewLink(t, pgtest.Database(t))
	g := nodes(t, shop, link.URL)[0]
	link.LoseReply("return-1")
	g.HTTP(AgentToken, "POST", "/v1/calls", `{"tool":"refund","idempotency_key":"return-1"}`).Is(t, http.StatusServiceUnavailable)
	awaitReadiness(t, g, http.StatusOK)
	committed := Must(g.Operator.ListCalls(t.Context(), &v1.ListCallsRequest{}))(t).Calls
	if len(committed) != 1 {
		t.Fatalf("got the calls %v, want the claim that was committed", committed)
	}
	awaitOutcome(t, g, committed[0].Id, "failed none retry")
	g.Up.Effects("refunds", 0)
	Call(t, g.Agent, done, "refund", "{}", key)
}

func TestTwoNodesCountAFloodOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	both := nodes(t, `
escalate: chat
tools:
  chat: {http: {url: "<up>/chat"}}
  wire: {approval: "true", summary: "'Wire %s'.format([args.amount])", http: {url: "<up>/wires"}}
`, url, url)
	a, chat := both[0], both[0].Up
	type message struct {
		Text  string `json:"text"`
		Link  string `json:"link"`
		Count int    `json:"count"`
	}
	read := func(r *Request) (m message) {
		Check(t, json.Unmarshal([]byte(r.Text), &m))
		return m
	}
	id := Call(t, a.Agent, "pending none wait awaiting_approval", "wire", amount).Id
	chat.Await("chat", 1)
	first := read(chat.Requests("chat")[0])
	Contains(t, first.Text, "Wire 500", first.Link)
	Must(a.SignIn(OperatorToken))(t).Get(first.Link[strings.Index(first.Link, "/console"):]).Is(t, 200, id)

	for n := range 30 {
		Call(t, both[n%2].Agent, "pending none wait awaiting_approval", "wire", fmt.Sprintf(`{"amount":%d}`, n))
	}
	told := 0
	Eventually(t, "the flood to be told", func() bool {
		told = 0
		for _, request := range chat.Requests("chat")[1:] {
			told += read(request).Count
		}
		return told >= 30
	})
	Equal(t, told, 30)
}
