package mcp_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// agents holds each agent's settings, which give a call 10 s and turn off its telemetry and its own loop detection.
var agents = map[string]struct{ file, settings, command string }{
	"codex": {".codex/config.toml", `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {name = "scripted", base_url = "<model>/v1", wire_api = "responses"}
[mcp_servers.shop]
url = "<shop>"
required = true
tool_timeout_sec = 10
default_tools_approval_mode = "approve"
`, "codex exec --skip-git-repo-check go"},
	"gemini": {".gemini/settings.json", `{
		"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}, "model": {"disableLoopDetection": true},
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"mcpServers": {"shop": {"httpUrl": "<shop>", "timeout": 10000, "trust": true}}}`,
		"GEMINI_API_KEY=none GOOGLE_GEMINI_BASE_URL=<model> gemini --skip-trust --allowed-tools 'mcp_shop_*' -m gemini-2.5-flash -p go"},
	"opencode": {".config/opencode/opencode.json", `{
		"autoupdate": false, "share": "disabled", "permission": {"doom_loop": "allow"}, "model": "scripted/m",
		"provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "<model>/v1"}, "models": {"m": {}}}},
		"mcp": {"shop": {"type": "remote", "url": "<shop>", "timeout": 10000}}}`,
		"OPENCODE_DISABLE_MODELS_FETCH=1 opencode run --pure --title test go"},
}

// shop counts effects. The first refund of each order answers only once the agent has given up on it.
type shop struct {
	mu      sync.Mutex
	effects map[string]int
	gaveUp  chan struct{}
}

func (s *shop) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.gaveUp)
	s.gaveUp = make(chan struct{})
}

func (s *shop) call(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	name := r.Params.Name + mcpwire.Decode[map[string]string](r.Params.Arguments)["order_id"]
	s.mu.Lock()
	s.effects[name]++
	n, gaveUp := s.effects[name], s.gaveUp
	s.mu.Unlock()
	text, failing := "done", name == "run_tests" && n < 10
	if failing {
		text = fmt.Sprint(10-n, " tests fail")
	}
	if r.Params.Name == "refund" && n == 1 {
		<-gaveUp
	}
	return &mcp.CallToolResult{IsError: failing, Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
}

// agentPrograms returns the folder of the programs that `make test-agents` installs.
func agentPrograms(t *testing.T) string {
	if os.Getenv("TOOLGATE_TEST_AGENTS") == "" {
		t.Skip("make test-agents runs this")
	}
	return filepath.Join(checkout.Root(), "test", "mcp", "agents", "node_modules", ".bin")
}

func TestRealAgentsBrowserEqualsADirectConnection(t *testing.T) {
	program := filepath.Join(agentPrograms(t), "playwright-mcp")
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,"><button id="count" onclick="this.textContent++">0</button>`)
	}))
	t.Cleanup(page.Close)
	d := newDesk(t)
	args := []string{"--headless", "--isolated", "--no-sandbox", "--executable-path", cmp.Or(os.Getenv("TOOLGATE_TEST_CHROMIUM"), "/usr/bin/chromium")}
	d.write(".claude.json", fmt.Sprintf(`{"mcpServers": {"browser": {"command": %q, "args": %s}}}`, program, mcpwire.Encode(args)))
	d.run("toolgate import --apply")
	open, click := call("browser_navigate", `{"url":"`+page.URL+`"}`), call("browser_click", `{"target":"#count"}`)
	look := call("browser_snapshot", `{}`)
	steps := []step{request("tools/list", `{}`), open, open, click, click, look}

	direct := exec.Command(program, args...)
	direct.Dir, direct.Env = d.home, e2e.Environ(d.home)
	stamp := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d-]+Z`) // in the names of the files that it saves
	var transcripts [][]any
	for _, r := range []route{{command: direct}, d.open(".claude.json", "browser")} {
		results := runTypeScript(t, r, steps)
		e2e.Contains(t, string(results[len(results)-1]), `button \"2\"`)
		for i := range results {
			results[i] = stamp.ReplaceAll(results[i], nil)
		}
		transcripts = append(transcripts, normalized(t, results))
	}
	if diff := gocmp.Diff(transcripts[0], transcripts[1]); diff != "" {
		t.Errorf("direct (-) and through the gateway (+):\n%s", diff)
	}
}

func TestRealAgents(t *testing.T) {
	programs := agentPrograms(t)
	script := slices.Concat([]modelCall{
		{"refund", `{"order_id":"1","reason":"broken"}`}, {"refund", `{"order_id":"1","reason":"it came broken"}`},
		{"refund", `{"order_id":"2","reason":"broken"}`}, {"refund", `{"order_id":"2","reason":"broken"}`},
		{"reload", `{}`}, {"reload", `{}`}, {"click", `{}`}, {"click", `{}`},
	}, slices.Repeat([]modelCall{{"run_tests", `{}`}}, 10))
	for name, agent := range agents {
		t.Run(name, func(t *testing.T) {
			s := &shop{effects: map[string]int{}, gaveUp: make(chan struct{})}
			server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
			schema := jsontext.Value(`{"type":"object","properties":{"order_id":{"type":"string"},"reason":{"type":"string"}}}`)
			for _, tool := range []string{"refund", "reload", "click", "run_tests"} {
				server.AddTool(&mcp.Tool{Name: tool, Description: tool, InputSchema: schema}, s.call)
			}
			remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
			t.Cleanup(remote.Close)
			model := &scriptedModel{script: script, onTurn: s.release}
			provider := httptest.NewServer(model)
			t.Cleanup(provider.Close)
			d, fill := newDesk(t), strings.NewReplacer("<shop>", remote.URL, "<model>", provider.URL).Replace
			t.Cleanup(s.release)

			d.write(agent.file, fill(agent.settings))
			e2e.Contains(t, d.run("toolgate import --apply"), "--server shop")
			// A proxy that refuses everything keeps the agents from the network.
			output := d.run(fmt.Sprintf(`export PATH=%q:$PATH HTTPS_PROXY=%q NO_PROXY=127.0.0.1; mkdir project; cd project; %s`,
				programs, provider.URL, fill(agent.command)))
			want := map[string]int{"refund1": 1, "refund2": 1, "reload": 2, "click": 2, "run_tests": 10}
			if diff := gocmp.Diff(want, s.effects); diff != "" {
				t.Errorf("effects:\n%s\n%s\n%s", diff, output, d.run("toolgate calls list || true"))
			}
			e2e.Contains(t, d.run("toolgate calls list --status refused"), "check_first", "duplicate")
			e2e.Lacks(t, model.transcript, "STOP:")
		})
	}
}
