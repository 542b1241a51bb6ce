package mcp_test

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

func TestSavingTheFileIsEnough(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, "mcp_servers:\n"+toy(t, "toy"))
	editor := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, nil)
	path := l.home + "/.config/toolgate/toolgate.yaml"
	lists := func() bool {
		return strings.Contains(string(mcpwire.Encode(e2e.Must(editor.ListTools(t.Context(), nil))(t))), `"save"`)
	}
	if !lists() {
		t.Fatal("save is not listed")
	}
	edited := strings.Replace(string(e2e.Must(os.ReadFile(path))(t)), "{command", "{exclude: [save], command", 1)
	e2e.Check(t, os.WriteFile(path, []byte(edited), 0o600))
	e2e.Eventually(t, "save to go", func() bool { return !lists() })
}

func TestABridgeRefusesAnotherFilesGateway(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, "mcp_servers:\n"+toy(t, "toy"))
	connect(t, route{command: l.command("mcp")}, mcpwire.Legacy, nil)
	e2e.Check(t, os.WriteFile(l.home+"/strict.yaml", nil, 0o600))
	second := l.command("mcp", "--config", l.home+"/strict.yaml")
	second.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize"}` + "\n")
	e2e.Contains(t, string(e2e.Must(second.Output())(t)), "was not started with", "strict.yaml")
}

// An editor that gives up on a server restarts it, and its model then calls again.
func TestAWriteThatWasGivenUpOutlastsAReconnect(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, "mcp_servers:\n"+toy(t, "toy"))
	first := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, nil)
	release := make(e2e.Gate)
	l.up.On("save", release.Then(e2e.OK))
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		l.up.Await("save", 1)
		giveUp()
	}()
	if _, err := first.CallTool(ctx, &mcp.CallToolParams{Name: "save"}); err == nil {
		t.Fatal("the call was not given up")
	}
	e2e.Check(t, first.Close())
	second := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, nil)
	close(release)
	e2e.Contains(t, say(t, second, "save", `{}`), "error: ", "save-1")
	l.up.Effects("save", 1)

	// A call that was answered is another matter: two windows may each mean to make it.
	third := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, nil)
	e2e.Contains(t, say(t, second, "save", `{"n":2}`)+say(t, third, "save", `{"n":2}`), "save-2", "save-3")
}

// An editor that crashes cancels nothing: both of its pipes just close.
func TestAWriteOutlastsACrashedEditor(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, "mcp_servers:\n"+toy(t, "toy"))
	second := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, nil)
	release := make(e2e.Gate)
	l.up.On("save", release.Then(e2e.OK))
	first := l.command("mcp", "--server", "toy")
	stdin, stdout := e2e.Must(first.StdinPipe())(t), e2e.Must(first.StdoutPipe())(t)
	e2e.Check(t, first.Start())
	e2e.Must(io.WriteString(stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"save","arguments":{}}}`+"\n"))(t)
	l.up.Await("save", 1)
	stdin.Close()
	stdout.Close()
	// A bridge that lingers would now take the answer, and have nobody to give it to.
	finish := sync.OnceFunc(func() { close(release) })
	defer time.AfterFunc(2*time.Second, finish).Stop()
	_ = first.Wait()
	e2e.Eventually(t, "the gateway to miss its caller", func() bool {
		return strings.Contains(string(e2e.Must(l.command("ledger", "export").Output())(t)), `"abandoned"`)
	})
	finish()
	e2e.Contains(t, say(t, second, "save", `{}`), "error: ", "save-1")
	l.up.Effects("save", 1)
}
