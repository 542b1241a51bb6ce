package operate_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

// TestThePageIsTrue runs every command of docs/operating.md in order, with real calls in place of its sample ids.
func TestThePageIsTrue(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("refunds", e2e.Drop, e2e.Drop, e2e.Drop, e2e.OK)
	g.Write("response.txt", "HTTP/2 429\r\nretry-after: 30\r\n\r\n")
	page := strings.NewReplacer(
		"c_7f3k", e2e.Call(t, g.Agent, unknown, "refund", order(1), client.Run("ticket-12")).Id,
		"c_2b6x", e2e.Call(t, g.Agent, unknown, "refund", order(2)).Id,
		"c_5h1w", e2e.Call(t, g.Agent, unknown, "refund", order(3)).Id,
		"c_9a2m", e2e.Call(t, g.Agent, held, "refund", `{"amount":60000}`).Id,
		"c_4d8q", e2e.Call(t, g.Agent, held, "refund", `{"amount":70000}`).Id,
	).Replace(string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), "docs", "operating.md")))(t)))
	blocks := func(language string) (text string) {
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
			text += block[1]
		}
		return text
	}

	for line := range strings.Lines(blocks("sh")) {
		switch verb := strings.Fields(line)[1]; {
		case verb == "serve":
			g.Restart()
		case verb == "tail":
			follow(t, shell(t, g, "exec "+line))
		case strings.Contains(line, "resolve --csv"):
			g.Write("unknown.csv", blocks("csv"))
			fallthrough
		default:
			cmd, want := shell(t, g, line), 0
			if strings.Contains(line, "# exits 6") {
				want = 6
			}
			output, err := cmd.CombinedOutput()
			if t.Logf("$ %s%s", line, output); cmd.ProcessState.ExitCode() != want {
				t.Fatal(err)
			}
		}
	}
	g.Up.Effects("refunds", 4)
	e2e.Contains(t, stdout(g.CLI(0, "calls", "list", "--status", "unknown")), order(3))
}

func shell(t *testing.T, g *e2e.Gateway, line string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir = g.Dir
	cmd.Env = append(e2e.Environ(g.Dir), "TOOLGATE_DATA="+g.Data, "TOOLGATE_TOKEN="+e2e.OperatorToken,
		"PATH="+filepath.Dir(e2e.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

// follow reads one line from a command that has no end, and interrupts it.
func follow(t *testing.T, cmd *exec.Cmd) {
	output := e2e.Must(cmd.StdoutPipe())(t)
	e2e.Check(t, cmd.Start())
	t.Log(e2e.Must(bufio.NewReader(output).ReadString('\n'))(t))
	e2e.Check(t, cmd.Process.Signal(os.Interrupt))
	e2e.Check(t, cmd.Wait())
}
