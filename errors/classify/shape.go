package classify

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/toolgate/toolgate/errors"
)

// A shape is what the structure of a 2xx body says about the call.
type shape uint8

const (
	succeeded shape = iota
	// suspect is a lone code and message. It is a failure only if their words are a known one.
	suspect
	// notice is a remark with no answer beside it. It is a failure only if it tells the caller of a limit or a bad key.
	notice
	failed
	// brokeOff is an error page, or a stream that ends in an error. It tells nothing of how far the call got.
	brokeOff
	// failedInTool is a tool's own report.
	failedInTool
)

// A finding is a shape, and where the failure is.
type finding struct {
	shape shape
	// outcome is set if the failure is stated among other members, which do not explain it.
	outcome *outcome
	// part is set if the failure is in one part of the body, such as a stream's last event.
	part string
}

func stated(o *outcome) finding {
	if o == nil || !o.isFailure() {
		return finding{}
	}
	return finding{shape: failed, outcome: o}
}

// inspect tells a failure from a success. It runs on every call, so it allocates nothing for ordinary JSON.
func inspect(r errors.Response) finding {
	switch {
	case r.Reported:
		return finding{shape: failedInTool}
	case r.Status == http.StatusNotModified && !r.Changes:
		return finding{}
	case r.Status/100 != 2 && isStream(trimmed(r.Body)):
		last, _ := lastEvent(decoded(r))
		return finding{shape: failed, part: last.data}
	case r.Status/100 != 2:
		return finding{shape: failed}
	case r.Final:
		return inspectUnflagged(r)
	}
	text := trimmed(r.Body)
	if isUTF16(r.Body) && len(r.Body) <= maxEnvelope {
		text = decoded(r)
	}
	switch {
	case isHTML(text) && isErrorPage(text, r.Changes):
		return finding{shape: brokeOff}
	case isHTML(text) && len(text) <= maxXMLStart && titleOf(text) == "": // text or XML, with a few tags around it
		return cmp.Or(stated(failureInText(readPage(text).text, r.Changes)), inspectXML(text, r.Changes))
	case isStream(text):
		return inspectStream(text, r.Changes)
	}
	return inspectText(text, r.Changes)
}

// inspectUnflagged looks for a failure in the reply of a tool that did not set its protocol's error flag.
// A read is believed, since what it fetched, such as a file, may well be the text of an error.
func inspectUnflagged(r errors.Response) finding {
	if !r.Changes || len(r.Body) > maxEnvelope {
		return finding{}
	}
	parts := [2]string{trimmed(r.Body)}
	if result := value(parts[0]); result.get("content").isArray() { // an MCP result
		parts = [2]string{strings.TrimSpace(result.get("content").only().get("text").text()),
			string(result.get("structuredContent"))}
	}
	for _, part := range parts {
		if found := inspectText(part, true); found.shape == failed || found.shape == brokeOff {
			return finding{shape: failedInTool, part: strings.Clone(part)}
		}
	}
	return finding{}
}

// inspectText looks at a body in any format that can hold a result or a failure.
func inspectText(text string, changes bool) finding {
	switch kind := value(text).kind(); {
	case kind == '{' || kind == '[':
		return cmp.Or(inspectLines(text, changes), inspectJSON(value(text), changes))
	case kind == 0 || isHTML(text):
		return finding{}
	case kind == '<':
		return inspectXML(text, changes)
	case kind == '"' && len(text) <= maxTextReply:
		text = value(text).text()
	}
	if inner := cmp.Or(jsonpArgument(text), asJSON(text)); inner != "" {
		return inspectInner(inner, changes)
	}
	return stated(failureInText(text, changes))
}

// asJSON returns the object or the list that a decoded string holds, or "".
func asJSON(text string) value {
	if v := value(text); !v.isScalar() && v.isValid() {
		return v
	}
	return ""
}

// inspectInner looks at JSON that came inside something else.
func inspectInner(inner value, changes bool) finding {
	found := inspectJSON(inner, changes)
	if found.shape != succeeded && found.part == "" {
		found.part = strings.Clone(string(inner))
	}
	return found
}

// isRelayed recognises an HTTP response that is passed on as JSON, as a serverless function's is.
func isRelayed(reply value) bool {
	return reply.isObject() && strings.Contains(string(reply), `"statusCode"`) &&
		hasOnly(reply, "statusCode", "body", "headers", "multiValueHeaders", "cookies", "isBase64Encoded") &&
		reply.get("body") != "" && reply.isSingle()
}

// inspectRelayed goes by the status that is passed on, and then by the body.
func inspectRelayed(reply value, changes bool) finding {
	if !isRelayed(reply) {
		return finding{}
	}
	status, body := reply.get("statusCode"), reply.get("body")
	if isHTTPError(number(status)) {
		o := &outcome{faulted: true}
		o.explanation.code(status.unquoted())
		o.explanation.read(body, "", 0)
		return stated(o)
	}
	if len(body) > maxTextReply { // which also bounds the nesting
		return finding{}
	}
	if inner := asJSON(body.text()); body.isString() && inner != "" {
		return inspectInner(inner, changes)
	}
	return finding{}
}

