package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

var callID = regexp.MustCompile(`c_[0-9a-z]{24}`)

func handleOf(id string) string { return `{"handle":"` + id + `"}` }

func TestAnApprovalComesBackToTheAgent(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {approval: "true", repeat_window: 0s, http: {url: "<up>/refund"}}}`)
	effects := 0
	for name, r := range map[string]route{"stdio": bridge(t, g), "HTTP": overHTTP(g, "?user=ann")} {
		session := connect(t, r, mcpwire.Legacy, nil)
		for _, c := range []struct {
			decision string
			reply    e2e.Step
			says     string
		}{
			{"approve", e2e.OK, "receipt"},
			{"approve", e2e.Reply(422, `{"message":"The card has expired."}`), "card has expired"},
			{"deny", nil, "Offer a voucher"},
		} {
			arguments := fmt.Sprintf(`{"order":"%s %s"}`, name, c.says)
			waiting := say(t, session, "refund", arguments)
			e2e.Contains(t, waiting, "WAIT", "call it again with the same arguments", "read_result")
			id := callID.FindString(waiting)
			e2e.Contains(t, say(t, session, "refund", arguments), "WAIT", id)
			e2e.Contains(t, say(t, session, "read_result", handleOf(id)), "WAIT")

			if c.reply != nil {
				g.Up.On("refund", c.reply)
				effects++
			}
			g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+id+":"+c.decision, `{"reason":"Offer a voucher."}`).Is(t, 200)
			e2e.Contains(t, say(t, session, "refund", arguments), c.says)
			e2e.Contains(t, say(t, session, "read_result", handleOf(id)), c.says)
			g.Up.Effects("refund", effects)
		}
	}
}

func TestUsersOfOneTokenAreKeptApartOverHTTP(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {http: {url: "<up>/refund"}}}`)
	ann := connect(t, overHTTP(g, "?user=ann"), mcpwire.Modern, nil)
	e2e.Contains(t, say(t, ann, "refund", `{}`), "refund-1")
	duplicate := say(t, ann, "refund", `{}`)
	e2e.Contains(t, duplicate, "REPLAN", "refund-1")
	id := callID.FindString(duplicate)

	for i, query := range []string{"?user=bob", ""} {
		stranger := connect(t, overHTTP(g, query), mcpwire.Modern, nil)
		e2e.Contains(t, say(t, stranger, "refund", `{}`), fmt.Sprintf("refund-%d", i+2))
		e2e.Contains(t, say(t, stranger, "read_result", handleOf(id)), "no result has that handle")
		g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+id+query, "").Is(t, 404)
		e2e.Lacks(t, g.HTTP(e2e.AgentToken, "GET", "/v1/calls"+query, "").Is(t, 200).Body, "refund-1")
	}
	byMeta := &mcp.CallToolParams{Name: "refund", Meta: mcp.Meta{"toolgate/user": "ann"}}
	shared := connect(t, overHTTP(g, ""), mcpwire.Legacy, nil)
	e2e.Contains(t, textOf(e2e.Must(shared.CallTool(t.Context(), byMeta))(t)), "REPLAN", "refund-1")
	g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+id, "", "Toolgate-User", "ann").Is(t, 200, "refund-1")
	g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+id+"?user=bob", "", "Toolgate-User", "ann").Is(t, 400)
}

func TestOnlyItsOwnUserAnswersAQuestion(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "mcp_servers:\n"+toy(t, "toy", mcpwire.Legacy))
	confirm := func(user, members string) string {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"confirm",` + members + `"_meta":{
			"io.modelcontextprotocol/protocolVersion":"` + mcpwire.Modern + `",
			"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}}}`
		return g.HTTP(e2e.AgentToken, "POST", "/mcp?user="+user, body,
			"Content-Type", "application/json", "Accept", "application/json, text/event-stream",
			mcpwire.VersionHeader, mcpwire.Modern, mcpwire.MethodHeader, "tools/call", mcpwire.NameHeader, "confirm",
		).Is(t, 200).Body
	}
	state := regexp.MustCompile(`"requestState":"[^"]+"`).FindString(confirm("ann", ""))
	answer := state + `,"inputResponses":{"question":{"action":"accept"}},`
	e2e.Contains(t, confirm("bob", answer), "has expired")
	g.Up.Effects("save", 0)
	e2e.Contains(t, confirm("ann", answer), "save-1")
}

