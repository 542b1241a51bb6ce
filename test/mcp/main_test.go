// Package mcp_test drives the real binary with the official MCP clients, in front of real servers.
package mcp_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "toy" {
		runToy(os.Args[2], os.Args[3:])
		return
	}
	os.Exit(m.Run())
}

// npm returns the path of an installed package's program. `make test` installs them.
func npm(t testing.TB, program string) string {
	t.Helper()
	return e2e.Program(t, filepath.Join(checkout.Root(), "test", "mcp", "node_modules", ".bin", program))
}

// step is one request of a plan that either client can run.
type step struct {
	Method string         `json:"method"`
	Params jsontext.Value `json:"params,omitzero"`
	GiveUp bool           `json:"giveUpAtProgress,omitzero"`
	// Stop aborts as an editor's stop button does.
	Stop bool `json:"stopAtProgress,omitzero"`
}

func call(tool, arguments string) step {
	return step{Method: "tools/call", Params: jsontext.Value(fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))}
}

// route is how a client reaches its server: by starting a command, or else at a URL.
type route struct {
	command *exec.Cmd
	url     string
}

func bridge(t *testing.T, g *e2e.Gateway, args ...string) route {
	return route{command: g.Command(context.WithoutCancel(t.Context()), e2e.AgentToken, append([]string{"mcp"}, args...)...)}
}

func overHTTP(g *e2e.Gateway, query string) route { return route{url: g.URL + "/mcp" + query} }

func runTypeScript(t *testing.T, r route, steps []step) (results []jsontext.Value) {
	t.Helper()
	npm(t, "conformance")
	plan := struct {
		Argv  []string `json:"argv"`
		URL   string   `json:"url"`
		Token string   `json:"token"`
		Steps []step   `json:"steps"`
	}{URL: r.url, Token: e2e.AgentToken, Steps: steps}
	node := exec.CommandContext(t.Context(), "node", filepath.Join(checkout.Root(), "test", "mcp", "client.mjs"))
	if r.command != nil {
		plan.Argv, node.Env, node.Dir = r.command.Args, r.command.Env, r.command.Dir
	}
	var stderr bytes.Buffer
	node.Stdin, node.Stderr = bytes.NewReader(mcpwire.Encode(plan)), &stderr
	output, err := node.Output()
	if err != nil {
		t.Fatalf("the TypeScript client: %v\n%s", err, &stderr)
	}
	e2e.Check(t, json.Unmarshal(output, &results))
	return results
}

func runGo(t *testing.T, r route, steps []step) (results []jsontext.Value) {
	t.Helper()
	session := connect(t, r, mcpwire.Legacy, nil) // The real servers speak no later revision.
	defer session.Close()
	methods := map[string]func(jsontext.Value) jsontext.Value{
		"instructions":             func(jsontext.Value) jsontext.Value { return mcpwire.Encode(session.InitializeResult().Instructions) },
		"tools/list":               method(t, session.ListTools),
		"tools/call":               method(t, session.CallTool),
		"prompts/list":             method(t, session.ListPrompts),
		"prompts/get":              method(t, session.GetPrompt),
		"resources/list":           method(t, session.ListResources),
		"resources/templates/list": method(t, session.ListResourceTemplates),
		"resources/read":           method(t, session.ReadResource),
		"completion/complete":      method(t, session.Complete),
	}
	for _, s := range steps {
		results = append(results, methods[s.Method](s.Params))
	}
	return results
}

func method[Params, Result any](t *testing.T, send func(context.Context, *Params) (Result, error)) func(jsontext.Value) jsontext.Value {
	return func(params jsontext.Value) jsontext.Value {
		return e2e.Must(json.Marshal(e2e.Must(send(t.Context(), new(mcpwire.Decode[Params](params))))(t), jsonv1.DefaultOptionsV1()))(t)
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// connect opens a session of the Go client, which lasts until the test ends.
func connect(t *testing.T, r route, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	if options == nil {
		options = &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	}
	return connectAs(t, mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, options), r, version)
}

func connectAs(t *testing.T, client *mcp.Client, r route, version string) *mcp.ClientSession {
	t.Helper()
	var transport mcp.Transport = &mcp.CommandTransport{Command: r.command}
	if r.command == nil {
		transport = &mcp.StreamableClientTransport{Endpoint: r.url, HTTPClient: &http.Client{Transport: bearer(e2e.AgentToken)}}
	}
	session := e2e.Must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))(t)
	t.Cleanup(func() { session.Close() })
	return session
}

// say calls a tool, and returns its text, after "error: " for an error.
func say(t *testing.T, session *mcp.ClientSession, tool, arguments string) string {
	t.Helper()
	return textOf(e2e.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)}))(t))
}

func textOf(result *mcp.CallToolResult) string {
	var text strings.Builder
	if result.IsError {
		text.WriteString("error: ")
	}
	for _, block := range result.Content {
		if block, ok := block.(*mcp.TextContent); ok {
			text.WriteString(block.Text)
		}
	}
	return text.String()
}
