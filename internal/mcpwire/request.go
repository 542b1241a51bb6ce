package mcpwire

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// KeyMeta is the name in _meta of a call's idempotency key.
const KeyMeta = "toolgate/idempotency-key"

// Subject is what a request's headers repeat of its params.
type Subject struct {
	Name string `json:"name"`
	URI  string `json:"uri"`
}

// Of returns the tool, prompt or resource that a request of that method names, or "".
func (s Subject) Of(method string) string {
	switch method {
	case "tools/call", "prompts/get", "resources/read":
		return cmp.Or(s.Name, s.URI)
	}
	return ""
}

// TextBlock returns a content block that holds text.
func TextBlock(text string) jsontext.Value {
	return Encode(struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}{"text", text})
}

// Failed returns the members of a tool's result that says only the message.
func Failed(message string) Object {
	return Object{"isError": jsontext.Value("true"), "content": Encode([]jsontext.Value{TextBlock(message)})}
}

// Respond returns the response that carries a result, which says what kind it is only in the modern revision.
func Respond(id jsontext.Value, result Object, modern bool) *Message {
	if !modern {
		delete(result, "resultType")
	} else if result["resultType"] == nil {
		result["resultType"] = jsontext.Value(`"complete"`)
	}
	return &Message{ID: id, Result: Encode(result)}
}
