package transcript

import (
	"strings"
)

// openAIChat is Chat Completions: calls are listed in the assistant's message, and each result is a message.
var openAIChat = Format{
	list: "tool_calls",
	role: chatRole,
	call: func(n node) (Call, bool) {
		called := n.get("function", "custom")
		return Call{ID: n.get("id").text(), Tool: called.get("name").text(), Arguments: called.get("arguments", "input").text()}, true
	},
	result: func(n node) (string, bool) {
		return n.get("tool_call_id").text(), n.get("role").text() == "tool"
	},
	content:    func(n node) (node, bool) { return n.get("content"), false },
	setContent: setContent,
	newResult: func(c Call, r Result) node {
		return object(str("role", "tool"), str("tool_call_id", c.ID), str("content", r.Text))
	},
	newUser: chatUser,
	blank: func(n node) bool {
		return n.get("content").empty() && n.get("tool_calls").empty() && !n.get("function_call", "audio", "refusal").present()
	},
}

func chatRole(message node) role {
	switch message.get("role").text() {
	case "":
		return noRole
	case "user":
		return user
	case "assistant":
		return model
	case "tool", "function":
		return attached
	}
	return system // so that a role which is new to us is always kept
}

func chatUser(text string) node { return object(str("role", "user"), str("content", text)) }

func setContent(result node, text string) node { return result.with(str("content", text)) }

// openAIResponses is the Responses API: messages, reasoning, calls and results are items of one list.
var openAIResponses = Format{
	role: func(n node) role {
		switch kind := n.get("type").text(); {
		case kind == "" || kind == "message" || n.get("role").present():
			return chatRole(n)
		case strings.HasSuffix(kind, "_output") || strings.HasSuffix(kind, "_response"):
			return attached
		case strings.HasPrefix(kind, "compaction"):
			return system
		}
		return model
	},
	call: func(n node) (Call, bool) {
		if !isResponsesCall(n.get("type").text()) {
			return Call{}, false
		}
		return Call{ID: n.get("call_id").text(), Tool: n.get("name").text(), Arguments: n.get("arguments", "input").text()}, true
	},
	result: func(n node) (string, bool) {
		kind, isOutput := strings.CutSuffix(n.get("type").text(), "_output")
		return n.get("call_id").text(), isOutput && isResponsesCall(kind)
	},
	content:    func(n node) (node, bool) { return n.get("output"), false },
	setContent: func(n node, text string) node { return n.with(str("output", text)) },
	newResult: func(c Call, r Result) node {
		return object(str("type", c.source.get("type").text()+"_output"), str("call_id", c.ID), str("output", r.Text))
	},
	newUser: chatUser,
	blank:   func(n node) bool { return n.get("role").text() == "assistant" && n.get("content").empty() },
	// The API refuses a reasoning item without the item that it led to.
	finish: func(said []node) []node {
		for len(said) > 0 && said[len(said)-1].get("type").text() == "reasoning" {
			said = said[:len(said)-1]
		}
		return said
	},
}

func isResponsesCall(kind string) bool { return kind == "function_call" || kind == "custom_tool_call" }
