package console_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

// start sends a request about a call as the agent, and returns the call's id whether or not it has ended.
func start(t *testing.T, g *e2e.Gateway, verb, body string) string {
	t.Helper()
	return firstLink(t, g.HTTP(e2e.AgentToken, "POST", "/v1/calls"+verb, body).Is(t, 200).Body, `"id":"(c_\w+)"`)
}

const busyShop = `
budgets:
  refunds: {tools: [refund], sum: args.amount, max: 5000, per: 24h, by: user, over: approve}
  exports: {tools: [export], max: 1, per: 1h}
tools:
  get_task: {effect: read, http: {url: "<up>/tasks"}}
  refund: {approval: "args.amount > 50000", http: {url: "<up>/refunds"}}
  export:
    job: {tool: get_task, arguments: "{'id': result.task}", done: "result.status == 'done'", failed: "false"}
    http: {url: "<up>/exports"}
`

func TestThePagesOfUsersBudgetsJobsAndLeases(t *testing.T) {
	atBothSizes(t, busyShop, func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		const user = "דוד & <b>"
		g.Up.On("exports", e2e.Reply(202, `{"task":"t_4711"}`))
		g.Up.On("tasks", e2e.Reply(200, `{"status":"working"}`))
		g.Up.On("refunds", e2e.OK, e2e.Drop)
		e2e.Call(t, g.Agent, done, "refund", `{"order":"of_bob","amount":1}`, client.User("bob"))
		e2e.Call(t, g.Agent, unknown, "refund", `{"order":"o_1","amount":4000.5}`, client.User(user), client.Run("ticket"))
		held := e2e.Call(t, g.Agent, awaiting, "refund", `{"order":"o_2","amount":2000}`, client.User(user)).Id
		job := start(t, g, "", `{"tool": "export", "wait": "0s", "user": "`+user+`"}`)
		lease := start(t, g, ":begin", `{"tool": "charge", "arguments": {}, "definition": {"timeout": "1h"}, "lease": "a"}`)
		g.Up.Await("tasks", 1)
		tab.SignIn(g)
		tab.Await(`all(".bar nav a").every((link) => link.getBoundingClientRect().right <= innerWidth)`)
		tab.AwaitText("#"+held, `Why it needs approval: "refunds" allows 5000`)
		tab.AwaitText("#"+held, `It is over budget now: "refunds"`)
		awaitNo(tab, "#"+held, "50000")

		follow(tab, `nav [href$=users]`)
		tab.Await(`all("#users tbody tr").map((row) => row.cells[0].textContent + row.cells[5].textContent) == "` + user + `3,bob1"`)
		follow(tab, "#users a")
		awaitTexts(tab, "#unsettled", "o_1", "o_2")
		awaitTexts(tab, "#user", "999.5", "ticket")
		for _, others := range []string{"of_bob", "get_task", "exports"} {
			awaitNo(tab, "#user", others)
		}

		open(tab, g.URL+"/console/budgets", "Give a value of user")
		awaitTexts(tab, "#budget-exports", "used up", "1 call per 1h")
		search(tab, "by", "bob")
		tab.AwaitText("#budget-refunds", "4,999")

		open(tab, g.URL+"/console/pending", "Its job is next polled at 20", "given up at 20", "extend the lease by 20")
		awaitNo(tab, "#calls", "o_2")
		open(tab, g.URL+"/console/pending?kind=lease", "charge")
		awaitNo(tab, "#calls", "export")
		open(tab, g.URL+"/console/calls/"+job, "accepted it, and began a job", "t_4711")
		g.Up.On("tasks", e2e.Reply(200, `{"status":"done"}`))
		start(t, g, "/"+lease+":finish", `{"lease": "a", "attempt": 1, "result": 1}`)
		open(tab, g.URL+"/console/pending", "No call is pending")
	})
}

func stop(g *e2e.Gateway) {
	g.Signal(syscall.SIGTERM)
	g.Exit()
}

func TestLostHistoryLeadsToWhatToDo(t *testing.T) {
	atBothSizes(t, shop+"  wire: {function: {}, approval: 'true'}", func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		e2e.Call(t, g.Agent, done, "refund", `{"order":"kept","amount":1}`)
		approved := start(t, g, ":begin", `{"tool": "wire", "arguments": {}}`)
		g.CLI(0, "calls", "approve", approved, "--reason", "fine")
		stop(g)
		path := filepath.Join(g.Data, "toolgate.db")
		older := e2e.Must(os.ReadFile(path))(t)
		g.Restart()
		e2e.Call(t, g.Agent, done, "refund", `{"order":"forgotten","amount":2}`)
		stop(g)
		e2e.Check(t, os.RemoveAll(path+"-redo"))
		e2e.Check(t, os.WriteFile(path, older, 0o600))
		g.Restart()

		tab.SignIn(g)
		tab.AwaitText("#"+approved, "whether, when and where it was sent is not recorded")
		follow(tab, "#readiness a")
		awaitTexts(tab, "#history", "unknown calls: 1 left", "the store has lost history: it ", `"kept"`)
		e2e.Call(t, g.Agent, "refused none stop paused", "refund", `{"amount":3}`)
		decide(tab, "#history", "resume", "compared with the bank", "succeeded", "Resumed")
		tab.AwaitText("#history", "has dealt with the last loss")
		awaitNo(tab, "#readiness", "lost history")
		e2e.Call(t, g.Agent, done, "refund", `{"amount":3}`)
	})
}

func TestAnOldTabAndADeepLinkOutlastSigningIn(t *testing.T) {
	atBothSizes(t, shop, func(t *testing.T, old chromium.Tab, g *e2e.Gateway) {
		id := e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":99000}`).Id
		old.SignIn(g)
		other := old.Another()
		open(other, g.URL)
		follow(other, ".who button")
		old.Show()
		decide(old, "#"+id, "deny", "too much", "bad", "You are signed out, so nothing was changed")
		old.AwaitText("#connection", "You are signed out")

		other.Show()
		other.Do(chromedp.Navigate(g.URL + "/console/calls/" + id))
		other.SignIn(g)
		other.AwaitText("#call h1", id)
		old.Show()
		old.Await(`$("connection").hidden`)
		press(old, "#"+id+" [value=deny]")
		old.AwaitText("#notice", "is denied by operator")
		g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+id, "").Is(t, 200, "too much")
	})
}
