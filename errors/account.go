package errors

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The bounds on reading one failure.
const (
	maxDepth   = 12
	maxMembers = 600
	maxNotes   = 40
	maxNote    = 600 // characters
	maxJSON    = 256 << 10
)

// An account is what an upstream said about its failure, whatever the format.
type account struct {
	codes []string // outermost first
	broad []string // those codes that name only a family of errors
	notes []note
	// facts are the remaining members, as "name=value". They are shown if there is room, and may name a limit's window.
	facts []string
	// status is an HTTP status or a JSON-RPC code stated in the body.
	status int
	// waitName and wait are the member that says when to come back.
	waitName, wait string
	retryable      bool
	login          bool
	// blamesField is whether a note is about an argument, as opposed to the credentials.
	blamesField bool
	// ranDeep is whether a GraphQL error arose below a top-level field, which had therefore run.
	ranDeep bool
	visited int
}

// A note is one message, and the field that it is about, if any.
type note struct {
	field, text string
	// aside marks advice, and complaints listed under a field's name. They are shown but never classified.
	aside bool
}

func readAccount(text string) *account {
	a := new(account)
	switch {
	case isJSON(text):
		a.read(value(text[:min(len(text), maxJSON)]), "", 0)
	case isHTML(text):
		p := readPage(text)
		a.login = p.isLogin()
		a.note("", p.title, false)
		a.note("", gist(p.text), false)
	case strings.HasPrefix(text, "<"):
		root := xmlValue(text).only()
		a.read(cmp.Or(root.get("Body").get("Fault"), root), "", 0)
	default:
		a.read(value(jsonString(gist(text))), "", 0)
	}
	return a
}

var jsonOpening = regexp.MustCompile(`^(?:\{\s*["}]|\[\s*["{\[\]]|"[^"]*"\s*$)`)

func isJSON(text string) bool { return jsonOpening.MatchString(text[:min(len(text), 512)]) }

// gist is a text of any length, as one line without its stack frames.
func gist(text string) string {
	if strings.Contains(strings.TrimSpace(text), "\n") {
		text = Salient(text, maxNote)
	}
	line, _ := flatten(text, 2*maxNote)
	if i := inlineFrame.FindStringIndex(line); i != nil {
		return line[:i[0]]
	}
	return line
}

var inlineFrame = regexp.MustCompile(` at (?:new |async )?[\w$<>]+(?:\.[\w$<>]+)* ?\([^()]*(?::\d+\)|\) in )`)

// read takes in a value that describes the error, or the field at path.
func (a *account) read(v value, path string, depth int) {
	if a.visited++; a.visited > maxMembers || depth > maxDepth || v.isEmpty() {
		return
	}
	switch text := ""; {
	case v.isObject():
		a.readObject(v, path, depth)
	case v.isArray():
		for _, item := range v.children() {
			if a.read(item, path, depth+1); a.visited > maxMembers {
				return
			}
		}
	case v.isString():
		if text = v.text(); isJSON(text) {
			a.read(value(text), path, depth+1)
		} else if isHTML(text) {
			a.note(path, gist(readPage(text).text), false)
		} else if path == "" && isCode(text) {
			a.code(text)
		} else {
			a.note(path, gist(text), path != "")
		}
	case v != "true" && v != "false":
		a.code(v.bare())
	}
}

func (a *account) readObject(object value, path string, depth int) {
	field, described := survey(object)
	field = joinWith(".", path, field)
	notes, codes := len(a.notes), len(a.codes)
	for name, v := range object.children() {
		if a.visited++; a.visited > maxMembers {
			break
		}
		if described {
			a.readMember(name, v, field, depth+1)
		} else {
			a.readField(name, v, path, depth+1)
		}
	}
	if field != "" && len(a.notes) == notes && len(a.codes) > codes {
		a.note(field, a.codes[len(a.codes)-1], true)
	}
}

