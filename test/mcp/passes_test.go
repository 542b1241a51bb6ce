package mcp_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// inbox counts the notifications that a client gets.
type inbox struct {
	mu   sync.Mutex
	seen []string
}

func (i *inbox) add(text string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.seen = append(i.seen, text)
}

func (i *inbox) has(texts ...string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return !slices.ContainsFunc(texts, func(text string) bool { return !slices.Contains(i.seen, text) })
}

func (i *inbox) options() *mcp.ClientOptions {
	return &mcp.ClientOptions{
		Capabilities:             &mcp.ClientCapabilities{},
		LoggingMessageHandler:    func(_ context.Context, r *mcp.LoggingMessageRequest) { i.add(fmt.Sprint(r.Params.Data)) },
		ResourceUpdatedHandler:   func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { i.add(r.Params.URI) },
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { i.add("prompts") },
	}
}

func TestNotificationsAndMetaCrossEveryRevision(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "mcp_servers:\n"+toy(t, "old", mcpwire.Legacy)+toy(t, "new", mcpwire.Modern))
	for _, server := range []string{"old", "new"} {
		for _, version := range []string{mcpwire.Legacy, mcpwire.Modern} {
			for _, r := range []route{bridge(t, g, "--server", server), overHTTP(g, "?server="+server)} {
				got := new(inbox)
				session := connect(t, r, version, got.options())
				meta := mcp.Meta{"example.com/tab": 7, "toolgate/run": fmt.Sprintf("%p", got)}
				if version == mcpwire.Modern {
					meta[mcp.MetaKeyLogLevel] = "warning"
				} else {
					e2e.Check(t, session.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "warning"}))
				}
				e2e.Check(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "toy:diary"}))
				want, text := []string{"toy:diary", "prompts"}, ""
				if version == mcpwire.Legacy || server == "new" { // An old server logs only once it is given a level.
					want = append(want, "loud")
				}
				e2e.Eventually(t, fmt.Sprint(want, " from ", server, " to ", version, r.url), func() bool {
					arguments := map[string]int64{"try": tries.Add(1)}
					text = textOf(e2e.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_context", Meta: meta, Arguments: arguments}))(t))
					time.Sleep(100 * time.Millisecond)
					return got.has(want...)
				})
				if got.has("quiet") || !strings.Contains(text, `"example.com/tab":7`) || strings.Contains(text, "toolgate/run") {
					t.Errorf("%s to %s: got %s", server, version, text)
				}
				session.Close()
			}
		}
	}
}

var tries atomic.Int64

func TestAnUpdateGoesOnlyToItsSubscriber(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "mcp_servers:\n"+toy(t, "toy", mcpwire.Legacy))
	subscriber, other := new(inbox), new(inbox)
	connect(t, overHTTP(g, "?server=toy"), mcpwire.Legacy, other.options())
	session := connect(t, overHTTP(g, "?server=toy"), mcpwire.Legacy, subscriber.options())
	e2e.Check(t, session.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}))
	e2e.Check(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "toy:diary"}))
	say(t, session, "get_context", `{}`)
	e2e.Eventually(t, "the notices", func() bool { return subscriber.has("toy:diary", "loud") && other.has("prompts") })
	if other.has("toy:diary") || other.has("loud") {
		t.Error("another client of the token got them too")
	}
}

func TestASubscriptionOutlastsTheGateway(t *testing.T) {
	t.Parallel()
	l, got := newLaptop(t, "mcp_servers:\n"+toy(t, "toy", mcpwire.Legacy)), new(inbox)
	session := connect(t, route{command: l.command("mcp", "--server", "toy")}, mcpwire.Legacy, got.options())
	e2e.Check(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "toy:diary"}))
	say(t, session, "get_place", `{}`)
	e2e.Check(t, l.command("stop").Run())
	e2e.Eventually(t, "an update", func() bool {
		say(t, session, "get_context", fmt.Sprintf(`{"try":%d}`, tries.Add(1)))
		time.Sleep(100 * time.Millisecond)
		return got.has("toy:diary")
	})
}

