package mcpapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// callTool is the sendFunc of tools/call.
func (h *Handler) callTool(ctx context.Context, x *exchange, pending *pendingRequest, input mcpwire.Input) outcome {
	name, tool := h.find(x.server, x.Name)
	if tool == nil {
		_, _ = h.relist(ctx, x.client, true) // If that fails, the tool is unknown, and the gateway says so.
		name, tool = h.find(x.server, x.Name)
	}
	listening, done := h.watchClient(ctx, x)
	defer done()
	request := h.requestOf(x, name, pending, input)
	request.Listening = listening
	if x.place != nil {
		request.AwaitSending = func(answer gateway.Answer) { x.place.awaitOthers(ctx, answer) }
	}
	if tool.isFronted() {
		request.Continuation = x.attempt(input).Continuation
	}
	person := h.personAt(x, pending, tool)
	if request.Key == "" && person.canApprove() { // It is the way back to the call, once that is approved.
		request.Key = "editor:" + rand.Text()
	}

	answer, err := h.gateway.Call(ctx, x.who, request)
	refusedUnsent := answer.Status == errors.Refused && answer.Code == errors.InvalidArguments
	if tool.isFronted() && refusedUnsent && h.schemaHasChanged(ctx, x, tool) {
		_, tool = h.find(x.server, x.Name)
		answer, err = h.gateway.Call(ctx, x.who, request)
	}
	for asked := 0; err == nil && asked < maxDecisions && person.decides(ctx, &answer); asked++ {
		request.Returns = answer.Code == errors.AwaitingApproval
		answer, err = h.gateway.Call(ctx, x.who, request)
	}
	if err != nil {
		return outcome{response: x.callFailed(err, tool)}
	}

	h.followAnswer(listening, x, &answer)
	if pending.suspended.Load() { // The tool did not wait for its question, and the client may never come back.
		h.gateway.LoseAnswer(context.WithoutCancel(ctx), x.who, answer.ID)
	}
	if name != x.Name { // The model knows the tool by the client's name for it.
		answer.Message = strings.Replace(answer.Message, name, x.Name, 1)
		answer.Warning = strings.Replace(answer.Warning, name, x.Name, 1)
	}
	person.addCommand(&answer)
	return x.outcomeOf(h.withTwinsQuestion(ctx, x, &answer), tool)
}

func (h *Handler) requestOf(x *exchange, name string, pending *pendingRequest, input mcpwire.Input) gateway.Request {
	request := gateway.Request{
		Tool: name, Arguments: tools.Text(string(x.Arguments)), Key: x.Meta.Key, Run: x.run, Ask: pending.ask,
		ToolCallID:  h.gateway.StorableID(textOf(x.Meta.ToolUseID)),
		TraceParent: grpcapi.TraceParent(textOf(x.Meta.TraceParent)),
		Client:      x.caller.Client, Folder: x.caller.Folder, OverMCP: true,
		Continues: input.State != nil || input.Responses != nil,
	}
	if x.run == "" {
		request.Run, request.Inferred = h.gateway.StorableID(x.inferredRun()), true
	}
	if x.Meta.ProgressToken != nil {
		request.OnProgress = pending.onProgress
	}
	return request
}

// isFronted reports whether an MCP server has the tool.
func (l *listedTool) isFronted() bool { return l != nil && strings.HasPrefix(l.Source, tools.MCPKind) }

// withTwinsQuestion returns the answer of a duplicate's twin, if that was approved, and ended with a question that
// nobody was there to hear. A duplicate has a result only if its caller may see the twin's.
func (h *Handler) withTwinsQuestion(ctx context.Context, x *exchange, answer *gateway.Answer) *gateway.Answer {
	if answer.Code != errors.Duplicate || answer.SideEffect != errors.Possible || answer.Result == "" {
		return answer
	}
	twin, err := h.editor.Show(ctx, x.who, answer.Twin)
	if err != nil || twin.Code != errors.InputRequired || twin.DecidedBy == "" {
		return answer
	}
	twin, err = h.gateway.GetCall(ctx, x.who, gateway.Lookup{ID: twin.ID, Run: answer.Run}) // This delivers it.
	if err != nil {
		return answer
	}
	return &twin
}

// outcomeOf turns an answer into a result, or into the question that its server has for the client.
func (x *exchange) outcomeOf(answer *gateway.Answer, tool *listedTool) outcome {
	refusal := urlRequired(answer)
	switch {
	case refusal != nil && tool.isFronted():
		return outcome{response: &mcpwire.Message{Error: refusal}}
	case answer.Code != errors.InputRequired || answer.MCPResult == "" || answer.Next == errors.Stop:
		return outcome{response: x.respond(x.resultOf(answer, tool))}
	case x.modern:
		return outcome{response: &mcpwire.Message{Result: jsontext.Value(answer.MCPResult)}}
	}
	wanted := mcpwire.Decode[mcpwire.InputRequired]([]byte(answer.MCPResult))
	return outcome{x.respond(mcpwire.Failed(answer.Message)), &wanted}
}

// urlRequired returns the error by which a server asked that its user first visit a URL, or nil. Only a client can open one.
func urlRequired(answer *gateway.Answer) jsontext.Value {
	if answer.Code != errors.InputRequired || answer.MCPResult != "" || answer.Next == errors.Stop {
		return nil
	}
	return mcpwire.Decode[mcpwire.Object]([]byte(answer.Result))["error"]
}

// schemaHasChanged lists a tool again, since its server may have been redeployed to take the refused arguments.
func (h *Handler) schemaHasChanged(ctx context.Context, x *exchange, old *listedTool) bool {
	_, _ = h.relist(ctx, x.client, true) // If that fails, the refusal stands.
	_, now := h.find(x.server, x.Name)
	return now != nil && !bytes.Equal(now.InputSchema, old.InputSchema)
}

// inferredRun is the client's conversation, or else its stdio process. With neither there is none: a token is never a run.
func (x *exchange) inferredRun() string {
	conversation := cmp.Or(textOf(x.Meta.CodexThread), textOf(x.Meta.VSCodeChat), textOf(x.Meta.OpenAISession))
	switch {
	case conversation != "":
		return "chat:" + conversation
	case x.caller.Client != "":
		return gateway.ProcessRun + x.caller.Client
	}
	return ""
}

// textOf reads a member of _meta that another program defines. Anything but a string counts as absent.
func textOf(value jsontext.Value) string {
	if value == nil {
		return ""
	}
	return mcpwire.Decode[string](value)
}

// callFailed answers a call that the gateway did not take. The model is told only of an outage, which it can wait out.
func (x *exchange) callFailed(err error, tool *listedTool) *mcpwire.Message {
	fault := status.Convert(grpcapi.StatusOf(err))
	switch fault.Code() {
	case codes.Unavailable:
		isRead := tool != nil && tool.Effect == errors.Read
		report := errors.TurnedAway(x.Name, isRead, errors.Unavailable, "the gateway is not taking calls just now")
		return x.respond(mcpwire.Failed(report.Message()))
	case codes.InvalidArgument, codes.ResourceExhausted:
		return x.fail(jsonrpc.CodeInvalidParams, fault.Message())
	case codes.PermissionDenied:
		return x.fail(jsonrpc.CodeInvalidRequest, fault.Message())
	}
	return x.fail(jsonrpc.CodeInternalError, fault.Message())
}
