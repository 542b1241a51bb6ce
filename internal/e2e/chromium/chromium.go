// Package chromium drives a real browser for tests. It reaches nothing but 127.0.0.1.
package chromium

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/toolgate/toolgate/internal/e2e"
)

// Tab is a page in a real browser.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open starts a browser, which lasts until the test ends.
func Open(t *testing.T) Tab {
	path := os.Getenv("TOOLGATE_TEST_CHROMIUM")
	if path == "" {
		path = e2e.Program(t, "chromium")
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it refuses to start as root otherwise
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(e2e.Patience),
	}
	for flag := range strings.FieldsSeq("disable-quic disable-background-networking disable-component-update disable-sync " +
		"disable-dev-shm-usage ignore-certificate-errors no-proxy-server use-mock-keychain") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 8*e2e.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Tab{t, ctx}
}

// For returns the same tab for a subtest, which spares starting another browser.
func (b Tab) For(t *testing.T) Tab { return Tab{t, b.ctx} }

// Another opens a second tab in the same browser.
func (b Tab) Another() Tab {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	return Tab{b.t, ctx}
}

// Show brings the tab to the front. A hidden page does not refresh.
func (b Tab) Show() {
	b.t.Helper()
	e2e.Must(chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{}))(b.t)
}

// Do takes steps, and fails the test if one does.
func (b Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	e2e.Check(b.t, chromedp.Do(b.ctx, steps...))
}

// Await waits, across page loads, until an expression is true.
func (b Tab) Await(expression string) {
	b.t.Helper()
	e2e.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && Boolean(`+expression+")"))
		return holds
	})
}

// AwaitText waits until an element holds the text.
func (b Tab) AwaitText(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q).textContent.includes(%q)", selector, text))
}

// SignIn opens the operator's link to the console.
func (b Tab) SignIn(g *e2e.Gateway) {
	b.t.Helper()
	link, _ := g.CLI(0, "console")
	b.Do(chromedp.Navigate(strings.TrimSpace(link)))
	b.AwaitText(".who", "operator")
}

// SetZone puts the browser in a time zone.
func (b Tab) SetZone(name string) {
	b.t.Helper()
	e2e.Must(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name}))(b.t)
}

// DoubleClick clicks twice where an element is now, whatever is there by the second time.
func (b Tab) DoubleClick(selector string) {
	b.t.Helper()
	middle := fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "center"});
		const box = element.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector)
	at := e2e.Must(chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](middle)))(b.t)
	b.Do(chromedp.MouseClickXY(at[0], at[1]), chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}
