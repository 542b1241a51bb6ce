package privacy_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func read(t *testing.T, path string) string { return string(e2e.Must(os.ReadFile(path))(t)) }

// stored returns every byte of the data folder and of the database's tables.
func stored(t *testing.T, g *e2e.Gateway) string {
	var all strings.Builder
	e2e.Check(t, filepath.WalkDir(g.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // a running gateway may have just removed it
			all.Write(data)
		}
		return err
	}))
	for _, table := range query(t, g, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		all.WriteString(strings.Join(query(t, g, "SELECT * FROM "+table), " "))
	}
	return all.String()
}

// query returns the bytes of each row. On bbolt there are none.
func query(t *testing.T, g *e2e.Gateway, sql string) []string {
	if len(g.Flags) == 0 {
		return nil
	}
	conn := e2e.Must(pgx.Connect(t.Context(), g.Flags[1]))(t)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), sql)
	return e2e.Must(pgx.CollectRows(rows, func(row pgx.CollectableRow) (text string, _ error) {
		for _, column := range row.RawValues() {
			text += string(column)
		}
		return text, nil
	}))(t)
}

func sealed(t *testing.T, g *e2e.Gateway) int {
	files := e2e.Must(filepath.Glob(filepath.Join(g.Data, "toolgate.db-sensitive", "*")))(t)
	return len(files) + len(query(t, g, "SELECT call FROM toolgate_sensitive"))
}

// searchEverywhere requires each place to hold something that it should, so that the search can't pass by being blind.
func searchEverywhere(t *testing.T, g *e2e.Gateway) {
	get := func(path string) string { return g.HTTP(e2e.OperatorToken, "GET", path, "").Is(t, 200).Body }
	cli := func(args ...string) string {
		out, _ := g.CLI(0, args...)
		return out
	}
	places := map[string][2]string{
		"the store":      {stored(t, g), "order-1"},
		"the log":        {g.Log(), "awaits approval"},
		"the metrics":    {get("/metrics"), "toolgate_calls_total{"},
		"the calls":      {get("/v1/calls?page_size=1000"), "order-1"},
		"the ledger":     {get("/v1/ledger?page_size=1000"), "order-1"},
		"the handover":   {cli("runs", "show", "chat", "--agent", "agent", "--user", "ada"), "order-1"},
		"an export":      {cli("ledger", "export"), "order-1"},
		"an export, CSV": {cli("ledger", "export", "--format", "csv"), "order-1"},
	}
	if len(g.Flags) == 0 {
		backup := filepath.Join(t.TempDir(), "backup")
		cli("backup", backup)
		places["a backup"] = [2]string{read(t, backup), "order-1"}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte("Bearer " + credential))[12:28]
	for name, place := range places {
		if !strings.Contains(place[0], place[1]) {
			t.Errorf("%s lacks %s", name, place[1])
		}
		for _, secret := range []string{credential, encoded, number[:12], `"` + cvc, " " + cvc} {
			if at := strings.Index(place[0], secret); at >= 0 {
				t.Errorf("%s holds %s: %q", name, secret, place[0][max(0, at-200):at+len(secret)])
			}
		}
	}
}

func TestNoCredentialOrSensitiveValueIsKeptAnywhere(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		call := func(want, tool, arguments string, options ...client.Option) *client.Call {
			t.Helper()
			answer := e2e.Call(t, g.Agent, want, tool, arguments, asAda(options...)...)
			e2e.Lacks(t, fmt.Sprint(answer), credential, number, `"`+cvc)
			return answer
		}
		g.Up.On("payments", echo(201), echo(422), echo(402), echo(500), echo(200))
		g.Up.On("list", echo(500), e2e.Reply(200, `{"payments":[{"number":"`+number+`"}]}`))
		g.Up.On("charges", echo(500))
		paid := call(done, "pay", order("order-1"), client.Run("chat"), client.Key("1"))
		e2e.Equal(t, stands(t, g, paid.Id).Arguments, `{"order":"order-1","card":{"number":"[redacted]","cvc":"[redacted]"}}`)
		call("refused done replan duplicate", "pay", order("order-1"), client.Run("chat"))
		call("refused none stop key_reused", "pay", strings.Replace(order("order-1"), cvc, "1111", 1), client.Key("1"))
		call("failed none replan bad_request", "pay", order("card "+number))
		call("failed none replan declined", "pay", order("3"))
		call(unknown, "pay", order("4"), client.Key("4"))
		call(unknown+" replayed", "pay", order("4"), client.Key("4"))
		call(done+" replayed", "pay", order("4"), client.Key("4"))
		call(done, "pay", `{"order":"5","Card":{"Number":"`+number+`"},"token":"`+credential+`"}`)

		const invalid = "refused none replan invalid_arguments"
		call(invalid, "pay", `{"order":"6","card":{"number":"`+number+strings.Repeat(" ", 50)+`"}}`)
		call(invalid, "pay", `{"order":7,"payment":{"pan":"`+number+`"}}`)
		call(invalid, "pay", `{"card":{"number":'`+number+`'}}`)
		call(invalid, "pay", number)
		call("refused none replan unknown_tool", "pya", order("8"))
		preview := e2e.Must(g.Agent.PreviewCall(t.Context(), &v1.PreviewCallRequest{Tool: "pay", Arguments: order("9")}))(t)
		e2e.Lacks(t, fmt.Sprint(preview), number, cvc)

		lost := call("unknown possible retry outcome_unknown", "charge", order("10"))
		approved, denied := call(awaiting, "enrol", order("large-1")), call(awaiting, "pay", order("large-2"))
		e2e.Equal(t, sealed(t, g), 3)
		searchEverywhere(t, g)

		g.Restart()
		g.Up.On("enrolments", echo(200))
		g.CLI(0, "calls", "approve", approved.Id, "--wait", "1m")
		e2e.Equal(t, g.Up.Effects("enrolments", 1)[0].Text, order("large-1"))
		g.CLI(0, "calls", "deny", denied.Id, "--reason", "the card "+number+" is stolen")
		g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+lost.Id+":resolve", `{"applied":true,"result":`+order("10")+"}").Is(t, 200)
		e2e.Equal(t, sealed(t, g), 0)
		searchEverywhere(t, g)
		g.CLI(0, "ledger", "verify")
	})
}

