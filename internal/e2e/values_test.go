package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/procfs"

	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const toolsForValues = `tools:
  open: {http: {url: "<up>/open"}}
  ruled: {deny: "size(args.a) > 10", http: {url: "<up>/ruled"}}
  strings:
    input_schema: {type: object, properties: {a: {anyOf: [{type: array, items: {type: string}}, {type: "null"}]}}}
    http: {url: "<up>/strings"}
`

// listOf returns a list of as many items as fit in a request, and in the limit on values.
func listOf(item string, valuesInItem int) string {
	return "[" + strings.Repeat(item+",", min(999_000/valuesInItem, 4_000_000/(len(item)+1))) + item + "]"
}

func objectOf(members int) string {
	var text strings.Builder
	for i := range members {
		fmt.Fprintf(&text, `"%x":0,`, i)
	}
	return "{" + text.String() + `"":0}`
}

// denseRequest is small beside the memory that it could take. Its answer must hold want.
type denseRequest struct {
	name, want string
	send       func(g *Gateway) string
}

func denseRequests() []denseRequest {
	post := func(path, format, filling string) func(*Gateway) string {
		return func(g *Gateway) string {
			return g.HTTP(AgentToken, "POST", path, fmt.Sprintf(format, filling),
				"Content-Type", "application/json", "Accept", "application/json, text/event-stream").Body
		}
	}
	zeros, lists, objects, records := listOf("0", 1), listOf("[]", 1), listOf("{}", 1), listOf(`{"a":0}`, 2)
	const turn = `{"format":"anthropic","message":{"role":"assistant","content":[` +
		`{"type":"tool_use","id":"t","name":"strings","input":{"a":%s}}]}}`
	const definition = `{"output_schema":{"type":"array","items":{"type":"string"}},"twins":"allow"}`
	return []denseRequest{
		{"valid", "succeeded", post("/v1/calls", `{"tool":"open","arguments":{"a":%s}}`, zeros)},
		{"records", "must be a string", post("/v1/calls", `{"tool":"strings","arguments":{"a":%s}}`, records)},
		{"a rule", "not_allowed", post("/v1/calls", `{"tool":"ruled","arguments":{"a":%s}}`, records)},
		{"batch", "must be a string", post("/v1/calls:batch", `{"calls":[{"tool":"strings","arguments":{"a":%s}}]}`, lists)},
		{"batch of nothing", "more than 100000 items", post("/v1/calls:batch", `{"calls":%s}`, objects)},
		{"credentials", "more than 100000 items", post("/v1/calls", `{"tool":"open","credentials":%s}`, objectOf(400_000))},
		{"turn", "must be a string", post("/v1/turns:execute", turn, objects)},
		{"transcript", "action", post("/v1/turns:recover", `{"format":"anthropic","messages":[{"role":"user","content":%s}]}`,
			listOf("{}", 2))},
		{"MCP", "must be a string", post("/mcp",
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"strings","arguments":{"a":%s}}}`, zeros)},
		{"MCP's batch", "1 to 128 messages", post("/mcp", "%s", zeros)},
		{"MCP's _meta", "10000 values", post("/mcp",
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"_meta":{"a":%s}}}`, records)},
		{"gRPC", "must be a string", func(g *Gateway) string {
			return fmt.Sprint(g.OverGRPC(AgentToken).Call(g.t.Context(), "strings", `{"a":`+objects+`}`))
		}},
		{"gRPC's lists", "more than 100000 items", func(g *Gateway) string {
			request := &v1.RecoverTurnRequest{Format: "openai", Messages: make([]string, 4_000_000)}
			return fmt.Sprint(g.OverGRPC(AgentToken).RecoverTurn(g.t.Context(), request))
		}},
		{"begin and finish", "does not fit", func(g *Gateway) string {
			begin := &v1.BeginCallRequest{Tool: "f", Arguments: `{"a":` + lists + `}`, Lease: rand.Text(), Definition: definition}
			begun := Must(g.Agent.BeginCall(g.t.Context(), begin))(g.t).Call
			finish := &v1.FinishCallRequest{Id: begun.Id, Lease: begin.Lease, Attempt: new(int32(1)), Result: zeros}
			return Must(g.Agent.FinishCall(g.t.Context(), finish))(g.t).Call.Warning
		}},
	}
}

func TestJSONOfManyValuesTakesBoundedMemoryAtEveryDoor(t *testing.T) {
	g := Start(t, toolsForValues)
	var requests sync.WaitGroup
	for _, r := range denseRequests() {
		requests.Go(func() {
			if answer := r.send(g); !strings.Contains(answer, r.want) {
				t.Errorf("%s: got %.300s, want %q", r.name, answer, r.want)
			}
		})
	}
	requests.Wait()
	if peak := peakMemory(t, g); peak > 1<<30 {
		t.Errorf("the gateway took %d MB", peak>>20)
	}
}

func peakMemory(t *testing.T, g *Gateway) uint64 {
	process, err := procfs.NewProc(g.PID())
	if err != nil {
		t.Skip("there is no /proc")
	}
	return Must(process.NewStatus())(t).VmHWM
}
