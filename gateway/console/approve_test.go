package console_test

import (
	"fmt"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

func refundsOver(over string) string {
	return `
budgets:
  refunds: {tools: [refund], sum: args.amount, max: 1000, per: 24h, over: ` + over + `}
tools:
  refund: {approval: "args.amount > 500", sensitive: [card], http: {url: "<up>/refunds"}}
`
}

func holdRefunds(t *testing.T, g *e2e.Gateway, count int) (ids []string) {
	for n := range count {
		arguments := fmt.Sprintf(`{"order":"o_%d","amount":600,"card":"4111111111111111"}`, n)
		ids = append(ids, e2e.Call(t, g.Agent, awaiting, "refund", arguments).Id)
	}
	return ids
}

func TestASelectionThatOverdrawsIsConfirmedFirst(t *testing.T) {
	atBothSizes(t, refundsOver("approve"), func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		ids := holdRefunds(t, g, 3)
		tab.SignIn(g)
		press(tab, "#all-pending [data-all]")
		typeIn(tab, "#all-pending", "all came back")
		press(tab, "#all-pending [value=approve]")
		awaitTexts(tab, "main", "2 of 3 would overdraw", ids[1]+`, "refunds" allows 1000 per 24h, and only 400 is left`)
		g.Up.Effects("refunds", 0)
		press(tab, "#overdraw button")
		tab.AwaitText("#notice", "3 of 3 went as you meant")
		g.Up.Effects("refunds", 3)
	})
}

func TestOnlyACardThatWarnsMayOverdrawAtOnce(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, refundsOver("approve"))
	ids, s := holdRefunds(t, g, 2), signIn(t, g, e2e.OperatorToken)
	e2e.Lacks(t, s.get("/").Body, `name="warned"`)
	s.post("/console/calls/"+ids[0], "do", "approve").Is(t, 303)
	s.post("/console/calls/"+ids[1], "do", "approve").Is(t, 409, "1 of 1 would overdraw")
	s.get("/").Is(t, 200, `name="warned" value="`+ids[1]+`">`, `name="warned" value="`+ids[1]+`" form="all-pending"`)
	s.post("/console/calls/"+ids[1], "do", "approve", "warned", ids[1]).Is(t, 303)
	g.Up.Effects("refunds", 2)
}

func TestTheOldestOfASelectionRunsAndTheRestCanBeWithdrawn(t *testing.T) {
	atBothSizes(t, refundsOver("wait"), func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		ids := holdRefunds(t, g, 8)
		tab.SignIn(g)
		press(tab, "#all-pending [data-all]")
		typeIn(tab, "#all-pending", "all came back")
		press(tab, "#all-pending [value=approve]")
		tab.AwaitText("#notice", "1 of 8 went as you meant")
		e2e.Contains(t, g.Up.Effects("refunds", 1)[0].Text, "o_0")

		open(tab, g.URL+"/console/pending", `It needs room in a budget: "refunds"`)
		open(tab, g.URL+"/console/calls/"+ids[1], "It waits until 20", `It needs room in a budget: "refunds"`)
		typeIn(tab, "#call", "too late now")
		press(tab, "#call [value=withdraw]")
		tab.AwaitText("#notice", "is withdrawn")
		signIn(t, g, e2e.OperatorToken).post("/console/calls/"+ids[0], "do", "withdraw").Is(t, 409, "was not withdrawn")
	})
}

func TestADecisionWithAMaskedReasonCounts(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, refundsOver("refuse"))
	ids, s := holdRefunds(t, g, 2), signIn(t, g, e2e.OperatorToken)
	for i, button := range []string{"approve", "deny"} {
		send := func() string {
			form := "reason=receipt+for+4111111111111111&do=" + button + "&csrf=" + s.csrf
			headers := []string{"Cookie", s.cookie, "Content-Type", formType, "Toolgate-Script", "1"}
			return g.HTTP("", "POST", "/console/calls/"+ids[i], form, headers...).Is(t, 200).Body
		}
		e2e.Lacks(t, send(), "was already")
		e2e.Contains(t, send(), "was already", "[redacted]")
	}
}
