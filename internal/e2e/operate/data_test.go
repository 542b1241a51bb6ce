package operate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestRetention(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		config := strings.Replace(shop, "verify:", "repeat_window: 0s # verify:", 1)
		g := e2e.Start(t, config, flags...)
		g.Up.On("refunds", e2e.OK, e2e.Drop, e2e.OK)
		old := e2e.Call(t, g.Agent, done, "refund", order(1), key(1))
		checkpoint := g.Write("checkpoint", stdout(g.CLI(0, "ledger", "checkpoint")))
		lost := e2e.Call(t, g.Agent, unknown, "refund", order(2), key(2))
		waiting := e2e.Call(t, g.Agent, held, "refund", `{"amount":60000}`, key(3))

		g.Configure(config + "retention: 1s")
		g.Signal(syscall.SIGTERM) // a crash would lose the last answers, and retention keeps those for a day
		g.Exit()
		e2e.Check(t, g.Launch())
		e2e.Eventually(t, "the settled call and the entries to go", func() bool {
			_, err := g.Operator.GetCall(t.Context(), &toolgatev1.GetCallRequest{Id: old.Id})
			left := e2e.Must(g.Operator.ListEntries(t.Context(), &toolgatev1.ListEntriesRequest{Call: waiting.Id}))(t)
			return err != nil && len(left.Entries) == 0
		})

		e2e.Contains(t, both(g.CLI(0, "ledger", "verify", "--checkpoint", checkpoint)), "removed by retention", "proved nothing")
		g.CLI(0, "ledger", "verify", g.Write("export", stdout(g.CLI(0, "ledger", "export"))))
		e2e.Call(t, g.Agent, unknown+" replayed", "refund", order(2), key(2))
		e2e.Contains(t, stdout(g.CLI(0, "calls", "resolve", lost.Id, "--applied", "--dry-run")), order(2))
		g.CLI(0, "calls", "approve", waiting.Id)
		g.Up.Await("refunds", 3)
		e2e.Call(t, g.Agent, done, "refund", order(1), key(1))
	})
}

func TestBackupAndRestoreUnderLoad(t *testing.T) {
	t.Parallel()
	const callers, most = 4, 20000
	g := e2e.Start(t, shop)
	var next atomic.Int64
	var stop atomic.Bool
	var answered sync.Map
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for range callers {
		load.Go(func() {
			for n := int(next.Add(1)); n < most && !stop.Load(); n = int(next.Add(1)) {
				call, err := g.Agent.Call(t.Context(), "refund", order(n), key(n))
				if e2e.Outcome(call) != done {
					t.Errorf("call %d: %v, %v", n, call, err)
					return
				}
				answered.Store(n, call.Result)
			}
		})
	}
	g.Up.Await("refunds", 300)
	before := map[int]string{}
	for n, result := range answered.Range {
		before[n.(int)] = result.(string)
	}
	checkpoint := g.Write("checkpoint", stdout(g.CLI(0, "ledger", "checkpoint")))
	e2e.Contains(t, stdout(g.CLI(0, "backup", "store.backup", "--reason", "nightly")), "Wrote and checked")
	stop.Store(true)
	load.Wait()
	e2e.Call(t, g.Agent, done, "refund", order(most), key(most))
	effects := len(g.Up.Requests("refunds"))

	e2e.Contains(t, both(g.CLI(1, "restore", "store.backup", "--data", g.Data)), `run "toolgate stop"`)
	g.Kill()
	e2e.Contains(t, stdout(g.CLI(0, "restore", "store.backup", "--data", g.Data)), "tools resume --guarded", "former store")
	g.CLI(0, "compact", "--data", g.Data)
	g.Restart()

	for n, result := range before {
		if got := e2e.Call(t, g.Agent, done+" replayed", "refund", order(n), key(n)); got.Result != result {
			t.Fatalf("call %d replays %s, and was answered %s", n, got.Result, result)
		}
	}
	e2e.Call(t, g.Agent, "refused none stop paused", "refund", order(most), key(most))
	e2e.Call(t, g.Agent, "succeeded none continue", "get_order", `{"id":"1"}`)
	g.Up.Effects("refunds", effects)
	g.CLI(0, "ledger", "verify", "--checkpoint", checkpoint)
	g.CLI(0, "tools", "resume", "--guarded")
	e2e.Call(t, g.Agent, done, "refund", order(most+1), key(most+1))
}

