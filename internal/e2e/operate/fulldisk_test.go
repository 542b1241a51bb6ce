package operate_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

func TestAFullDiskCanBeBackedUpAndPruned(t *testing.T) {
	t.Parallel()
	const config = "tools:\n  note: {http: {url: <up>/notes}, twins: allow}\n  slow: {http: {url: <up>/slow}, twins: allow}\n"
	g := e2e.New(t, config)
	restartWithFilesUpTo := func(mebibytes int) {
		g.Wrapper = []string{"bash", "-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, mebibytes<<10), "bash"}
		g.Restart()
	}
	restartWithFilesUpTo(20)
	g.Up.On("slow", e2e.Hang)
	g.Up.On("notes", e2e.Reply(http.StatusOK, `{"text":"`+strings.Repeat("x", 20_000)+`"}`))
	call := func(body string) int { return g.HTTP(e2e.AgentToken, "POST", "/v1/calls", body).Status }
	const interrupted = 32
	for i := range interrupted {
		padding := strings.Repeat("y", 20_000)
		body := fmt.Sprintf(`{"tool":"slow","arguments":{"n":%d,"padding":%q},"idempotency_key":"s%d","wait":"0s"}`, i, padding, i)
		if status := call(body); status/100 != 2 {
			t.Fatalf("got HTTP %d", status)
		}
	}
	g.Up.Await("slow", interrupted)
	notes := 0
	note := func() int {
		notes++
		return call(fmt.Sprintf(`{"tool":"note","arguments":{"n":%d},"idempotency_key":"n%d"}`, notes, notes))
	}
	for note() == http.StatusOK {
		if notes > 5000 {
			t.Fatal("the disk never filled")
		}
	}

	restartWithFilesUpTo(1) // at 20, the room that the last commit could not use may be enough for the recovery
	g.HTTP("", "GET", "/readyz", "").Is(t, http.StatusServiceUnavailable)
	sent := len(g.Up.Requests("notes"))
	e2e.Equal(t, note(), http.StatusServiceUnavailable)
	g.Up.Effects("notes", sent)
	g.CLI(0, "backup", filepath.Join(t.TempDir(), "copy"), "--reason", "the disk is full")
	e2e.Contains(t, g.Log(), "starting as not ready", "a backup is not yet in the ledger")

	g.Configure(config + "retention: 1s")
	restartWithFilesUpTo(20)
	e2e.Eventually(t, "pruning to make room", func() bool { return note() == http.StatusOK })
	g.Up.Effects("slow", interrupted)
}

func TestAResultThatDoesNotFitIsItsOwnCallsTrouble(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, "tools:\n  export: {http: {url: <up>/exports}}\n  note: {http: {url: <up>/notes}}\n")
	g.Wrapper = []string{"bash", "-c", `ulimit -f 12288 && exec "$@"`, "bash"}
	g.Restart()
	g.Up.On("exports", e2e.Reply(http.StatusOK, `"`+strings.Repeat("x", 20<<20)+`"`))
	const done = "succeeded done continue"
	e2e.Contains(t, e2e.Call(t, g.Agent, done, "export", `{}`, client.Key("k")).Result, "xxx")
	e2e.Call(t, g.Agent, done, "note", `{}`)
	e2e.Contains(t, e2e.Call(t, g.Agent, done+" replayed", "export", `{}`, client.Key("k")).Warning, "erased")
	g.Up.Effects("exports", 1)

	status, _ := g.CLI(0, "status")
	e2e.Contains(t, status, "MB, with room for")
	g.HTTP(e2e.OperatorToken, "GET", "/metrics", "").Is(t, http.StatusOK, "toolgate_store_size_bytes", "toolgate_store_free_bytes")
}
