// Package saved_test opens stores that earlier releases wrote, with today's binary.
//
// Each archive in testdata is named for its kind of store and its format. Never replace one whose
// format was released. After a change of format, add the new ones:
//
//	dev/with-postgres go test ./internal/e2e/saved -run 'TestSave$' -save
package saved_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/pgtest"
)

// Every time limit but the budget's is a century, so that the date on which a store is opened does not matter.
const shop = `
runs: {failures: 1}
budgets:
  gifts: {tools: [gift], max: 1, per: 366d, by: user}
tools:
  gift: {http: {url: "http://upstream.invalid/gifts"}}
  pay: {approval: "true", approval_ttl: 36500d, sensitive: [card], http: {url: "http://upstream.invalid/payments"}}
  get_report: {effect: read, http: {url: "http://upstream.invalid/reports"}}
  refund:
    approval: "has(args.amount)"
    approval_ttl: 36500d
    breaker: {failures: 1000}
    http: {url: "http://upstream.invalid/refunds"}
  ship: {identity: [order], repeat_window: 36500d, http: {url: "http://upstream.invalid/shipments"}}
  charge:
    effect: keyed
    key_ttl: 36500d
    retry: {retries: 0}
    http: {url: "http://upstream.invalid/charges", key_header: Idempotency-Key}
`

const (
	done    = "succeeded done continue"
	unknown = "unknown possible stop outcome_unknown"
	held    = "pending none wait awaiting_approval"
)

// An archive unpacks into a gateway's Dir. It has these files, and those of the data folder under "data".
const (
	factsFile      = "facts.json"
	checkpointFile = "checkpoint.txt"
	dumpFile       = "dump.sql"
)

// facts are what the store's callers were told.
type facts struct {
	Token   string            // the secret of a token that was made through the API
	Replays map[string]answer // by key
	Held    string            // the call that awaits approval
	Keyed   string            // the keyed call that is unknown
	Format2 *format2Facts
}

type answer struct{ Tool, Outcome, ID, Result string }

// order is the arguments of the call with this key.
func order(key string) string { return fmt.Sprintf(`{"order":%q}`, key) }

const large = `{"amount":60000}`

func TestSavedStoresKeepTheirPromises(t *testing.T) {
	archives := e2e.Must(filepath.Glob("testdata/*.zip"))(t)
	if len(archives) < 2 {
		t.Fatalf("want a saved store of each kind, got %v", archives)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			t.Parallel()
			g, told := start(t, archive)
			g.CLI(0, "ledger", "verify", "--checkpoint", checkpointFile)
			nothingRunsAgain(t, g, told)
			openCallsGoOn(t, g, told)
			if !strings.HasSuffix(archive, "-1.zip") {
				format2RecordsHold(t, g, told.Format2)
			}
			g.CLI(0, "ledger", "verify", "--checkpoint", checkpointFile)
			exported, _ := g.CLI(0, "ledger", "export")
			g.CLI(0, "ledger", "verify", g.Write("export.jsonl", exported), "--checkpoint", checkpointFile)
			if _, err := os.Stat(archiveFor(t, g)); err != nil {
				t.Errorf("today's format has no saved store; this package's comment says how to add it: %v", err)
			}
		})
	}
}

// newShop reaches its upstream as a proxy. A held or keyed call is bound to its URL, so that must not hold a port.
func newShop(t *testing.T, flags ...string) *e2e.Gateway {
	g := e2e.New(t, shop, flags...)
	g.Env = []string{"HTTP_PROXY=" + g.Up.URL}
	return g
}

func start(t *testing.T, archive string) (g *e2e.Gateway, told facts) {
	g = newShop(t)
	files := e2e.Must(zip.OpenReader(archive))(t)
	defer files.Close()
	e2e.Check(t, os.Mkdir(g.Data, 0o700))
	e2e.Check(t, os.CopyFS(g.Dir, files))
	e2e.Check(t, json.Unmarshal(read(t, g, factsFile), &told))
	if strings.HasPrefix(filepath.Base(archive), "postgres") {
		g.Flags = []string{"--store", pgtest.Database(t)}
		pgtest.Exec(t, database(g), string(read(t, g, dumpFile)))
	}
	g.Restart()
	return g, told
}

func nothingRunsAgain(t *testing.T, g *e2e.Gateway, told facts) {
	for key, want := range told.Replays {
		got := e2e.Call(t, g.Agent, want.Outcome+" replayed", want.Tool, order(key), client.Key(key))
		if got.Id != want.ID || got.Result != want.Result {
			t.Errorf("key %s replays %v, want %+v", key, got, want)
		}
	}
	e2e.Call(t, g.Agent, unknown+" replayed", "refund", order("running"), client.Key("running"))
	e2e.Call(t, g.Agent, "refused none stop key_reused", "refund", order("another"), client.Key("erased"))
	e2e.Call(t, g.Agent, "refused possible stop outcome_unknown", "refund", order("unknown"), client.Key("new"))
	e2e.Call(t, g.Agent, "refused done replan duplicate", "ship", order("identified"), client.Key("newer"))
	e2e.Call(t, g.Agent, "refused none stop budget_exhausted", "refund", order("new"), client.Run("stopped"))
	e2e.Call(t, g.Agent, "refused none stop paused", "registered", order("new"))
	e2e.Call(t, g.REST(told.Token), done+" replayed", "refund", order("theirs"), client.Key("theirs"))
	g.HTTP(e2e.OtherToken, "GET", "/v1/tools", "").Is(t, 401)
	for _, route := range []string{"refunds", "shipments", "charges"} {
		g.Up.Effects(route, 0)
	}
}

func openCallsGoOn(t *testing.T, g *e2e.Gateway, told facts) {
	g.CLI(0, "calls", "approve", told.Held, "--wait", "1m")
	if sent := g.Up.Effects("refunds", 1)[0].Text; sent != large {
		t.Errorf("the approved call sent %s", sent)
	}
	e2e.Call(t, g.Agent, done, "refund", order("failed"), client.Key("failed"))
	e2e.Call(t, g.Agent, done, "charge", order("keyed-unknown"), client.Key("keyed-unknown"))
	e2e.Contains(t, g.Up.Effects("charges", 1)[0].Header.Get("Idempotency-Key"), told.Keyed)
}

func read(t *testing.T, g *e2e.Gateway, name string) []byte {
	return e2e.Must(os.ReadFile(filepath.Join(g.Dir, name)))(t)
}

// database returns the URL of the gateway's PostgreSQL, if it has one.
func database(g *e2e.Gateway) string {
	if len(g.Flags) == 0 {
		return ""
	}
	return g.Flags[1]
}

// archiveFor names the archive for a running gateway's kind of store and format.
func archiveFor(t *testing.T, g *e2e.Gateway) string {
	var format int
	if database(g) == "" {
		g.CLI(0, "backup", "format.backup")
		e2e.Must(fmt.Sscanf(string(read(t, g, "format.backup")), "toolgate backup, format %d", &format))(t)
		return fmt.Sprintf("testdata/bbolt-%d.zip", format)
	}
	conn := e2e.Must(pgx.Connect(t.Context(), database(g)))(t)
	defer conn.Close(t.Context())
	e2e.Check(t, conn.QueryRow(t.Context(), "SELECT max(version) FROM toolgate_format").Scan(&format))
	return fmt.Sprintf("testdata/postgres-%d.zip", format)
}
