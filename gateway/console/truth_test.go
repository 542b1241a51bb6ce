package console_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

// act sends a form as a browser with no script does, and returns the page that follows.
func act(t *testing.T, b *e2e.Browser, path, form string) e2e.Response {
	t.Helper()
	b.Send("POST", path, form).Is(t, 303)
	return b.Get("/")
}

const troubled = `
tools:
  get_order: {effect: read, retry: {retries: 0}, http: {url: "<up>/orders"}}
  refund: {approval: "true", timeout: 150s, description: Gives back a payment's intent, http: {url: "<up>/refunds"}}
  wire:
    verify: {tool: get_order, arguments: "{}", applied: "result.done"}
    http: {url: "<up>/wires"}
`

func TestNoticesAndChartsSayWhatHappened(t *testing.T) {
	atBothSizes(t, troubled, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		g.Up.On("refunds", e2e.Reply(422, `{"error":"the order is closed"}`))
		g.Up.On("wires", e2e.Drop)
		g.Up.On("orders", e2e.Reply(401, `{"error":"bad key"}`))
		var held []string
		for n := range 5 {
			held = append(held, e2e.Call(t, g.Agent, awaiting, "refund", fmt.Sprintf(`{"amount":%d}`, n)).Id)
		}
		lost := e2e.Call(t, g.Agent, unknown, "wire", `{}`, client.Key("k")).Id
		tab.SignIn(g)
		decide(tab, "#"+lost, "reconcile", "a look", "unknown", "is still unknown")
		typeIn(tab, "#"+held[0], "fine")
		press(tab, "#"+held[0]+" [value=approve]")
		// On a slow machine, the notice comes before the call has ended.
		tab.Await(`$("notice").matches(".pending") || /did not succeed.*the order is closed/.test(all("#notice.bad")[0].textContent)`)
		dismiss(tab)
		press(tab, "#all-pending [data-all]")
		decide(tab, "#all-pending", "approve", "fine", "unknown", "0 of 4 went as you meant")

		open(tab, g.URL+"/console/tool?name=refund", "went wrong 5", "fine 0", "failing", "5 of its last 5 calls", "2m30s")
		tab.Await(`document.querySelector("rect.wrong").getBoundingClientRect().height > 0`)
		metrics := g.HTTP(e2e.AuditorToken, "GET", "/metrics", "").Body
		e2e.Contains(t, metrics, `status="failed",tool="refund",verdict="replan"} 5`)
		e2e.Lacks(t, metrics, `status="pending"`)
		open(tab, g.URL+"/console/tool?name=get_order", "backoff", "500ms")

		open(tab, g.URL+"/console/calls/"+lost)
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=result]"), "r_17"))
		typeIn(tab, "#call", "   ")
		tab.Await(`!document.querySelector(".act").checkValidity()`)
		decide(tab, "#call", "applied", "seen", "succeeded", "is settled as applied")
		e2e.Equal(t, e2e.Call(t, g.Agent, done+" replayed", "wire", `{}`, client.Key("k")).Result, `"r_17"`)

		g.CLI(0, "tools", "pause", "wire", "--reason", "the bank is down")
		open(tab, g.URL+"/console/tools")
		// The page shows the pause even if a timed refresh overtakes the one that follows the form.
		tab.Await(`new MutationObserver(() => refresh()).observe($("notice"), {childList: true}) || true`)
		decide(tab, ".act", "pause", "a drill", "succeeded", "Paused every write")
		awaitTexts(tab, "#tools", "Paused with all tools by operator at 20", "a drill", "the bank is down")
		decide(tab, ".act", "resume", "over", "unknown", "But wire is still paused")
		search(tab, "name", "Payment intent")
		awaitNo(tab, "#tools", "wire")
		tab.AwaitText("#tools", "refund")
	})
}

func TestAFormWithNoScriptIsToldTheSame(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("refunds", e2e.Drop)
	b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
	lost := "/console/calls/" + e2e.Call(t, g.Agent, unknown, "refund", `{"amount":1}`).Id
	b.Send("POST", lost, "do=applied&reason=+++").Is(t, 400, "give a reason")
	act(t, b, lost, "do=applied&reason=seen").Is(t, 200, "notice succeeded")
	e2e.Lacks(t, b.Get("/").Body, "is settled")
	act(t, b, lost, "do=applied&reason=me+too").
		Is(t, 200, "notice unknown", "already settled as applied by operator", "not recorded")
}