func TestRestoreDoesNotSendAnApprovedCallAgain(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	const large = `{"order":"1","amount":60000}`
	id := e2e.Call(t, g.Agent, held, "refund", large, key(1)).Id
	g.CLI(0, "tools", "pause", "refund")
	g.CLI(0, "calls", "approve", id)
	g.CLI(0, "backup", "store.backup")
	g.CLI(0, "tools", "resume", "refund")
	g.Up.Await("refunds", 1)

	g.Kill()
	e2e.Contains(t, stdout(g.CLI(0, "restore", "store.backup", "--data", g.Data)), "1 unknown")
	g.Restart()
	e2e.Contains(t, both(g.CLI(0, "tools", "resume", "--guarded")), "refund was paused by name")
	g.CLI(0, "tools", "resume", "refund")
	e2e.Call(t, g.Agent, unknown+" replayed", "refund", large, key(1))
	e2e.Call(t, g.Agent, "refused possible stop outcome_unknown", "refund", large, key(2))
	g.Up.Effects("refunds", 1)
}

// through puts a proxy before the gateway, which passes each reply's body on as spoil says.
func through(t *testing.T, g *e2e.Gateway, spoil func(w http.ResponseWriter, body string)) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		spoil(w, g.HTTP(e2e.OperatorToken, r.Method, r.RequestURI, string(request)).Body)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestABrokenStreamNeverLooksWhole(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	e2e.Call(t, g.Agent, done, "refund", order(1))
	cut := through(t, g, func(w http.ResponseWriter, body string) {
		fmt.Fprint(w, body[:strings.Index(body, "\n")+1])
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	partial, complaint := g.CLI(3, "ledger", "export", "--url", cut)
	e2e.Contains(t, complaint, "incomplete")
	g.CLI(1, "ledger", "verify", g.Write("partial", partial))

	g.CLI(0, "backup", "out.backup")
	good := e2e.Must(os.ReadFile(filepath.Join(g.Dir, "out.backup")))(t)
	g.CLI(3, "ledger", "export", "--url", cut, "--output", "out.jsonl")
	g.CLI(3, "backup", "--url", cut, "out.backup", "--force")
	for fault, spoil := range map[string]func(string) string{
		"cut short": func(body string) string { return body[:len(body)-3] },
		"checksum":  func(body string) string { return strings.Replace(body, "receipt", "deceipt", 1) },
		"goes on":   func(body string) string { return body + "more" },
	} {
		url := through(t, g, func(w http.ResponseWriter, body string) { fmt.Fprint(w, spoil(body)) })
		e2e.Contains(t, both(g.CLI(1, "backup", "--url", url, "out.backup", "--force")), fault, "was not written")
	}
	if left := e2e.Must(filepath.Glob(filepath.Join(g.Dir, "*out*")))(t); len(left) != 1 || string(e2e.Must(os.ReadFile(left[0]))(t)) != string(good) {
		t.Errorf("want only the first backup, untouched; got %v", left)
	}
}

func TestTailOutlastsARestart(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, strings.Replace(shop, "verify:", "twins: allow # verify:", 1), flags...)
		call := func(n int) string { return e2e.Call(t, g.Agent, done, "refund", order(n), client.Run("night")).Id }
		call(0)
		want := []string{call(1)}
		out := e2e.Must(os.Create(filepath.Join(g.Dir, "tail")))(t)
		defer out.Close()
		tail := g.Command(t.Context(), e2e.AuditorToken, "tail", "-n", "1", "--kind", "ended", "--run", "night", "--data", g.Data, "--url", "")
		tail.Stdout = out
		e2e.Check(t, tail.Start())
		awaitAll := func() (text string) {
			e2e.Eventually(t, "tail to catch up", func() bool {
				text = string(e2e.Must(os.ReadFile(out.Name()))(t))
				return strings.Contains(text, want[len(want)-1])
			})
			return text
		}
		awaitAll()
		e2e.Call(t, g.Agent, done, "refund", order(2))
		want = append(want, call(3))
		g.Restart()
		want = append(want, call(4))
		text := awaitAll()
		if e2e.Contains(t, text, want...); strings.Count(text, "\n") != len(want) {
			t.Errorf("want a line for each of %v, got\n%s", want, text)
		}
		e2e.Check(t, tail.Process.Signal(os.Interrupt))
		e2e.Check(t, tail.Wait())
	})
}
