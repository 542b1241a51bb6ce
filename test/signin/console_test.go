package signin_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
	"github.com/toolgate/toolgate/internal/pgtest"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func approve(tab chromium.Tab) {
	tab.Do(chromedp.SendKeys(chromedp.CSS(".card [name=reason]"), "the parcel came back"),
		chromedp.Click(chromedp.CSS(".card [value=approve]")))
}

// send is a browser's request at an address that stays the same across nodes and restarts.
func send(g *e2e.Gateway, method, path, form, cookie string) e2e.Response {
	return g.HTTP("", method, path, form, "Host", "localhost", "Cookie", cookie, "Content-Type", "application/x-www-form-urlencoded")
}

// redeem returns the cookie of a link's session.
func redeem(t *testing.T, g *e2e.Gateway, link string) string {
	t.Helper()
	response := send(g, "POST", "/console/sign-in", "link="+url.QueryEscape(link), "").Is(t, 303)
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return cookie
}

func TestAnApproverFollowsALinkAndSignsIn(t *testing.T) {
	t.Parallel()
	idp, tab, g := startProvider(t), chromium.Open(t), e2e.Start(t, shop)
	section := idp.register(g.URL)
	reload(t, g, shop+section)
	refund := e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":900}`, client.User("a customer"))
	own := e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":901}`, client.User("Ada@example.com"))
	deploy := e2e.Call(t, g.Agent, awaiting, "deploy", `{}`)

	tab.Do(chromedp.Navigate(g.URL+"/console/calls/"+refund.Id), chromedp.Click(chromedp.CSS("#provider")))
	logIn(tab, "u-ada")
	tab.AwaitText(".who", "Ada <b>Approver</b> · approver")
	approve(tab)
	tab.AwaitText("#notice", refund.Id+" to refund is approved by Ada <b>Approver</b> (u-ada)")
	g.Up.Await("refunds", 1)
	g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?kind=approved", "").Is(t, 200, "Approver", "(u-ada)", "the parcel came back")
	g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?action=console.sign_in", "").Is(t, 200, "(u-ada)", "as approver")

	tab.Do(chromedp.Navigate(g.URL + "/console/calls/" + own.Id))
	tab.Await(`document.querySelector("[value=deny]") && !document.querySelector("[value=approve]")`)
	tab.Do(chromedp.Navigate(g.URL + "/console/calls/" + deploy.Id))
	tab.AwaitText("main", "Not Found")

	reload(t, g, shop+strings.Replace(section, "'finance'", "'treasury'", 1))
	tab.Do(chromedp.Navigate(g.URL))
	tab.AwaitText(".notice", "Your session has ended")
	tab.Do(chromedp.Click(chromedp.CSS("#provider"))) // she is still staff, but an agent has no console
	tab.AwaitText(".notice", "no rule under oidc.roles gives Ada <b>Approver</b> (u-ada) a role")
	g.Up.Effects("refunds", 1)
}

func TestASessionThatNewRolesEndedStaysEnded(t *testing.T) {
	idp, g := start(t)
	before, changed := shop+idp.section(roles), shop+idp.section(strings.Replace(roles, "'staff'", "'support'", 1))
	byReload := func(config string) { reload(t, g, config) }
	byRestart := func(config string) {
		g.Configure(config)
		g.Restart()
	}
	signIn := func(token string) (cookie string) {
		return redeem(t, g, e2e.Must(g.REST(token).CreateConsoleLink(t.Context(), &v1.CreateConsoleLinkRequest{}))(t).Path)
	}
	for _, apply := range []func(string){byReload, byRestart} {
		person, token := signIn(idp.accessToken("u-otto", "app", 600)), signIn(e2e.OperatorToken)
		apply(before)
		send(g, "GET", "/", "", person).Is(t, 200)
		apply(changed)
		apply(before)
		send(g, "GET", "/", "", person).Is(t, 401)
		send(g, "GET", "/", "", token).Is(t, 200)
	}
}

func TestEveryStepMayReachAnotherNodeBehindAnHTTPSProxy(t *testing.T) {
	t.Parallel()
	database, idp, tab := pgtest.Database(t), startProvider(t), chromium.Open(t)
	var nodes [2]atomic.Pointer[url.URL]
	var turn atomic.Int64
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if !strings.HasPrefix(r.In.URL.Path, "/console/static/") {
			turn.Add(1)
		}
		r.SetURL(nodes[turn.Load()%2].Load())
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(proxy.Close)
	config := shop + "server: {public_url: " + proxy.URL + "}\n" + idp.register(proxy.URL)
	a, b := e2e.Start(t, config, "--store", database), e2e.New(t, "", "--store", database)
	b.Up = a.Up
	b.Configure(config)
	b.Restart()
	nodes[0].Store(e2e.Must(url.Parse(a.URL))(t))
	nodes[1].Store(e2e.Must(url.Parse(b.URL))(t))
	deploy := e2e.Call(t, a.Agent, awaiting, "deploy", `{}`)

	tab.Do(chromedp.Navigate(proxy.URL), chromedp.Click(chromedp.CSS("#provider")))
	logIn(tab, "u-otto")
	tab.AwaitText(".who", "Otto Operator")
	approve(tab)
	tab.AwaitText("#notice", deploy.Id+" to deploy is approved by Otto Operator (u-otto)")
	a.Up.Await("deploys", 1)

	tab.Do(chromedp.Click(chromedp.CSS(".who button")))
	tab.Await(`document.getElementById("provider")`)
	a.Up.Effects("deploys", 1)
}

func TestALinkAndItsSessionWorkOnAnyNode(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	a, b := e2e.Start(t, shop, "--store", database), e2e.Start(t, shop, "--store", database)
	link, _ := a.CLI(0, "console")
	cookie := redeem(t, b, link)
	send(a, "POST", "/console/sign-in", "link="+url.QueryEscape(link), "").Is(t, 401, "has been used")

	a.Restart()
	_, rest, _ := strings.Cut(send(a, "GET", "/", "", cookie).Is(t, 200).Body, `name="csrf" value="`)
	formKey, _, _ := strings.Cut(rest, `"`)
	send(b, "POST", "/console/sign-out", "csrf="+formKey, cookie).Is(t, 303)
	send(a, "GET", "/", "", cookie).Is(t, 401)
}

func TestOnlyTheBrowserThatBeganASignInFinishesIt(t *testing.T) {
	t.Parallel()
	idp, g := startProvider(t), e2e.Start(t, shop)
	g.NewBrowser().Get("/console/oidc").Is(t, 404, "no oidc section")
	reload(t, g, shop+idp.register(g.URL))
	begin := func(b *e2e.Browser) (callback string) {
		address := e2e.Must(url.Parse(b.Get("/console/oidc").Is(t, http.StatusSeeOther).Header.Get("Location")))(t)
		e2e.Equal(t, address.Query().Get("code_challenge_method"), "S256")
		return "/console/oidc/callback?state=" + address.Query().Get("state")
	}
	one, other := g.NewBrowser(), g.NewBrowser()
	callback := begin(one)
	other.Get(callback+"&code=c").Is(t, 401, "not begun in this browser")
	begin(other)
	other.Get(callback+"&code=c").Is(t, 401, "not begun in this browser")
	one.Get(callback+"&code=made-up").Is(t, 403, "did not take the code")
	one.Get(begin(one)+"&error=access_denied&error_description=<b>No").Is(t, 401, "access_denied. &lt;b&gt;No")
	one.Get("/").Is(t, 401)
}
