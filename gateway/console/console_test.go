package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const shop = `
tools:
  get_order: {effect: read, retry: {retries: 0}, http: {url: "<up>/orders"}}
  refund: {approval: "args.amount > 50000", http: {url: "<up>/refunds"}}
`

const (
	done     = "succeeded done continue"
	read     = "succeeded none continue"
	unknown  = "unknown possible stop outcome_unknown"
	awaiting = "pending none wait awaiting_approval"
)

func everyPage(call, run string) []string {
	return []string{
		"/", "/console/tools", "/console/tool?name=refund", "/console/runs", "/console/run?name=" + url.QueryEscape(run),
		"/console/calls", "/console/calls/" + call, "/console/ledger",
		"/console/pending", "/console/budgets", "/console/users", "/console/users?name=" + url.QueryEscape(run),
		"/console/history",
	}
}

// session is a browser without a script.
type session struct {
	g            *e2e.Gateway
	cookie, csrf string
}

func linkFor(t *testing.T, g *e2e.Gateway, token string) string {
	t.Helper()
	return e2e.Must(g.OverGRPC(token).CreateConsoleLink(t.Context(), &v1.CreateConsoleLinkRequest{}))(t).Path
}

func signIn(t *testing.T, g *e2e.Gateway, token string) session {
	t.Helper()
	s := session{g: g}
	reply := s.post("/console/sign-in", "link", linkFor(t, g, token)).Is(t, http.StatusSeeOther)
	s.cookie, _, _ = strings.Cut(reply.Header.Get("Set-Cookie"), ";")
	s.csrf = regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(s.get("/").Is(t, http.StatusOK).Body)[1]
	return s
}

func (s session) get(path string) e2e.Response {
	return s.g.HTTP("", http.MethodGet, path, "", "Cookie", s.cookie)
}

const formType = "application/x-www-form-urlencoded"

