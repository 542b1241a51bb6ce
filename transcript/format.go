// Package transcript reads and mends conversations in the model providers' own formats: it finds
// tool calls, writes their results, restores their pairing, and makes a transcript smaller.
// Whatever it has no reason to change, it returns byte for byte.
package transcript

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// Call is one tool call that a model asked for.
type Call struct {
	// ID is the provider's id for it, or its tool's name where Gemini gives none. Providers reuse ids.
	ID string
	// Tool is NAMESPACE::NAME for a call in a namespace or a toolset, so that it is never taken for one of ours.
	Tool string
	// Arguments is the model's own text, which need not be JSON.
	Arguments string

	source node
}

// Result is what a model reads in answer to a call.
type Result struct {
	Text   string
	Failed bool
	Images []Image
}

// Image is a picture in a form that every provider takes: PNG, JPEG, GIF or WebP.
type Image struct{ MediaType, Base64 string }

func (i Image) dataURL() string { return "data:" + i.MediaType + ";base64," + i.Base64 }

func qualified(namespace, name string) string {
	if namespace == "" || namespace == "functions" { // OpenAI's name for the tools that are in no namespace
		return name
	}
	return namespace + "::" + name
}

// Format is one provider's way to write messages.
type Format struct {
	name string
	// list names the member of a message that holds its calls, if a call is not a message of its own.
	list string
	// nested means that results are in that list too, in a user's message. Otherwise each is a message.
	nested bool
	// alternates means that the user and the model must take turns, with one message each.
	alternates bool

	role func(message node) role
	// call and result recognise an element of the list, or a message that is one itself.
	call   func(node) (Call, bool)
	result func(node) (id string, ok bool)
	// content returns what a result says, and whether it is marked as an error.
	content    func(result node) (content node, failed bool)
	setContent func(result node, text string) node
	newResult  func(Call, Result) node
	newUser    func(text string) node
	// blank reports whether a model's message holds nothing, which providers refuse.
	blank func(message node) bool
	// finish, if set, makes acceptable what is left of a model's output that was cut off.
	finish func(reply []node) []node
	// isThinking and newText are set where thinking blocks are signed.
	isThinking func(block node) bool
	newText    func(text string) node
}

type role uint8

const (
	noRole role = iota
	system
	user
	model
	// attached messages answer the model's message before them in a way that is not ours to check.
	attached
)

var formats = map[string]*Format{
	"openai": &openAIChat, "openai-responses": &openAIResponses,
	"anthropic": &anthropic, "gemini": &gemini, "bedrock": &bedrock,
}

// Named returns the format of that name, in any letter case, with "_" for "-".
func Named(name string) (*Format, error) {
	if f := formats[strings.ReplaceAll(strings.ToLower(name), "_", "-")]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("format %.60q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
}

// Calls returns the calls in a model's message, in order. For openai-responses the message is the response,
// or its output list. If it was cut off, as the caller or the message itself may say, its last call's
// arguments are left unclosed: a provider may have closed them, and they must never pass for whole.
// It is an error if the message says that it ended in a way after which no call may run.
func (f *Format) Calls(message string, cutOff bool) ([]Call, error) {
	root, err := parse(message, MaxValues)
	if err != nil {
		return nil, err
	}
	reply := []node{root}
	if root.Kind == '[' {
		reply = root.Children
	} else if output := field(root, "output"); f.list == "" && output.Kind == '[' {
		reply = output.Children
	}
	calls, err := f.openCalls(reply)
	if err != nil {
		return nil, err
	}
	for _, m := range append([]node{root}, reply...) {
		if _, isCall := f.call(m); m.Raw != root.Raw && f.list == "" && !isCall {
			continue // the status of a web search, say, is not the reply's
		}
		switch reason := ownStopReason(m); EndingOf(reason) {
		case Faulty, Stopped:
			return nil, fmt.Errorf("it ended with %s, so its calls are not to be run: recover the turn", quote(reason))
		case CutOff, ContextFull:
			cutOff = cutOff || m.Raw == root.Raw || f.list != ""
		}
	}
	for i := range calls {
		c := &calls[i]
		partial := textOf(c.source, "status") == "incomplete" ||
			field(geminiCall(c.source), "willContinue", "will_continue").Kind == 't'
		if partial || cutOff && i == len(calls)-1 {
			c.Arguments = "{" + strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(c.Arguments), "{"), "} \t\r\n")
		}
		c.source = forResult(c.source)
	}
	return calls, nil
}

