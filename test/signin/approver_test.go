package signin_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func approveAs(t *testing.T, approver *client.Client, call *client.Call) error {
	_, err := approver.ApproveCall(t.Context(), &v1.ApproveCallRequest{Id: call.Id})
	return err
}

func refundFor(t *testing.T, g *e2e.Gateway, user string) *client.Call {
	t.Helper()
	return e2e.Call(t, g.Agent, awaiting, "refund", `{"amount":900}`, client.User(user))
}

func TestAnAccessTokenWithoutAnEmailApprovesNoCallOfItsOwn(t *testing.T) {
	t.Parallel()
	idp, tab, g := startProvider(t), chromium.Open(t), e2e.Start(t, shop)
	reload(t, g, shop+idp.register(g.URL)+"  audience: app")
	token := idp.tokenWith("u-ada", `{"groups":["finance"]}`)
	ada, own, customers := g.REST(token), refundFor(t, g, "ada@example.com"), refundFor(t, g, "a customer")

	e2e.Fails(t, approveAs(t, ada, own), "sign in to the console once")
	e2e.Check(t, approveAs(t, ada, refundFor(t, g, "u_7")))
	e2e.Must(g.SignIn(token))(t).Send("POST", "/console/calls/"+own.Id, "do=approve&reason=mine").Is(t, 403)

	tab.Do(chromedp.Navigate(g.URL), chromedp.Click(chromedp.CSS("#provider")))
	logIn(tab, "u-ada")
	tab.AwaitText(".who", "Ada")
	g.Restart()
	ada = g.REST(token)
	e2e.Fails(t, approveAs(t, ada, own), "made for them")
	e2e.Check(t, approveAs(t, ada, customers))
	g.Up.Await("refunds", 2)

	g.CLI(0, "ledger", "erase", "--user", "u-ada", "--reason", "she asked")
	e2e.Fails(t, approveAs(t, ada, own), "sign in to the console once")
	g.Up.Effects("refunds", 2)
}

func TestATokenApprovesNoCallOfItsMakers(t *testing.T) {
	idp, g := start(t)
	create := func(maker *client.Client, name string, role v1.Role) *client.Client {
		return g.REST(e2e.Must(maker.CreateToken(t.Context(), &v1.CreateTokenRequest{Name: name, Role: role}))(t).Secret)
	}
	otto := g.REST(idp.tokenWith("u-otto", `{"groups":["oncall"],"email":"otto@example.com","preferred_username":"otto"}`))
	approver := create(create(otto, "deputy", v1.Role_ROLE_OPERATOR), "second", v1.Role_ROLE_APPROVER)

	e2e.Fails(t, approveAs(t, approver, e2e.Call(t, otto, awaiting, "deploy", `{}`)), "for its maker")
	for _, user := range []string{"Otto@example.com", "otto", "deputy"} {
		e2e.Fails(t, approveAs(t, approver, refundFor(t, g, user)), "for its maker")
	}
	e2e.Check(t, approveAs(t, approver, refundFor(t, g, "a customer")))
	e2e.Lacks(t, g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?action=token.create", "").Is(t, 200, "deputy").Body, "aliases")
}
