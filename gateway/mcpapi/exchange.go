package mcpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// exchange is one request that the gateway answers itself.
type exchange struct {
	*client
	*mcpwire.Message
	params
	// fault says why the params could not be read.
	fault error
	// disagreement says that _meta names another user, run or credential than the headers or the address.
	disagreement error
	out          *reply
	place        *batchPlace // nil outside a batch
}

// params holds every member that any of those requests is read for.
type params struct {
	mcpwire.Subject
	mcpwire.Input
	Arguments jsontext.Value `json:"arguments"`
	Cursor    string         `json:"cursor"`
	Meta      meta           `json:"_meta"`
}

type meta struct {
	Key  string `json:"toolgate/idempotency-key"`
	Run  string `json:"toolgate/run"`
	User string `json:"toolgate/user"`
	// Credentials is read apart, since the reader's errors quote what they can't read.
	Credentials jsontext.Value `json:"toolgate/credentials"`
	// Other programs define these, so a value of an unexpected type is ignored.
	ProgressToken jsontext.Value `json:"progressToken"`
	TraceParent   jsontext.Value `json:"traceparent"`
	ToolUseID     jsontext.Value `json:"claudecode/toolUseId"`
	CodexThread   jsontext.Value `json:"threadId"`
	VSCodeChat    jsontext.Value `json:"vscode.conversationId"`
	OpenAISession jsontext.Value `json:"openai/session"`

	Version      string                `json:"io.modelcontextprotocol/protocolVersion"`
	Capabilities *mcpwire.Capabilities `json:"io.modelcontextprotocol/clientCapabilities"`
	Info         clientInfo            `json:"io.modelcontextprotocol/clientInfo"`
	LogLevel     string                `json:"io.modelcontextprotocol/logLevel"`
	// Others holds every member that is not named above.
	Others mcpwire.Object `json:",embed"`
}

// forServer returns the members that are neither the gateway's nor the protocol's own.
func (m *meta) forServer() mcpwire.Object {
	passed := mcpwire.Object{
		"claudecode/toolUseId": m.ToolUseID, "threadId": m.CodexThread,
		"vscode.conversationId": m.VSCodeChat, "openai/session": m.OpenAISession,
	}
	maps.Copy(passed, m.Others)
	maps.DeleteFunc(passed, func(name string, value jsontext.Value) bool {
		return value == nil || strings.HasPrefix(name, "toolgate/") || strings.HasPrefix(name, "io.modelcontextprotocol/")
	})
	return passed
}

var (
	ownMethods = []string{"tools/call", "tools/list", "subscriptions/listen"}
	versions   = mcp.SupportedProtocolVersions()
)

// newExchange returns nil for a request that is the SDK's to answer, which includes
// refusing one whose revision is unknown or whose headers disagree with it.
func (h *Handler) newExchange(r *http.Request, c *client, m *mcpwire.Message, out *reply) *exchange {
	if !slices.Contains(ownMethods, m.Method) && (c.upstream == nil || forwarded[m.Method] == "") {
		return nil
	}
	x := &exchange{client: c, Message: m, out: out}
	if m.Params != nil {
		x.fault = json.Unmarshal(m.Params, &x.params, mcpwire.Lenient)
	}
	if x.fault == nil && !x.agreesWith(r.Header) {
		return nil
	}
	if c.modern && x.fault == nil {
		c.clientFeatures = featuresOf(x.Meta.Info, *x.Meta.Capabilities)
	}
	x.disagreement = cmp.Or(c.nameUserAndRun([]string{x.Meta.User}, []string{x.Meta.Run}), x.takeCredentials())
	x.passedMeta, x.logLevel = x.Meta.forServer(), x.Meta.LogLevel
	if !c.modern && c.upstream != nil {
		x.logLevel = h.clients.Get(c.id()).LogLevel
	}
	if traceParent := r.Header.Get("Traceparent"); x.Meta.TraceParent == nil && traceParent != "" {
		x.Meta.TraceParent = mcpwire.Encode(traceParent)
	}
	return x
}

func (x *exchange) takeCredentials() (err error) {
	var byName map[string]string
	if x.Meta.Credentials != nil && json.Unmarshal(x.Meta.Credentials, &byName) != nil {
		return errors.New("toolgate/credentials must be an object of strings")
	}
	x.who, err = x.who.WithCredentials(byName)
	return err
}

func (x *exchange) agreesWith(header http.Header) bool {
	version := cmp.Or(header.Get(mcpwire.VersionHeader), lastBatching)
	if !x.modern {
		return slices.Contains(versions, version) && (x.Meta.Version == "" || x.Meta.Version == version)
	}
	return x.Meta.Version == version && x.Meta.Capabilities != nil && header.Get(mcpwire.MethodHeader) == x.Method &&
		mcpwire.HeaderText(header.Get(mcpwire.NameHeader)) == x.Of(x.Method)
}

// answer returns the response, or nil if the client has cancelled.
func (h *Handler) answer(ctx context.Context, x *exchange) *mcpwire.Message {
	if x.fault != nil {
		return x.fail(jsonrpc.CodeInvalidParams, "the params can't be read: "+x.fault.Error())
	}
	if x.disagreement != nil {
		return x.fail(jsonrpc.CodeInvalidParams, x.disagreement.Error())
	}
	if x.ownsItsIDs() {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		key := x.key(string(x.ID))
		if h.requests.put(key, cancel) {
			defer h.requests.take(key)
		}
	}
	switch x.Method {
	case "tools/list":
		return h.listTools(ctx, x)
	case "subscriptions/listen":
		if !x.modern {
			return x.fail(jsonrpc.CodeMethodNotFound, "only revision "+mcpwire.Modern+" has this method")
		}
		return h.listen(ctx, x)
	case "tools/call":
		return h.startOrResume(ctx, x, h.callTool)
	}
	return h.startOrResume(ctx, x, h.forward)
}

func (x *exchange) fail(code int64, text string) *mcpwire.Message {
	return mcpwire.Fail(x.ID, code, text)
}

func (x *exchange) respond(result mcpwire.Object) *mcpwire.Message {
	return mcpwire.Respond(x.ID, result, x.modern)
}

// uncached sets a result's cache hints for a modern client: always private, and stale at once unless it has a ttlMs.
func (x *exchange) uncached(result mcpwire.Object) mcpwire.Object {
	if !x.modern {
		delete(result, "ttlMs")
		delete(result, "cacheScope")
		return result
	}
	if result["ttlMs"] == nil {
		result["ttlMs"] = jsontext.Value("0")
	}
	result["cacheScope"] = jsontext.Value(`"private"`)
	return result
}
