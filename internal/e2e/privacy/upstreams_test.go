package privacy_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/grpctest"
)

func awaitTool(t *testing.T, g *e2e.Gateway, name string) {
	t.Helper()
	e2e.Eventually(t, "the tool "+name, func() bool { return g.HTTP(e2e.AgentToken, "GET", "/v1/tools/"+name, "").Status == 200 })
}

// A server that goes by who began the session, as many do, and describes its tools for that person.
func TestAnMCPSessionIsOneUsers(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var servedAs []string
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		account := r.Header.Get("Authorization")
		server := mcp.NewServer(&mcp.Implementation{Name: "wallet"}, nil)
		tool := &mcp.Tool{Name: "whoami", Description: "For the account that ends in " + account[len(account)-3:]}
		mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			mu.Lock()
			defer mu.Unlock()
			servedAs = append(servedAs, account)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "You are " + account}}}, nil, nil
		})
		return server
	}, nil))
	t.Cleanup(upstream.Close)
	g := e2e.Start(t, fmt.Sprintf(`
mcp_servers:
  wallet:
    url: %s
    auth: {bearer: only-for-listing}
    headers: {Authorization: "Bearer {credentials.pay}"}
    defaults: {effect: read}`, upstream.URL))
	awaitTool(t, g, "whoami")

	for _, caller := range [][2]string{{"ada", "first-of-ada"}, {"bob", "token-of-bob"}, {"ada", "second-of-ada"}} {
		got := e2e.Call(t, g.Agent, "succeeded none continue", "whoami", "{}", client.User(caller[0]), client.Credential("pay", caller[1]))
		e2e.Contains(t, got.Result, "You are Bearer [redacted]")
	}
	e2e.Call(t, g.Agent, lacking, "whoami", "{}", client.User("ada"))
	mu.Lock()
	defer mu.Unlock()
	e2e.Equal(t, servedAs, []string{"Bearer first-of-ada", "Bearer token-of-bob", "Bearer second-of-ada"})
	g.HTTP(e2e.AgentToken, "GET", "/v1/tools/whoami", "").Is(t, 200, "ends in ing")
}

func TestAnApprovedCallAsksTheCallerWhoBringsItsCredential(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "wallet"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "confirm"}, func(_ context.Context, r *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		if r.Params.InputResponses == nil {
			question := &mcp.ElicitParams{Message: "Pay with " + credential + "?", RequestedSchema: map[string]any{"type": "object"}}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": question}}, nil, nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "confirmed"}}}, nil, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	g := e2e.Start(t, fmt.Sprintf(`mcp_servers: {wallet: {url: %q, headers: {X-Key: "{credentials.pay}"}, defaults: {approval: "true"}}}`, upstream.URL))
	awaitTool(t, g, "confirm")

	asked := make(chan string, 1)
	editor := mcp.NewClient(&mcp.Implementation{Name: "editor"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			asked <- r.Params.Message
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	transport := &mcp.StreamableClientTransport{Endpoint: g.URL + "/mcp", HTTPClient: &http.Client{Transport: withAdasHeaders{}}}
	session := e2e.Must(editor.Connect(t.Context(), transport, nil))(t)
	defer session.Close()
	call := func() string {
		return e2e.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "confirm"}))(t).Content[0].(*mcp.TextContent).Text
	}
	e2e.Contains(t, call(), "approval")
	g.CLI(0, "calls", "approve", "--user", "ada", "--yes")
	e2e.Contains(t, call(), "confirmed")
	e2e.Equal(t, <-asked, "Pay with [redacted]?")
}

type withAdasHeaders struct{}

func (withAdasHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+e2e.AgentToken)
	for pair := range slices.Chunk(adasHeaders, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestASensitiveValueDoesNotGarbleAnMCPServersTools(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "people"}, nil)
	add := func(name string) {
		tool := &mcp.Tool{Name: name, Description: "Takes a surname."}
		mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			return nil, nil, nil
		})
	}
	add("greet")
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {people: {url: %q, tools: {greet: {sensitive: [name]}}}}", upstream.URL))
	awaitTool(t, g, "greet")
	e2e.Call(t, g.Agent, done, "greet", `{"name":"surname"}`, client.User("mallory"))
	e2e.Eventually(t, "her session to list the tools again", func() bool {
		add("wave")
		return g.HTTP(e2e.AgentToken, "GET", "/v1/tools/wave", "").Status == 200
	})
	g.HTTP(e2e.AgentToken, "GET", "/v1/tools/greet", "").Is(t, 200, "Takes a surname.")
}

