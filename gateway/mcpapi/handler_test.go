package mcpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// fake is a gateway whose answers a test gives. A token is its own name, and "narrow" may use only get.
type fake struct {
	*tools.Registry
	t    testing.TB
	url  string
	call func(context.Context, gateway.Request) (gateway.Answer, error)
	lost chan string // the calls whose answers were lost
}

func (f *fake) LoseAnswer(_ context.Context, _ *auth.Principal, id string) { f.lost <- id }

func (f *fake) GetCall(context.Context, *auth.Principal, gateway.Lookup) (gateway.Answer, error) {
	return gateway.Answer{}, errors.ErrNotFound
}

func (f *fake) Authenticate(secret string) (*auth.Principal, error) {
	switch secret {
	case "":
		return nil, errors.ErrUnauthenticated
	case "narrow":
		return &auth.Principal{Name: secret, Role: auth.Agent, Tools: []string{"get"}}, nil
	}
	return &auth.Principal{Name: secret, Role: auth.Agent}, nil
}

func (f *fake) Call(ctx context.Context, _ *auth.Principal, r gateway.Request) (gateway.Answer, error) {
	return f.call(ctx, r)
}

func (f *fake) Tools(who *auth.Principal) []*tools.Tool {
	return slices.DeleteFunc(slices.Clone(f.All()), func(t *tools.Tool) bool { return who.Tools != nil && !slices.Contains(who.Tools, t.Name) })
}

func (f *fake) OnToolsChange(changed func()) func()          { return f.Subscribe(changed) }
func (f *fake) ScrubEcho(message string, _ ...string) string { return message }
func (f *fake) StorableID(id string) string                  { return id }
func (f *fake) Server(string) Upstream                       { return nil }
func (f *fake) Refresh(context.Context, bool)                {}
func (f *fake) RootsChanged(tools.Caller)                    {}
func (f *fake) Clients() *mcpwire.Clients                    { return new(mcpwire.Clients) }
func (f *fake) Leave(tools.Caller)                           {}

// offer replaces the tools with those of one MCP server, given as its entries.
func (f *fake) offer(entries ...string) {
	var offers []tools.Offer
	for _, entry := range entries {
		e := objectOr(jsontext.Value(entry))
		definition := tools.Definition{InputSchema: e["inputSchema"], OutputSchema: e["outputSchema"], MaxResult: 1000}
		offers = append(offers, tools.Offer{Name: mcpwire.Decode[string](e["name"]), Listing: entry, Definition: definition})
	}
	compiled, _ := tools.Selection{}.Compile(tools.MCPKind+"s", offers)
	f.Replace(map[string][]*tools.Tool{tools.MCPKind + "s": compiled})
}

func newFake(t testing.TB) *fake {
	f := &fake{Registry: tools.NewRegistry(), t: t, lost: make(chan string, 1)}
	f.offer(`{"name":"get"}`, `{"name":"typed","outputSchema":{"type":"object"}}`)
	h := New(f, nil, f, "test")
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	t.Cleanup(h.Close)
	f.url = server.URL
	return f
}

// post sends a body as the token "agent", with headers given as names and values in turn.
func (f *fake) post(body string, headers ...string) (*http.Response, string) {
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url, strings.NewReader(body))
	request.Header = mcpwire.Header("", "", "", "")
	request.Header.Set("Authorization", "Bearer agent")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Error(err)
		return &http.Response{}, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response, string(text)
}

func (f *fake) text(body string, headers ...string) string {
	_, text := f.post(body, headers...) //nolint:bodyclose // post closes it
	return text
}

