package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/toolgate/toolgate/gateway"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// overMCP calls a tool at /mcp, under a key unless that is empty.
func (g *Gateway) overMCP(token, tool, arguments, key string) Response {
	meta := "{}"
	if key != "" {
		meta = fmt.Sprintf(`{"toolgate/idempotency-key":%q}`, key)
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":%s}}`, tool, arguments, meta)
	return g.HTTP(token, "POST", "/mcp", body, "Content-Type", "application/json", "Accept", "application/json")
}

func TestEveryDoorSharesKeysAndNeedsAToken(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	const body = `{"tool":"refund","arguments":` + amount + `}`
	g.HTTP("", "POST", "/v1/calls", body).Is(t, 401)
	g.overMCP("", "refund", amount, "").Is(t, 401)
	failsWith(g.OverGRPC("").Call(t.Context(), "refund", amount))(t, codes.Unauthenticated)

	gate, rpc := make(Gate), g.OverGRPC(AgentToken)
	g.Up.On("refunds", gate.Then(OK))
	doors := []func() string{
		func() string {
			return g.HTTP(AgentToken, "POST", "/v1/calls", body, "Idempotency-Key", "return-1", "Connection", "keep-alive").Body
		},
		func() string { return g.overMCP(AgentToken, "refund", amount, "return-1").Body },
		func() string { return fmt.Sprint(rpc.Call(t.Context(), "refund", amount, key)) },
	}
	var callers sync.WaitGroup
	for n := range 100 {
		callers.Go(func() {
			if got := doors[n%len(doors)](); !strings.Contains(got, "refunds-1") {
				t.Errorf("caller %d got %s", n, got)
			}
		})
	}
	g.Up.Await("refunds", 1)
	close(gate)
	callers.Wait()
	if sent := g.Up.Effects("refunds", 1)[0].Header; sent.Get("Authorization")+sent.Get("Idempotency-Key") != "" {
		t.Errorf("the caller's headers reached the upstream: %v", sent)
	}
}

func TestAnMCPClientThatReadsOneBlockGetsTheWholeVerdict(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	g.Up.On("refunds", OK, OK, Drop)
	for n, arguments := range []string{`{"amount":1}`, `{"amount":2}`} { // under one JSON-RPC id
		g.overMCP(AgentToken, "refund", arguments, "").Is(t, 200, fmt.Sprint("refunds-", n+1))
	}
	_, text, _ := strings.Cut(g.overMCP(AgentToken, "refund", amount, "").Is(t, 200, `"isError":true`).Body, `"content":[{"type":"text","text":"STOP: `)
	first, _, _ := strings.Cut(text, `"}`)
	Contains(t, first, "refund may have", "Do not call it again")
}

func TestATokensLargeRequestsShareOneLimit(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	padding := strings.Repeat(" ", 2*gateway.SmallRequest)
	large := `{"id":"o_1"` + padding + `}`
	overREST := func() Response {
		return g.HTTP(AgentToken, "POST", "/v1/calls", `{"tool":"get_order","arguments":`+large+`}`)
	}
	var uploads []net.Conn
	// Each takes its room and never ends. The probes could crowd one out, so more are added until they fail.
	for len(uploads) < gateway.MaxReserved/2/gateway.MaxRequest || overREST().Status != 503 {
		if len(uploads) == 2*gateway.MaxReserved/gateway.MaxRequest {
			t.Fatal("nothing is refused")
		}
		conn := Must(net.Dial("tcp", strings.TrimPrefix(g.URL, "http://")))(t)
		fmt.Fprintf(conn, "POST /v1/calls HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", AgentToken, gateway.MaxRequest, padding)
		uploads = append(uploads, conn)
	}
	g.overMCP(AgentToken, "get_order", large, "").Is(t, 503, "large requests")
	failsWith(g.OverGRPC(AgentToken).Call(t.Context(), "get_order", large))(t, codes.Unavailable)
	Call(t, g.Agent, done, "refund", amount)
	for _, conn := range uploads {
		Check(t, conn.Close())
	}
	Eventually(t, "room", func() bool { return overREST().Status == 200 })
}

func TestAnUpstreamsOwnWordsReachTheModel(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	for _, body := range []string{
		`{"errors":[{"code":"E4711","message":"The order is closed"}]}`,
		`{"code":"E4711","message":"The order is closed"}`,
		`{"code":"E4711","detail":"The order is closed"}`,
		`E4711: The order is closed`,
	} {
		g.Up.On("refunds", Reply(400, body))
		Contains(t, Must(g.Agent.Call(t.Context(), "refund", amount))(t).Message, "REPLAN", "E4711", "The order is closed")
	}
}

func TestAToolsOwnReportsOpenNoBreaker(t *testing.T) {
	t.Parallel()
	g := Start(t, `tools: {build: {breaker: {failures: 2}, command: {argv: [sh, -c, "echo the colour must be teal; exit 1"]}}}`)
	for n := range 5 {
		Contains(t, Outcome(Must(g.Agent.Call(t.Context(), "build", fmt.Sprintf(`{"n":%d}`, n)))(t)), "failed possible replan")
	}
}

func TestACredentialInAURLIsShownNowhere(t *testing.T) {
	t.Parallel()
	const secret = "a-credential-in-the-query"
	closed := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	g := Start(t, fmt.Sprintf(`tools: {refund: {http: {url: "http://%s/refunds?api_key=%s"}}}`, closed.Addr(), secret))
	Check(t, closed.Close())
	seen := Call(t, g.Agent, "failed none retry unreachable", "refund", amount).String()
	seen += Call(t, g.Other, "refused none replan unknown_tool", "refund", amount).String()
	seen += g.HTTP(AuditorToken, "POST", "/v1/calls", refund).Is(t, 403).Body
	seen += g.HTTP(AgentToken, "POST", "/v1/calls:preview", refund).Is(t, 200).Body
	for _, path := range []string{"/metrics", "/v1/ledger", "/v1/calls", "/v1/status", "/v1/tools/refund"} {
		seen += g.HTTP(AuditorToken, "GET", path, "").Is(t, 200).Body
	}
	seen += g.Log()
	for _, file := range []string{"toolgate.db", "toolgate.db-redo"} {
		seen += string(Must(os.ReadFile(filepath.Join(g.Data, file)))(t))
	}
	for _, hidden := range []string{secret, AgentToken, OtherToken, AuditorToken} {
		if at := strings.Index(seen, hidden); at >= 0 {
			t.Errorf("a secret follows %q", seen[max(0, at-200):at])
		}
	}
}

func TestAnErrorQuotesNoPartOfASecretInItsRequest(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	const secret = AuditorToken
	overGRPC := g.OverGRPC(AgentToken)
	var echoes []string
	for padding := 0; padding < 200; padding += 7 { // every cut falls inside the secret for some
		text := strings.Repeat("x", padding) + secret
		_, err := overGRPC.RecoverTurn(t.Context(), &v1.RecoverTurnRequest{Format: text})
		echoes = append(echoes, err.Error(),
			g.HTTP(AgentToken, "POST", "/v1/calls", `{"tool":`+text+`}`).Is(t, 400).Body,
			g.HTTP(AgentToken, "POST", "/v1/calls:batch", `{"`+text+`":1}`).Is(t, 400).Body,
			g.HTTP(AgentToken, "GET", "/v1/calls?"+text+"=1", "").Is(t, 400).Body,
			g.HTTP(AgentToken, "GET", "/v1/"+text, "").Is(t, 404).Body,
			g.HTTP(AgentToken, "GET", "/v1/calls", "", "Origin", text).Is(t, 403).Body,
			g.HTTP(AgentToken, "POST", "/mcp?server="+text, "").Is(t, 404).Body,
			g.HTTP(AgentToken, "POST", "/mcp", `{"params":{"`+text+`":}}`, "Content-Type", "application/json").Is(t, 400).Body)
	}
	Lacks(t, strings.Join(echoes, "\n"), secret[:6], secret[len(secret)-6:])
}