func TestClosingStdinIsLeaving(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {repeat_window: 0s, http: {url: "<up>/refund"}}}`)
	gate := make(e2e.Gate)
	g.Up.On("refund", gate.Then(e2e.OK))
	cmd := bridge(t, g).command
	stdin, stdout := e2e.Must(cmd.StdinPipe())(t), e2e.Must(cmd.StdoutPipe())(t)
	e2e.Check(t, cmd.Start())
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":{"n":1}}}`)
	g.Up.Await("refund", 1)
	e2e.Check(t, stdin.Close())
	e2e.Eventually(t, "the gateway to know", func() bool {
		return callID.MatchString(g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?kind=abandoned", "").Is(t, 200).Body)
	})
	close(gate)
	e2e.Contains(t, string(e2e.Must(io.ReadAll(stdout))(t)), "refund-1")
	e2e.Check(t, cmd.Wait())

	next := connect(t, bridge(t, g), mcpwire.Legacy, nil)
	e2e.Contains(t, say(t, next, "refund", `{"n":1}`), "already ran", "refund-1")
	e2e.Contains(t, say(t, next, "refund", `{"n":2}`), "you may have missed", "refund-1")
	e2e.Contains(t, say(t, next, "refund", `{"n":2}`), "refund-2")
}

func TestAnAnswerThatCrossesTheClosingOfStdinIsLost(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {repeat_window: 0s, http: {url: "<up>/refund"}}}`)
	for n := 1; n <= 10; n++ { // The upstream answers at once, so the notice and the answer come in either order.
		request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call",
			"params":{"name":"refund","arguments":{},"_meta":{"toolgate/user":"u%d"}}}`, n)
		for _, says := range []string{"receipt", "already ran"} {
			cmd := bridge(t, g).command
			cmd.Stdin = strings.NewReader(strings.ReplaceAll(request, "\n", "") + "\n")
			e2e.Contains(t, string(e2e.Must(cmd.Output())(t)), says)
		}
		g.Up.Effects("refund", n)
	}
}

func TestAnAnswerThatCrossesATimeoutIsLost(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {repeat_window: 0s, http: {url: "<up>/refund"}}}`)
	cmd := bridge(t, g).command
	stdin, stdout := e2e.Must(cmd.StdinPipe())(t), bufio.NewReader(e2e.Must(cmd.StdoutPipe())(t))
	e2e.Check(t, cmd.Start())
	refund := func(id int) string {
		fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"refund"}}`+"\n", id)
		return e2e.Must(stdout.ReadString('\n'))(t)
	}
	cancel := func(id int, reason string) {
		const notice = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d,"reason":%q}}`
		fmt.Fprintf(stdin, notice+"\n", id, reason)
	}
	e2e.Contains(t, refund(1), "refund-1")
	cancel(1, "AbortError: the turn has ended")
	e2e.Contains(t, refund(2), "refund-2")
	cancel(2, "Request timed out")
	e2e.Contains(t, refund(3), "already ran", "refund-2")
	g.Up.Effects("refund", 2)
	e2e.Check(t, stdin.Close())
	e2e.Check(t, cmd.Wait())
}

func TestARefusedRenameLeavesTheOldToolInForce(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {http: {url: "<up>/refund"}}}`)
	g.Up.On("refund", e2e.Drop)
	session := connect(t, overHTTP(g, ""), mcpwire.Modern, nil)
	id := callID.FindString(say(t, session, "refund", `{}`))

	g.Configure(`tools: {give_back: {http: {url: "<up>/refund"}}}`)
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("was: refund")
	e2e.Contains(t, say(t, session, "refund", `{}`), "STOP", id)

	g.Configure(`tools: {give_back: {was: refund, http: {url: "<up>/refund"}}}`)
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("reloaded")
	e2e.Contains(t, say(t, session, "give_back", `{}`), "STOP", id)
	g.Up.Effects("refund", 1)
}
