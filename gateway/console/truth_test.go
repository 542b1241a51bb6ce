package console_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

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

func TestNoticesAndChartsSayWhatHappened(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `
tools:
  get_order: {effect: read, retry: {retries: 0}, http: {url: "<up>/orders"}}
  refund: {approval: "true", timeout: 150s, description: Gives back a payment's intent, http: {url: "<up>/refunds"}}
  wire:
    verify: {tool: get_order, arguments: "{}", applied: "result.done"}
    http: {url: "<up>/wires"}
`)
	b := e2e.Must(g.SignIn(e2e.OperatorToken))(t)
	g.Up.On("refunds", e2e.Reply(422, `{"error":"the order is closed"}`))
	for n := range 5 {
		id := e2e.Call(t, g.Agent, awaiting, "refund", fmt.Sprintf(`{"amount":%d}`, n)).Id
		e2e.Lacks(t, act(t, b, "/console/calls/"+id, "do=approve&reason=fine").Is(t, 200, "is approved by operator").Body, "notice succeeded")
	}
	e2e.Eventually(t, "five failures", func() bool { return strings.Contains(b.Get("/console/tools").Body, "went wrong <b>5</b>") })
	b.Get("/console/tool?name=refund").Is(t, 200, "fine <b>0</b>", ">failing<", "5 of its last 5 calls", "2m30s")
	b.Get("/console/tool?name=get_order").Is(t, 200, "backoff", "500ms")
	metrics := g.HTTP(e2e.AuditorToken, "GET", "/metrics", "").Body
	e2e.Contains(t, metrics, `status="failed",tool="refund",verdict="replan"} 5`)
	e2e.Lacks(t, metrics, `status="pending"`)
	e2e.Lacks(t, b.Get("/console/tools?name=Payment+intent").Is(t, 200, ">refund<").Body, ">wire<")

	g.Up.On("wires", e2e.Drop)
	g.Up.On("orders", e2e.Reply(401, `{"error":"bad key"}`))
	lost := "/console/calls/" + e2e.Call(t, g.Agent, unknown, "wire", `{}`, client.Key("k")).Id
	act(t, b, lost, "do=reconcile").Is(t, 200, "notice unknown", "is still unknown")
	b.Send("POST", lost, "do=applied&reason=+++").Is(t, 400, "give a reason")
	act(t, b, lost, "do=applied&reason=seen&result=r_17").Is(t, 200, "notice succeeded")
	e2e.Equal(t, e2e.Call(t, g.Agent, done+" replayed", "wire", `{}`, client.Key("k")).Result, `"r_17"`)
	act(t, b, lost, "do=applied&reason=me+too").Is(t, 200, "notice unknown", "already settled as applied by operator", "not recorded")

	act(t, b, "/console/tool?name=wire", "do=pause&reason=the+bank+is+down")
	act(t, b, "/console/tool?name=*", "do=pause&reason=a+drill").Is(t, 200, "Paused with all tools by <bdi>operator", "a drill", "the bank is down")
	act(t, b, "/console/tool?name=*", "do=resume&reason=over").Is(t, 200, "notice unknown", "But wire is still paused")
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
		g := e2e.Start(t, shop+"runs: {max_calls: 1}", flags...)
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

		e2e.Call(t, g.Agent, read, "get_order", `{}`, client.Run("an-open-run"))
		e2e.Call(t, g.Agent, read, "get_order", `{}`, client.Run("a-stopped-run"))
		e2e.Call(t, g.Agent, "refused none stop budget_exhausted", "get_order", `{"n":2}`, client.Run("a-stopped-run"))
		e2e.Lacks(t, b.Get("/console/runs?state=stopped").Is(t, 200, "a-stopped-run").Body, "an-open-run")
	})
}

func TestThePageAndTheCommandLineAgreeOnTime(t *testing.T) {
	t.Parallel()
	tab, g := chromium.Open(t), e2e.Start(t, shop)
	e2e.Call(t, g.Agent, done, "refund", `{"amount":1}`)
	tab.SignIn(g)
	// At any moment, one of these is on another date than UTC.
	for _, name := range []string{"Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Skip(err)
		}
		list := g.Command(t.Context(), e2e.OperatorToken, "calls", "list")
		list.Env = append(list.Env, "TZ="+name)
		shown := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`).FindString(string(e2e.Must(list.Output())(t)))
		made := e2e.Must(time.ParseInLocation(time.DateTime, shown, zone))(t)
		tab.SetZone(name)
		for minutes, want := range map[time.Duration]string{0: shown, 1: "Nothing matches"} {
			since := made.Add(minutes * time.Minute).Format("2006-01-02T15:04")
			tab.Do(chromedp.Navigate(g.URL + "/console/calls?key="))
			tab.AwaitText("#calls", shown)
			tab.Await(`document.querySelector("[name=since]").value = "` + since + `"`)
			press(tab, ".go button")
			tab.Await(`location.search.includes("since") && document.querySelector("[name=since]").value == "` + since + `"`)
			tab.AwaitText("#calls", want)
		}
	}
}
