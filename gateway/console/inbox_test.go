package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

const payments = `
runs: {failures: 1000}
tools:
  refund: {approval: "args.amount > 50000", breaker: {failures: 1000}, http: {url: "<up>/refunds"}}
  slow_refund: {timeout: 1s, grace: 10m, http: {url: "<up>/slow"}}
  pay: {effect: keyed, retry: {retries: 0}, breaker: {failures: 1000}, http: {url: "<up>/payments", key_header: Idempotency-Key}}
`

func loseRefunds(t *testing.T, g *e2e.Gateway, from, to int) (ids []string) {
	g.Up.On("refunds", e2e.Drop)
	for n := from; n < to; n++ {
		ids = append(ids, e2e.Call(t, g.Agent, unknown, "refund", fmt.Sprintf(`{"order":"o_%d","amount":%d}`, n, n)).Id)
	}
	return ids
}

// places is where every card is on the page.
const places = `[...document.querySelectorAll("article")].map(c => c.id + (c.getBoundingClientRect().top + scrollY)).join()`

func TestCardsNeverMoveByThemselves(t *testing.T) {
	atBothSizes(t, payments, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		ids := loseRefunds(t, g, 0, 3)
		g.Up.On("payments", e2e.Drop, e2e.Drop, e2e.OK)
		const keyed = "unknown possible retry outcome_unknown"
		e2e.Call(t, g.Agent, keyed, "pay", `{"n":1}`)
		second := e2e.Call(t, g.Agent, keyed, "pay", `{"n":2}`).Id
		tab.SignIn(g)
		tab.Await(`window.before = ` + places)

		g.CLI(0, "calls", "resolve", ids[2], "--applied", "--reason", "the bank has it")
		later := loseRefunds(t, g, 3, 4)[0]
		e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":99000}`)
		tab.AwaitText("#changes", "2 new, 1 changed")
		tab.Await(`before == ` + places + ` && document.querySelector(".stale").id == "` + ids[2] + `"`)

		tab.DoubleClick("#" + second + " [value=reconcile]")
		tab.AwaitText("#"+second+" .outcome", "took effect")
		dismiss(tab)
		typeIn(tab, "#"+ids[2], "it never came")
		press(tab, "#"+ids[2]+" [value=not-applied]")
		tab.AwaitText("#"+ids[2]+" .outcome", `already settled as applied by operator`)
		tab.AwaitText("#notice", `"the bank has it". Your decision was not recorded`)
		tab.Await(`before == ` + places)
		g.Up.Effects("payments", 3)

		dismiss(tab)
		typeIn(tab, "#"+ids[0], "half a thought")
		press(tab, "#changes")
		tab.Await(fmt.Sprintf(`$(%q) && !$(%q) && document.querySelector("#%s [name=reason]").value == "half a thought"`, later, ids[2], ids[0]))

		g.Kill()
		tab.Await(`scrollTo(0, 1e6) || !$("connection").hidden && $("connection").getBoundingClientRect().bottom <= innerHeight`)
	})
}

func TestSixtyCallsAreSettledWithOneReason(t *testing.T) {
	atBothSizes(t, payments, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		ids := loseRefunds(t, g, 0, 60)
		g.Up.On("payments", e2e.Drop)
		other := e2e.Call(t, g.Agent, "unknown possible retry outcome_unknown", "pay", `{}`).Id
		tab.SignIn(g)
		tab.Do(chromedp.Navigate(g.URL + "/?tool=refund"))
		tab.Await(`document.querySelectorAll("article").length == 60`)
		press(tab, "#all-unknown [data-all]")
		press(tab, "#"+ids[59]+" [type=checkbox]")
		typeIn(tab, "#"+ids[59], "not this one")
		tab.AwaitText("#all-unknown", "59 selected")
		g.CLI(0, "calls", "resolve", ids[7], "--not-applied", "--reason", "not at the bank")
		typeIn(tab, "#all-unknown", "all on the statement")
		press(tab, "#all-unknown [value=applied]")
		tab.AwaitText("#notice", "58 of 59 went as you meant")
		tab.AwaitText("#"+ids[7]+" .outcome", "not at the bank")
		tab.Await(`document.querySelector("#` + ids[59] + ` [name=reason]").value == "not this one"`)

		left := g.HTTP(e2e.OperatorToken, "GET", "/v1/calls?status=unknown", "").Is(t, 200, ids[59], other).Body
		e2e.Equal(t, strings.Count(left, `"outcome_unknown"`), 2)
	})
}

