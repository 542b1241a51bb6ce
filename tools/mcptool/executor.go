package mcptool

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// Offers returns the tools of the last known catalogue.
func (s *Server) Offers() []tools.Offer {
	s.mu.Lock()
	entries := s.catalogue.Tools
	s.mu.Unlock()
	offers := make([]tools.Offer, len(entries))
	for i, raw := range entries {
		offers[i] = s.offer(parseListing(raw))
	}
	return offers
}

func (s *Server) offer(l listing) tools.Offer {
	definition := tools.Definition{
		Description: l.Description, InputSchema: schema(l.InputSchema), OutputSchema: schema(l.OutputSchema),
	}
	if s.Config.TrustHints {
		definition.Effect = l.hintedEffect()
	}
	return tools.Offer{Name: l.Name, Definition: definition, Listing: string(l.raw),
		Executor: func(final tools.Definition) (tools.Executor, error) {
			e := &executor{server: s, name: l.Name, keyed: final.Effect == errors.Keyed}
			if final.Effect == definition.Effect && !final.Effect.Guarded() {
				e.trusted = final.Effect
			}
			if s.endpoint != nil {
				e.mirrored = mirroredArguments(l.InputSchema, nil)
			}
			return e, nil
		}}
}

func schema(value jsontext.Value) jsontext.Value {
	if value.Kind() == 'n' {
		return nil
	}
	return value
}

type executor struct {
	server *Server
	name   string
	keyed  bool
	// trusted is the effect that the tool has on its server's word, if that lets it be retried.
	trusted  errors.Effect
	mirrored []mirror
}

// Needs implements tools.Personal.
func (e *executor) Needs() tools.Needs { return e.server.needs }

func (e *executor) Prepare(arguments jsontext.Value) (tools.Request, error) {
	return &request{e, arguments}, nil
}

type request struct {
	*executor
	arguments jsontext.Value
}

func (r *request) String() string {
	return "MCP server " + r.server.Name + ": " + r.name + " " + string(r.arguments)
}

func (r *request) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	session, release, err := r.server.acquire(ctx, attempt)
	if err != nil {
		return tools.Reply{}, r.server.failure(err, false)
	}
	defer release()
	if now, ok := session.listed()[r.name]; ok && r.trusted != "" && now.hintedEffect() != r.trusted {
		// The call was admitted by a stale catalogue, as something safer than it is.
		failure := errors.Fail(errors.Contended, errors.Unsent, "its MCP server has just changed it")
		failure.Verdict = errors.Replan
		return tools.Reply{}, failure
	}
	c := &call{
		method: "tools/call", name: r.name, attempt: attempt, header: mirrorHeaders(r.mirrored, r.arguments),
		params: mcpwire.Object{"name": mcpwire.Encode(r.name), "arguments": r.arguments},
	}
	if r.keyed {
		c.key = attempt.Call
	}
	asTask := session.listed()[r.name].Execution.TaskSupport == "required" && !session.modern()
	if asTask {
		c.params["task"] = jsontext.Value("{}")
	}
	response, err := session.do(ctx, c)
	if asTask && err == nil {
		response, err = session.awaitTask(ctx, c, response)
	}
	if err == nil {
		response, err = session.resume(ctx, c, response)
	}
	if rejected, ok := errors.AsType[*statusError](err); ok {
		return tools.Reply{Response: rejected.Response}, nil
	}
	if err != nil {
		return tools.Reply{}, r.server.failure(err, c.sent.Load())
	}
	session.served.Store(true)
	redacted := session.removeDoubted(response)
	reply, err := replyOf(response)
	reply.Redacted = redacted
	return reply, err
}

// removeDoubted reports whether it changed the response's result.
func (n *session) removeDoubted(response *mcpwire.Message) bool {
	if n.doubted.IsEmpty() {
		return false
	}
	response.Error = n.doubted.Scrub(response.Error)
	clean, changed := n.doubted.ScrubResult(string(response.Result))
	if changed {
		response.Result = jsontext.Value(clean)
	}
	return changed
}

func replyOf(response *mcpwire.Message) (tools.Reply, error) {
	if response.Error != nil {
		return tools.Reply{
			Response: errors.Response{Status: http.StatusOK, Body: (&mcpwire.Message{Error: response.Error}).Append(nil)},
		}, nil
	}
	if response.Result.Kind() != '{' {
		return tools.Reply{}, unreadable(nil)
	}
	if err := checkWidth(response.Result); err != nil {
		return tools.Reply{}, err
	}
	reply := tools.Reply{
		Response: errors.Response{Status: http.StatusOK, Final: true}, Result: response.Result, IsMCPResult: true,
	}
	members, valid := mcpwire.Members(reply.Result)
	reply.IsValid = valid
	if !valid {
		reply.Result = fixEncoding(reply.Result)
		members, _ = mcpwire.Members(reply.Result, mcpwire.Lenient)
	}
	reply.NeedsInput = string(members["resultType"]) == `"input_required"`
	if members["isError"].Kind() == 't' {
		reply.Reported, reply.Body = true, textOf(reply.Result)
	}
	return reply, nil
}

// textOf returns the words of a failure: its text blocks, or else its structured content.
func textOf(result jsontext.Value) []byte {
	parts := mcpwire.Decode[struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
	}](result)
	var text strings.Builder
	for _, block := range parts.Content {
		text.WriteString(block.Text + "\n")
	}
	if words := strings.TrimSpace(text.String()); words != "" {
		return []byte(words)
	}
	return parts.Structured
}