func TestACardNamesTheHostThatItsCallWentTo(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		const config = `
tools:
  get_task: {effect: read, http: {url: "<up>/tasks"}}
  refund: {http: {url: "<up>/refunds"}}
  export:
    job: {tool: get_task, arguments: "{}", done: "false", failed: "false", timeout: 1h}
    http: {url: "<up>/exports"}
`
		g, moved := e2e.Start(t, config, flags...), e2e.NewUpstream(t)
		g.Up.On("refunds", e2e.Hang)
		followed := start(t, g, "", `{"tool": "export", "wait": "0s"}`)
		g.Up.Await("tasks", 1)
		crashed := start(t, g, "", `{"tool": "refund", "wait": "0s"}`)
		g.Up.Await("refunds", 1)
		g.Kill()
		g.Configure(strings.NewReplacer("<up>", moved.URL, "1h", "1ms").Replace(config))
		g.Restart()
		b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
		for _, id := range []string{crashed, followed} {
			page := "/console/calls/" + id
			e2e.Eventually(t, "an unknown call", func() bool { return strings.Contains(b.Get(page).Body, "It took effect") })
			b.Get(page).Is(t, 200, "Sent to <b>"+strings.TrimPrefix(g.Up.URL, "http://")+"</b>")
		}
		e2e.Lacks(t, b.Get("/").Body, strings.TrimPrefix(moved.URL, "http://"))
	})
}

func TestADenialIsToldAgainAtEveryDoor(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	id := e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":99000}`, client.Key("k"), client.User("u")).Id
	b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
	act(t, b, "/console/calls/"+id, "do=deny&reason=far+too+much")
	act(t, b, "/console/calls/"+id, "do=deny&reason=no").Is(t, 200, "already denied by operator", "far too much", "not recorded")
	for _, door := range []*client.Client{g.Agent, g.OverGRPC(e2e.AgentToken)} {
		for _, key := range []string{"k", "another"} {
			again := e2e.Must(door.Call(t.Context(), "refund", `{"amount":99000}`, client.Key(key), client.User("u")))(t)
			e2e.Contains(t, again.Message, "far too much")
		}
	}
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":{"amount":99000}}}`
	g.HTTP(e2e.AgentToken, "POST", "/mcp?user=u", call, "Content-Type", "application/json").Is(t, 200, "far too much")
	b.Get("/").Is(t, 200, "No call needs a person")
	g.Up.Effects("refunds", 0)
}

func TestSearchingByText(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		g.Up.On("orders", e2e.Reply(200, `{"note":"caf\u00e9\nPayment Intent pi_9"}`), e2e.OK)
		inResult := e2e.Call(t, g.Agent, read, "get_order", `{"order":"o_1"}`, client.User("ann")).Id
		wanted := e2e.Call(t, g.Agent, done, "refund", `{"order":"o_2","amount":5}`).Id
		for n := range 30 {
			e2e.Call(t, g.Agent, read, "get_order", fmt.Sprintf(`{"order":"o_2%d"}`, n))
		}
		ids := regexp.MustCompile(`c_\w{24}`)
		search := func(token, query string) []string {
			return ids.FindAllString(g.HTTP(token, "GET", "/v1/calls?page_size=1&"+query, "").Is(t, 200).Body, 1)
		}
		e2e.Equal(t, search(e2e.AuditorToken, "text=O_2"), []string{wanted})
		for _, text := range []string{"café", "payment+intent", "pi_9"} {
			e2e.Equal(t, search(e2e.AuditorToken, "text="+url.PathEscape(text)), []string{inResult})
		}
		e2e.Equal(t, search(e2e.AgentToken, "text=pi_9"), nil)
		e2e.Equal(t, search(e2e.AgentToken, "text=pi_9&user=ann"), []string{inResult})

		listed, _ := g.CLI(0, "calls", "list", "--text", "o_2")
		e2e.Equal(t, ids.FindAllString(listed, -1), []string{wanted})
		b := e2e.Must(g.SignIn(e2e.AuditorToken))(t)
		e2e.Lacks(t, b.Get("/console/calls?text=o_2").Is(t, 200, wanted).Body, "o_21")
		g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+wanted+":erase", "{}").Is(t, 200)
		b.Get("/console/calls?text=o_2").Is(t, 200, "Nothing matches")
	})
}