// jsonpCall matches a text such as `callback({"a": 1});` up to the start of its object.
var jsonpCall = regexp.MustCompile(`^(?:/\*\*/ ?)?[\w$.]{1,80}\(\s*\{\s*"`)

// jsonpArgument returns the object in a JSONP reply, or "".
func jsonpArgument(text string) value {
	call, closed := strings.CutSuffix(strings.TrimRight(text, "; \r\n"), ")")
	if !closed || !jsonpCall.MatchString(call) {
		return ""
	}
	_, argument, _ := strings.Cut(call, "(")
	return value(strings.TrimSpace(argument))
}

func inspectJSON(body value, changes bool) finding {
	if body.isArray() && len(body) > maxXML { // rows
		return finding{}
	}
	if isRPCError(body) {
		return finding{shape: failed}
	}
	clued := hasClue(string(body[:min(len(body), maxEnvelope)]), ':') || hasLateClue(string(body))
	if !clued && !mayBeLoneRemark(body) {
		return finding{}
	}
	if found := inspectRelayed(body, changes); found.shape != succeeded {
		return found
	}
	shape, e := readEnvelope(body, changes)
	found := finding{shape: shape}
	if shape == succeeded && e.requestFailed() {
		o := &outcome{faulted: true}
		o.explanation.read(e.request, "", 0)
		found = stated(o)
	}
	if (clued || shape == suspect && e.hasNull) && found.shape < failed && len(body) <= maxXML && (changes || !e.identity) {
		found = cmp.Or(statedInJSON(body, shape, changes), found)
	}
	if found.shape != succeeded && !body.isSingle() {
		return finding{}
	}
	if found.shape == failedInTool {
		found.part = contentText(body.get("result"))
	}
	return found
}

// isRPCError recognises a JSON-RPC error, which is a failure whatever it holds: some servers give every error the code 0.
func isRPCError(body value) bool {
	if !mayBeRPC(string(body)) || !strings.Contains(string(body), `"error"`) { // spares the parser
		return false
	}
	reply := body
	if body.isArray() { // a batch of one
		reply = body.only()
	}
	fault := reply.get("error")
	return fault != "" && fault != "null" && reply.get("jsonrpc") == `"2.0"` && body.isSingle()
}

// mayBeRPC looks at both ends, since only one member of a JSON-RPC reply can be large.
func mayBeRPC(text string) bool {
	const name = "jsonrpc"
	return strings.Contains(text[:min(len(text), maxBrief)], name) ||
		len(text) > maxBrief && strings.Contains(text[len(text)-maxBrief:], name)
}

// mayBeLoneRemark reports whether a reply has so few members that its words alone may make it a failure.
func mayBeLoneRemark(body value) bool {
	const fewColons = 6
	return len(body) <= maxBrief && strings.Count(string(body), ":") <= fewColons
}

// statedInJSON looks past an envelope that showed no sure failure, for members of any name and at any depth.
func statedInJSON(body value, found shape, changes bool) finding {
	if body.isArray() {
		body = body.only()
	}
	if !body.isObject() {
		return finding{}
	}
	o := readJSONOutcome(body, changes)
	if found != succeeded && o.isFailure() && !o.payment {
		return finding{shape: failed} // the whole body explains it
	}
	return stated(o)
}

// failureRoot matches the start of an element that may be, or hold, the failure of a long document.
var failureRoot = regexp.MustCompile(`^(?:<[?!][^>]*>\s*)*<(?:[\w.-]+:)?(?i:fault|envelope|[\w.-]*(?:errors?|exception|response))[\s>]`)

func inspectXML(text string, changes bool) finding {
	whole := len(text) <= maxXML
	if !whole {
		text = text[:maxXMLStart]
		if !failureRoot.MatchString(text) { // which spares most documents the parser
			return finding{}
		}
	}
	if !xmlHasClue(text) {
		return finding{}
	}
	name, root := xmlRoot(xmlValue(text))
	switch {
	case isErrorElement(name) && root.get("id") == "" && holdsError(root, 0):
		return finding{shape: failed}
	case !whole && strings.HasSuffix(name, "Response") && tally(root, changes).declaresError():
		return finding{shape: failed}
	case !whole:
		return finding{}
	case root.isString() && name != "": // such as <result>ERROR</result>, or a form in an element
		if found := stated(failureInText(root.text(), changes)); found.shape == failed {
			return found
		}
		return stated(readOutcome(objectOf([]string{member(name, root)}), name, changes))
	}
	if form := root.only(); form.isString() && strings.Contains(form.text(), "&") && formValue(form.text()) != "" {
		return stated(failureInText(form.text(), changes))
	}
	if found := stated(readOutcome(root, name, changes)); found.shape == failed {
		return found
	}
	return finding{shape: shapeOfJSON(root, changes)}
}