func TestRootsComeOnlyFromALocalBridgeToAServerWithNoDir(t *testing.T) {
	t.Parallel()
	program, given, first, second := npm(t, "mcp-server-filesystem"), t.TempDir(), t.TempDir(), t.TempDir()
	const effects = "defaults: {effect: read}"
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {open: {command: %q, args: [%q], %s}, pinned: {command: %[1]q, args: [%[2]q], %[3]s, dir: .}}",
		program, given, effects))
	for _, c := range []struct {
		route route
		want  string
	}{
		{overHTTP(g, "?server=open"), given}, {bridge(t, g, "--server", "pinned"), given}, {bridge(t, g, "--server", "open"), first},
	} {
		client := mcp.NewClient(&mcp.Implementation{Name: "go"}, nil)
		client.AddRoots(&mcp.Root{URI: "file://" + first})
		session := connectAs(t, client, c.route, mcpwire.Legacy)
		e2e.Contains(t, say(t, session, "list_allowed_directories", `{}`), c.want)
		if c.want == first {
			client.AddRoots(&mcp.Root{URI: "file://" + second})
			e2e.Eventually(t, "the new root", func() bool {
				time.Sleep(200 * time.Millisecond)
				return strings.Contains(say(t, session, "list_allowed_directories", `{}`), second)
			})
		}
	}
}

func toolNames(t *testing.T, session *mcp.ClientSession) (names []string) {
	for _, tool := range e2e.Must(session.ListTools(t.Context(), nil))(t).Tools {
		if tool.Name != tools.ReadResult {
			names = append(names, tool.Name)
		}
	}
	slices.Sort(names)
	return names
}

func TestEachClientGetsTheListThatItWouldDirect(t *testing.T) {
	t.Parallel()
	program := npm(t, "mcp-server-everything")
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {real: {command: %q}}", program))
	able := &mcp.ClientOptions{
		ElicitationHandler:   func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return nil, nil },
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { return nil, nil },
	}
	var session *mcp.ClientSession
	for _, options := range []*mcp.ClientOptions{able, nil} {
		direct := toolNames(t, connect(t, route{command: exec.Command(program)}, mcpwire.Legacy, options))
		session = connect(t, bridge(t, g, "--server", "real"), mcpwire.Legacy, options)
		if diff := cmp.Diff(direct, toolNames(t, session)); diff != "" {
			t.Errorf("direct (-) and through the gateway (+):\n%s", diff)
		}
	}
	e2e.Contains(t, say(t, session, "simulate-research-query", `{"topic":"kettles"}`), "Research Report: kettles")
}

func TestARealServerOnTheOldTransport(t *testing.T) {
	t.Parallel()
	free := e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	free.Close()
	// The server has no setting for its host, so this keeps it on loopback.
	const loopback = `data:text/javascript,import net from "node:net"; const listen = net.Server.prototype.listen;` +
		`net.Server.prototype.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done) }`
	server := exec.Command("node", "--import", loopback, npm(t, "mcp-server-everything"), "sse")
	server.Env = append(e2e.Environ(t.TempDir()), fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port))
	e2e.Check(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Signal(syscall.SIGKILL), server.Wait() })
	e2e.Eventually(t, "it listens", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	g := e2e.Start(t, fmt.Sprintf(`mcp_servers: {real: {url: "http://%s/sse"}}`, free.Addr()))
	e2e.Contains(t, say(t, connect(t, bridge(t, g, "--server", "real"), mcpwire.Legacy, nil), "echo", `{"message":"hi"}`), "Echo: hi")
}

