// Package signin_test signs people in to the real binary at a real identity provider, oidc-provider.
package signin_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

const shop = `
tools:
  refund: {approval: "args.amount > 500", http: {url: "<up>/refunds"}}
  deploy: {approval: "true", http: {url: "<up>/deploys"}}
`

const roles = `
    - {when: "'oncall' in claims.groups", role: operator}
    - {when: "'finance' in claims.groups", role: approver, tools: [refund]}
    - {when: "'staff' in claims.groups", role: agent, tools: [refund]}
`

const (
	done     = "succeeded done continue"
	awaiting = "pending none wait awaiting_approval"
)

// provider is the process of ../mcp/identity.mjs, which has the accounts.
type provider struct {
	t      *testing.T
	issuer string
	stop   func()
}

func startProvider(t *testing.T) *provider {
	folder := filepath.Join(checkout.Root(), "test", "mcp")
	e2e.Program(t, filepath.Join(folder, "node_modules", ".bin", "conformance"))
	node := exec.Command("node", filepath.Join(folder, "identity.mjs"))
	stdout := e2e.Must(node.StdoutPipe())(t)
	e2e.Check(t, node.Start())
	p := &provider{t: t, stop: func() { _, _ = node.Process.Kill(), node.Wait() }}
	t.Cleanup(p.stop)
	for lines := bufio.NewScanner(stdout); !strings.HasPrefix(p.issuer, "http") && lines.Scan(); {
		p.issuer = lines.Text()
	}
	return p
}

func (p *provider) get(path string) string {
	p.t.Helper()
	response, err := http.Get(p.issuer + path)
	e2e.Check(p.t, err)
	defer response.Body.Close()
	return string(e2e.Must(io.ReadAll(response.Body))(p.t))
}

func (p *provider) accessToken(subject, audience string, seconds int) string {
	return p.get(fmt.Sprintf("/issue?sub=%s&aud=%s&seconds=%d", url.QueryEscape(subject), url.QueryEscape(audience), seconds))
}

// tokenWith returns an access token for the client "app", with the claims of a JSON object in place of the account's.
func (p *provider) tokenWith(subject, claims string) string {
	return p.get("/issue?aud=app&seconds=600&sub=" + url.QueryEscape(subject) + "&claims=" + url.QueryEscape(claims))
}

// section is the configuration of a gateway that is the provider's client "app".
func (p *provider) section(roles string) string {
	return fmt.Sprintf("oidc:\n  issuer: %s\n  client_id: app\n  scopes: [groups]\n  roles:%s", p.issuer, roles)
}

// register makes a client for a console, whose address is known only once it runs, and returns its oidc section.
func (p *provider) register(console string) string {
	metadata := &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{console + "/console/oidc/callback"}}
	client := e2e.Must(oauthex.RegisterClient(p.t.Context(), p.issuer+"/reg", metadata, nil))(p.t)
	return strings.Replace(p.section(roles), "app", fmt.Sprintf("%q\n  client_secret: %q", client.ClientID, client.ClientSecret), 1)
}

func reload(t *testing.T, g *e2e.Gateway, config string) {
	t.Helper()
	before := strings.Count(g.Log(), "reloaded")
	g.Configure(config)
	g.Signal(syscall.SIGHUP)
	e2e.Eventually(t, "the reload", func() bool { return strings.Count(g.Log(), "reloaded") > before })
}

// logIn fills in the provider's own pages.
func logIn(tab chromium.Tab, account string) {
	tab.Await(`document.querySelector("[name=login]")`)
	tab.Do(chromedp.SendKeys(chromedp.CSS("[name=login]"), account), chromedp.SendKeys(chromedp.CSS("[name=password]"), "any"),
		chromedp.Click(chromedp.CSS(".login-submit")))
	tab.Await(`document.querySelector("[value=consent]")`)
	tab.Do(chromedp.Click(chromedp.CSS(".login-submit")))
}
