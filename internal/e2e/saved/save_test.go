package saved_test

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

var save = flag.Bool("save", false, "write a store of each kind, in today's format, to testdata")

func TestSave(t *testing.T) {
	if !*save {
		t.Skip("it writes to testdata, and so needs -save")
	}
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		w := writer{t: t, g: newShop(t, flags...), facts: facts{Replays: map[string]answer{}}}
		w.g.Restart()
		w.settledCalls()
		w.openCalls()
		w.controls()
		w.format2Records()
		if database(w.g) == "" {
			w.fillIndex()
		}
		w.call("latest", "refund", done)
		archive := archiveFor(t, w.g)
		checkpoint, _ := w.g.CLI(0, "ledger", "checkpoint")
		w.crash()
		w.pack(archive, checkpoint)
	})
}

// writer leaves every kind of record in a gateway's store.
type writer struct {
	t *testing.T
	g *e2e.Gateway
	facts
}

// call makes a call whose key must replay.
func (w *writer) call(key, tool, outcome string) *client.Call {
	call := e2e.Call(w.t, w.g.Agent, outcome, tool, order(key), client.Key(key))
	w.Replays[key] = answer{tool, outcome, call.Id, call.Result}
	return call
}

func (w *writer) settledCalls() {
	t, g := w.t, w.g
	w.call("succeeded", "refund", done)
	w.call("identified", "ship", done)
	w.call("keyed", "charge", done)
	w.call("read", "get_report", "succeeded none continue")

	erased := w.call("erased", "refund", done).Id
	g.CLI(0, "ledger", "erase", erased)
	w.Replays["erased"] = answer{Tool: "refund", Outcome: done, ID: erased}

	rejected := e2e.Reply(422, `{"error":"the order is closed"}`)
	g.Up.On("refunds", rejected, rejected, rejected, e2e.OK)
	e2e.Call(t, g.Agent, "failed none replan bad_request", "refund", order("failed"), client.Key("failed"))
	e2e.Call(t, g.Agent, "failed none replan bad_request", "refund", order("first"), client.Run("stopped"))
	e2e.Call(t, g.Agent, "failed none stop bad_request", "refund", order("second"), client.Run("stopped"))
}

func (w *writer) openCalls() {
	t, g := w.t, w.g
	w.Held = e2e.Call(t, g.Agent, held, "refund", large, client.Key("held")).Id
	g.Up.On("charges", e2e.Drop)
	w.Keyed = e2e.Call(t, g.Agent, "unknown possible retry outcome_unknown", "charge", order("keyed-unknown"), client.Key("keyed-unknown")).Id
	g.Up.On("refunds", e2e.Drop, e2e.OK)
	w.call("unknown", "refund", unknown)

	gate := make(e2e.Gate)
	w.hangUp("abandoned", gate.Then(e2e.Reply(200, `{"late":true}`)))
	id := w.awaitEntry("abandoned", "abandoned").Call
	close(gate)
	w.awaitEntry("abandoned", "ended")
	w.Replays["abandoned"] = answer{"refund", done, id, `{"late":true}`}
}

// hangUp leaves a refund once it has reached the upstream.
func (w *writer) hangUp(key string, step e2e.Step) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	w.send(ctx, key, step)
}

func (w *writer) send(ctx context.Context, key string, step e2e.Step) {
	w.g.Up.On("refunds", step, e2e.OK)
	n := len(w.g.Up.Requests("refunds")) + 1
	go func() { _, _ = w.g.Agent.Call(ctx, "refund", order(key), client.Key(key)) }() // it gets no answer
	w.g.Up.Await("refunds", n)
}

func (w *writer) awaitEntry(key, kind string) (entry *toolgatev1.Entry) {
	e2e.Eventually(w.t, "an entry of kind "+kind, func() bool {
		for _, entry = range e2e.Must(w.g.Auditor.ListEntries(w.t.Context(), &toolgatev1.ListEntriesRequest{Key: key, Kind: kind}))(w.t).Entries {
			return true
		}
		return false
	})
	return entry
}

func (w *writer) controls() {
	t, g := w.t, w.g
	// The tool keeps this upstream's port. Its pause keeps a later test from sending anything there.
	g.HTTP(e2e.OperatorToken, "PUT", "/v1/tools/registered", `{"http":{"url":"`+g.Up.URL+`/registered"}}`).Is(t, 200)
	w.call("registered", "registered", done)
	g.CLI(0, "tools", "pause", "registered", "--reason", "it is retired")

	w.Token = e2e.Must(g.Operator.CreateToken(t.Context(), &toolgatev1.CreateTokenRequest{Name: "made", Role: toolgatev1.Role_ROLE_AGENT}))(t).Secret
	e2e.Call(t, g.REST(w.Token), done, "refund", order("theirs"), client.Key("theirs"))
	g.CLI(0, "tokens", "revoke", "other")
}

// fillIndex writes the 200 MB after which bbolt's index has all the calls so far in the file. Otherwise
// it would be rebuilt from the log at each start, and its format go untested. Erasing keeps the file small.
func (w *writer) fillIndex() {
	const inTheLog = 250 << 10 // a larger result would be stored apart
	w.g.Up.On("reports", e2e.Reply(200, `"`+strings.Repeat("x", inTheLog)+`"`))
	for range 850 {
		w.g.CLI(0, "ledger", "erase", e2e.Call(w.t, w.g.Agent, "succeeded none continue", "get_report", "{}").Id)
	}
}

func (w *writer) crash() {
	w.send(w.t.Context(), "running", e2e.Hang)
	w.g.Kill()
}

// chatter is what pg_dump adds about its version, its session and psql.
var chatter = regexp.MustCompile(`(?m)^(--|SET |\\).*\n|^\n`)

func (w *writer) pack(archive, checkpoint string) {
	t, files := w.t, fstest.MapFS{}
	add := func(name string, data []byte) {
		files[name] = &fstest.MapFile{Data: data, Mode: 0o600, ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	}
	add(factsFile, e2e.Must(json.Marshal(w.facts, json.Deterministic(true)))(t))
	add(checkpointFile, []byte(checkpoint))
	if url := database(w.g); url == "" {
		add("data/toolgate.db", read(t, w.g, "data/toolgate.db"))
		add("data/toolgate.db-redo", read(t, w.g, "data/toolgate.db-redo"))
		sealed := "data/toolgate.db-sensitive/" + w.Format2.Sensitive
		add(sealed, read(t, w.g, sealed))
	} else {
		dump := exec.CommandContext(t.Context(), "pg_dump", "--inserts", "--no-owner", "--no-privileges", "--no-tablespaces", url)
		add(dumpFile, chatter.ReplaceAll(e2e.Must(dump.Output())(t), nil))
		add("data/postgres-node", read(t, w.g, "data/postgres-node"))
	}
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	e2e.Check(t, out.AddFS(files))
	e2e.Check(t, out.Close())
	e2e.Check(t, os.WriteFile(archive, packed.Bytes(), 0o644))
}