// forResult keeps what a result repeats of its call. The rest may be large, and would be held while the call runs.
func forResult(call node) node {
	gemini := jsontree.Object(field(geminiCall(call), "id")).Named("functionCall")
	return jsontree.Object(field(call, "type"), field(call, "toolset_name"), field(call, "caller"), gemini)
}

// openCalls returns the calls in a reply that the provider has not answered itself.
func (f *Format) openCalls(reply []node) (calls []Call, err error) {
	answered := map[string]bool{}
	for _, m := range reply {
		// A response's output also holds items that are no one's words, such as compaction or shell_call_output.
		kind := textOf(m, "type")
		isItem := f.list == "" && kind != "" && kind != "message"
		if f.role(m) != model && !isItem {
			return nil, errors.New("it is not a message from the model in this format")
		}
		if field(m, "function_call").Given() {
			return nil, errors.New("it holds a function_call, which has no id: give the model tools in place of functions")
		}
		if err := f.checkFormat(m); err != nil {
			return nil, err
		}
		if id, ok := f.result(m); ok && isItem {
			answered[id] = true
		}
		calls = append(calls, f.callsIn(m)...)
	}
	return slices.DeleteFunc(calls, func(c Call) bool { return answered[c.ID] }), nil
}

// checkFormat refuses a message with another format's calls, which would otherwise go unseen.
func (f *Format) checkFormat(m node) error {
	var holds, format string
	if !empty(field(m, "tool_calls")) {
		holds, format = "tool_calls", "openai"
	}
	for _, block := range field(m, "content").Items() {
		if textOf(block, "type") == "tool_use" {
			holds, format = "a tool_use block", "anthropic"
		} else if field(block, "toolUse").Given() {
			holds, format = "a toolUse block", "bedrock"
		}
		if format != "" && format != f.name {
			break
		}
	}
	if format != "" && format != f.name {
		return fmt.Errorf("it holds %s, so its format is %s", holds, format)
	}
	return nil
}

func (f *Format) callsIn(message node) (calls []Call) {
	parts := []node{message}
	if f.list != "" {
		parts = field(message, f.list).Items()
	}
	for _, part := range parts {
		if call, ok := f.call(part); ok {
			call.source = part
			calls = append(calls, call)
		}
	}
	return calls
}

// Results returns the messages that answer the calls, ready to append. results[i] answers calls[i].
func (f *Format) Results(calls []Call, results []Result) []string {
	parts := make([]node, len(calls))
	var pictures []node
	for i, call := range calls {
		parts[i] = f.newResult(call, results[i])
		pictures = append(pictures, f.picturesAfter(call, results[i])...)
	}
	return raws(append(f.resultMessages(parts), pictures...))
}

// resultMessages returns new messages that hold the results.
func (f *Format) resultMessages(results []node) []node {
	if !f.nested || len(results) == 0 {
		return results
	}
	return []node{object(str("role", "user"), array(f.list, results...))}
}

func (f *Format) hasParts(message node, parts []node) bool {
	return slices.EqualFunc(field(message, f.list).Items(), parts, func(a, b node) bool { return a.Raw == b.Raw })
}

// withParts returns the message with these parts in its list, and untouched if it has them already.
func (f *Format) withParts(message node, parts []node) node {
	if f.hasParts(message, parts) {
		return message
	}
	if len(parts) == 0 {
		return with(message, node{Name: f.list})
	}
	return with(message, array(f.list, parts...))
}

// plain returns the text of a string or of a list of text blocks, and whether that is all of it.
func plain(content node) (text string, whole bool) {
	if content.Kind != '[' {
		return content.Plain(), true
	}
	var texts []string
	for _, block := range content.Children {
		if t := field(block, "text"); t.Kind == '"' {
			texts = append(texts, t.Plain())
		}
	}
	return strings.Join(texts, "\n"), len(texts) == len(content.Children)
}
