package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Browser visits the console with cookies, but runs no script and follows no redirect.
type Browser struct {
	// Gateway is where its requests go.
	Gateway *Gateway
	// CSRF is sent with each form that has none of its own.
	CSRF   string
	client *http.Client
}

// NewBrowser returns one that has not signed in.
func (g *Gateway) NewBrowser() *Browser {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Browser{Gateway: g, client: &http.Client{Transport: once, Jar: Must(cookiejar.New(nil))(g.t), CheckRedirect: stay}}
}

var csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// SignIn returns a browser that has opened a token's link. If the token gets no link, the browser is not signed in.
func (g *Gateway) SignIn(token string) (*Browser, error) {
	g.t.Helper()
	b := g.NewBrowser()
	link, err := g.REST(token).CreateConsoleLink(g.t.Context(), &v1.CreateConsoleLinkRequest{})
	if err != nil {
		return b, err
	}
	b.Send(http.MethodPost, "/console/sign-in", "link="+url.QueryEscape(link.Path)).Is(g.t, http.StatusSeeOther)
	b.CSRF = csrfField.FindStringSubmatch(b.Get("/console/no-such-page").Body)[1]
	return b, nil
}

// Get asks for a page.
func (b *Browser) Get(path string) Response { return b.Send(http.MethodGet, path, "") }

// Send makes a request, with a form that is written as a query is.
func (b *Browser) Send(method, path, form string) Response {
	t := b.Gateway.t
	t.Helper()
	if method == http.MethodPost {
		form += "&csrf=" + url.QueryEscape(b.CSRF)
	}
	request := Must(http.NewRequestWithContext(t.Context(), method, b.Gateway.URL+path, strings.NewReader(form)))(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	Check(t, err)
	defer response.Body.Close()
	return Response{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(t))}
}