func (f *fake) session(client string) string {
	response, _ := f.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"` + client + `"}}}`) //nolint:bodyclose // post closes it
	return response.Header.Get(mcpwire.SessionHeader)
}

func callOf(params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (f *fake) connect(token, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: f.url, HTTPClient: &http.Client{Transport: bearer(token)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(f.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { session.Close() })
	return session
}

func TestResults(t *testing.T) {
	const (
		image  = `{"type":"image","data":"AAAA"}`
		native = `{"content":[{"type":"text","text":"4 items"},` + image + `],"structuredContent":{"n":9007199254740993}}`
	)
	long := `{"content":[{"type":"text","text":"` + strings.Repeat("x", 2000) + `"},` + image + `],"structuredContent":{"n":1}}`
	f := newFake(t)
	for name, c := range map[string]struct {
		tool, client string
		answer       gateway.Answer
		want         string
	}{
		"a string is its text":   {"get", "", gateway.Answer{Result: `"a\nb"`}, `{"content":[{"type":"text","text":"a\nb"}]}`},
		"an MCP result is as is": {"get", "", gateway.Answer{MCPResult: native}, native},
		"a warning leaves only text": {"get", "", gateway.Answer{MCPResult: native, Warning: "Loop."},
			`{"content":[{"type":"text","text":"Loop.\n\n4 items"},` + image + `,{"type":"text","text":"{\"n\":9007199254740993}"}]}`},
		"a warning keeps what a schema needs": {"typed", "", gateway.Answer{MCPResult: native, Warning: "Loop."},
			strings.Replace(native, "4 items", `Loop.\n\n4 items`, 1)},
		"unless the client would hide it": {"typed", "claude-code", gateway.Answer{MCPResult: `{"structuredContent":{}}`, Warning: "Loop."},
			`{"content":[{"type":"text","text":"Loop. The call itself succeeded, and its result follows.\n\n{}"}],"isError":true}`},
		"a failure opens with its message": {"typed", "", gateway.Answer{Status: errors.Failed, Message: `REPLAN: "4 items"`, MCPResult: `{"content":[{"type":"text","text":"4 items"},` + image + `]}`},
			`{"content":[{"type":"text","text":"REPLAN: \"4 items\""},` + image + `],"isError":true}`},
		"a picture is not too long": {"typed", "", gateway.Answer{MCPResult: native, Truncated: true, Result: `"cut"`}, native},
		"long text is a preview":    {"get", "", gateway.Answer{MCPResult: long, Truncated: true, Result: `"cut"`}, `{"content":[{"type":"text","text":"cut"},` + image + `]}`},
		"a preview keeps what a schema needs": {"typed", "", gateway.Answer{MCPResult: long, Truncated: true, Result: `"cut"`},
			`{"content":[{"type":"text","text":"cut"},` + image + `],"structuredContent":{"n":1}}`},
		"a legacy client gets no structured array": {"get", "", gateway.Answer{MCPResult: `{"resultType":"complete","structuredContent":[1]}`}, `{"content":[{"type":"text","text":"[1]"}]}`},
	} {
		if c.answer.Status == "" {
			c.answer.Status = errors.Succeeded
		}
		f.call = func(context.Context, gateway.Request) (gateway.Answer, error) { return c.answer, nil }
		response := mcpwire.Decode[mcpwire.Message]([]byte(f.text(callOf(`{"name":"`+c.tool+`"}`), mcpwire.SessionHeader, f.session(c.client))))
		result := objectOr(response.Result)
		if delete(result, "_meta"); string(mcpwire.Encode(result)) != c.want {
			t.Errorf("%s:\n got %.500s\nwant %s", name, mcpwire.Encode(result), c.want)
		}
	}
}

func TestRunsAndArguments(t *testing.T) {
	f := newFake(t)
	f.call = func(_ context.Context, r gateway.Request) (gateway.Answer, error) {
		return gateway.Answer{Status: errors.Succeeded, Result: fmt.Sprintf("%s %v %s %s", r.Run, r.Inferred, r.Arguments, r.Folder)}, nil
	}
	stdio := []string{mcpwire.ClientHeader, "p1", mcpwire.FolderHeader, "/home"}
	for _, c := range []struct {
		params, want string
		headers      []string
	}{
		{`"_meta":{"toolgate/run":"r","threadId":"t"},"arguments":[1.10]`, "r false [1.10] /home", stdio},
		{`"_meta":{"threadId":"t","openai/session":"o"},"arguments":"{cut"`, "chat:t true {cut /home", stdio},
		{`"_meta":{"threadId":7,"vscode.conversationId":"v"}`, "chat:v true", stdio},
		{`"_meta":{"openai/session":"o"}`, "chat:o true", nil},
		{`"_meta":{}`, `stdio:p1 true  "`, append(stdio, "X-Forwarded-For", "192.0.2.1")},
		{`"_meta":null`, `"text":" true `, nil},
		{`"_meta":{"toolgate/idempotency-key":7}`, `"code":-32602`, nil},
	} {
		if got := f.text(callOf(`{"name":"get",`+c.params+`}`), c.headers...); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.params, got, c.want)
		}
	}
}

