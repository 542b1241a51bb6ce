package cluster_test

import (
	"testing"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
)

func TestMigrate(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	g := Start(t, shop)
	migrate := func(status int, says string) {
		t.Helper()
		stdout, stderr := g.CLI(status, "migrate", "--data", g.Data, "--store", url)
		Contains(t, stdout+stderr, says)
	}
	refusesToStart := func(says string, flags ...string) {
		t.Helper()
		if g.Flags = flags; g.Launch() == nil {
			t.Fatalf("the server started with the flags %q", flags)
		}
		Contains(t, g.Log(), says)
	}
	g.Up.On("refunds", OK, Drop, OK)
	first := Call(t, g.Agent, done, "refund", amount, key, client.Run("ticket-12"))
	Call(t, g.Agent, lost, "refund", `{"amount":900}`)
	migrate(1, "in use")
	g.Kill()
	refusesToStart("run `toolgate migrate` first", "--store", url)

	migrate(0, "Copied 2 calls, 1 runs")
	g.Restart()
	Contains(t, Call(t, g.Agent, replayed, "refund", amount, key).Result, first.Result)
	Call(t, g.Agent, "refused possible stop outcome_unknown", "refund", `{"amount":900}`)
	Call(t, g.Agent, done, "refund", `{"amount":1}`)
	migrate(0, "Nothing to copy")
	g.Up.Effects("refunds", 3)
	wantIntact(t, g)

	g.Kill()
	refusesToStart("keys are in PostgreSQL")
}