func (s session) post(path string, fields ...string) e2e.Response {
	form := url.Values{"csrf": {s.csrf}, "reason": {"a reason"}}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return s.g.HTTP("", http.MethodPost, path, form.Encode(), "Cookie", s.cookie, "Content-Type", formType)
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	stranger := session{g: g}
	for _, page := range everyPage("c_1", "r") {
		e2e.Contains(t, stranger.get(page).Is(t, 401, "toolgate console").Header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	g.HTTP("", "POST", "/v1/console-links", "{}").Is(t, 401)
	g.HTTP(e2e.AgentToken, "POST", "/v1/console-links", "{}").Is(t, 403, "approvers, operators and auditors")
	stranger.post("/console/sign-in", "link", e2e.OperatorToken).Is(t, 401)

	link := linkFor(t, g, e2e.OperatorToken)
	cookie := stranger.post("/console/sign-in", "link", " "+g.URL+link+"\r\n").Is(t, 303).Header.Get("Set-Cookie")
	e2e.Contains(t, cookie, "HttpOnly", "SameSite=Lax")
	e2e.Lacks(t, cookie, "Secure", e2e.OperatorToken)
	stranger.post("/console/sign-in", "link", link).Is(t, 401, "has been used")

	overTLS := g.HTTP("", "POST", "/console/sign-in", "link="+url.QueryEscape(linkFor(t, g, e2e.OperatorToken)),
		"Content-Type", formType, "Origin", strings.Replace(g.URL, "http", "https", 1))
	e2e.Contains(t, overTLS.Is(t, 303).Header.Get("Set-Cookie"), "Secure")

	s := signIn(t, g, e2e.OperatorToken)
	g.HTTP("", "GET", "/v1/calls", "", "Cookie", s.cookie).Is(t, 401)
	s.post("/console/sign-out").Is(t, 303)
	s.get("/").Is(t, 401)

	s, link = signIn(t, g, e2e.AuditorToken), linkFor(t, g, e2e.AuditorToken)
	g.CLI(0, "tokens", "revoke", "auditor", "--reason", "the audit is over")
	s.get("/").Is(t, 401, "has ended")
	stranger.post("/console/sign-in", "link", link).Is(t, 401)
}

func TestOnlyAnOperatorsOwnFormActs(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	held := e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":99000}`, client.Run("r"))
	path := "/console/calls/" + held.Id
	operator, auditor := signIn(t, g, e2e.OperatorToken), signIn(t, g, e2e.AuditorToken)
	for _, page := range everyPage(held.Id, "r") {
		e2e.Lacks(t, auditor.get(page).Is(t, 200, "</html>").Body, `name="do"`)
	}
	auditor.post(path, "do", "approve").Is(t, 403, "auditor may not")
	operator.post(path, "do", "approve", "csrf", "").Is(t, 403)
	operator.post(path, "do", "approve", "csrf", auditor.csrf).Is(t, 403)
	g.HTTP("", "POST", path, "do=approve&csrf="+operator.csrf, "Cookie", operator.cookie, "Content-Type", formType, "Sec-Fetch-Site", "same-site").Is(t, 403)
	operator.get(path+"?do=approve&csrf="+operator.csrf).Is(t, 200, `value="approve"`)
	operator.post(path).Is(t, 400)

	if to := operator.post(path, "do", "deny", "reason", "too much", "back", "//example.com").Is(t, 303).Header.Get("Location"); to != "/" {
		t.Errorf("a form led to %q", to)
	}
	operator.get(path).Is(t, 200, "too much")
	operator.post(path, "do", "approve").Is(t, 409, "does not await approval")
	g.Up.Effects("refunds", 0)
}

func TestControls(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop+"runs: {max_calls: 1}", flags...)
		s := signIn(t, g, e2e.OperatorToken)
		act := func(path, button string) { s.post(path, "do", button, "reason", "a drill").Is(t, 303) }

		act("/console/tool?name=*", "pause")
		e2e.Call(t, g.Agent, "refused none stop paused", "refund", `{"amount":1}`)
		act("/console/tool?name=refund", "resume")
		act("/console/tool?name=get_order", "open")
		e2e.Call(t, g.Agent, "refused none retry circuit_open", "get_order", `{}`)
		s.get("/").Is(t, 200, "breaker held open")
		act("/console/tool?name=get_order", "reset")

		const run = "../a b&c#d"
		e2e.Call(t, g.Agent, read, "get_order", `{"n":1}`, client.Run(run))
		e2e.Call(t, g.Agent, "refused none stop budget_exhausted", "get_order", `{"n":2}`, client.Run(run))
		page := firstLink(t, s.get("/").Is(t, 200, "Stopped runs").Body, `href="(/console/run\?[^"]+)"`)
		s.get(page).Is(t, 200, "Stopped: ", "Resume the run")
		act(page, "resume")
		e2e.Call(t, g.Agent, read, "get_order", `{"n":2}`, client.Run(run))

		g.Up.On("refunds", e2e.Drop)
		path := "/console/calls/" + e2e.Call(t, g.Agent, unknown, "refund", `{"amount":1}`, client.Key("k")).Id
		s.post(path, "do", "applied", "result", "{oops").Is(t, 400, "not valid JSON")
		s.post(path, "do", "applied", "result", "{\"id\":\r\n9007199254740993}").Is(t, 303)
		e2e.Contains(t, e2e.Call(t, g.Agent, done+" replayed", "refund", `{"amount":1}`, client.Key("k")).String(), "9007199254740993")

		s.get("/console/ledger?kind=configured&actor=operator").Is(t, 200, "tool.pause", "tool.resume", "breaker.open", "breaker.reset", "run.resume", "a drill")
		e2e.Lacks(t, s.get("/console/ledger?action=tool.pause").Is(t, 200, "a drill").Body, "tool.resume")
		s.get("/console/tools").Is(t, 200, "6 in all", "transport <b>1</b>", "tool <b>2</b>", "loop <b>1</b>")
	})
}

