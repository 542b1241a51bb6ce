package catalog

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/tools"
)

const twoServers = "mcp_servers: {pay: {command: one}, shop: {command: two}}\n"

// answers ends a server's first try. With no tools, that has failed.
func (b *bench) answers(server string, names ...string) {
	u := b.sources[tools.MCPKind+server].upstream.(*scripted)
	for _, name := range names {
		u.offer(name)
	}
	close(u.tried)
	synctest.Wait()
}

func TestServersThatStartTogetherAreNamedTogether(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*bench)
		want string
	}{
		"the other answers": {func(b *bench) { b.answers("shop", "refund") }, "pay_refund shop_refund"},
		"the other fails":   {func(b *bench) { b.answers("shop") }, "refund"},
		"the other is late": {func(b *bench) {
			time.Sleep(longestHold + time.Millisecond)
			b.lists("refund")
			b.answers("shop", "refund")
		}, "refund shop_refund"},
		"a client can't wait": {func(b *bench) { b.AwaitNames(b.t.Context(), "mcp:pay") }, "refund"},
		"the gateway stops":   {func(b *bench) { b.Close() }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				script(t)
				b := newBench(t, "")
				b.apply(twoServers)
				b.answers("pay", "refund")
				b.lists("")
				c.then(b)
				b.lists(c.want)
			})
		})
	}
}

func TestABudgetOnAToolThatNoServerHasIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened, b := script(t), newBench(t, "")
		b.apply(twoServers + "tools: {send: {was: mail, " + reach + "}}\n" +
			"budgets: {b: {tools: [refund, mail, create_refund], max: 1, per: 1h}}")
		b.answers("pay", "refund")
		b.answers("shop", "refund")
		(*opened)[0].offer("search")
		logged := b.logged.String()
		if strings.Count(logged, "matches no tool") != 1 || !strings.Contains(logged, "gate.yaml:3: budgets.b.tools.2") {
			t.Errorf("the log is %s", logged)
		}
	})
}