func TestAnAnswerThatComesWhileItsClientIsAwayIsLost(t *testing.T) {
	f, away := newFake(t), make(chan struct{})
	f.call = func(ctx context.Context, r gateway.Request) (gateway.Answer, error) {
		go r.Ask(ctx, "elicitation/create", jsontext.Value(`{"message":"Sure?"}`)) //nolint:errcheck // the tool does not wait
		<-away
		return gateway.Answer{ID: "c_1", Status: errors.Succeeded, Result: "1"}, nil
	}
	meta := `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	got := f.text(callOf(`{"name":"get","_meta":`+meta+`}`),
		"Mcp-Protocol-Version", mcpwire.Modern, "Mcp-Method", "tools/call", "Mcp-Name", "get")
	if !strings.Contains(got, "input_required") {
		t.Fatalf("want a question, got %s", got)
	}
	close(away)
	select {
	case <-f.lost:
	case <-time.After(time.Minute):
		t.Error("the answer counts as delivered")
	}
}

func TestOnlyItsOwnSessionCancelsACall(t *testing.T) {
	f := newFake(t)
	calls := make(chan context.Context)
	f.call = func(ctx context.Context, _ gateway.Request) (gateway.Answer, error) {
		calls <- ctx
		<-ctx.Done()
		return gateway.Answer{}, ctx.Err()
	}
	session := f.session("")
	var caller sync.WaitGroup
	caller.Go(func() { f.text(callOf(`{"name":"get"}`), mcpwire.SessionHeader, session) })
	ctx := <-calls
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	f.text(cancel, mcpwire.SessionHeader, f.session(""))
	f.text(cancel, mcpwire.SessionHeader, session, "Authorization", "Bearer other")
	if ctx.Err() != nil {
		t.Fatal("another client cancelled the call")
	}
	f.text(cancel, mcpwire.SessionHeader, session)
	<-ctx.Done()
	caller.Wait()
}

func TestBadRequests(t *testing.T) {
	f := newFake(t)
	f.call = func(context.Context, gateway.Request) (gateway.Answer, error) {
		return gateway.Answer{}, errors.ErrUnavailable
	}
	modern := callOf(`{"name":"get","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}`)
	headers := func(version, name string) []string {
		return []string{mcpwire.VersionHeader, version, mcpwire.MethodHeader, "tools/call", mcpwire.NameHeader, name}
	}
	for _, c := range []struct {
		body    string
		headers []string
		status  int
		want    string
	}{
		{modern, []string{"Authorization", ""}, 401, "token"},
		{modern, []string{"Content-Type", "text/plain"}, 415, "application/json"},
		{modern, headers(mcpwire.Modern, "typed"), 400, "-32020"},
		{strings.ReplaceAll(modern, "2026", "2099"), headers("2099-07-28", "get"), 400, "-32022"},
		{modern, headers(mcpwire.Modern, "get"), 200, "RETRY"},
		{`{"jsonrpc":"2.0","id":1,"method":"tasks/list"}`, nil, 200, "-32601"},
		{`{"jsonrpc":`, nil, 400, "-32700"},
		{strings.Repeat("[", 100_000), nil, 400, "-32700"},
		{callOf(`"` + strings.Repeat("x", gateway.MaxRequest) + `"`), nil, 413, "4 MiB"},
		{`[{"jsonrpc":"2.0","id":"a","method":"ping"},` + callOf(`{"name":"get"}`) + `]`, nil, 200, `[{"jsonrpc":"2.0","id":"a","result":{}},{"jsonrpc":"2.0","id":1,"result"`},
	} {
		if response, text := f.post(c.body, c.headers...); response.StatusCode != c.status || !strings.Contains(text, c.want) { //nolint:bodyclose // post closes it
			t.Errorf("%.80s: got %d %s, want %d %s", c.body, response.StatusCode, text, c.status, c.want)
		}
	}
}

func TestOneOddToolSpoilsNoList(t *testing.T) {
	f := newFake(t)
	f.offer(
		`{"name":"a","title":"A","icons":null,"annotations":{"readOnlyHint":true,"destructiveHint":false,"openWorldHint":false},"outputSchema":{"type":"array"}}`,
		`{"name":"b","inputSchema":{"oneOf":[{"properties":{"x":{"type":"string"}}},{"properties":{"y":{}}}]},"outputSchema":{"type":"object","$ref":"#/nowhere"}}`,
	)
	text := f.text(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	for _, part := range []string{"outputSchema", "oneOf", "null", "destructiveHint", `"readOnlyHint":true`} {
		if strings.Contains(text, part) {
			t.Errorf("%s is in %s", part, text)
		}
	}
	for _, part := range []string{`"title":"A"`, `"openWorldHint":false`, `"x":{"type":"string"}`, `"repeat_of"`} {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %s", part, text)
		}
	}
}

func TestEveryRevisionListsPagesAndHearsOfChanges(t *testing.T) {
	for _, version := range mcp.SupportedProtocolVersions() {
		f := newFake(t)
		changed := make(chan struct{}, 100)
		session := f.connect("agent", version, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
		if got := session.InitializeResult().ProtocolVersion; got != version {
			t.Fatalf("asked for %s, got %s", version, got)
		}
		for i := 0; len(changed) == 0; i++ { // The client subscribes in the background.
			f.offer(fmt.Sprintf(`{"name":"t%d"}`, i))
			time.Sleep(5 * time.Millisecond)
		}
		entries := []string{`{"name":"get"}`}
		for len(entries) < 1700 {
			entries = append(entries, fmt.Sprintf(`{"name":"t%d"}`, len(entries)))
		}
		f.offer(entries...)
		for session, want := range map[*mcp.ClientSession]int{session: 1700, f.connect("narrow", version, nil): 1} {
			names := map[string]bool{}
			for tool, err := range session.Tools(t.Context(), nil) {
				if err != nil || names[tool.Name] {
					t.Fatalf("%s: %v after %d tools", version, err, len(names))
				}
				names[tool.Name] = true
			}
			if len(names) != want {
				t.Errorf("%s: got %d tools, want %d", version, len(names), want)
			}
		}
	}
}

// BenchmarkCall is the endpoint's own work for a call, beside that of a stateless server on the SDK.
func BenchmarkCall(b *testing.B) {
	f := newFake(b)
	f.call = func(context.Context, gateway.Request) (gateway.Answer, error) {
		return gateway.Answer{Status: errors.Succeeded, Result: `{"receipt":"r1"}`}, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, nil)
	server.AddTool(&mcp.Tool{Name: "get", InputSchema: jsontext.Value(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: `{"receipt":"r1"}`}}}, nil
	})
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	for name, handler := range map[string]http.Handler{"toolgate": New(f, nil, f, "test"), "sdk": sdk} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r, w := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(callOf(`{"name":"get","arguments":{"n":1}}`))), httptest.NewRecorder()
				r.Header = mcpwire.Header(mcpwire.Legacy, "", "", "")
				r.Header.Set("Authorization", "Bearer agent")
				if handler.ServeHTTP(w, r); !strings.Contains(w.Body.String(), "r1") {
					b.Fatal(w.Body)
				}
			}
		})
	}
}

