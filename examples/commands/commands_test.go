package commands

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

func read(t *testing.T, path ...string) string {
	return string(e2e.Must(os.ReadFile(filepath.Join(path...)))(t))
}

func TestExample(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, read(t, "toolgate.yaml"))
	g.Write("-broken.sh", "if true; then\n")
	e2e.Contains(t, e2e.Call(t, g.Agent, "succeeded none continue", "disk_usage", `{"path":"-broken.sh"}`).Result, "-broken.sh")
	e2e.Call(t, g.Agent, "refused none replan invalid_arguments", "check_script", `{"path":"-broken.sh"}`)
	e2e.Contains(t, e2e.Call(t, g.Agent, "failed none replan tool_error", "check_script", `{"path":"./-broken.sh"}`).Message, "yntax error")

	e2e.Call(t, g.Agent, "succeeded done continue", "add_note", `{"text":"$(date); \"x\""}`)
	if notes := read(t, g.Dir, "notes.txt"); notes != "text: $(date); \"x\"\n" {
		t.Fatalf("got %q", notes)
	}
}

func TestLostReplyHasOneEffect(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {pay: {command: {argv: [sh, -c, 'echo paid >> effects; kill -9 $$']}}}`)
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown", "pay", `{}`, client.Key("k"))
	g.Restart()
	e2e.Call(t, g.Agent, "unknown possible stop outcome_unknown replayed", "pay", `{}`, client.Key("k"))
	e2e.Call(t, g.Agent, "refused possible stop outcome_unknown", "pay", `{}`)
	if effects := read(t, g.Dir, "effects"); effects != "paid\n" {
		t.Fatalf("got %q", effects)
	}
}

func TestLongOutputIsCutToItsFaultsAndKeptWhole(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {build: {command: {argv: [sh, -c, 'seq -f "unit %g" 900; echo "shop.c:7:3: error: no member total"; seq -f "more %g" 900; exit 2']}}}`)
	call := e2e.Call(t, g.Agent, "failed possible replan tool_error", "build", `{}`)
	e2e.Contains(t, call.Message, "shop.c:7:3: error: no member total", "exit status 2", "read_result")
	if strings.Contains(call.Message, "unit 450") {
		t.Fatalf("got %s", call.Message)
	}
	e2e.Contains(t, e2e.Call(t, g.Agent, "succeeded none continue", "read_result", `{"handle":"`+call.Id+`"}`).Result, "unit 450")
}
