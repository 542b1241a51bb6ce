package mcpwire

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// KeyMeta is the name in _meta of a call's idempotency key.
const KeyMeta = "toolgate/idempotency-key"

// StoppedListening is the notification by which a bridge says that its client will not read a call's answer.
// Its params are a Cancellation. The call's answer then counts as lost, and is still sent.
const StoppedListening = "toolgate/stopped-listening"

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
	return &Message{ID: id, Result: joinObject(result)}
}

// The notifications that pass from a server to its clients.
const (
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
	LogMessage       = "notifications/message"
	// ElicitationDone says that a person has finished on the page that a URL elicitation sent them to.
	ElicitationDone = "notifications/elicitation/complete"
)

// Listen is the params of subscriptions/listen, and of the notification that acknowledges it.
type Listen struct {
	Notifications struct {
		Tools     bool     `json:"toolsListChanged,omitzero"`
		Prompts   bool     `json:"promptsListChanged,omitzero"`
		Resources bool     `json:"resourcesListChanged,omitzero"`
		URIs      []string `json:"resourceSubscriptions,omitempty"`
	} `json:"notifications"`
}

// Acknowledged is the first notification of a subscription.
const Acknowledged = "notifications/subscriptions/acknowledged"

// Includes reports whether the subscription takes notifications of a method.
func (l Listen) Includes(method string) bool {
	n := l.Notifications
	return method == ToolsChanged && n.Tools || method == PromptsChanged && n.Prompts ||
		method == ResourcesChanged && n.Resources || method == ResourceUpdated && len(n.URIs) > 0
}

// IsEmpty reports whether the subscription takes no notification at all.
func (l Listen) IsEmpty() bool {
	return !slices.ContainsFunc([]string{ToolsChanged, PromptsChanged, ResourcesChanged, ResourceUpdated}, l.Includes)
}

// WithSubscription returns params that name the subscription which they belong to. With no id, they name none.
func WithSubscription(params, id jsontext.Value) jsontext.Value {
	const key = "io.modelcontextprotocol/subscriptionId"
	members, meta := Object{}, Object{}
	maps.Copy(members, Decode[Object](params))
	maps.Copy(meta, Decode[Object](members["_meta"]))
	delete(members, "_meta")
	delete(meta, key)
	if id != nil {
		meta[key] = id
	}
	if len(meta) > 0 {
		members["_meta"] = Encode(meta)
	}
	return Encode(members)
}
