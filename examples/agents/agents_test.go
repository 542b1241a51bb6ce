package agents

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const shop = `
tools:
  get_order: {effect: read, http: {url: "<up>/get_order"}}
  refund: {http: {url: "<up>/refund"}}
  ship: {approval: "true", http: {url: "<up>/ship"}}
`

// model writes a provider's replies.
type model struct {
	says     func(text string, cutOff bool) e2e.Step
	calls    func(tool, arguments string, cutOff bool) e2e.Step
	overflow string
}

func choose(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func reply(format string, args ...any) e2e.Step { return e2e.Reply(200, fmt.Sprintf(format, args...)) }

var openAI = model{
	says: func(text string, cutOff bool) e2e.Step {
		return reply(`{"choices":[{"finish_reason":%q,"message":{"role":"assistant","content":%q}}]}`, choose(cutOff, "length", "stop"), text)
	},
	calls: func(tool, arguments string, cutOff bool) e2e.Step {
		return reply(`{"choices":[{"finish_reason":%q,"message":{"role":"assistant","content":null,"tool_calls":[
			{"id":"call_0","type":"function","function":{"name":%q,"arguments":%q}}]}}]}`, choose(cutOff, "length", "tool_calls"), tool, arguments)
	},
	overflow: `{"error":{"message":"This model's maximum context length is 4000 tokens. However, your messages resulted in 9000 tokens.","code":"context_length_exceeded"}}`,
}

var anthropic = model{
	says: func(text string, cutOff bool) e2e.Step {
		return reply(`{"role":"assistant","stop_reason":%q,"content":[{"type":"text","text":%q}]}`, choose(cutOff, "max_tokens", "end_turn"), text)
	},
	calls: func(tool, arguments string, cutOff bool) e2e.Step {
		return reply(`{"role":"assistant","stop_reason":%q,"content":[{"type":"tool_use","id":"call_0","name":%q,"input":%s}]}`,
			choose(cutOff, "max_tokens", "tool_use"), tool, arguments)
	},
	overflow: `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9000 tokens > 4000 maximum"}}`,
}

func TestLoops(t *testing.T) {
	const tsx = "typescript/node_modules/.bin/tsx"
	for name, loop := range map[string]struct {
		model
		command func(*testing.T) []string
	}{
		"typescript-openai":    {openAI, func(t *testing.T) []string { return []string{e2e.Program(t, tsx), "typescript/openai.ts"} }},
		"typescript-anthropic": {anthropic, func(t *testing.T) []string { return []string{e2e.Program(t, tsx), "typescript/anthropic.ts"} }},
		"python":               {anthropic, func(t *testing.T) []string { return []string{e2e.Program(t, "python3"), "python/agent.py"} }},
		"go":                   {openAI, buildGo},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := agent{e2e.Start(t, shop), loop.model, loop.command(t)}
			a.finishesThroughEveryFailure(t)
			a.waitsForApproval(t)
			a.stopsOnALostReply(t)
		})
	}
}

func TestTypeScriptFitsTheSDKsTypes(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command(e2e.Program(t, "typescript/node_modules/.bin/tsc"), "-p", "typescript").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func buildGo(t *testing.T) []string {
	path := filepath.Join(t.TempDir(), "agent")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return []string{path}
}

type agent struct {
	*e2e.Gateway
	model
	command []string
}

// run runs the loop against a model on a route of the scripted upstream.
func (a agent) run(t *testing.T, route string, script ...e2e.Step) (string, error) {
	a.Up.On(route, script...)
	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.command[0], append(a.command[1:], "Refund order 7.")...)
	cmd.Env = append(e2e.Environ(a.Dir), "TOOLGATE_URL="+a.URL, "TOOLGATE_TOKEN="+e2e.AgentToken, "MODEL=scripted",
		"OPENAI_BASE_URL="+a.Up.URL+"/"+route, "OPENAI_API_KEY=none", "ANTHROPIC_BASE_URL="+a.Up.URL+"/"+route, "ANTHROPIC_API_KEY=none")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (a agent) finishesThroughEveryFailure(t *testing.T) {
	long := strings.Repeat("line item; ", 2000)
	a.Up.On("get_order", e2e.Reply(200, `{"items":"`+long+`"}`))
	output, err := a.run(t, "model",
		e2e.Reply(429, `{"error":{"type":"rate_limit_error","message":"Slow down."}}`, "Retry-After", "1"),
		a.calls("get_order", `{"id":7}`, false),
		e2e.Reply(400, a.overflow),
		a.calls("refund", `{"amount":12}`, true),
		a.calls("refund", `{"amount":1250}`, false),
		a.says("The refund", true),
		a.says("is done.", false),
	)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	e2e.Contains(t, output, "The refund", "is done.")
	e2e.Contains(t, a.Up.Effects("refund", 1)[0].Text, "1250")
	asked := a.Up.Effects("model", 7)
	e2e.Contains(t, asked[2].Text, long)
	e2e.Contains(t, asked[6].Text, "Refund order 7.", "removed to make room", "dropped before they ran", "refund-1", "The refund")
	if strings.Contains(asked[3].Text, long) {
		t.Fatal("the transcript was not compacted")
	}
}

func (a agent) waitsForApproval(t *testing.T) {
	ended := make(chan error)
	go func() {
		_, err := a.run(t, "patient", a.calls("ship", `{}`, false), a.says("Shipped.", false))
		ended <- err
	}()
	e2e.Eventually(t, "a call to approve", func() bool {
		calls := e2e.Must(a.Operator.ListCalls(t.Context(), &v1.ListCallsRequest{Tool: "ship"}))(t).Calls
		return len(calls) > 0 && e2e.Must(a.Operator.ApproveCall(t.Context(), &v1.ApproveCallRequest{Id: calls[0].Id}))(t) != nil
	})
	e2e.Check(t, <-ended)
	e2e.Contains(t, a.Up.Effects("patient", 2)[1].Text, "ship-1")
	a.Up.Effects("ship", 1)
}

func (a agent) stopsOnALostReply(t *testing.T) {
	a.Up.On("refund", e2e.Drop)
	output, err := a.run(t, "stubborn", a.calls("refund", `{"amount":5}`, false))
	if err == nil {
		t.Fatalf("it ended well:\n%s", output)
	}
	e2e.Contains(t, output, "refund", "unknown")
	a.Up.Effects("refund", 2)
	a.Up.Effects("stubborn", 1)
}
