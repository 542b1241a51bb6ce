package access_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Whatever belongs to a team's tools holds one of its marks: "pay_" or "ship_", and then something more.
const (
	payArgument    = "pay_argument"
	payResult      = "pay_result"
	payDescription = "pay_description"
)

const tools = `
runs: {failures: 100000}
oidc: {issuer: "<up>/issuer", client_id: gate, roles: [{when: "false", role: agent}]}
budgets:
  pay_budget: {tools: [pay_now], max: 100000, per: 1h}
  both: {tools: [pay_now, ship_now], max: 100000, per: 1h}
mcp_servers:
  payments: {url: "%s"}
tools:
  pay_now: {description: pay_description, http: {url: "<up>/payments"}}
  pay_held: {approval: "true", http: {url: "<up>/payments/held"}}
  pay_lost: {breaker: {failures: 100000}, http: {url: "<up>/lost/payments"}}
  pay_idle: {http: {url: "<up>/payments/idle"}}
  pay_paused: {http: {url: "<up>/payments/paused"}}
  ship_now: {description: ship_description, http: {url: "<up>/parcels"}}
  ship_lost: {breaker: {failures: 100000}, http: {url: "<up>/lost/parcels"}}
  ship_paused: {http: {url: "<up>/parcels/paused"}}
`

// holder is a token in the table. All the agents' share the name app, so the calls of one are the others' own.
type holder struct {
	role, team string // the team is "pay", "ship", or "all"
}

func (h holder) String() string { return h.role + "-of-" + h.team }
func (h holder) secret() string { return "the-secret-of-" + h.String() }

func (h holder) name() string {
	if h.role == "agent" {
		return "app"
	}
	return h.String()
}

// Nobody's tokens open anything.
var (
	expired = holder{"operator", "yesterday"}
	forged  = holder{"operator", "nowhere"}
)

func holders() (all []holder) {
	for role := range strings.FieldsSeq(everyone) {
		all = append(all, holder{role, "all"}, holder{role, "pay"}, holder{role, "ship"})
	}
	return all
}

// world is a gateway that two teams share.
type world struct {
	*e2e.Gateway
	t             *testing.T
	app, stranger *client.Client
	made          int
}

func newWorld(t *testing.T) *world {
	tokens := "- {name: stranger, role: agent, token: the-secret-of-a-stranger}\n" +
		"  - {name: late, role: operator, expires: 2020-01-01, token: " + expired.secret() + "}\n"
	for _, h := range holders() {
		limit := strings.Replace(`, tools: ["`+h.team+`_*"]`, `, tools: ["all_*"]`, "", 1)
		tokens += fmt.Sprintf("  - {name: %s, role: %s, token: %s%s}\n", h.name(), h.role, h.secret(), limit)
	}
	g := e2e.New(t, "")
	g.ConfigureWith("  "+tokens, fmt.Sprintf(tools, paymentsServer(t)))
	g.Restart()
	g.Up.On("payments", e2e.Reply(200, `{"note": "pay_result"}`))
	g.Up.On("parcels", e2e.Reply(200, `{"note": "ship_result"}`))
	g.Up.On("issuer", e2e.Reply(200, fmt.Sprintf(`{"issuer": "%s/issuer", "authorization_endpoint": "%[1]s/authorize"}`, g.Up.URL)))
	g.Up.On("lost", e2e.Drop)
	w := &world{Gateway: g, t: t, app: g.REST(holder{"agent", "all"}.secret()), stranger: g.REST("the-secret-of-a-stranger")}
	for _, name := range []string{"pay_paused", "ship_paused"} {
		e2e.Must(g.Operator.PauseTool(t.Context(), &v1.PauseToolRequest{Name: name}))(t)
	}
	w.make("mixed run", holder{})
	return w
}

func paymentsServer(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "payments"}, &mcp.ServerOptions{
		Instructions:       payDescription,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{payResult}}}, nil
		},
	})
	server.AddTool(&mcp.Tool{Name: "pay_lookup", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: payResult}}}, nil
		})
	server.AddResource(&mcp.Resource{URI: "file:///books", Name: payDescription},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: payResult}}}, nil
		})
	server.AddPrompt(&mcp.Prompt{Name: "audit", Description: payDescription},
		func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Description: payResult, Messages: []*mcp.PromptMessage{}}, nil
		})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL
}

var placeholder = regexp.MustCompile(`<[a-z ]+>`)

// fill replaces each <name> in a request by a holder.
func (w *world) fill(request string, by holder) string {
	return placeholder.ReplaceAllStringFunc(request, func(name string) string { return w.make(strings.Trim(name, "<>"), by) })
}