// survey returns the field that an object is about, and whether the object describes an error.
// If it does not, its names are those of faulty fields.
func survey(object value) (field string, described bool) {
	for name, v := range object.children() {
		switch role := roleOf(name); {
		case v.isEmpty():
		case role == fieldRole && !v.isObject(), name == "path" && v.isArray() && object.get("locations") == "" && object.get("extensions") == "", name == "fields" && v.only().isString():
			field = cmp.Or(field, fieldPath(v))
		case name == "source" && v.isObject():
			field = cmp.Or(field, fieldPath(cmp.Or(v.get("pointer"), v.get("parameter"))))
		case role == errorRole, role == errorTextRole, role == errorCodeRole, role == detailRole && !v.isScalar(), role == flagRole,
			v.isScalar() && (role == codeRole || role == statusRole),
			role == textRole && isAny(name, "message", "msg", "detail", "reason") || role == textRole && v.isScalar() && !isAny(name, "title", "description", "summary", "text"):
			described = true
		}
	}
	if name := object.get("name"); field == "" && name.isString() && strings.Contains(string(object.get("reason")), " ") && object.get("message") == "" {
		field = name.text() // problem+json's invalid-params
	}
	return oneLine(field, 80), described || field != ""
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
func (a *account) readField(name string, v value, path string, depth int) {
	switch role := roleOf(name); {
	case role == waitRole, role == traceRole, role == retryRole, role == wrapperRole && v.isObject(), role == statusRole && v.isObject(),
		role == metaRole && v.isScalar(), role == echoRole && v.isObject(), isAny(name, "data", "result", "metadata") && !v.isScalar():
		a.readMember(name, v, path, depth)
	case v.isScalar() && (!v.isString() || isCode(v.bare()) && !saysBadRequest.in(words(v.bare()))):
		a.fact(name, v)
	case v.isString() && depth == 1 && path == "" && !isSecretName(name) && (role == textRole || name != "" && isUpper(name[0])):
		a.note("", gist(v.text()), false)
	case v.isString() && isSecretName(name) && notAComplaint(v.text()):
	default:
		a.read(v, joinWith(".", path, oneLine(name, 40)), depth)
	}
}

// readMember takes in a member of an object that describes an error.
func (a *account) readMember(name string, v value, field string, depth int) {
	switch role := roleOf(name); {
	case name == "path" && v.isArray():
		a.ranDeep = a.ranDeep || !v.isEmpty() && v.only() == ""
	case v.isEmpty(), role == metaRole && (v.isScalar() || name != "path"), role == echoRole && !v.isArray() && name != "params", name == "locations", role == flagRole, name == "@type":
	case role == fieldRole && !v.isObject(), name == "source", name == "fields" && v.only().isString():
	case role == waitRole:
		a.waitName, a.wait = name, cmp.Or(v.get("seconds"), v).text()
	case role == retryRole:
		a.retryable = a.retryable || v == "true"
	case role == traceRole:
		a.readTrace(v, depth)
	case role == hintRole && v.isString():
		a.note("", gist(v.text()), true)
	case v.isScalar() && (role == codeRole || role == errorCodeRole || role == statusRole || name == "name" && depth == 1 || role == wrapperRole) && !strings.Contains(v.bare(), " "):
		a.code(v.text())
		if role == statusRole || isAny(name, "type", "category") {
			a.broad = append(a.broad, v.text())
		}
	case v.isString() && field != "" && (role == textRole || role == errorTextRole || role == errorRole) && !isCode(v.text()):
		a.note(field, gist(v.text()), false)
	case v.isScalar() && (role == otherRole || role == identityRole || role == wrapperRole) && !isAny(name, "data", "result"):
		a.fact(name, v)
	case v.isScalar():
		a.read(v, "", depth)
	case role == otherRole && v.isArray() && v[1:].startsWithString() && !isAny(name, "data"):
		a.fact(name, value(jsonString(strings.ReplaceAll(fieldPath(v), ".", ","))))
	default:
		a.read(v, field, depth)
	}
}

func (v value) startsWithString() bool {
	first, _ := v.cut()
	return first.isString()
}

// readTrace keeps the exception line of a trace.
func (a *account) readTrace(v value, depth int) {
	if v.isArray() {
		v, _ = v[1:].cut()
	}
	if v.get("message") != "" {
		a.read(v, "", depth)
	} else if text := gist(v.text()); v.isString() && !frame.MatchString(text) && !isDiagnostic(text) {
		a.note("", text, false)
	}
}

func (a *account) note(field, text string, aside bool) {
	if n := (note{field, text, aside}); text != "" && len(a.notes) < maxNotes && !slices.Contains(a.notes, n) {
		a.notes = append(a.notes, n)
		a.blamesField = a.blamesField || field != "" && !credentialFields.in(words(field))
	}
}

func (a *account) code(code string) {
	// A type may be a URL, or have a namespace.
	if code = strings.TrimRight(code, "/."); strings.ContainsAny(code, ":#") || strings.HasPrefix(code, "/") {
		code = code[strings.LastIndexAny(code, "#/")+1:]
	}
	code = oneLine(code, 80)
	if n, _ := integer(code); 400 <= n && n < 600 || isRPCCode(code) {
		a.status = n
	}
	if code != "" && code != "about:blank" && len(a.codes) < maxNotes && !slices.Contains(a.codes, code) {
		a.codes = append(a.codes, code)
	}
}

func (a *account) fact(name string, v value) {
	if len(a.facts) < maxNotes && len(v) <= 200 && !v.isEmpty() && v != "false" && !isErrorWord(v.bare()) && !isSecretName(name) && !strings.Contains(string(v), "://") {
		a.facts = append(a.facts, oneLine(name, 40)+"="+v.text())
	}
}

// isCode tells "channel_not_found" from a sentence.
func isCode(text string) bool {
	return text != "" && len(text) <= 80 && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

var credentialFields = phrasesOf("authorization, api key, apikey, access token, auth, base")

var secretNames = phrasesOf("token, secret, password, passwd, pwd, credential*, signature*, sign, authorization, cookie, api key, apikey, access key, private key, session, canonical")

func isSecretName(name string) bool { return secretNames.in(words(name)) }
