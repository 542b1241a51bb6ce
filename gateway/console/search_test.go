package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/console"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/e2e/chromium"
	"github.com/toolgate/toolgate/tools"
)

// anyOrder is a tool that always succeeds, with no network.
type anyOrder struct{}

func (anyOrder) Prepare(jsontext.Value) (tools.Request, error) { return anyOrder{}, nil }
func (anyOrder) String() string                                { return "any order" }

func (anyOrder) Send(_ context.Context, attempt tools.Attempt) (tools.Reply, error) {
	return tools.Reply{Response: errors.Response{Status: http.StatusOK, Body: []byte("{}")}}, attempt.Monitor.Sending()
}

var (
	anAgent   = auth.Principal{Name: "agent", Role: auth.Agent}
	anAuditor = auth.Principal{Name: "auditor", Role: auth.Auditor, Tools: []string{"refund"}}
)

// openCore runs the core in this process, on a data folder's store, until the test ends.
func openCore(t *testing.T, data string) *gateway.Gateway {
	e2e.Check(t, os.MkdirAll(data, 0o700))
	store := e2e.Must(boltstore.Open(filepath.Join(data, "toolgate.db")))(t)
	t.Cleanup(func() { e2e.Check(t, store.Close()) })
	registry := tools.NewRegistry()
	refund := e2e.Must(tools.Compile("refund", tools.Definition{}, anyOrder{}))(t)
	registry.Replace(map[string][]*tools.Tool{tools.FileSource: {refund}})
	config := settings.Config{Tokens: []auth.Token{
		{Principal: anAgent, Secret: e2e.AgentToken}, {Principal: anAuditor, Secret: e2e.AuditorToken},
	}}
	core := e2e.Must(gateway.New(t.Context(), gateway.Options{Config: config, Store: store, Registry: registry}))(t)
	t.Cleanup(core.Close)
	return core
}

// refundAt makes calls at a time in the past, under a fake clock.
func refundAt(t *testing.T, data string, at time.Time, arguments ...string) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(at))
		core := openCore(t, data)
		for _, text := range arguments {
			answer := e2e.Must(core.Call(t.Context(), &anAgent, gateway.Request{Tool: "refund", Arguments: text}))(t)
			e2e.Equal(t, answer.Status, errors.Succeeded)
		}
	})
}

