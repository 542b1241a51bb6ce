package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// bank is a remote MCP server behind a real authorization server. It lists its tools to anyone if it is open.
type bank struct {
	t           *testing.T
	url, issuer string
	open        bool
	// refunds counts effects, and attempts the requests for one.
	refunds, attempts atomic.Int32
	// banned is an access token that is refused before its time, and last the latest that was used.
	banned, last atomic.Value
}

type tokenState struct {
	Scope     string `json:"scope"`
	Audience  string `json:"audience"`
	Refreshes int    `json:"refreshes"`
}

func (b *bank) ask(path string) tokenState {
	response := e2e.Must(http.Get(b.issuer + path))(b.t) //nolint:bodyclose // closed below
	defer response.Body.Close()
	return mcpwire.Decode[tokenState](e2e.Must(io.ReadAll(response.Body))(b.t))
}

func newBank(t *testing.T, tokenSeconds int, open bool) *bank {
	npm(t, "conformance")
	node := exec.Command("node", filepath.Join(checkout.Root(), "test", "mcp", "authorization.mjs"), fmt.Sprint(tokenSeconds))
	stdout := e2e.Must(node.StdoutPipe())(t)
	e2e.Check(t, node.Start())
	t.Cleanup(func() { _, _ = node.Process.Kill(), node.Wait() })
	b := &bank{t: t, open: open}
	for lines := bufio.NewScanner(stdout); !strings.HasPrefix(b.issuer, "http") && lines.Scan(); {
		b.issuer = lines.Text()
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	for _, name := range []string{"balance", "refund"} {
		tool := &mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "balance"}}
		if name == "refund" {
			tool.InputSchema = jsontext.Value(`{"type":"object","required":["order_id"]}`)
		}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if name == "refund" {
				b.refunds.Add(1)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "fine, " + r.Extra.Header.Get("Authorization")}}}, nil
		})
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", b.guard(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})))
	mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["read"]}`, b.url, b.issuer)
	})
	remote := httptest.NewServer(mux)
	t.Cleanup(func() { remote.CloseClientConnections(); remote.Close() })
	b.url = remote.URL + "/mcp"
	return b
}

func (b *bank) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		token, refund := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), bytes.Contains(body, []byte(`"refund"`))
		if refund {
			b.attempts.Add(1)
		}
		switch state := b.ask("/check?token=" + token); {
		case b.open && !bytes.Contains(body, []byte("tools/call")):
			next.ServeHTTP(w, r)
		case state.Audience != b.url || b.banned.Load() == token:
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			w.WriteHeader(http.StatusUnauthorized)
		case refund && !strings.Contains(state.Scope, "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			b.last.Store(token)
			next.ServeHTTP(w, r)
		}
	}
}

// withBrowser gives a desk a browser that follows every redirect, and returns the start of a command that uses it.
func withBrowser(d desk) string {
	d.write("browser", "#!/bin/sh\nexec "+e2e.Program(d.t, "curl")+" -sL -b /dev/null \"$1\"\n")
	return "chmod +x browser; BROWSER=./browser "
}

func TestALoginThroughItsWholeLife(t *testing.T) {
	t.Parallel()
	b, d := newBank(t, 3, false), newDesk(t)
	browser := withBrowser(d)
	d.write(".claude.json", `{"mcpServers": {"bank": {"type": "http", "url": "`+b.url+`"}}}`)
	e2e.Contains(t, d.run("toolgate import --apply"), "stays direct", "--login")
	e2e.Contains(t, d.run(browser+"toolgate import --apply --login"), "--server bank", "refund (perhaps [order_id])")
	e2e.Contains(t, d.run("toolgate doctor"), "1 of the 1", "refund (perhaps [order_id])")
	d.run(`test -z "$(find .local/share/toolgate/logins ! -perm 600 ! -perm 700)"`)
	windows := []*mcp.ClientSession{
		connect(t, d.open(".claude.json", "bank"), mcpwire.Legacy, nil), connect(t, d.open(".claude.json", "bank"), mcpwire.Legacy, nil),
	}
	balance := func(window int) string {
		return say(t, windows[window], "balance", fmt.Sprintf(`{"try":%d}`, tries.Add(1)))
	}
	if got := balance(0); !strings.Contains(got, "fine") || strings.Contains(got, b.last.Load().(string)) {
		t.Fatalf("got %s", got)
	}

	// The token ends, and two windows and another process need the next at once. Using a refresh token twice would end the login.
	for range 2 {
		time.Sleep(3 * time.Second)
		var all sync.WaitGroup
		all.Go(func() { e2e.Contains(t, balance(0), "fine") })
		all.Go(func() { e2e.Contains(t, balance(1), "fine") })
		all.Go(func() { d.run("toolgate doctor") })
		all.Wait()
	}
	b.banned.Store(b.last.Load())
	e2e.Contains(t, balance(0), "fine")
	if refreshes := b.ask("/check?token=x").Refreshes; refreshes < 3 {
		t.Errorf("%d refreshes", refreshes)
	}

	const refund = `{"order_id":"o_1"}`
	e2e.Contains(t, say(t, windows[0], "refund", refund), "error: ", "more permission", "toolgate login bank")
	e2e.Contains(t, d.run(browser+"toolgate login bank"), "Logged in to bank")
	e2e.Contains(t, say(t, windows[0], "refund", refund), "fine")

	b.ask("/end-grants")
	before := b.attempts.Load()
	e2e.Contains(t, say(t, windows[0], "refund", `{"order_id":"o_2"}`), "error: ", "toolgate login bank")
	if names := toolNames(t, windows[1]); len(names) != 2 || b.refunds.Load() != 1 || b.attempts.Load() > before+1 {
		t.Fatalf("tools %v, %d refunds, and %d more requests for one", names, b.refunds.Load(), b.attempts.Load()-before)
	}
	d.run(browser + "toolgate login bank")
	e2e.Contains(t, say(t, windows[0], "refund", `{"order_id":"o_2"}`), "fine")

	d.run("toolgate logout bank; ! toolgate logout bank")
	e2e.Contains(t, balance(1), "toolgate login bank")
	e2e.Lacks(t, d.run("cat .local/share/toolgate/gateway.log; toolgate ledger export"), b.last.Load().(string))
}

func TestAServerThatListsItsToolsToAnyone(t *testing.T) {
	t.Parallel()
	b, d := newBank(t, 600, true), newDesk(t)
	d.write(".claude.json", `{"mcpServers": {"bank": {"type": "http", "url": "`+b.url+`"}}}`)
	e2e.Contains(t, d.run("toolgate import --apply"), "stays direct: it wants an OAuth login")
	d.run(withBrowser(d) + "toolgate import --apply --login")
	window := connect(t, d.open(".claude.json", "bank"), mcpwire.Legacy, nil)
	e2e.Contains(t, say(t, window, "balance", `{}`), "fine")

	// The tokens are for that address alone.
	other := e2e.NewUpstream(t)
	d.write("moved.yaml", "mcp_servers: {bank: {url: "+other.URL+"/mcp}}")
	d.run("! toolgate doctor --config moved.yaml")
	for _, request := range other.Requests("mcp") {
		if request.Header.Get("Authorization") != "" {
			t.Fatal("a token went to another address")
		}
	}
}
