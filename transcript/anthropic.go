package transcript

import (
	"slices"
	"strings"
)

// anthropic is the Messages API: calls and results are content blocks, and results open the next user message.
var anthropic = Format{
	list:   "content",
	nested: true,
	role:   chatRole,
	call: func(n node) (Call, bool) {
		if n.get("type").text() != "tool_use" {
			return Call{}, false
		}
		return Call{ID: n.get("id").text(), Tool: n.get("name").text(), Arguments: n.get("input").text()}, true
	},
	result: func(n node) (string, bool) {
		return n.get("tool_use_id").text(), n.get("type").text() == "tool_result"
	},
	content:    func(n node) (node, bool) { return n.get("content"), n.get("is_error").is('t') },
	setContent: setContent,
	newResult: func(c Call, r Result) node {
		flag := node{name: "is_error"}
		if r.Failed {
			flag.raw = "true"
		}
		return object(str("type", "tool_result"), str("tool_use_id", c.ID), str("content", r.Text), flag)
	},
	newUser: chatUser,
	blank: func(n node) bool {
		text, whole := plain(n.get("content"))
		return whole && strings.TrimSpace(text) == ""
	},
	finish: endWithText,
}

// endWithText keeps thinking blocks, which may be neither altered nor last in a message.
func endWithText(said []node) []node {
	for i, message := range said {
		blocks := message.get("content").elements()
		if len(blocks) > 0 && strings.HasSuffix(blocks[len(blocks)-1].get("type").text(), "thinking") {
			end := object(str("type", "text"), str("text", "[cut off]"))
			said[i] = message.with(array("content", append(slices.Clip(blocks), end)...))
		}
	}
	return said
}