func TestALedgerSearchFindsANameInEitherPlaceAndDownloads(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
		for n := range 30 {
			id := e2e.Call(t, g.Agent, awaiting, "refund", fmt.Sprintf(`{"amount":%d}`, 99000+n)).Id
			b.Send("POST", "/console/calls/"+id, fmt.Sprintf("do=deny&reason=denial_%d", n)).Is(t, 303)
		}
		act(t, b, "/console/tool?name=*", "do=pause&reason=everything")
		b.Get("/console/ledger?tool=refund").Is(t, 200, "everything", "denial_29")

		var pages string
		for page := "/console/ledger?who=agent"; page != ""; page = firstLink(t, b.Get(page).Body, `href="([^"]+)" rel="next"`) {
			pages += b.Get(page).Is(t, 200).Body
		}
		e2e.Equal(t, []int{strings.Count(pages, "<b>held</b>"), strings.Count(pages, "denial_")}, []int{30, 30})
		lines := b.Get(firstLink(t, pages, `href="([^"]+)">JSON Lines`)).Is(t, 200).Body
		e2e.Equal(t, []int{strings.Count(lines, `"kind":"held"`), strings.Count(lines, `"kind":"denied"`)}, []int{30, 30})
		if strings.Index(lines, "denial_0") > strings.Index(lines, "denial_29") {
			t.Error("the download is not oldest first")
		}
		e2e.Contains(t, b.Get(firstLink(t, pages, `href="([^"]+)">CSV`)).Is(t, 200, "denial_7").Header.Get("Content-Disposition"), "ledger.csv")
		b.Get("/console/ledger/download?format=xml").Is(t, 400)
	})
}

func TestViewingALostAnswerDoesNotDeliverIt(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	send := func(body string) e2e.Response { return g.HTTP(e2e.OperatorToken, "POST", "/v1/calls", body) }
	const refund = `{"tool":"refund","arguments":{"amount":5},`
	gate := make(e2e.Gate)
	g.Up.On("refunds", gate.Then(e2e.OK))
	id := firstLink(t, send(refund+`"run":"a","wait":"0s"}`).Is(t, 200, "pending").Body, `"id":"(c_\w+)"`)
	close(gate)
	b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
	e2e.Eventually(t, "the call's end", func() bool { return strings.Contains(b.Get("/console/calls/"+id).Body, "refunds-1") })
	send(refund+`"run":"b"}`).Is(t, 200, "duplicate")
	g.HTTP(e2e.OperatorToken, "GET", "/v1/calls/"+id, "", "Toolgate-Run", "b").Is(t, 200)
	send(refund+`"run":"b"}`).Is(t, 200, "duplicate")
	send(refund+`"run":"c"}`).Is(t, 200, "refunds-2")
}

func TestANoticeSaysWhyACallThatWasCheckedWasNotSentAgain(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `
tools:
  get_order: {effect: read, retry: {retries: 0}, http: {url: "<up>/orders"}}
  wire:
    effect: keyed
    key_ttl: 24h
    retry: {retries: 0}
    verify: {tool: get_order, arguments: "{}", applied: "result.done"}
    http: {url: "<up>/wires", key_header: Idempotency-Key}
`)
	g.Up.On("wires", e2e.Drop)
	g.Up.On("orders", e2e.Reply(401, `{"error":"bad key"}`))
	lost := e2e.Must(g.Agent.Call(t.Context(), "wire", `{}`))(t).Id
	g.CLI(0, "tools", "pause", "wire", "--reason", "the bank is down")
	b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
	act(t, b, "/console/calls/"+lost, "do=reconcile").Is(t, 200, "is still unknown", "not sent again, because the tool is paused")
}
