package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
)

func TestTwoNodesFillOneBudgetExactly(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	both := nodes(t, shop+"budgets:\n  daily: {tools: [refund], sum: args.amount, max: 70.5, per: 24h, by: user}", url, url)
	up := both[0].Up
	up.On("refunds", Reply(422, `{"message": "no"}`), Reply(422, `{"message": "no"}`), Drop, Reply(200, `{}`))
	spendOn := func(round int) {
		var callers sync.WaitGroup
		for i := range 40 {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"amount": 2.35, "n": %d}`, 100*round+i)
				if _, err := both[i%2].Agent.Call(t.Context(), "refund", arguments, client.User("u_7"), client.Run(arguments)); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	}
	spendOn(0)
	both[0].Kill()
	both[0].Restart()
	spendOn(1)
	up.Effects("refunds", 30+2) // the two that were rejected were given back

	g := both[1]
	refusal := Call(t, g.Agent, "refused none stop over_budget", "refund", `{"amount": 1}`, client.User("u_7"))
	Contains(t, refusal.Message, "only 0 is left", "room for it in 2")
	g.HTTP(AuditorToken, "GET", "/v1/budgets?by=u_7", "").Is(t, 200, `"max":70.5`, `"used":70.5`, `"left":0`, `"more_in":"23h5`)
	Lacks(t, g.HTTP(AuditorToken, "GET", "/v1/budgets", "").Is(t, 200).Body, "used")
	metrics := g.HTTP(AuditorToken, "GET", "/metrics", "").Is(t, 200, `toolgate_budget_max{budget="daily"} 70.5`).Body
	Equal(t, strings.Contains(metrics, `toolgate_budget_met_total{budget="daily"} 0`), false)
}

func TestACallThatAnotherNodeClaimsIsNotAlsoWithdrawn(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	both := nodes(t, `tools: {wire: {approval: "true", http: {url: "<up>/wires"}}}`, url, url)
	sent := 0
	for n := range 30 {
		id := Call(t, both[0].Agent, "pending none wait awaiting_approval", "wire", fmt.Sprintf(`{"n": %d}`, n)).Id
		var racing sync.WaitGroup
		racing.Go(func() { both[0].HTTP(OperatorToken, "POST", "/v1/calls/"+id+":approve", "{}") })
		var reply Response
		Eventually(t, "the approval", func() bool {
			reply = both[1].HTTP(OperatorToken, "POST", "/v1/calls/"+id+":cancel", "{}")
			return !strings.Contains(reply.Body, "deny it instead")
		})
		racing.Wait()
		if strings.Contains(reply.Body, "was withdrawn") {
			awaitOutcome(t, both[0], id, "refused none stop denied")
			continue
		}
		awaitOutcome(t, both[0], id, "succeeded")
		sent++
	}
	t.Logf("%d of 30 were sent", sent)
	both[0].Up.Effects("wires", sent)
}
