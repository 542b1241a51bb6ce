package classify

import (
	"cmp"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
	"github.com/toolgate/toolgate/errors/redact"
)

// read takes in a value that describes the error, or the field at path.
func (b *errorBody) read(v value, path string, depth int) {
	b.visited++
	if b.exhausted() || depth > maxDepth || v.isEmpty() {
		return
	}
	switch {
	case v.isObject():
		b.readObject(v, path, depth)
	case v.isArray():
		for _, item := range v.children() {
			if b.exhausted() {
				return
			}
			b.read(item, path, depth+1)
		}
	case v.isString():
		b.readString(v.text(), path, depth)
	case v != "true" && v != "false":
		b.code(v.unquoted())
	}
}

func (b *errorBody) exhausted() bool { return b.visited > maxMembers }

// readString takes in a string, which may hold the JSON or HTML error of a server behind the upstream.
func (b *errorBody) readString(text, path string, depth int) {
	switch {
	case isJSON(text):
		b.read(value(text), path, depth+1)
	case isHTML(text):
		b.note(path, summarize(readPage(text).text), false)
	case path == "" && isCode(text):
		b.code(text)
	default:
		b.note(path, summarize(text), path != "")
	}
}

func (b *errorBody) readObject(object value, path string, depth int) {
	if isSecretParameter(object) {
		return
	}
	field, described := fieldAndKind(object)
	if listsComplaints(object, depth) {
		field, described = "", false
	}
	field = textutil.JoinWith(".", path, field)
	notes, codes := len(b.notes), len(b.codes)
	for name, v := range object.children() {
		b.visited++
		if b.exhausted() {
			break
		}
		if described {
			b.readMember(name, v, field, depth+1)
		} else {
			b.readField(name, v, path, depth+1)
		}
	}
	if field != "" && len(b.notes) == notes && len(b.codes) > codes && !isErrorWord(b.codes[len(b.codes)-1]) {
		b.note(field, b.codes[len(b.codes)-1], true)
	} else if field != path && len(b.notes) == notes {
		b.fact("field", value(textutil.JSONString(field)))
	}
}

// isSecretParameter recognises an echo of a header or a parameter, such as {"name": "Authorization", "value": ...}.
func isSecretParameter(object value) bool {
	return strings.Contains(string(object), `"value"`) && object.get("value") != "" &&
		isSecretName(cmp.Or(object.get("key"), object.get("name")).unquoted())
}

// fieldAndKind returns the field that an object is about, and whether the object describes an error.
// If it does not, its names are those of faulty fields.
func fieldAndKind(object value) (field string, described bool) {
	var label, reason, message value
	for name, v := range object.children() {
		switch name {
		case "name":
			label = v
		case "reason":
			reason = v
		case "message":
			message = v
		}
		if v.isEmpty() {
			continue
		}
		named := fieldNamedBy(object, name, v)
		field = cmp.Or(field, named)
		described = described || describesError(name, v)
	}
	if field == "" && label.isString() && strings.Contains(string(reason), " ") && message == "" {
		field = label.text() // problem+json's invalid-params
	}
	return textutil.OneLine(field, 80), described || field != ""
}

// fieldNamedBy returns the faulty field that a member of the object names, or "".
func fieldNamedBy(object value, name string, v value) string {
	switch {
	case name == "source" && v.isObject():
		return fieldPath(cmp.Or(v.get("pointer"), v.get("parameter")))
	case name == "path" && v.isArray() && object.get("locations") == "" && object.get("extensions") == "": // not GraphQL's
		return fieldPath(v)
	case name != "source" && namesField(name, v):
		return fieldPath(v)
	}
	return ""
}

// describesError reports whether a member is part of an error, as opposed to a field that has the same name.
func describesError(name string, v value) bool {
	switch role := roleOf(name); role {
	case errorRole, errorTextRole, errorCodeRole, flagRole:
		return true
	case detailRole:
		return !v.isScalar() && name != "source"
	case codeRole, statusRole:
		return v.isScalar()
	case textRole:
		return isAny(name, "message", "msg", "detail", "reason") ||
			v.isScalar() && !isAny(name, "title", "description", "summary", "text")
	}
	return false
}

// listsComplaints recognises {"reason": ["is too long"]}, where a field may have any name, even one with a role.
func listsComplaints(object value, depth int) (found bool) {
	for name, v := range object.children() {
		role := roleOf(name)
		if !v.isArray() || !v.first().isString() || role == errorRole || role == errorTextRole {
			return false
		}
		found = found || depth > 0 || role == otherRole
	}
	return found
}

