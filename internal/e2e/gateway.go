package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/client"
)

// The secrets of the tokens that every Gateway has.
const (
	AgentToken    = "e2e-secret-of-the-agent"    // named agent
	OtherToken    = "e2e-secret-of-another"      // an agent named other, limited to get_*
	AuditorToken  = "e2e-secret-of-the-auditor"  // named auditor
	OperatorToken = "e2e-secret-of-the-operator" // named operator
)

const tokens = `tokens:
  - {name: agent, role: agent, token: ` + AgentToken + `}
  - {name: other, role: agent, token: ` + OtherToken + `, tools: ["get_*"]}
  - {name: auditor, role: auditor, token: ` + AuditorToken + `}
  - {name: operator, role: operator, token: ` + OperatorToken + `}
`

// Gateway is one toolgate server with its upstream.
type Gateway struct {
	Up        *Upstream
	Dir, Data string   // a scratch folder, and the data folder in it
	Flags     []string // added to serve's command line, such as --store
	Env       []string // added to its environment

	// These change with each start.
	URL, GRPC                       string
	Agent, Other, Auditor, Operator *client.Client // over REST

	t       testing.TB
	process *process

	// Wrapper, if set, is a command that becomes the server, whose own command line follows it.
	Wrapper []string
}

// Start runs a server until the test ends. See Configure for config.
func Start(t testing.TB, config string, flags ...string) *Gateway {
	t.Helper()
	g := New(t, config, flags...)
	g.Restart()
	return g
}

// New prepares a server, and leaves it to Restart to start it.
func New(t testing.TB, config string, flags ...string) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Up: NewUpstream(t), Dir: t.TempDir(), Flags: flags}
	g.Data = filepath.Join(g.Dir, "data")
	g.Configure(config)
	t.Cleanup(func() {
		g.Kill()
		if log := g.Log(); t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return g
}

// Configure writes toolgate.yaml: the tokens, then config with the upstream's URL for <up> and Dir for <dir>.
func (g *Gateway) Configure(config string) {
	g.t.Helper()
	g.ConfigureWith("", config)
}

// ConfigureWith is Configure with more tokens, written as lines of their list.
func (g *Gateway) ConfigureWith(moreTokens, config string) {
	g.t.Helper()
	g.Write("toolgate.yaml",
		tokens+moreTokens+strings.NewReplacer("<up>", g.Up.URL, "<dir>", g.Dir).Replace(strings.TrimSpace(config))+"\n")
}

// Write puts a file in Dir, and returns its path.
func (g *Gateway) Write(name, text string) string {
	g.t.Helper()
	path := filepath.Join(g.Dir, name)
	Check(g.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Log is all that the server has printed, across restarts.
func (g *Gateway) Log() string {
	text, _ := os.ReadFile(filepath.Join(g.Dir, "server.log")) // there is none before the first start
	return string(text)
}

// AwaitLog waits until the log holds the text.
func (g *Gateway) AwaitLog(text string) {
	g.t.Helper()
	Eventually(g.t, fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(g.Log(), text) })
}
