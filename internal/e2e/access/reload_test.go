package access_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestAReloadSaysWhatChangedAndNoSecret(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, "")
	g.Write("key", "hidden-first-key")
	g.ConfigureWith("  - {name: lead, role: approver, tools: [refund], token: hidden-first-token}\n", `
tools:
  refund:
    approval: "args.amount > 500"
    fixed: {pin: hidden1}
    http: {url: "<up>/hidden1", headers: {Authorization: "${file:key}", X-Shop: hidden1}}
  ping: {command: {argv: [echo, hidden1]}}
`)
	g.Restart()
	g.Write("key", "hidden-second-key")
	g.ConfigureWith(`  - {name: new, role: agent, token: hidden-third-token}
  - {name: lead, role: operator, tools: [refund, ping], token: hidden-second-token}
`, `
oidc: {issuer: "<up>", client_id: gate, client_secret: hidden, roles: [{when: "true", role: auditor}]}
tools:
  refund:
    fixed: {pin: hidden2}
    http: {url: "<up>/hidden2", headers: {Authorization: "${file:key}", X-Shop: hidden2}}
  ping: {command: {argv: [echo, hidden2]}}
`)
	reload := func(nth int) *v1.Entry {
		g.Signal(syscall.SIGHUP)
		var entries []*v1.Entry
		e2e.Eventually(t, "the reload's entry", func() bool {
			entries = e2e.Must(g.Auditor.ListEntries(t.Context(), &v1.ListEntriesRequest{Action: "config.reload"}))(t).Entries
			return len(entries) == nth
		})
		return entries[nth-1]
	}
	entry := reload(1)
	e2e.Lacks(t, entry.String(), "hidden")
	e2e.Contains(t, entry.Reason, "oidc.client_id was added")
	e2e.Equal(t, strings.Split(strings.ReplaceAll(entry.Detail, g.Up.URL, "<up>"), "\n"), []string{
		`oidc.client_id was added as "gate"`,
		`oidc.client_secret was added`,
		`oidc.issuer was added as "<up>"`,
		`oidc.roles.0.role was added as "auditor"`,
		`oidc.roles.0.when was added as "true"`,
		`tokens.lead.role was changed from "approver" to "operator"`,
		`tokens.lead.token was changed`,
		`tokens.lead.tools was changed from "[refund]" to "[refund, ping]"`,
		`tokens.new.name was added as "new"`,
		`tokens.new.role was added as "agent"`,
		`tokens.new.token was added`,
		`tools.ping.command.argv was changed`,
		`tools.refund.approval was removed, and had been "args.amount > 500"`,
		`tools.refund.fixed.pin was changed`,
		`tools.refund.http.headers.Authorization has a new value in a file that it reads`,
		`tools.refund.http.headers.X-Shop was changed`,
		`tools.refund.http.url was changed`,
	})
	e2e.Equal(t, reload(2).Reason, "no setting changed")
}
