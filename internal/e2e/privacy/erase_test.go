package privacy_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

const mail = `
escalate: {tool: chat}
tools:
  chat: {http: {url: <up>/chat}}
  mail:
    identity: [to]
    summary: "args.to"
    approval: "has(args.large)"
    verify: {tool: get_mail, applied: "true"}
    http: {url: <up>/mail}
  text: {http: {url: <up>/texts}}
  get_mail: {effect: read, http: {method: POST, url: <up>/sent}}
`

func TestErasingAUser(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, mail, flags...)
		ada, bob := client.User("u_1"), client.User("u_2")
		to := func(name string) string { return `{"to":"` + name + `@example.com"}` }
		g.Up.On("mail", echo(200), echo(200), e2e.Drop)
		g.Up.On("sent", echo(200))
		g.Up.On("texts", e2e.Drop)

		e2e.Call(t, g.Agent, done, "mail", to("lovelace"), ada, client.Key("k"))
		e2e.Call(t, g.Agent, "refused done replan duplicate", "mail", to("lovelace"), ada)
		e2e.Call(t, g.Agent, done, "mail", to("babbage"), bob)
		await(t, g, e2e.Call(t, g.Agent, unknown, "mail", to("lovelace-checked"), ada).Id, done)
		e2e.Call(t, g.Other, "succeeded none continue", "get_mail", to("lovelace-by-another-agent"), ada)
		held := e2e.Call(t, g.Agent, awaiting, "mail", `{"to":"lovelace-held","large":true}`, ada)
		e2e.Eventually(t, "the escalation", func() bool {
			return strings.Contains(g.HTTP(e2e.AuditorToken, "GET", "/v1/calls?tool=chat&status=succeeded", "").Body, "lovelace-held")
		})
		g.CLI(0, "calls", "deny", held.Id)
		g.HTTP(e2e.AgentToken, "POST", "/v1/turns:recover", `{"user":"u_1","format":"openai","messages":[{"role":"user","content":"hi"}],`+
			`"error":{"status":400,"body":{"error":{"message":"lovelace is not allowed"}}}}`).Is(t, 200)
		const batch = `{"tool":"get_mail","arguments":{"to":"lovelace-in-bulk"}}`
		for range 3 { // more than one step's worth
			g.HTTP(e2e.AgentToken, "POST", "/v1/calls:batch", `{"user":"u_1","calls":[`+batch+strings.Repeat(","+batch, 99)+"]}").Is(t, 200)
		}
		unsettled := e2e.Call(t, g.Agent, unknown, "text", `{"to":"lovelace-unsettled"}`, ada)

		_, said := g.CLI(1, "ledger", "erase", "--user", "u_1", "--dry-run")
		e2e.Contains(t, said, "Would erase 30")
		exported, _ := g.CLI(0, "ledger", "export")
		e2e.Contains(t, exported, "lovelace@", "lovelace is not allowed", "lovelace-in-bulk")

		_, said = g.CLI(1, "ledger", "erase", "--user", "u_1", "--reason", "request 114")
		e2e.Contains(t, said, "Erased 30", "1 call can't be erased yet", unsettled.Id)
		g.CLI(0, "calls", "resolve", unsettled.Id, "--applied")
		_, said = g.CLI(0, "ledger", "erase", "--user", "u_1")
		e2e.Contains(t, said, "Erased 1 call.")

		exported, _ = g.CLI(0, "ledger", "export")
		e2e.Lacks(t, exported+g.HTTP(e2e.AuditorToken, "GET", "/v1/calls?page_size=1000", "").Body,
			"lovelace", fmt.Sprintf("%x", sha256.Sum256([]byte(to("lovelace")))))
		e2e.Contains(t, exported, "babbage", "user.erase", "request 114")
		g.CLI(0, "ledger", "verify", g.Write("export.jsonl", exported))
		g.HTTP(e2e.OperatorToken, "POST", "/v1/ledger:erase", "{}").Is(t, 400, "user is required")

		g.Signal(syscall.SIGTERM)
		g.Exit()
		if len(flags) == 0 {
			g.CLI(0, "compact", "--data", g.Data)
		}
		e2e.Contains(t, stored(t, g), "babbage")
		e2e.Lacks(t, stored(t, g), "lovelace")
		g.Restart()
		e2e.Call(t, g.Agent, done+" replayed", "mail", to("lovelace"), ada, client.Key("k"))
		e2e.Call(t, g.Agent, "refused done replan duplicate", "mail", to("lovelace"), ada)
		g.Up.Effects("mail", 3)
	})
}