func TestACheckComparesTheRealValue(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("enrolments", e2e.Drop)
	g.Up.On("cards", e2e.Reply(200, `{"cards":["`+number+`"]}`))
	await(t, g, e2e.Call(t, g.Agent, unknown, "enrol", order("1")).Id, done)
	other := strings.Replace(order("1"), number, "5555555555554444", 1)
	await(t, g, e2e.Call(t, g.Agent, unknown, "enrol", other).Id, "failed none retry not_applied")
}

func TestACallThatHasLostItsSensitiveArgumentsSendsNoMask(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("enrolments", e2e.Drop)
	g.Up.On("cards", e2e.Reply(500, "{}"))
	held, lost := e2e.Call(t, g.Agent, awaiting, "enrol", order("large")), e2e.Call(t, g.Agent, unknown, "enrol", order("1"))
	g.Kill()
	e2e.Check(t, os.RemoveAll(filepath.Join(g.Data, "toolgate.db-sensitive")))
	g.Up.On("cards", e2e.Reply(200, `{"cards":[]}`))
	g.Restart()
	g.CLI(0, "calls", "approve", held.Id)
	await(t, g, held.Id, "refused none retry interrupted")
	g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+lost.Id+":reconcile", "{}").Is(t, 200, `"unknown"`)
	awaitEntry(t, g, lost.Id, "no longer in the store")
	g.Up.Effects("enrolments", 1)
}

func TestSensitiveArgumentsMoveWithTheirStore(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop)
		held := e2e.Call(t, g.Agent, awaiting, "enrol", order("large"))
		g.CLI(0, "backup", "backup")
		g.Kill()
		g.Data += "-new"
		g.CLI(0, "restore", "backup", "--data", g.Data)
		g.CLI(0, "compact", "--data", g.Data)
		if len(flags) > 0 {
			g.CLI(0, append([]string{"migrate", "--data", g.Data}, flags...)...)
			g.Flags = flags
		}
		g.Restart()
		g.CLI(0, "tools", "resume", "--guarded")
		g.CLI(0, "calls", "approve", held.Id, "--wait", "1m")
		e2e.Equal(t, g.Up.Effects("enrolments", 1)[0].Text, order("large"))
		e2e.Equal(t, sealed(t, g), 0)
	})
}

func TestAFunctionsSensitiveArguments(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	begin := func(id, arguments, timeout string) *client.Call {
		definition := `{"sensitive":["card"],"identity":["order"],"approval":"args.order == 'large'","timeout":"` + timeout + `"}`
		request := &v1.BeginCallRequest{Tool: "own", Arguments: arguments, Lease: "lease-" + id, Definition: definition}
		return e2e.Must(g.Agent.BeginCall(t.Context(), request))(t).Call
	}
	finish := func(call *client.Call, id string) *client.Call {
		request := &v1.FinishCallRequest{Id: call.Id, Lease: "lease-" + id, Result: `"paid with ` + number + `"`}
		return e2e.Must(g.Agent.FinishCall(t.Context(), request))(t).Call
	}
	g.CLI(0, "calls", "approve", begin("1", order("large"), "1m").Id)
	run := begin("2", `{"order":"large"}`, "1m")
	e2e.Equal(t, run.Arguments, order("large")) // as approved
	g.Restart()
	e2e.Equal(t, finish(run, "2").Result, `"paid with [redacted]"`)

	late := begin("3", order("late"), "100ms")
	await(t, g, late.Id, unknown)
	g.CLI(0, "calls", "resolve", late.Id, "--not-applied")
	e2e.Equal(t, e2e.Outcome(finish(late, "3")), done)
	e2e.Equal(t, sealed(t, g), 0)
	e2e.Lacks(t, stored(t, g), number)
}
