package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
)

func TestAnOperatorWorksInChromium(t *testing.T) {
	t.Parallel()
	b, g := chromium.Open(t), e2e.Start(t, shop)
	const markup = `</pre><img src=x id=injected><script>document.title='taken'</script>`
	g.Up.On("refunds", e2e.Drop, e2e.OK)
	lostArguments := `{"order":9007199254740993,"amount":1,"note":"` + markup + `"}`
	lost := e2e.Call(t, g.Agent, unknown, "refund", lostArguments, client.Key("lost"), client.Run(markup))

	b.SignIn(g)
	b.Await(`document.cookie == "" && location.hash == ""`)
	b.AwaitText("#"+lost.Id+" .fields", markup)
	b.AwaitText("#"+lost.Id+" .fields", "9007199254740993")
	b.Await(`!document.getElementById("injected") && document.title == "(1) Inbox · toolgate"`)

	// A call that arrives shows up on request.
	large := e2e.Call(t, g.Agent, awaiting, "refund", `{"order":2,"amount":99000}`)
	b.AwaitText("#changes", "1 new")
	press(b, "#changes")

	// Enter decides nothing.
	reason := chromedp.CSS("#" + lost.Id + " [name=reason]")
	b.Do(chromedp.SendKeys(reason, "the bank has it"+kb.Enter))
	later := e2e.Call(t, g.Agent, awaiting, "refund", `{"order":3,"amount":88000}`)
	b.AwaitText("#waiting", "3")
	b.Await(`document.activeElement.value == "the bank has it" && !document.getElementById("` + later.Id + `")`)

	b.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.AwaitText("#notice", lost.Id+" to refund is settled as applied")
	e2e.Call(t, g.Agent, done+" replayed", "refund", lostArguments, client.Key("lost"))
	g.Up.Effects("refunds", 1)

	b.Do(chromedp.SendKeys(chromedp.CSS("#"+large.Id+" [name=reason]"), "the parcel came back"),
		chromedp.Click(chromedp.CSS("#"+large.Id+" [value=approve]")))
	b.AwaitText("#notice", large.Id+" to refund is approved by operator")
	g.Up.Await("refunds", 2)
	e2e.Contains(t, g.Up.Effects("refunds", 2)[1].Text, "99000")

	b.Do(chromedp.Navigate(g.URL + "/console/calls/" + lost.Id))
	b.AwaitText(".timeline", "the bank has it")
	b.AwaitText("tr.unknown .told", "STOP: refund may have gone through")

	b.Do(chromedp.EmulateViewport(375, 700))
	for _, page := range everyPage(lost.Id, markup) {
		b.Do(chromedp.Navigate(g.URL + page))
		b.Await(`pulse && !document.getElementById("injected") && document.documentElement.scrollWidth <= 375`)
	}
}