func TestALateReplyThatShowsADoubleTopsTheInbox(t *testing.T) {
	atBothSizes(t, payments, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		gate := make(e2e.Gate)
		g.Up.On("slow", gate.Then(e2e.OK))
		id := e2e.Call(t, g.Agent, unknown, "slow_refund", `{"amount":5}`).Id
		tab.SignIn(g)
		tab.AwaitText("#"+id, "or about to reply")
		tab.AwaitText("#"+id, "Sent to "+e2e.Must(url.Parse(g.Up.URL))(t).Host+" at 20")
		typeIn(tab, "#"+id, "not at the bank")
		press(tab, "#"+id+" [value=not-applied]")
		tab.AwaitText("#notice", "is settled as not applied")
		loseRefunds(t, g, 0, 1)

		close(gate)
		tab.AwaitText("#changes", "1 settled wrongly")
		status, _ := g.CLI(6, "status", "--check")
		e2e.Contains(t, status, "settled wrongly", id)
		press(tab, "#changes")
		tab.AwaitText("article", `"not at the bank". A late reply then showed that it did take effect`)
		dismiss(tab)
		typeIn(tab, "#"+id, "reversed the second")
		press(tab, "#"+id+" [value=acknowledge]")
		tab.AwaitText("#notice", "is acknowledged")
		g.HTTP(e2e.OperatorToken, "GET", "/v1/ledger?call="+id, "").Is(t, 200, "contradiction.acknowledge", "reversed the second")
		e2e.Lacks(t, g.HTTP(e2e.OperatorToken, "GET", "/v1/status", "").Body, id)
	})
}

func TestLongAndRightToLeftArgumentsHideNothing(t *testing.T) {
	atBothSizes(t, payments, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		items := strings.Repeat(`{"sku":"a-long-article-number","quantity":1},`, 39) + `{}`
		long := e2e.Call(t, g.Agent, awaiting, "refund", `{"note":"`+strings.Repeat("word ", 2000)+`","items":[`+items+`],"amount":99001}`).Id
		hebrew := e2e.Call(t, g.Agent, awaiting, "refund", `{"pair":["שלום","עולם",7],"amount":99002}`).Id
		tab.SignIn(g)
		tab.AwaitText("#"+long+" dd", "99001")
		tab.AwaitText("#"+long+" summary", "2 more: note (10,000 bytes), items (40 items)")
		tab.Await(`$("` + long + `").offsetHeight < 420 && document.documentElement.scrollWidth <= innerWidth`)
		tab.Await(`(([a, b]) => a.getBoundingClientRect().right <= b.getBoundingClientRect().left)(all("#` + hebrew + ` dd bdi"))`)

		typeIn(tab, "#"+long, strings.Repeat("a reason ", 35)+"to the end")
		press(tab, "#"+long+" [value=deny]")
		tab.AwaitText("#notice", "is denied")
		g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+long, "").Is(t, 200, "to the end")
	})
}

func TestARunIsResumedOnlyAsItWasSeen(t *testing.T) {
	atBothSizes(t, payments, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		g.Up.On("refunds", e2e.Drop)
		g.Up.On("slow", e2e.Drop)
		first := e2e.Call(t, g.Agent, unknown, "refund", `{"amount":1}`, client.Run("r")).Id
		tab.SignIn(g)
		tab.Do(chromedp.Navigate(g.URL + "/console/run?name=r"))
		tab.AwaitText("#run .cut", first)
		typeIn(tab, "#run", "checked")
		second := e2e.Call(t, g.Agent, unknown, "slow_refund", `{"amount":2}`, client.Run("r")).Id
		tab.DoubleClick("[value=resume]")
		tab.AwaitText("#notice", "the run has changed")
		tab.AwaitText("#run .cut", second)
		e2e.Lacks(t, g.HTTP(e2e.OperatorToken, "GET", "/v1/ledger?kind=configured", "").Body, "run.resume")

		dismiss(tab)
		press(tab, "[value=resume]")
		tab.AwaitText("#notice.unknown", "still unknown")
		g.HTTP(e2e.OperatorToken, "GET", "/v1/ledger?action=run.resume", "").Is(t, 200, "checked")
	})
}