func TestSearchesAcrossMidnightAndTimeZones(t *testing.T) {
	atBothSizes(t, shop+"runs: {max_calls: 1}", func(t *testing.T, tab chromium.Tab, g *e2e.Gateway) {
		// India's midnight is at 18:30 UTC. There are calls a second before and after it, and likewise for UTC's.
		india := time.FixedZone("", 5*3600+1800)
		utcMidnight := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -1)
		midnight := utcMidnight.Add(-330 * time.Minute).In(india)
		stop(g)
		g.Data = filepath.Join(g.Dir, "past")
		times := []time.Time{
			midnight.Add(-time.Second), midnight.Add(time.Second), utcMidnight.Add(-time.Second), utcMidnight.Add(time.Second),
		}
		for n, at := range times {
			refundAt(t, g.Data, at, fmt.Sprintf(`{"order":"o_2","part":"part_%d"}`, n), fmt.Sprintf(`{"order":"o_2%d"}`, n))
		}
		g.Restart()
		tab.SignIn(g)

		day := midnight.Format(time.DateOnly)
		for _, c := range []struct{ zone, field, want string }{
			{"Asia/Kolkata", "since", "part_3,part_2,part_1"}, {"Asia/Kolkata", "until", "part_0"},
			{"UTC", "since", "part_3"}, {"UTC", "until", "part_2,part_1,part_0"},
		} {
			list := g.Command(t.Context(), e2e.OperatorToken, "calls", "list", "--text", "o_2", "--"+c.field, day)
			list.Env = append(list.Env, "TZ="+c.zone)
			listed := string(e2e.Must(list.Output())(t))
			listedTimes := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`).FindAllString(listed, -1)

			tab.SetZone(c.zone)
			open(tab, g.URL+"/console/calls")
			field := `document.querySelector("[name=` + c.field + `]").value`
			tab.Await(field + ` = "` + day + `T00:00"`)
			search(tab, "text", "o_2")
			tab.Await(`$("calls").textContent.match(/part_\d/g) == "` + c.want + `" && ` + field + ` == "` + day + `T00:00"`)
			tab.Await(`all("#calls time").map((time) => time.textContent) == "` + strings.Join(listedTimes, ",") + `"`)
			tab.Await(`location.href = "/console/ledger" + location.search`)
			tab.Await(`$("entries").textContent.match(/part_\d/g) == "` + c.want + `"`)
		}

		e2e.Call(t, g.Agent, read, "get_order", `{}`, client.Run("an-open-run"))
		e2e.Call(t, g.Agent, read, "get_order", `{}`, client.Run("a-stopped-run"))
		e2e.Call(t, g.Agent, "refused none stop budget_exhausted", "get_order", `{"n":2}`, client.Run("a-stopped-run"))
		g.CLI(0, "tools", "pause", "--guarded", "--reason", "a drill")
		open(tab, g.URL+"/console/runs", "an-open-run")
		tab.Await(`document.querySelector("[name=state]").value = "stopped"`)
		follow(tab, ".go button")
		tab.AwaitText("#runs", "a-stopped-run")
		awaitNo(tab, "#runs", "an-open-run")

		open(tab, g.URL+"/console/ledger?tool=refund", "part_0", "a drill")
		search(tab, "who", "operator")
		awaitNo(tab, "#entries", "part_0")
		tab.Await(`window.asked ??= fetch(document.querySelector("[href*=csv]").href).then((reply) => reply.text()).then((text) => (window.csv = text))`)
		tab.Await(`csv.includes("a drill") && !csv.includes("part_0")`)
	})
}

func TestALongSearchShowsHowFarItHasCome(t *testing.T) {
	t.Parallel()
	tab, data := chromium.Open(t), t.TempDir()
	// The large calls are more bytes than the store reads for one page.
	var large []string
	for n := range 90 {
		large = append(large, fmt.Sprintf(`{"n":%d,"note":"%s"}`, n, strings.Repeat("x", 200<<10)))
	}
	between := time.Now().UTC().Truncate(time.Second).Add(-2 * time.Hour)
	refundAt(t, data, between.Add(-time.Hour), `{"order":"o_2","age":"oldest"}`)
	refundAt(t, data, between, large...)
	refundAt(t, data, between.Add(time.Hour), `{"order":"o_2","age":"newest"}`)

	core := openCore(t, data)
	c := console.New(console.Options{
		Gateway: core, Admin: admin.New(core), Activity: new(console.Activity),
		Explain: func(err error) (int, string) { return http.StatusInternalServerError, err.Error() },
	})
	c.PauseSearchesAtOnce()
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	link, _, err := c.Link(t.Context(), &anAuditor)
	e2e.Check(t, err)
	tab.SetZone("UTC")
	tab.Do(chromedp.Navigate(server.URL + link))
	tab.AwaitText(".who", "auditor")

	for _, width := range []int64{1280, 375} {
		tab.Do(chromedp.EmulateViewport(width, 800))
		// A page that has found something waits to be asked for more.
		open(tab, server.URL+"/console/calls?text=o_2", "newest", "Searched back to "+between.Format(time.DateTime))
		awaitNo(tab, "#calls", "oldest")
		follow(tab, "#searched a")
		tab.AwaitText("#calls", "oldest")
		// One that has not goes on by itself.
		tab.Await(`location.href = "/console/calls?text=absent"`)
		tab.AwaitText("#calls", "Nothing matches.")
		tab.Await(`location.search.includes("page=")`)
	}
}