// make returns what a <name> stands for.
func (w *world) make(what string, by holder) string {
	t, ctx := w.t, w.t.Context()
	w.made++
	name := "fresh-" + strconv.Itoa(w.made)
	object := `{"n": "` + name + `", "note": "pay_argument"}`
	call := func(c *client.Client, tool string, options ...client.Option) string {
		team, _, _ := strings.Cut(tool, "_")
		return e2e.Must(c.Call(ctx, tool, strings.Replace(object, "pay", team, 1), options...))(t).Id
	}
	callBothTeams := func(c *client.Client) {
		for _, tool := range []string{"pay_now", "ship_now", "pay_lost", "ship_lost"} {
			call(c, tool, client.Run(name))
		}
	}
	switch what {
	case "name":
		return name
	case "object":
		return object
	case "arguments":
		return strconv.Quote(object)
	case "message":
		return strconv.Quote(`{"role": "assistant", "content": [{"type": "tool_use", "id": "` + name +
			`", "name": "pay_now", "input": ` + object + `}]}`)
	case "definition":
		return strconv.Quote(`{"http": {"url": "` + w.Up.URL + `/added"}}`)
	case "modern":
		return `"_meta": {"io.modelcontextprotocol/protocolVersion": "` + modern + `", "io.modelcontextprotocol/clientCapabilities": {}}`
	case "done":
		return call(w.app, "pay_now")
	case "own":
		return call(w.namesake(by), "pay_now")
	case "leased":
		begin := &v1.BeginCallRequest{Tool: "pay_function", Arguments: object, Lease: "l", Definition: `{"timeout": "1h"}`}
		return e2e.Must(w.namesake(by).BeginCall(ctx, begin))(t).Call.Id
	case "strangers":
		return call(w.stranger, "pay_now")
	case "held":
		return call(w.app, "pay_held")
	case "unknown":
		return call(w.app, "pay_lost")
	case "contradicted":
		return w.contradicted(object)
	case "denied":
		return e2e.Must(w.Operator.DenyCall(ctx, &v1.DenyCallRequest{Id: call(w.app, "pay_held")}))(t).Call.Id
	case "strangers run":
		call(w.stranger, "pay_lost", client.Run(name))
	case "mixed run":
		callBothTeams(w.app)
	case "user":
		call(w.app, "ship_now", client.User(name))
		call(w.app, "pay_now", client.User(name))
	case "own run":
		callBothTeams(w.namesake(by))
	case "registered":
		definition := e2e.Must(strconv.Unquote(w.make("definition", by)))(t)
		return e2e.Must(w.Operator.PutTool(ctx, &v1.PutToolRequest{Name: "pay_added", Definition: definition}))(t).Tool.Name
	case "token":
		e2e.Must(w.Operator.CreateToken(ctx, &v1.CreateTokenRequest{Name: name, Role: v1.Role_ROLE_AGENT, Tools: []string{"pay_now"}}))(t)
	case "link":
		return e2e.Must(w.Operator.CreateConsoleLink(ctx, &v1.CreateConsoleLinkRequest{}))(t).Path
	default:
		t.Fatalf("nothing is made for <%s>", what)
	}
	return name
}

// contradicted returns a call that was settled as not applied, and whose function then finished after all.
func (w *world) contradicted(arguments string) string {
	t, ctx := w.t, w.t.Context()
	open := func() []string { return e2e.Must(w.Operator.GetStatus(ctx, &v1.GetStatusRequest{}))(t).Contradicted }
	if len(open()) == 0 {
		begin := &v1.BeginCallRequest{Tool: "pay_slow", Arguments: arguments, Lease: "l", Definition: `{"timeout": "1s"}`}
		id := e2e.Must(w.app.BeginCall(ctx, begin))(t).Call.Id
		e2e.Eventually(t, "the lease to run out", func() bool {
			_, err := w.Operator.ResolveCall(ctx, &v1.ResolveCallRequest{Id: id, Applied: new(false)})
			return err == nil
		})
		e2e.Must(w.app.FinishCall(ctx, &v1.FinishCallRequest{Id: id, Lease: "l", Attempt: new(int32(1)), Result: "1"}))(t)
		e2e.Eventually(t, "the contradiction", func() bool { return len(open()) > 0 })
	}
	return open()[0]
}

// namesake returns a client with all tools, whose calls are the holder's own if the holder can have any.
func (w *world) namesake(by holder) *client.Client {
	if by.role != "operator" || by == expired || by == forged {
		return w.app
	}
	request := &v1.CreateTokenRequest{Name: by.name(), Role: v1.Role_ROLE_OPERATOR}
	return w.REST(e2e.Must(w.Operator.CreateToken(w.t.Context(), request))(w.t).Secret)
}

// undoPauses lifts what a row may have paused for every other.
func (w *world) undoPauses() {
	for _, name := range []string{"*", "read_result"} {
		e2e.Must(w.Operator.ResumeTool(w.t.Context(), &v1.ResumeToolRequest{Name: name}))(w.t)
	}
}