func firstLink(t *testing.T, body, pattern string) string {
	t.Helper()
	if match := regexp.MustCompile(pattern).FindStringSubmatch(body); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

func TestSearchAndPaging(t *testing.T) {
	t.Parallel()
	var config strings.Builder
	for i := range 60 {
		fmt.Fprintf(&config, "  idle_%d: {http: {url: \"<up>/idle\"}}\n", i)
	}
	g := e2e.Start(t, shop+config.String())
	for i := range 60 {
		e2e.Call(t, g.Agent, read, "get_order", fmt.Sprintf(`{"n":"item_%d"}`, i))
	}
	large := e2e.Call(t, g.Agent, done, "refund", `{"amount":1,"note":"`+strings.Repeat("é", 200_000)+`the end"}`)
	s := signIn(t, g, e2e.AuditorToken)

	for first, item := range map[string]string{
		"/console/calls?tool=get_order": `item_\d+`, "/console/ledger?tool=get_order&since=2020-01-01T00:00": `item_\d+`, "/console/tools?name=IDLE": `>idle_\d+`,
	} {
		var seen []string
		for page := first; page != ""; {
			body := s.get(page).Is(t, 200).Body
			seen, page = append(seen, regexp.MustCompile(item).FindAllString(body, -1)...), firstLink(t, body, `href="([^"]+)" rel="next"`)
		}
		if slices.Sort(seen); len(seen) != 60 || len(slices.Compact(seen)) != 60 {
			t.Errorf("%s lists %q, want 60 items once each", first, seen)
		}
	}
	s.get("/console/calls?until=2020-01-01T00:00").Is(t, 200, "Nothing matches")
	s.get("/console/calls?since=yesterday").Is(t, 400, "since must be")
	s.get("/console/calls?page=nonsense").Is(t, 400)
	s.get("/console/calls/c_none").Is(t, 404)

	if body := s.get("/console/calls?id=+"+large.Id).Is(t, 200, "Read all the arguments").Body; len(body) > 30_000 {
		t.Errorf("a large call's page has %d bytes", len(body))
	}
	e2e.Contains(t, s.get("/console/calls/"+large.Id+"/arguments").Is(t, 200, "the end").Header.Get("Content-Type"), "text/plain")
}

func TestTheTimelineAndErasure(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, `
tools:
  get_order: {effect: read, http: {url: "<up>/orders"}}
  refund:
    approval: "true"
    verify: {tool: get_order, arguments: "{}", applied: "result.refunded"}
    http: {url: "<up>/refunds", headers: {Authorization: "${SHOP_KEY}"}}
`)
	g.Env = []string{"SHOP_KEY=the-shops-secret"}
	g.Restart()
	g.Up.On("refunds", e2e.Drop)
	g.Up.On("orders", e2e.Reply(200, `{"refunded":false}`))
	s := signIn(t, g, e2e.OperatorToken)
	id := e2e.Call(t, g.Agent, awaiting, "refund", `{"note":"private words"}`, client.Run("r")).Id
	for _, page := range everyPage(id, "r") {
		e2e.Lacks(t, s.get(page).Is(t, 200).Body, "the-shops-secret")
	}
	path := "/console/calls/" + id
	s.post(path, "do", "approve").Is(t, 303)
	e2e.Eventually(t, "the call to be unknown", func() bool { return strings.Contains(s.get(path).Body, "Check now") })
	g.Up.On("orders", e2e.Reply(200, `{"refunded":true}`))
	s.post(path, "do", "reconcile").Is(t, 303)
	s.get(path).Is(t, 200, "It was held", "It may have taken effect", "or asks again", "It took effect.", "private words")

	g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+id+":erase", "{}").Is(t, 200)
	for _, page := range everyPage(id, "r") {
		e2e.Lacks(t, s.get(page).Is(t, 200).Body, "private words")
	}
	s.get(path).Is(t, 200, "Erased.")
	g.Up.Effects("refunds", 1)
}
