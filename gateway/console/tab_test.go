package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

// atBothSizes runs a test in a real browser, as on a desktop and as on a phone.
func atBothSizes(t *testing.T, config string, test func(*testing.T, chromium.Tab, *e2e.Gateway)) {
	t.Parallel()
	browser := chromium.Open(t)
	for name, width := range map[string]int64{"desktop": 1280, "phone": 375} {
		t.Run(name, func(t *testing.T) {
			tab, g := browser.For(t), e2e.Start(t, config)
			tab.Do(chromedp.EmulateViewport(width, 800))
			test(t, tab, g)
			tab.Do(chromedp.Navigate("about:blank")) // or it would go on asking for the gateway
		})
	}
}

func typeIn(tab chromium.Tab, within, reason string) {
	tab.Do(chromedp.SendKeys(chromedp.CSS(within+" [name=reason]"), reason))
}

func press(tab chromium.Tab, selector string) { tab.Do(chromedp.Click(chromedp.CSS(selector))) }

// open goes to a page, requires that it fits the screen, and waits for some texts on it.
func open(tab chromium.Tab, address string, texts ...string) {
	tab.Do(chromedp.Navigate(address))
	tab.Await(`document.documentElement.scrollWidth <= innerWidth`)
	awaitTexts(tab, "main", texts...)
}

func awaitTexts(tab chromium.Tab, selector string, texts ...string) {
	for _, text := range texts {
		tab.AwaitText(selector, text)
	}
}

func awaitNo(tab chromium.Tab, selector, text string) {
	tab.Await(fmt.Sprintf("!document.querySelector(%q).textContent.includes(%q)", selector, text))
}

// decide gives a reason, presses a button, and waits for a notice of some tone, which it then takes away.
func decide(tab chromium.Tab, within, button, reason, tone string, texts ...string) {
	typeIn(tab, within, reason)
	press(tab, within+" [value="+button+"]")
	awaitTexts(tab, "#notice."+tone, texts...)
	dismiss(tab)
}

// dismiss takes the notice away, which may lie over a button.
func dismiss(tab chromium.Tab) { tab.Await(`$("notice").click() || $("notice").hidden`) }

// search types in a field of the page's search, and waits for the page that follows.
func search(tab chromium.Tab, field, text string) {
	tab.Await(`window.isOldPage = true`)
	tab.Do(chromedp.SendKeys(chromedp.CSS(".search [name="+field+"]"), text+kb.Enter))
	tab.Await(`!window.isOldPage`)
}

// follow presses a link, and waits for the page that follows.
func follow(tab chromium.Tab, selector string) {
	tab.Await(`window.isOldPage = true`)
	press(tab, selector)
	tab.Await(`!window.isOldPage`)
}
