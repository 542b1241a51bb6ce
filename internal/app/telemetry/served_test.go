package telemetry_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

const shop = `
runs: {max_calls: 1}
tools:
  get_order: {effect: read, retry: {retries: 1, backoff: 1ms}, breaker: {failures: 2, open_for: 1h}, http: {url: "<up>/orders"}}
  get_stock: {effect: read, retry: {retries: 0}, breaker: {failures: 1, open_for: 1ms}, http: {url: "<up>/stock"}}
  refund: {approval: "args.amount > 50000", http: {url: "<up>/refunds"}}
  idle: {http: {url: "<up>/idle"}}
`

const done = "succeeded done continue"

func scrape(t *testing.T, g *e2e.Gateway) string {
	return g.HTTP(e2e.AuditorToken, "GET", "/metrics", "").Is(t, 200).Body
}

func TestMetricsAndLogs(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		g.HTTP("", "GET", "/metrics", "").Is(t, 401)
		g.HTTP(e2e.AgentToken, "GET", "/metrics", "").Is(t, 403)

		g.Up.On("refunds", e2e.OK, e2e.Drop)
		g.Up.On("orders", e2e.Reply(503, "{}"))
		g.Up.On("stock", e2e.Reply(503, "{}"), e2e.OK)
		e2e.Call(t, g.Agent, done, "refund", `{"amount":1}`, client.Key("k"), client.Run("r"))
		e2e.Call(t, g.Agent, done+" replayed", "refund", `{"amount":1}`, client.Key("k"), client.Run("r"))
		e2e.Call(t, g.Agent, "refused none stop budget_exhausted", "refund", `{"amount":2}`, client.Run("r"))
		lost := e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown", "refund", `{"amount":3,"note":"private"}`)
		e2e.Call(t, g.Agent, "pending none wait awaiting_approval", "refund", `{"amount":99000}`)
		e2e.Call(t, g.Agent, "failed none retry unavailable", "get_order", `{}`)
		e2e.Call(t, g.Agent, "failed none retry unavailable", "get_order", `{"id":2}`) // the breaker opens before its retry
		e2e.Call(t, g.Agent, "refused none replan unknown_tool", "made_up", `{}`)
		e2e.Eventually(t, "a probe to succeed", func() bool {
			return e2e.Must(g.Agent.Call(t.Context(), "get_stock", `{}`))(t).Code == ""
		})

		metrics := scrape(t, g)
		for _, sample := range []string{
			`calls_total{code="",layer="",status="succeeded",tool="refund",verdict="continue"} 1`,
			`calls_total{code="budget_exhausted",layer="loop",status="refused",tool="refund",verdict="stop"} 1`,
			`calls_total{code="outcome_unknown",layer="tool",status="unknown",tool="refund",verdict="stop"} 1`,
			`calls_total{code="unknown_tool",layer="context",status="refused",tool="(unknown)",verdict="replan"} 1`,
			`attempts_total{code="connection_lost",layer="transport",tool="refund"} 1`,
			`attempts_total{code="unavailable",layer="tool",tool="get_order"} 3`,
			`call_duration_seconds_count{tool="refund"} 3`, `attempt_duration_seconds_count{tool="refund"} 2`,
			`replays_total{tool="refund"} 1`, `breaker_state{tool="get_order"} 2`, `breaker_state{tool="get_stock"} 0`,
			`events_total{event="stop"} 1`, `unknown_calls 1`, `awaiting_calls 1`, `ready 1`,
		} {
			if !strings.Contains(metrics, "\ntoolgate_"+sample+"\n") {
				t.Errorf("no sample %s", sample)
			}
		}
		if bad := regexp.MustCompile(`made_up|tool="idle"|private|oldest_age_seconds 0\n`).FindString(metrics); bad != "" {
			t.Errorf("the metrics hold %q", bad)
		}
		for _, line := range []string{
			"event=unknown call=" + lost.Id + " tool=refund agent=agent\n", "event=approval", "event=stop agent=agent run=r\n",
			"event=breaker_open tool=get_order\n", "event=breaker_closed tool=get_stock\n",
		} {
			g.AwaitLog(line)
		}
	})
}

func TestACrashIsLoggedAtTheNextStart(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("refunds", e2e.Hang)
	id := e2e.Call(t, g.Agent, "pending possible wait running", "refund", `{"amount":1}`, client.Wait(0)).Id
	g.Up.Await("refunds", 1)
	g.Restart()
	g.AwaitLog("event=unknown call=" + id)
	e2e.Contains(t, scrape(t, g), "\ntoolgate_unknown_calls 1\n")
}

func document(t *testing.T, path string) string {
	return string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), path)))(t))
}

func TestTheAlertsAndDocsMatchTheMetrics(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop+"budgets: {daily: {tools: [refund], max: 10, per: 24h}}\n")
	e2e.Call(t, g.Agent, done, "refund", `{"amount":1}`)
	metrics, alerts, manual := scrape(t, g), document(t, "deploy/alerts.yml"), document(t, "docs/console.md")
	each := func(pattern, text string, check func(match []string)) {
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		if len(matches) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, match := range matches {
			check(match)
		}
	}
	each(`toolgate_\w+`, alerts+manual, func(m []string) { e2e.Contains(t, metrics, "# TYPE "+m[0]+" ") })
	each(`# TYPE (toolgate_\w+)`, metrics, func(m []string) { e2e.Contains(t, manual, "`"+m[1]+"`") })
	each(`(?:event|verdict)="\w+"`, alerts, func(m []string) { e2e.Contains(t, metrics+`verdict="`+string(errors.Retry)+`"`, m[0]) })
	each(`code=~"(.+?)"`, alerts, func(m []string) {
		for code := range strings.SplitSeq(m[1], "|") {
			if errors.Code(code).Policy().Verdict != errors.Stop {
				t.Errorf("%s is not a code that stops", code)
			}
		}
	})
	each(`alert: (\w+)`, alerts, func(m []string) { e2e.Contains(t, document(t, "docs/runbook.md"), m[1]) })
}

func TestTheRunbooksCommandsExist(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, "")
	commands := regexp.MustCompile("(?:    |`)(toolgate(?: [a-z]+)+)([^#>`\n]*)").FindAllStringSubmatch(document(t, "docs/runbook.md"), -1)
	if len(commands) == 0 {
		t.Fatal("the runbook has no commands")
	}
	for _, command := range commands {
		verb := strings.TrimSuffix(command[1], " refund")
		help, _ := g.CLI(0, append(strings.Fields(verb)[1:], "--help")...)
		e2e.Contains(t, help, append(regexp.MustCompile(`--[\w-]+`).FindAllString(command[2], -1), "Usage:\n  "+verb+" ")...)
	}
}