func fieldPath(v value) string {
	if v.isScalar() {
		return strings.TrimLeft(v.text(), "#/")
	}
	var steps []string
	for _, step := range v.children() {
		if step.isScalar() && len(steps) < maxDepth {
			steps = append(steps, step.text())
		}
	}
	return strings.Join(steps, ".")
}

// readField takes in a member of a map from fields to complaints.
func (b *errorBody) readField(name string, v value, path string, depth int) {
	switch role := roleOf(name); {
	case isNoField(role, name, v):
		b.readMember(name, v, path, depth)
	case v.isScalar() && (!v.isString() || isCode(v.unquoted()) && !saysBadRequest.in(words(v.unquoted()))):
		b.fact(name, v)
	case v.isString() && isSecretName(name) && redact.NotAComplaint(v.text()):
	case v.isString() && depth == 1 && (role == textRole || role == noticeRole):
		b.note("", summarize(v.text()), false)
	case name == "messages", name == "value" && v.isString() && path == "": // containers, not fields
		b.read(v, path, depth)
	case v.isString() && depth == 1: // a field's complaint, or a message under a name that we don't know
		b.note(textutil.OneLine(name, 40), summarize(v.text()), false)
	default:
		b.read(v, textutil.JoinWith(".", path, textutil.OneLine(name, 40)), depth)
	}
}

// isNoField recognises a member that stands among complaints about fields, and is part of the error itself.
func isNoField(r role, name string, v value) bool {
	switch r {
	case waitRole, traceRole, retryRole:
		return true
	case wrapperRole, statusRole, echoRole:
		return v.isObject()
	case metaRole:
		return v.isScalar()
	default:
		return isAny(name, "data", "result", "metadata") && !v.isScalar()
	}
}

// readMember takes in a member of an object that describes an error.
func (b *errorBody) readMember(name string, v value, field string, depth int) {
	switch role := roleOf(name); {
	case name == "path" && v.isArray():
		b.ran = b.ran || !v.isEmpty()
	case v.isEmpty(), isBookkeeping(name, v), namesField(name, v):
	case name == "id" && (!v.isString() && depth == 1 || field != "" && len(v) > 32): // of the call, or a UUID of the error
	case role == waitRole:
		b.waitName, b.wait = name, cmp.Or(v.get("seconds"), v).text()
	case role == retryRole:
		b.retryable = b.retryable || v == "true"
	case role == traceRole:
		b.readTrace(v, depth)
	case v.isScalar():
		b.readScalar(name, v, field, depth)
	case role == otherRole && v.isArray() && v.first().isString() && !isAny(name, "data"):
		b.fact(name, value(textutil.JSONString(strings.ReplaceAll(fieldPath(v), ".", ","))))
	default:
		b.read(v, field, depth)
	}
}

// isBookkeeping reports whether a member says nothing about the error: a flag, a request id, an echo of the request.
func isBookkeeping(name string, v value) bool {
	role := roleOf(name)
	isEcho := role == echoRole && !v.isArray() && name != "params"
	return isEcho || role == flagRole || role == metaRole && (v.isScalar() || name != "path") || name == "locations" ||
		name == "@type"
}

// namesField reports whether a member names the faulty field, which fieldAndKind has read already.
func namesField(name string, v value) bool {
	return roleOf(name) == fieldRole && !v.isObject() || name == "source" || name == "fields" && v.only().isString()
}

// readScalar takes in a member as advice, a code, a complaint about the field, a fact or a message.
func (b *errorBody) readScalar(name string, v value, field string, depth int) {
	role := roleOf(name)
	holdsCode := role.is(codeRole, errorCodeRole, statusRole, wrapperRole) || name == "name" && depth == 1
	switch {
	case role == hintRole && v.isString():
		b.note("", summarize(v.text()), true)
	case holdsCode && !strings.Contains(v.unquoted(), " "):
		b.code(v.text())
		if role == statusRole || isAny(name, "type", "category") {
			b.broad = append(b.broad, v.text())
		}
	case field != "" && role.is(textRole, errorTextRole, errorRole) && v.isString() && !isCode(v.text()):
		b.note(field, summarize(v.text()), false)
	case role.is(otherRole, identityRole, wrapperRole) && !isAny(name, "data", "result"):
		b.fact(name, v)
	default:
		b.read(v, "", depth)
	}
}

// readTrace keeps the exception line of a trace.
func (b *errorBody) readTrace(v value, depth int) {
	if v.isArray() {
		v = v.first()
	}
	if v.get("message") != "" {
		b.read(v, "", depth)
	} else if text := summarize(v.text()); v.isString() && !redact.IsStackFrame(text) && !redact.IsDiagnostic(text) {
		b.note("", text, false)
	}
}