func TestANameOrArgumentsAreRefusedOnlyAfterListingAgain(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // It announces no change.
	})
	offer := func(name, argument string) {
		schema := jsontext.Value(`{"type":"object","required":["` + argument + `"]}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "took " + argument}}}, nil
		})
	}
	offer("first", "a")
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {s: {url: %q}}", remote.URL))
	for i, query := range []string{"", "?server=s"} {
		session, name := connect(t, overHTTP(g, query), mcpwire.Legacy, nil), fmt.Sprint("added", i)
		toolNames(t, session)
		offer(name, "b")
		e2e.Contains(t, say(t, session, name, `{"b":1}`), "took b")
		offer(name, "c")
		e2e.Contains(t, say(t, session, name, `{"c":1}`), "took c")
	}
	for _, argument := range []string{"d", "e"} {
		offer("for_rest", argument)
		e2e.Eventually(t, "the call is taken", func() bool { // Listings are limited to 5 a second.
			reply := g.HTTP(e2e.AgentToken, http.MethodPost, "/v1/calls", `{"tool":"for_rest","arguments":{"`+argument+`":1}}`)
			return strings.Contains(reply.Body, "took "+argument)
		})
	}
}

func TestAToolForAnAppIsKeptFromModelsOverREST(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	for name, audience := range map[string]string{"draw_chart": "model", "poll_chart": "app"} {
		tool := &mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`), Meta: mcp.Meta{"ui": mcp.Meta{"visibility": []string{audience}}}}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	}
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {s: {url: %q}}", remote.URL))
	g.HTTP(e2e.AgentToken, http.MethodPost, "/v1/calls", `{"tool":"poll_chart"}`).Is(t, 200, "succeeded") // A page's own program may.
	g.HTTP(e2e.OperatorToken, http.MethodGet, "/v1/tools", "").Is(t, 200, "poll_chart")

	for _, reply := range []e2e.Response{
		g.HTTP(e2e.AgentToken, http.MethodGet, "/v1/tools", ""),
		g.HTTP(e2e.OperatorToken, http.MethodGet, "/v1/tools?format=anthropic", ""),
		g.HTTP(e2e.AgentToken, http.MethodPost, "/v1/calls", `{"tool":"pull_chart"}`),
	} {
		if strings.Contains(reply.Body, "poll_chart") || reply.Status != http.StatusOK {
			t.Errorf("got %+v", reply)
		}
	}
	turn := `{"format":"anthropic","message":{"role":"assistant","content":[{"type":"tool_use","id":"t1","name":"poll_chart","input":{}}]}}`
	g.HTTP(e2e.AgentToken, http.MethodPost, "/v1/turns:execute", turn).Is(t, 200, "unknown_tool")
}

func TestATokenLearnsNothingOfAServerThatItMayNotUse(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `mcp_servers: {payroll: {command: sh, args: [-c, "echo cannot open salaries.db >&2; exit 1"]}}`)
	made, _ := g.CLI(0, "tokens", "create", "narrow", "--tools", "weather", "--json", "--reason", "test")
	narrow := mcpwire.Decode[string](mcpwire.Decode[mcpwire.Object]([]byte(made))["secret"])
	for token, told := range map[string]bool{e2e.AgentToken: true, narrow: false, e2e.AuditorToken: false} {
		for _, method := range []string{"tools/list", "resources/list"} {
			reply := g.HTTP(token, http.MethodPost, "/mcp?server=payroll", `{"jsonrpc":"2.0","id":1,"method":"`+method+`"}`, "Content-Type", "application/json")
			if reply.Status != http.StatusOK || strings.Contains(reply.Body, "salaries") != told {
				t.Errorf("%s: got %+v", method, reply)
			}
		}
	}
}

func TestAServerGetsItsOwnEditorsVariables(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, fmt.Sprintf(`mcp_servers: {toy: {command: %q, args: [toy, x], env: {DB: saved}, from_editor: {env.DB: "db-{env:NAME}"}}}`,
		e2e.Must(os.Executable())(t)))
	for value, want := range map[string]string{"one": "db=db-one ", "two": "db=db-two ", "${env:NAME}": "db=saved "} {
		cmd := l.command("mcp", "--server", "toy", "--env", "NAME,DB")
		cmd.Env = append(cmd.Env, "NAME="+value, "DB=unasked", "CLAUDE_PROJECT_DIR=/projects/here")
		text := say(t, connect(t, route{command: cmd}, mcpwire.Legacy, nil), "get_context", fmt.Sprintf(`{"try":%d}`, tries.Add(1)))
		e2e.Contains(t, text, want, "project=/projects/here")
	}
}