func TestAPanicFailsOneCall(t *testing.T) {
	f := newFake(t)
	f.call = func(_ context.Context, r gateway.Request) (gateway.Answer, error) {
		if r.Tool == "typed" {
			panic("a bug")
		}
		return gateway.Answer{Status: errors.Succeeded, Result: `"fine"`}, nil
	}
	bad, good := callOf(`{"name":"typed"}`), callOf(`{"name":"get"}`)
	if got := f.text(bad); !strings.Contains(got, `"code":-32603`) || strings.Contains(got, "a bug") {
		t.Errorf("alone: %s", got)
	}
	if got := f.text("[" + bad + "," + good + "]"); !strings.Contains(got, `"code":-32603`) || !strings.Contains(got, "fine") {
		t.Errorf("in a batch: %s", got)
	}
}

func TestAppOnlyToolsAreListedOnlyForClientsWithApps(t *testing.T) {
	f := newFake(t)
	f.offer(`{"name":"draw","_meta":{"ui":{"visibility":["model","app"]}}}`, `{"name":"poll","_meta":{"ui":{"visibility":["app"]}}}`)
	apps := &mcp.ClientCapabilities{Extensions: map[string]any{"io.modelcontextprotocol/ui": map[string]any{}}}
	for want, capabilities := range map[int]*mcp.ClientCapabilities{1: {}, 2: apps} {
		list, err := f.connect("agent", mcpwire.Legacy, &mcp.ClientOptions{Capabilities: capabilities}).ListTools(t.Context(), nil)
		if err != nil || len(list.Tools) != want || list.Tools[0].Meta["ui"] == nil {
			t.Errorf("got %+v, %v; want %d tools", list, err, want)
		}
	}
}

