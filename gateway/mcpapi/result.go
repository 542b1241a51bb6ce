package mcpapi

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

const structured = "structuredContent"

// result is a tool's result while it is being fitted to its client.
type result struct {
	members mcpwire.Object
	blocks  []jsontext.Value
	// needsStructured means that a success must have structured content, since the tool is listed with an output schema.
	needsStructured bool
	// shortened means that the first block is a preview of the whole.
	shortened bool
}

// resultOf turns an answer into a tool's result. tool is nil if there is none of that name.
func (x *exchange) resultOf(answer *gateway.Answer, tool *listedTool) mcpwire.Object {
	r := result{members: mcpwire.Object{}, needsStructured: tool != nil && tool.outputSchema() != nil}
	r.fill(answer, tool)
	if value := r.members[structured]; value != nil && value.Kind() != '{' && !x.modern {
		r.dropStructured() // A legacy client would take the whole result for a protocol error.
	}
	if answer.Status != errors.Succeeded {
		r.fail(answer.Note())
	} else if note := noteOn(answer); note != "" {
		r.note(note, x.HidesText)
	} else {
		return r.object()
	}
	r.describe(answer)
	return r.object()
}

func (r *result) fill(answer *gateway.Answer, tool *listedTool) {
	if answer.MCPResult == "" {
		r.blocks = blocksOf(answer)
		if r.needsStructured && answer.Result != "" { // A fallback has served.
			r.members[structured] = jsontext.Value(answer.Result)
		}
		return
	}
	r.members, _ = mcpwire.Members(jsontext.Value(answer.MCPResult), mcpwire.Lenient)
	r.blocks = mcpwire.Items(r.members["content"])
	if answer.Status == errors.Failed && answer.Result == "" { // The message has the gist of its text.
		r.blocks = slices.DeleteFunc(r.blocks, isText)
		r.blocks = r.blocks[:min(len(r.blocks), maxMedia)]
	}
	switch {
	case answer.Truncated:
		r.shorten(func() (string, bool) { return answer.Result, true }, tool)
	case answer.Preview != nil && (tool == nil || len(answer.MCPResult) > int(tool.MaxResult)):
		r.shorten(answer.Preview, tool)
	}
}

// blocksOf is the content of a result that no MCP server gave.
func blocksOf(answer *gateway.Answer) (blocks []jsontext.Value) {
	for _, picture := range answer.Pictures {
		image := map[string]string{"type": "image", "mimeType": picture.MediaType, "data": picture.Base64}
		blocks = append(blocks, mcpwire.Encode(image))
	}
	if blocks == nil && answer.Result != "" {
		blocks = append(blocks, mcpwire.TextBlock(tools.Text(answer.Result)))
	}
	if note := answer.HeadersNote(); note != "" {
		blocks = append(blocks, mcpwire.TextBlock(note))
	}
	return blocks
}

type block struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Resource struct {
		Text string `json:"text"`
	} `json:"resource"`
}

func isText(raw jsontext.Value) bool { return mcpwire.Decode[block](raw).Type == "text" }

func (b block) length() int { return len(b.Text) + len(b.Resource.Text) }

// shorten puts the preview in place of the text. Pictures and sound don't count towards the limit, and stay.
func (r *result) shorten(previewOf func() (preview string, truncated bool), tool *listedTool) {
	length := 0
	media := slices.DeleteFunc(slices.Clone(r.blocks), func(raw jsontext.Value) bool {
		n := mcpwire.Decode[block](raw).length()
		length += n
		return n > 0
	})
	if !r.needsStructured {
		length += len(r.members[structured])
	}
	if tool != nil && length <= int(tool.MaxResult) && len(media) <= maxMedia {
		return
	}
	preview, truncated := previewOf()
	if !truncated {
		return
	}
	r.blocks = append([]jsontext.Value{mcpwire.TextBlock(tools.Text(preview))}, media[:min(len(media), maxMedia)]...)
	if !r.needsStructured {
		delete(r.members, structured)
	}
	r.shortened = true
}

// maxMedia is the most blocks without text that a result over its limit keeps.
const maxMedia = 100

// dropStructured leaves the structured content as text, unless a text block is known to hold it.
func (r *result) dropStructured() {
	value := r.members[structured]
	delete(r.members, structured)
	holds := func(raw jsontext.Value) bool { return jsontext.Value(mcpwire.Decode[block](raw).Text).IsValid() }
	if value != nil && !r.shortened && !slices.ContainsFunc(r.blocks, holds) {
		r.blocks = append(r.blocks, mcpwire.TextBlock(string(value)))
	}
}

// fail makes the message the first block. What it does not already quote follows it.
func (r *result) fail(message string) {
	r.dropStructured() // Some clients would show it in place of the message.
	quoted := func(raw jsontext.Value) bool {
		text := mcpwire.Decode[block](raw).Text
		return text != "" && strings.Contains(message, text)
	}
	r.blocks = slices.Insert(slices.DeleteFunc(r.blocks, quoted), 0, mcpwire.TextBlock(message))
	r.members["isError"] = jsontext.Value("true")
}

func noteOn(answer *gateway.Answer) string {
	note := answer.Note()
	if answer.Replayed {
		note += " NOTE: this is the stored result of an earlier call with the same key. The tool was not run again."
	}
	return strings.TrimSpace(note)
}

// note puts the gateway's words at the start of a success's first text block.
// Some clients hide the text of a result that has structured content, so for them that content becomes text.
// If the tool's output schema requires it in a success, the result is flagged as an error, and says that it succeeded.
func (r *result) note(note string, hidesText bool) {
	if r.needsStructured && hidesText {
		r.members["isError"] = jsontext.Value("true")
		note += " The call itself succeeded, and its result follows."
	}
	if !r.needsStructured || hidesText {
		r.dropStructured()
	}
	if len(r.blocks) == 0 || !isText(r.blocks[0]) {
		r.blocks = slices.Insert(r.blocks, 0, mcpwire.TextBlock(note))
		return
	}
	r.blocks[0] = mcpwire.TextBlock(note + "\n\n" + mcpwire.Decode[block](r.blocks[0]).Text)
}

// describe tells a program in _meta what the text tells a model.
func (r *result) describe(answer *gateway.Answer) {
	meta := objectOr(r.members["_meta"])
	meta["toolgate/answer"] = mcpwire.Encode(struct {
		ID         string            `json:"id,omitzero"`
		Status     errors.Status     `json:"status"`
		SideEffect errors.SideEffect `json:"side_effect"`
		Next       errors.Verdict    `json:"next"`
		Code       errors.Code       `json:"code,omitzero"`
		Replayed   bool              `json:"replayed,omitzero"`
		Handover   string            `json:"handover,omitzero"`
	}{answer.ID, answer.Status, answer.SideEffect, answer.Next, answer.Code, answer.Replayed, answer.Handover})
	r.members["_meta"] = mcpwire.Encode(meta)
}

func (r *result) object() mcpwire.Object {
	delete(r.members, "resultType")
	r.members["content"] = mcpwire.JoinArray(r.blocks)
	return r.members
}
