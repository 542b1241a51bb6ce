package cluster_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const (
	pagedShop = shop + `  page: {http: {method: POST, url: "<up>/pages"}}
escalate: page
`
	paused = "refused none stop paused"
)

func historyLost(t *testing.T, g *Gateway) bool {
	t.Helper()
	return Must(g.Operator.GetStatus(t.Context(), &v1.GetStatusRequest{}))(t).HistoryLost
}

func stop(g *Gateway) {
	g.Signal(syscall.SIGTERM)
	g.Exit()
}

// wantAlarm requires a node to refuse the forgotten key, and to go on reading.
func wantAlarm(t *testing.T, g *Gateway) {
	t.Helper()
	Call(t, g.Agent, paused, "refund", amount, key)
	Call(t, g.Agent, "succeeded none continue", "get_order", `{}`)
	Equal(t, historyLost(t, g), true)
	stdout, _ := g.CLI(6, "status", "--check")
	Contains(t, stdout, "history_lost", "tools resume --guarded")
	g.HTTP("", "GET", "/readyz", "").Is(t, http.StatusOK)
}

// wantNoAlarm requires a node to send a write that it has not seen before.
func wantNoAlarm(t *testing.T, g *Gateway, order string) {
	t.Helper()
	Call(t, g.Agent, done, "pay", `{"order":"`+order+`"}`, client.Key(order))
	Equal(t, historyLost(t, g), false)
}

func awaitPage(t *testing.T, g *Gateway) {
	t.Helper()
	Eventually(t, "a page about the loss", func() bool {
		for _, page := range g.Up.Requests("pages") {
			if strings.Contains(page.Text, "history_lost") {
				return true
			}
		}
		return false
	})
}

// copyStore copies a stopped gateway's bbolt file, and returns a function that puts the copy in its place.
func copyStore(t *testing.T, g *Gateway) (putBack func()) {
	path := filepath.Join(g.Data, "toolgate.db")
	saved := Must(os.ReadFile(path))(t)
	return func() {
		Check(t, os.RemoveAll(path+"-redo"))
		Check(t, os.WriteFile(path, saved, 0o600))
	}
}

func TestAnEmptyStoreIsNoticed(t *testing.T) {
	EachStore(t, func(t *testing.T, flags ...string) {
		g := Start(t, pagedShop, flags...)
		Call(t, g.Agent, done, "refund", amount, key)
		g.Kill()
		if len(flags) > 0 {
			g.Flags = []string{"--store", pgtest.Database(t)}
		}
		for _, file := range Must(filepath.Glob(filepath.Join(g.Data, "toolgate.db*")))(t) {
			Check(t, os.Remove(file))
		}
		g.Restart()
		wantAlarm(t, g)
		awaitPage(t, g)
		entries, _ := g.CLI(0, "ledger", "export")
		Contains(t, entries, `"action":"history_lost"`)

		g.Restart()
		wantAlarm(t, g)
		g.Up.Effects("refunds", 1)
		g.CLI(0, "tools", "resume", "--guarded")
		wantNoAlarm(t, g, "o-1")
		g.Restart()
		wantNoAlarm(t, g, "o-2")
		wantIntact(t, g)
	})
}

// crashAfterRefund kills a gateway just after a refund, and returns a function that puts back its file from before that.
func crashAfterRefund(t *testing.T, g *Gateway) (putBack func()) {
	t.Helper()
	wantNoAlarm(t, g, "o-1")
	stop(g)
	putBack = copyStore(t, g)
	g.Restart()
	Call(t, g.Agent, done, "refund", amount, key)
	g.Kill()
	return putBack
}

func TestAnOlderFileIsNoticedAfterACrash(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	putBack := crashAfterRefund(t, g)
	putBack()
	g.Restart()
	wantAlarm(t, g)
	g.Up.Effects("refunds", 1)
}

func TestReturningToALongerCopyIsNoticed(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	wantNoAlarm(t, g, "first")
	stop(g)
	putShortBack := copyStore(t, g)
	g.Restart()
	for order := range strings.FieldsSeq("a b c d e f g h") {
		wantNoAlarm(t, g, order)
	}
	stop(g)
	putLongBack := copyStore(t, g)

	putShortBack()
	g.Restart()
	g.CLI(0, "tools", "resume", "--guarded")
	Call(t, g.Agent, done, "refund", amount, key)
	stop(g)
	putLongBack()
	Check(t, os.Remove(filepath.Join(g.Data, "position-claim"))) // as a power cut may
	g.Restart()
	wantAlarm(t, g)
}

func TestOrdinaryCareRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	g := Start(t, shop)
	wantNoAlarm(t, g, "new")
	g.CLI(0, "backup", "store.backup")
	g.Restart()
	wantNoAlarm(t, g, "killed")
	g.Kill()
	g.CLI(0, "compact", "--data", g.Data)
	g.Restart()
	wantNoAlarm(t, g, "compacted")
	stop(g)
	g.CLI(0, "restore", "store.backup", "--data", g.Data)
	g.Restart()
	Equal(t, historyLost(t, g), false)
	g.CLI(0, "tools", "resume", "--guarded")
	wantNoAlarm(t, g, "restored")
	g.Kill()
	g.CLI(0, "migrate", "--data", g.Data, "--store", database)
	g.Flags = []string{"--store", database}
	g.Restart()
	wantNoAlarm(t, g, "migrated")
	g.Restart()
	wantNoAlarm(t, g, "killed-again")
	wantNoAlarm(t, nodes(t, shop, database)[0], "second-node")
	Lacks(t, g.Log(), "history_lost")
}

func TestTablesPutBackUnderAConnectedNodeAreNoticed(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	g := Start(t, shop, "--store", database)
	Call(t, g.Agent, done, "refund", amount, key)
	pgtest.Exec(t, database, `UPDATE toolgate_chains SET seq = 0, hash = '';
		DELETE FROM toolgate_calls; DELETE FROM toolgate_open_calls; DELETE FROM toolgate_index; DELETE FROM toolgate_entries`)
	wantAlarm(t, g)
	g.Up.Effects("refunds", 1)
}

// eitherOf returns a URL that reaches whichever server takes writes.
func eitherOf(t *testing.T, primary, replica *pgtest.Server) string {
	both := Must(url.Parse(primary.URL))(t)
	both.Host += "," + Must(url.Parse(replica.URL))(t).Host
	return both.String()
}

func TestALaggingReplicaIsPromotedUnderTwoNodes(t *testing.T) {
	t.Parallel()
	primary := pgtest.NewServer(t)
	link := pgtest.NewLink(t, primary.URL)
	replica := pgtest.NewReplica(t, link.URL)
	either := eitherOf(t, primary, replica)
	both := nodes(t, pagedShop, either, either)
	a, b := both[0], both[1]
	wire := Call(t, a.Agent, "pending none wait awaiting_approval", "wire", amount)
	a.CLI(0, "tools", "pause", "wire")
	a.CLI(0, "calls", "approve", wire.Id)
	replica.CatchUp(primary)

	link.Filter(pgtest.BlackHole)
	a.CLI(0, "tools", "resume", "wire")
	awaitOutcome(t, a, wire.Id, done)
	Call(t, a.Agent, done, "refund", amount, key)
	primary.Crash()
	replica.Promote()

	Eventually(t, "the other node to answer", func() bool { // it may never have seen what is lost
		_, err := b.Agent.Call(t.Context(), "refund", amount, key)
		return err == nil
	})
	awaitReadiness(t, a, http.StatusOK)
	wantAlarm(t, b)
	wantAlarm(t, a)
	awaitPage(t, a)
	Contains(t, outcomeOf(t, b, wire.Id), "unknown possible")

	b.CLI(0, "tools", "resume", "--guarded")
	Eventually(t, "both nodes to resume", func() bool { return !historyLost(t, a) })
	wantNoAlarm(t, a, "o-1")
	wantNoAlarm(t, b, "o-2")
	a.Up.Effects("refunds", 1)
	a.Up.Effects("wires", 1)
	wantIntact(t, a)
}

func TestASynchronousFailoverRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	primary := pgtest.NewServer(t)
	replica := pgtest.NewReplica(t, primary.URL)
	pgtest.Exec(t, primary.URL, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	pgtest.Exec(t, primary.URL, `SELECT pg_reload_conf()`)
	either := eitherOf(t, primary, replica)
	both := nodes(t, shop, either, either)
	Call(t, both[0].Agent, done, "refund", amount, key)
	primary.Crash()
	replica.Promote()
	for i, g := range both {
		awaitReadiness(t, g, http.StatusOK)
		Call(t, g.Agent, replayed, "refund", amount, key)
		wantNoAlarm(t, g, []string{"o-1", "o-2"}[i])
	}
}

func TestAMigrationDoesNotHideAnOlderFile(t *testing.T) {
	t.Parallel()
	for _, wentBack := range []bool{true, false} {
		g, url := Start(t, shop), pgtest.Database(t)
		putBack := crashAfterRefund(t, g)
		if wentBack {
			putBack()
		}
		g.CLI(0, "migrate", "--data", g.Data, "--store", url)
		g.Flags = []string{"--store", url}
		g.Restart()
		Equal(t, historyLost(t, g), wentBack)
	}
}

func TestAnOlderFileIsNoticedAfterARestore(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	stop(g)
	putBack, backup := copyStore(t, g), filepath.Join(g.Dir, "backup")
	g.Restart()
	Call(t, g.Agent, done, "refund", amount, key)
	g.CLI(0, "backup", backup)
	stop(g)
	g.CLI(0, "restore", backup, "--data", g.Data)
	putBack()
	g.Restart()
	wantAlarm(t, g)
}