func TestAURLElicitationGetsAnIDForALegacyClient(t *testing.T) {
	for params, gains := range map[string]bool{`{"mode":"url"}`: true, `{"mode":"url","elicitationId":"e"}`: false, `{"mode":"form"}`: false} {
		got := mcpwire.Question{Method: "elicitation/create", Params: jsontext.Value(params)}.WithElicitationID()
		if gains != (string(got) != params) || gains && objectOr(got)["elicitationId"].Kind() != '"' {
			t.Errorf("%s became %s", params, got)
		}
	}
}

func TestArgumentsAreListedUnderSafeNames(t *testing.T) {
	f := newFake(t)
	f.offer(`{"name":"find","inputSchema":{"type":"object","properties":{"$top":{"type":"integer"},"q":{}},"required":["$top"]}}`)
	got := f.text(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	if strings.Contains(got, `"$top"`) || !strings.Contains(got, `top":{"type":"integer"`) || !strings.Contains(got, `"q":`) {
		t.Errorf("got %s", got)
	}
}

func TestAServersCallToVisitAURLPassesAsItIs(t *testing.T) {
	const refusal = `{"code":-32042,"message":"Sign in","data":{"elicitations":[{"mode":"url","url":"https://id.example.com/?s=1"}]}}`
	f := newFake(t)
	f.call = func(context.Context, gateway.Request) (gateway.Answer, error) {
		return gateway.Answer{Status: errors.Failed, Code: errors.InputRequired, Result: `{"jsonrpc":"2.0","error":` + refusal + `}`}, nil
	}
	if got := mcpwire.Decode[mcpwire.Message]([]byte(f.text(callOf(`{"name":"get"}`)))); string(got.Error) != refusal || string(got.ID) != "1" {
		t.Errorf("got %+v", got)
	}
}

func TestAnOutageNeverSaysThatNothingWasChanged(t *testing.T) {
	f := newFake(t)
	f.call = func(context.Context, gateway.Request) (gateway.Answer, error) {
		return gateway.Answer{}, errors.ErrUnavailable
	}
	if got := f.text(callOf(`{"name":"get"}`)); !strings.Contains(got, "an earlier try may have gone through") {
		t.Errorf("got %s", got)
	}
}
