package mcpapi

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools/providers"
)

// describe starts from the server's own entry, if there is one, so that titles and icons pass.
func (l *listedTool) describe() jsontext.Value {
	entry := objectOr(jsontext.Value(l.Listing))
	delete(entry, "name")
	for name, value := range entry {
		if value.Kind() == 'n' { // Clients refuse a whole list for one null.
			delete(entry, name)
		}
	}
	delete(entry, "description")
	if l.Description != "" {
		entry["description"] = mcpwire.Encode(l.Description)
	}
	delete(entry, "outputSchema")
	if l.outputSchema() != nil {
		entry["outputSchema"] = l.outputSchema()
	}
	if execution := objectOr(entry["execution"]); execution["taskSupport"] != nil {
		// The gateway runs the task, and the client makes a call.
		execution["taskSupport"] = jsontext.Value(`"forbidden"`)
		entry["execution"] = mcpwire.Encode(execution)
	}
	entry["inputSchema"], entry["annotations"] = l.inputSchema(), l.annotations(objectOr(entry["annotations"]))
	return mcpwire.Encode(entry)
}

func objectOr(value jsontext.Value) mcpwire.Object {
	if object := mcpwire.Decode[mcpwire.Object](value); object != nil {
		return object
	}
	return mcpwire.Object{}
}

// annotations say what the gateway takes the tool's effect to be, whatever its server hinted.
func (l *listedTool) annotations(hints mcpwire.Object) jsontext.Value {
	state := func(hint string, truth bool) {
		if l.Listing == "" || truth != (hints[hint].Kind() == 't') {
			hints[hint] = mcpwire.Encode(truth)
		}
	}
	if l.Effect != errors.Read {
		if hints["readOnlyHint"].Kind() == 't' {
			delete(hints, "destructiveHint") // The server meant it for a read-only tool.
		}
		state("idempotentHint", l.Effect == errors.Idempotent)
	}
	state("readOnlyHint", l.Effect == errors.Read)
	return mcpwire.Encode(hints)
}

// inputSchema is the tool's own, unless providers would refuse a client's whole list for it: for an argument with a
// name such as $top, or a oneOf, anyOf or bare allOf at its top. An allOf beside properties passes, as MCP asks.
// Arguments are still checked against the original, under either name.
func (l *listedTool) inputSchema() jsontext.Value {
	top := objectOr(l.InputSchema)
	plain := top["oneOf"] == nil && top["anyOf"] == nil && (top["allOf"] == nil || top["properties"] != nil)
	for name := range objectOr(top["properties"]) {
		plain = plain && providers.IsSafeArgument(name)
	}
	if plain {
		return l.Schema()
	}
	return objectOr(l.Declaration(providers.Anthropic))["input_schema"]
}

// usableOutputSchema returns the output schema if it is safe to list. Only an MCP server promises to follow its schema,
// and a client calls again when a result strays from it. An invalid schema would make a client refuse the whole list.
func (l *listedTool) usableOutputSchema() jsontext.Value {
	if l.Listing == "" || string(objectOr(l.OutputSchema)["type"]) != `"object"` || l.OutputFault() != nil {
		return nil
	}
	return l.OutputSchema
}
