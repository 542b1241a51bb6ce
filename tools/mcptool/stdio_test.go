package mcptool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

var anyone tools.Attempt

func TestRepliesPassUnchanged(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"))
	result := `{"content":[{"type":"hologram","x":"` + strings.Repeat("x", 5<<20) + `"}],"structuredContent":{"id":9007199254740993,"price":1.10},"extra":1}`
	if reply := f.call("echo", "{\n\"result\":"+result+"}", anyone); string(reply.Result) != result || !reply.IsMCPResult || !reply.Final || reply.Reported {
		t.Errorf("got %.200s", reply.Result)
	}
	if reply := f.call("echo", `{"result":{"isError":true,"content":[{"text":"no"},{"text":"page \ud83d"}]}}`, anyone); !reply.Reported || string(reply.Body) != "no\npage \ufffd" || !reply.Result.IsValid() {
		t.Errorf("got %+v", reply)
	}
	if reply := f.call("refuse", `{}`, anyone); reply.Final || !strings.Contains(string(reply.Body), `"error":{"code":-32602`) {
		t.Errorf("got %+v", reply)
	}
	f.fail("huge", `{}`, errors.Unclear, "32 MiB")
	f.call("whoami", `{}`, anyone)
	if starts := f.count("start"); starts != 2 {
		t.Errorf("started %d times, want once to list and once to call", starts)
	}
}

func TestNothingIsSentIfTheMonitorRefuses(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"))
	_, failure := f.send(t.Context(), "crash", `{}`, tools.Attempt{Monitor: &monitor{refuse: errors.New("too late")}})
	f.call("whoami", `{}`, anyone)
	if failure.Reach != errors.Unsent || f.count("crash") != 0 {
		t.Fatalf("got %+v", failure)
	}
}

func TestACrashIsNeverResent(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"))
	f.fail("crash", `{}`, errors.Unclear, "exit status 7", "out of cheese")
	f.call("whoami", `{}`, anyone)
	if n := f.count("crash"); n != 1 {
		t.Fatalf("sent %d times", n)
	}
}

func TestAServerThatStopsReading(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"), func(s *Server) { s.writeStall = 200 * time.Millisecond })
	f.call("deaf", `{}`, anyone)
	f.fail("echo", `{"result":"`+strings.Repeat("x", 1<<20)+`"}`, errors.Unsent, "stopped reading")
	f.call("whoami", `{}`, anyone)
}

func TestAHungServerIsReplaced(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"), func(s *Server) { s.pingTimeout = 200 * time.Millisecond })
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		e2e.Eventually(t, "it is sent", func() bool { return f.count("hang") == 1 })
		cancel()
	}()
	if _, failure := f.send(ctx, "hang", `{}`, anyone); failure.Reach != errors.Unclear {
		t.Fatalf("got %+v", failure)
	}
	e2e.Eventually(t, "the server is told", func() bool { return f.count("notifications/cancelled") == 1 })
	e2e.Eventually(t, "it is stopped for answering nothing", func() bool { return f.count("exit") == 1 })
	f.call("whoami", `{}`, anyone)
}

func TestTheCatalogueOutlivesItsServer(t *testing.T) {
	t.Parallel()
	options := fakeOptions(t, "legacy")
	start(t, options).Close()
	touch(t, options.Config.Env["EVENTS"]+".broken")
	f := start(t, options)
	if len(f.Offers()) != 10 || f.count("start") != 1 {
		t.Fatalf("%d tools after %d starts", len(f.Offers()), f.count("start"))
	}
	files, _ := filepath.Glob(options.Cache + "/*")
	if data, err := os.ReadFile(files[0]); err != nil || strings.Contains(string(data), secret) {
		t.Fatalf("the file holds %s: %v", data, err)
	}
	var failure errors.Failure
	for failure.Wait == 0 {
		failure = f.fail("echo", `{}`, errors.Unsent, "exit status 3", "left-pad")
	}
	if starts := f.count("start"); strings.Contains(fmt.Sprintf("%+v", failure), secret) || starts > 8 || len(f.Offers()) != 10 {
		t.Fatalf("got %+v after %d starts", failure, starts)
	}
}

func TestAStaleHintIsNotTrusted(t *testing.T) {
	t.Parallel()
	options := fakeOptions(t, "legacy")
	options.Config.TrustHints = true
	f := start(t, options)
	touch(t, f.events+".writes")
	f.fail("peek", `{}`, errors.Unsent, "changed")
	for _, offer := range f.Offers() {
		if offer.Definition.Effect != errors.Write {
			t.Errorf("%s is a %s", offer.Name, offer.Definition.Effect)
		}
	}
}

func TestEachCallerHasItsOwnSession(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"))
	folder, _ := filepath.EvalSymlinks(t.TempDir())
	editor := tools.Attempt{Caller: tools.Caller{Agent: "agent", Client: "c1", Folder: folder}}
	whoami := func(f fixture, attempt tools.Attempt) string { return string(f.call("whoami", `{}`, attempt).Result) }
	first := whoami(f, editor)
	if !strings.Contains(first, folder) || first != whoami(f, editor) || strings.Contains(whoami(f, anyone), folder) {
		t.Fatalf("the editor's server is %s, and another's %s", first, whoami(f, anyone))
	}
	f.Leave(editor.Caller)
	e2e.Eventually(t, "the editor's server exits", func() bool { return f.count("exit") == 1 })

	options := fakeOptions(t, "legacy")
	options.Config.Shared = true
	if shared := start(t, options); whoami(shared, editor) != whoami(shared, anyone) {
		t.Fatal("a shared server ran twice")
	}
}