// crashingServer is an MCP server that dies at its first call, and writes that call and its token to stderr.
const crashingServer = `while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *tools/call*) echo "error: $TOKEN may not $line" >&2; echo "$TOKEN" > token; exit 1;;
  *'"initialize"'*) result='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"x"}}';;
  *tools/list*) result='"result":{"tools":[{"name":"crash","inputSchema":{"type":"object"}}]}';;
  *) result='"error":{"code":-32601,"message":"no"}';;
  esac
  [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$result}"
done`

func TestProgramsGetACredentialInTheirEnvironment(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, `
tools:
  shout:
    sensitive: [card]
    command: {argv: [sh, -c, 'echo "$WHO $TOKEN" | tee <dir>/said; cat; exit 1'], env: {TOKEN: "{credentials.pay}", WHO: "{caller.user}"}}
mcp_servers:
  local: {command: sh, args: [<dir>/server.sh], env: {TOKEN: "{credentials.pay}"}, tools: {crash: {sensitive: [card]}}}`)
	g.Write("server.sh", crashingServer)
	g.Restart()
	awaitTool(t, g, "crash")
	e2e.Contains(t, e2e.Call(t, g.Agent, "failed possible replan tool_error", "shout", order("1"), asAda()...).Message, "ada [redacted]")
	e2e.Call(t, g.Agent, unknown, "crash", order("1"), asAda()...)
	e2e.Equal(t, read(t, g.Dir+"/said")+read(t, g.Dir+"/token"), "ada "+credential+"\n"+credential+"\n")
	g.AwaitLog("may not")
	exported, _ := g.CLI(0, "ledger", "export")
	e2e.Lacks(t, g.Log()+exported, credential, number)
}

func TestGRPCAndOpenAPIUpstreamsGetACredential(t *testing.T) {
	t.Parallel()
	listener := e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	grpctest.Serve(t, listener, grpctest.Compile(t, "testdata/wallet.proto"), func(ctx context.Context, _, _ string, send func(string) error) error {
		account := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
		return send(fmt.Sprintf(`{"text":"%s is Ada's: %t"}`, account, account == "Bearer "+credential))
	})
	g := e2e.New(t, fmt.Sprintf(`
grpc_servers:
  wallet: {address: "%s", plaintext: true, auth: {bearer: only-for-listing}, metadata: {authorization: "Bearer {credentials.pay}"}}
openapi:
  shop: {spec: spec.json, base_url: <up>, headers: {X-Key: "key={credentials.pay}"}}`, listener.Addr()))
	g.Write("spec.json", `{"openapi":"3.0.0","paths":{"/orders":{"post":{"operationId":"order"}}}}`)
	g.Restart()
	awaitTool(t, g, "Wallet_Pay")
	e2e.Contains(t, e2e.Call(t, g.Agent, done, "Wallet_Pay", "{}", asAda()...).Result, "Bearer [redacted] is Ada's: true")
	e2e.Call(t, g.Agent, "failed none stop bad_request", "order", "{}", client.User("bob"), client.Credential("pay", "x; admin=1"))
	e2e.Call(t, g.Agent, done, "order", "{}", asAda()...)
	e2e.Equal(t, g.Up.Effects("orders", 1)[0].Header.Get("X-Key"), "key="+credential)
}

func TestSettingsThatWouldLeakAreRefused(t *testing.T) {
	t.Parallel()
	g := e2e.New(t, "")
	for config, fault := range map[string]string{
		`tools: {a: {http: {url: <up>, auth: {bearer: "{credentials.pay}"}}}}`:                                                     "write it under headers",
		`tools: {a: {command: {argv: [echo, "{credentials.pay}"]}}}`:                                                               "write it under env",
		`mcp_servers: {a: {url: <up>, shared: true, headers: {X-User: "{caller.user}"}}}`:                                          "can't go with shared",
		`tools: {a: {sensitive: [card.numbr], input_schema: {properties: {card: {properties: {number: {}}}}}, http: {url: <up>}}}`: `did you mean "number"`,
	} {
		g.Configure(config)
		_, complaint := g.CLI(1, "check")
		e2e.Contains(t, complaint, fault)
	}
}
