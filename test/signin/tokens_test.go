package signin_test

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

func start(t *testing.T) (*provider, *e2e.Gateway) {
	t.Parallel()
	idp := startProvider(t)
	return idp, e2e.Start(t, shop+idp.section(roles))
}

func callOverMCP(g *e2e.Gateway, token, query string) e2e.Response {
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":{"amount":1}}}`
	return g.HTTP(token, "POST", "/mcp"+query, body, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
}

func TestBadTokensAreRefusedAtEveryDoor(t *testing.T) {
	idp, g := start(t)
	good, stranger := strings.Split(idp.accessToken("u-sam", g.URL, 600), "."), startProvider(t)
	strangers := strings.Split(stranger.accessToken("u-sam", g.URL, 600), ".")
	operators := strings.Split(idp.accessToken("u-otto", g.URL, 600), ".")
	withHeader := func(header, signature string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + operators[1] + "." + signature
	}
	brief := idp.accessToken("u-sam", g.URL, 1)
	e2e.Eventually(t, "a token to expire", func() bool { return g.HTTP(brief, "GET", "/v1/tools", "").Status == 401 })

	for _, bad := range []struct{ token, why string }{
		{brief, "expired at"},
		{idp.accessToken("u-sam", "https://another.example.com", 600), "another audience"},
		{idp.accessToken("u-sam", g.URL+"/elsewhere", 600), "another audience"},
		{idp.get("/issue?kind=id&sub=u-otto"), "is an ID token"},
		{strings.Join(strangers, "."), "not one of the identity provider's"},
		{good[0] + "." + operators[1] + "." + good[2], "not one of the identity provider's"},
		{good[0] + "." + good[1] + "." + strangers[2], "not one of the identity provider's"},
		{withHeader(`{"alg":"none"}`, ""), "not one of the identity provider's"},
		{withHeader(`{"alg":"HS256"}`, good[2]), "not one of the identity provider's"},
		{"..", "not one of the identity provider's"},
	} {
		g.HTTP(bad.token, "POST", "/v1/calls", `{"tool":"refund","arguments":{"amount":1}}`).Is(t, 401, bad.why)
		callOverMCP(g, bad.token, "").Is(t, 401, bad.why)
		_, err := g.OverGRPC(bad.token).Call(t.Context(), "refund", `{"amount":1}`)
		e2e.Fails(t, err, bad.why)
	}
	callOverMCP(g, idp.accessToken("u-guest", g.URL, 600), "").Is(t, 403, "no rule under oidc.roles")
	g.Up.Effects("refunds", 0)

	for _, audience := range []string{"app", g.URL + "/", g.URL + "/mcp", g.URL + "/mcp?server=files"} {
		g.HTTP(idp.accessToken("u-sam", audience, 600), "GET", "/v1/tools", "").Is(t, 200, "refund")
	}
	reload(t, g, shop+idp.section(roles)+"  audience: api://refunds")
	g.HTTP(idp.accessToken("u-sam", "app", 600), "GET", "/v1/tools", "").Is(t, 401, "another audience")
	g.HTTP(idp.accessToken("u-sam", "api://refunds", 600), "GET", "/v1/tools", "").Is(t, 200)
}

func TestTheSubjectIsTheUser(t *testing.T) {
	idp, g := start(t)
	sam, sue, otto := idp.accessToken("u-sam", g.URL, 600), idp.accessToken("u-sue", g.URL, 600), idp.accessToken("u-otto", g.URL, 600)
	first := e2e.Call(t, g.REST(sam), done, "refund", `{"amount":1}`, client.Key("k"))
	g.HTTP(e2e.AuditorToken, "GET", "/v1/calls/"+first.Id, "").Is(t, 200, `"u-sam"`, `"oidc:person"`)
	e2e.Call(t, g.OverGRPC(idp.accessToken("u-sam", "app", 600)), done+" replayed", "refund", `{"amount":1}`, client.Key("k"))
	callOverMCP(g, sam, "").Is(t, 200, "already")
	e2e.Call(t, g.REST(sam), "refused none replan unknown_tool", "deploy", `{}`)
	g.Up.Effects("refunds", 1)

	g.HTTP(sue, "GET", "/v1/calls/"+first.Id, "").Is(t, 404)
	g.HTTP(sue, "GET", "/v1/calls/"+first.Id, "", "Toolgate-User", "u-sam").Is(t, 403, "its own subject")
	g.HTTP(sue, "GET", "/v1/calls?user=u-sam", "").Is(t, 403)
	e2e.Lacks(t, g.HTTP(sue, "GET", "/v1/calls", "").Is(t, 200).Body, first.Id)
	for _, token := range []string{sue, otto} {
		g.HTTP(token, "POST", "/v1/calls", `{"tool":"refund","arguments":{"amount":2},"user":"u-sam"}`).Is(t, 403, "its own subject")
		callOverMCP(g, token, "?user=u-sam").Is(t, 400)
	}
	g.HTTP(otto, "POST", "/v1/calls:begin", `{"tool":"mine","lease":"l","definition":{}}`).Is(t, 403, "may not define")
	e2e.Call(t, g.REST(sue), done, "refund", `{"amount":1}`) // Sam's is no twin of hers
	g.Up.Effects("refunds", 2)

	g.HTTP(otto, "GET", "/v1/calls", "").Is(t, 200, "u-sam", "u-sue")
	e2e.Lacks(t, g.HTTP(otto, "GET", "/v1/calls?user=u-sam", "").Is(t, 200, first.Id).Body, "u-sue")
	e2e.Lacks(t, g.HTTP(otto, "GET", "/v1/calls?user=u-otto", "").Is(t, 200).Body, first.Id)
}

func TestAnApprovalOutlivesItsCallersTokenButNotItsRule(t *testing.T) {
	idp, g := start(t)
	ada, otto := g.REST(idp.accessToken("u-ada", g.URL, 600)), g.REST(idp.accessToken("u-otto", g.URL, 600))
	e2e.Fails(t, approveAs(t, otto, e2e.Call(t, otto, awaiting, "deploy", `{}`)), "made for them")

	var brief string
	var held *client.Call
	e2e.Eventually(t, "a call under a brief token", func() bool {
		brief = idp.accessToken("u-sam", g.URL, 2)
		held, _ = g.REST(brief).Call(t.Context(), "refund", `{"amount":900}`)
		return held != nil
	})
	e2e.Eventually(t, "the token to expire", func() bool { return g.HTTP(brief, "GET", "/v1/tools", "").Status == 401 })
	e2e.Check(t, approveAs(t, ada, held))
	g.Up.Await("refunds", 1)

	held = e2e.Call(t, g.REST(idp.accessToken("u-sue", g.URL, 600)), awaiting, "refund", `{"amount":901}`)
	reload(t, g, shop+idp.section(strings.Replace(roles, "'staff'", "'support'", 1)))
	e2e.Check(t, approveAs(t, ada, held))
	e2e.Eventually(t, "the call to be refused", func() bool {
		return strings.Contains(g.HTTP(e2e.AuditorToken, "GET", "/v1/calls/"+held.Id, "").Body, "changed or removed")
	})
	g.Up.Effects("refunds", 1)
}

func TestKeysChangeAndTheProviderGoesDown(t *testing.T) {
	idp, g := start(t)
	status := func(token string) int { return g.HTTP(token, "GET", "/v1/tools", "").Status }
	old := idp.accessToken("u-sam", g.URL, 600)
	e2e.Equal(t, status(old), 200)
	idp.get("/change-key")
	fresh := idp.accessToken("u-sam", g.URL, 600)
	e2e.Equal(t, status(fresh), 200)

	began := time.Now()
	for range 50 {
		e2e.Equal(t, status(old), 401)
	}
	if reads := e2e.Must(strconv.Atoi(idp.get("/key-reads")))(t); reads > 4+int(time.Since(began).Seconds()) {
		t.Errorf("50 bad tokens had the keys read %d times", reads)
	}

	idp.stop()
	e2e.Equal(t, status(fresh), 200)
	g.Restart()
	e2e.Equal(t, status(fresh), 503)
	e2e.Equal(t, status(e2e.AgentToken), 200)
}

func TestAnMCPClientFindsTheProviderAndSignsIn(t *testing.T) {
	idp, g := start(t)
	e2e.Contains(t, callOverMCP(g, "", "").Is(t, 401).Header.Get("WWW-Authenticate"), g.URL+"/.well-known/oauth-protected-resource/mcp")
	g.HTTP("", "GET", "/.well-known/oauth-protected-resource", "").Is(t, 200, idp.issuer, `"`+g.URL+`"`)

	tab, results := chromium.Open(t), make(chan *auth.AuthorizationResult, 1)
	editor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); r.URL.Path == "/callback" {
			results <- &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}
		}
	}))
	t.Cleanup(editor.Close)
	oauth := e2e.Must(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			RedirectURIs: []string{editor.URL + "/callback"}, TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			tab.Do(chromedp.Navigate(args.URL))
			logIn(tab, "u-sue")
			tab.Await(`location.pathname == "/callback"`)
			return <-results, nil
		},
	}))(t)
	transport := &mcp.StreamableClientTransport{Endpoint: g.URL + "/mcp", OAuthHandler: oauth}
	session := e2e.Must(mcp.NewClient(&mcp.Implementation{Name: "editor"}, nil).Connect(t.Context(), transport, nil))(t)
	defer session.Close()
	e2e.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "refund", Arguments: map[string]int{"amount": 5}}))(t)
	g.Up.Effects("refunds", 1)
	g.HTTP(e2e.AuditorToken, "GET", "/v1/calls?user=u-sue", "").Is(t, 200, "succeeded")
}
