package transcript

import "cmp"

// gemini is generateContent: calls and results are parts, whose fields may be in camel or snake case.
// A call need not have an id, and is then answered by its name, in order.
var gemini = Format{
	list:   "parts",
	nested: true,
	role: func(n node) role {
		switch name := n.get("role").text(); {
		case name == "model":
			return model
		case name == "assistant" || !n.get("parts").present():
			return noRole
		}
		return user
	},
	call: func(n node) (Call, bool) {
		call := geminiCall(n)
		return Call{ID: geminiID(call), Tool: call.get("name").text(), Arguments: call.get("args").text()}, call.present()
	},
	result: func(n node) (string, bool) {
		return geminiID(geminiResult(n)), geminiResult(n).present()
	},
	content: func(n node) (node, bool) {
		response := geminiResult(n).get("response")
		if len(response.kids) == 1 && response.kids[0].is('"') {
			return response.kids[0], response.kids[0].name == "error"
		}
		return response, response.get("error").present()
	},
	setContent: func(n node, text string) node {
		result := geminiResult(n)
		return n.with(result.with(geminiResponse(Result{text, result.get("response").get("error").present()})))
	},
	newResult: func(c Call, r Result) node {
		return object(object(geminiCall(c.source).get("id"), str("name", c.Tool), geminiResponse(r)).as("functionResponse"))
	},
	newUser: func(text string) node {
		return object(str("role", "user"), array("parts", object(str("text", text))))
	},
	blank: func(n node) bool { return n.get("parts").empty() },
}

func geminiCall(part node) node   { return part.get("functionCall", "function_call") }
func geminiResult(part node) node { return part.get("functionResponse", "function_response") }
func geminiID(n node) string      { return cmp.Or(n.get("id").text(), n.get("name").text()) }

func geminiResponse(r Result) node {
	if r.Failed {
		return object(str("error", r.Text)).as("response")
	}
	return object(str("output", r.Text)).as("response")
}