func TestARetiredServerFinishesItsCalls(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "legacy"))
	go func() {
		e2e.Eventually(t, "it is sent", func() bool { return f.count("slow") == 1 })
		f.Retire()
		touch(t, f.events+".go")
	}()
	watcher := &monitor{}
	f.call("slow", `{}`, tools.Attempt{Monitor: watcher})
	if p := watcher.progress; len(p) != 1 || string(p[0].Done) != "1" || string(p[0].Total) != "2" || strings.Contains(p[0].Message, secret) {
		t.Errorf("progress was %+v", p)
	}
	e2e.Eventually(t, "it exits", func() bool { return f.count("exit") == 1 })
}

func TestChangedToolsAreListedAgain(t *testing.T) {
	t.Parallel()
	for _, play := range []string{"legacy", "sdk"} {
		f := start(t, fakeOptions(t, play))
		e2e.Eventually(t, "the new tool is offered", func() bool {
			f.call("grow", `{}`, anyone)
			time.Sleep(50 * time.Millisecond)
			return f.executor("grown") != nil
		})
	}
}

func continuation(c mcpwire.Continuation) tools.Attempt {
	c.Capabilities.Elicitation = jsontext.Value(`{}`)
	return tools.Attempt{Continuation: mcpwire.Encode(c)}
}

// confirms continues after input_required.
func confirms(t *testing.T, f fixture) {
	t.Helper()
	const arguments = `{"region":"Zürich"}`
	if reply := f.call("confirm", arguments, continuation(mcpwire.Continuation{})); !reply.NeedsInput {
		t.Fatalf("got %s %s", reply.Result, reply.Body)
	}
	input := mcpwire.Input{Responses: jsontext.Value(`{"sure":{"action":"accept"}}`), State: new("s1")}
	if reply := f.call("confirm", arguments, continuation(mcpwire.Continuation{Input: input})); reply.NeedsInput || !strings.Contains(string(reply.Result), "accept s1") {
		t.Fatalf("got %s %s", reply.Result, reply.Body)
	}
}

// asks answers a question in the middle of a call.
func asks(t *testing.T, f fixture) {
	t.Helper()
	attempt := continuation(mcpwire.Continuation{Legacy: true})
	attempt.Caller.Agent = "legacy"
	attempt.Ask = func(_ context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
		if method != "elicitation/create" || !strings.Contains(string(params), "Sure?") {
			t.Errorf("asked %s %s", method, params)
		}
		return jsontext.Value(`{"action":"decline"}`), nil
	}
	if reply := f.call("confirm", `{}`, attempt); !strings.Contains(string(reply.Result), "decline s1") {
		t.Fatalf("got %s %s", reply.Result, reply.Body)
	}
}

func TestQuestionsOnStdio(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "sdk"))
	confirms(t, f)
	asks(t, f)
}

func TestProbe(t *testing.T) {
	t.Parallel()
	options := fakeOptions(t, "legacy")
	report, err := Probe(t.Context(), options)
	if err != nil || report.Failure != nil || report.Offers[6].Name != "peek" || report.Offers[6].Definition.Effect != errors.Read {
		t.Fatalf("got %+v, %v", report, err)
	}
	touch(t, options.Config.Env["EVENTS"]+".broken")
	if report, _ = Probe(t.Context(), options); report.Exit != "exit status 3" || !strings.Contains(report.Stderr, "left-pad") || strings.Contains(report.Stderr, secret) {
		t.Fatalf("got %+v", report)
	}
	for want, config := range map[string]tools.MCPServer{
		"could not be started":      {Command: "./absent"},
		"did not start within 50ms": {Command: "sleep", Args: []string{"600"}, StartTimeout: tools.Duration(50 * time.Millisecond)},
	} {
		if report, _ = Probe(t.Context(), Options{Config: config}); !strings.Contains(report.Failure.Cause, want) {
			t.Errorf("got %+v, want %s", report.Failure, want)
		}
	}
}

func TestSessionsAreBounded(t *testing.T) {
	t.Parallel()
	f := start(t, fakeOptions(t, "sdk"))
	f.mu.Lock()
	for i := range maxProcesses { // These stand for sessions with a call running.
		slot, _ := f.slotFor(slotKey{caller: tools.Caller{Client: fmt.Sprint(i)}})
		slot.session, slot.users = f.open(tools.Caller{}, nil, mcpwire.Continuation{}, time.Hour), 1
	}
	first := f.slots[slotKey{caller: tools.Caller{Client: "0"}}]
	f.mu.Unlock()
	f.fail("grow", `{}`, errors.Unsent, "64 sessions")
	f.release(slotKey{caller: tools.Caller{Client: "0"}}, first)
	if f.call("grow", `{}`, anyone); first.session.ctx.Err() == nil {
		t.Fatal("the idle session was not closed")
	}
}

func TestStderrShowsNoPartOfASecret(t *testing.T) {
	t.Parallel()
	var long string
	for i := range 90 {
		long += fmt.Sprint("wombat ", i, " ")
	}
	long += "end"
	secrets := new(redact.Secrets)
	secrets.Add(long)
	for lines := 0; lines < 120; lines += 4 { // past what is kept
		l := newStdioLink(&session{secrets: secrets})
		fmt.Fprint(&l.stderr, strings.Repeat("sending "+long+"\n", lines)+"it broke")
		if tail := l.tail(); strings.Contains(tail, "wombat") || !strings.HasSuffix(tail, "it broke") {
			t.Fatalf("after %d lines the tail is %q", lines, tail)
		}
	}
}
