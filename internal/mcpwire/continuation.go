package mcpwire

import (
	"crypto/rand"

	"github.com/go-json-experiment/json/jsontext"
)

// Elicit is the method by which a server asks a client's user.
const Elicit = "elicitation/create"

// MaxRounds bounds how often the gateway answers one request's input_required on behalf of its caller.
const MaxRounds = 10

// Continuation is what the /mcp endpoint tells an MCP upstream about a caller, by way of tools.Attempt.
type Continuation struct {
	Input
	Capabilities Capabilities `json:"capabilities,omitzero"`
	// Legacy means that the caller opened with initialize.
	Legacy bool `json:"legacy,omitzero"`
	// Meta is the part of the request's _meta that is meant for the server.
	Meta Object `json:"meta,omitempty"`
	// LogLevel is the least level of the log messages that the caller has asked for, or empty.
	LogLevel string `json:"logLevel,omitzero"`
}

// Input is a client's reply to input_required.
type Input struct {
	Responses jsontext.Value `json:"inputResponses,omitzero"`
	State     *string        `json:"requestState,omitzero"`
}

// InputRequired is the result that asks for an Input.
type InputRequired struct {
	ResultType string              `json:"resultType"`
	Requests   map[string]Question `json:"inputRequests,omitzero"`
	State      *string             `json:"requestState,omitzero"`
}

// Question is one request of a server to a client.
type Question struct {
	Method string         `json:"method"`
	Params jsontext.Value `json:"params,omitzero"`
}

// WithElicitationID returns the params for a legacy client, which refuses a URL elicitation that has no id.
func (q Question) WithElicitationID() jsontext.Value {
	params := Decode[Object](q.Params)
	if q.Method != Elicit || string(params["mode"]) != `"url"` || params["elicitationId"] != nil {
		return q.Params
	}
	params["elicitationId"] = Encode(rand.Text())
	return Encode(params)
}

// Capabilities are those of a client that are passed on.
type Capabilities struct {
	Elicitation jsontext.Value `json:"elicitation,omitzero"`
	Sampling    jsontext.Value `json:"sampling,omitzero"`
	// Roots let a client choose a server's folders, so only a bridge on this machine may have them.
	Roots      jsontext.Value `json:"roots,omitzero"`
	Extensions Extensions     `json:"extensions,omitzero"`
}

// Extensions are those that need no method beyond what the gateway forwards.
type Extensions struct {
	Apps jsontext.Value `json:"io.modelcontextprotocol/ui,omitzero"`
}

// Answers reports whether the client answers a server's request of that method.
func (c Capabilities) Answers(method string) bool {
	return method == Elicit && c.Elicitation != nil ||
		method == "sampling/createMessage" && c.Sampling != nil || method == "roots/list" && c.Roots != nil
}

// ShowsForms reports whether the client can ask its user to fill in a form. One that names no mode can.
func (c Capabilities) ShowsForms() bool {
	modes := Decode[Object](c.Elicitation)
	return modes != nil && (modes["form"] != nil || modes["url"] == nil)
}

// Greeting is what a server says of itself when a session opens.
type Greeting struct {
	Capabilities Object `json:"capabilities,omitzero"`
	Instructions string `json:"instructions,omitzero"`
}
