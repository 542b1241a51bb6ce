package classify

import (
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// maxEnvelope is how much of a 2xx body is looked at: whatever is larger, and not an error, is a payload.
const maxEnvelope = 64 << 10

// An envelope is a tally of an object's members.
type envelope struct {
	changes         bool // the call was to change something
	saysYes, saysNo bool // an explicit flag or status
	hasError        bool
	badStatus       bool // a status that is an error's, such as "error" or 404
	saysFailed      bool // a status is a word such as "error", "failed" or "declined"
	oddCode         bool // a code or status that is not a success's
	zeroStatus      bool // a status is 0, which is a success in some APIs and a failure in others
	hasText         bool
	hasWait         bool
	identity        bool // it has an id of its own
	reference       bool // it has an id such as job_id, which may be its own
	namesJob        bool // it names a job or the like, and is its record if it also has a state
	hasState        bool // its status is a word
	rpc             bool
	emptyResult     bool // the member that would hold the answer holds nothing
	falseResult     bool // that member is false, which is also how a checker says no
	namedCode       bool // a code is a word, of no known meaning
	structured      bool // the error is an object with a code
	// The rest is payload: results, and labels, which are strings that may only be bookkeeping.
	results, labels int
	// messages are lists of them: results, unless a status or an error says that they explain it.
	messages int
	// numberResult means that "result" is a bare number: a result, unless it stands beside an error.
	numberResult bool
	data, result value
	wrapper      value
	last         role
}

func (e *envelope) payload() int { return e.labels + e.results }

// declaresError reports whether an answer both has the status of an error and holds one, and is no record.
func (e envelope) declaresError() bool {
	return e.badStatus && e.hasError && e.results == 0 && !e.identity && !e.reference
}

// shapeOfJSON decides whether a 2xx JSON body is an envelope that holds a failure.
func shapeOfJSON(body value, changes bool) shape {
	found, _ := readEnvelope(body, changes)
	return found
}

// readEnvelope also returns the tally of the body's own members.
func readEnvelope(body value, changes bool) (shape, envelope) {
	if body.isArray() {
		return shapeOfList(body, changes), envelope{}
	}
	head := body[:min(len(body), maxEnvelope)]
	e := tally(head, changes)
	if len(head) < len(body) {
		e.results++
		if e.last == errorRole || e.last == errorTextRole {
			e = tally(body, changes)
		}
	}
	found := e.shape()
	if found == succeeded && e.wrapper != "" && e.payload() <= 1 && !e.identity && !e.reference {
		found = e.shapeOfWrapped()
	}
	return found, e
}

// shapeOfWrapped reads the envelope inside a member such as "response" or "status".
func (e *envelope) shapeOfWrapped() shape {
	inner := tally(e.wrapper, e.changes)
	if e.saysYes && !inner.declaresError() { // the outer success may only mean that the request was understood
		return succeeded
	}
	found := inner.shape()
	if found == succeeded && e.last == statusRole && inner.hasText && inner.payload() <= 1 && !inner.saysYes {
		return notice
	}
	return found
}

// shapeOfList takes a list for rows, unless its only item is an error.
func shapeOfList(list value, changes bool) shape {
	if len(list) > maxXML || !list.only().isObject() {
		return succeeded
	}
	e := tally(list.only(), changes)
	if e.hasError || e.oddCode && e.hasText && !e.hasState && e.payload() == 0 {
		return e.shape()
	}
	return succeeded
}

func (e *envelope) shape() shape {
	switch {
	case e.result.get("isError") == "true":
		return failedInTool
	case e.saysNo && (!e.isRecord() || e.hasError && e.payload() == 0):
		return failed
	case e.isRecord():
		return succeeded
	case onlyUserErrors(e.data):
		return failed
	case e.saysYes:
		return succeeded
	case e.holdsOnlyAnError(), e.statesFailure():
		return failed
	case (e.oddCode || e.badStatus) && e.results == 0 && e.labels <= 1 && (e.labels == 0 || e.hasText):
		return suspect
	case (e.zeroStatus || e.falseResult && e.namedCode) && e.hasText && e.payload() == 0:
		return suspect
	case e.labels == 1 && e.results == 0 && e.last == noticeRole, e.emptyResult && e.badStatus && (e.hasError || e.hasText):
		return notice
	}
	return succeeded
}

// isRecord reports whether the object is a thing of its own, whose status and error are not the call's.
func (e *envelope) isRecord() bool {
	explained := e.hasError || e.hasText
	onlyAnError := e.structured && e.payload() == 0 && !e.oddCode && !e.badStatus
	plainError := onlyAnError || explained && (e.saysNo || e.badStatus || e.oddCode && (e.changes || !e.hasState))
	switch {
	case e.rpc:
		return false
	case e.identity:
		return true
	case e.changes && plainError:
		return false
	}
	// Beside a plain error, an id such as user_id is the caller's or an echo. A job's id is the job's own.
	return e.reference && !plainError || e.namesJob && (e.hasState || e.reference)
}

// holdsOnlyAnError reports whether nothing but a few labels, such as an echo of the request, stands beside an error.
func (e *envelope) holdsOnlyAnError() bool {
	const maxLabels = 3
	return e.hasError && e.results == 0 && (e.labels <= maxLabels || e.structured)
}

// statesFailure reports whether a status or a code says that the call failed, with something to bear it out.
func (e *envelope) statesFailure() bool {
	switch {
	case e.saysFailed && e.payload() == 0:
		return true
	case e.saysFailed || e.badStatus:
		plain := e.saysFailed && (e.changes || e.badStatus && e.hasError) // "failed" may be the state of what was read
		return (e.hasError || e.hasText) && (e.results == 0 || plain)
	case e.oddCode:
		return e.hasError && e.results == 0 || e.hasText && (e.rpc || e.hasWait && e.payload() == 0)
	}
	return false
}

func tally(object value, changes bool) (e envelope) {
	e.changes = changes
	for name, v := range object.children() {
		e.last = roleOf(name)
		e.count(name, v)
	}
	if e.messages > 0 && (e.badStatus || e.hasError && e.emptyResult) {
		e.hasText = true
	} else {
		e.results += e.messages
	}
	if e.numberResult && !e.hasError {
		e.results++
	}
	// JSON-RPC 1.0 has no marker but its null result.
	e.rpc = e.rpc || e.result == "null" && e.hasError && e.payload() == 0
	return e
}

func (e *envelope) count(name string, v value) {
	if e.identity && e.last == otherRole && name != "result" && name != "data" && !v.isEmpty() {
		e.results++ // the rest of a record needs no sorting
		return
	}
	switch name {
	case "data":
		e.data = v
	case "result":
		e.result = v
	case "jsonrpc":
		e.rpc = true
	}
	e.emptyResult = e.emptyResult || isAny(name, "data", "result", "results") && v.isEmpty()
	switch role := e.last; {
	case role == flagRole && v.isScalar():
		e.flag(v)
	case role == errorRole || role == errorTextRole || role == errorCodeRole:
		e.error(role, name, v)
	case role == statusRole && v.isScalar(), isAny(name, "result", "type", "object", "response") &&
		isErrorWord(v.unquoted()),
		isAny(name, "result", "response") && v.isString() && opensWithError(v.unquoted()):
		e.status(v)
	case name == "message" && isAny(v.unquoted(), "notok", "error", "fail"):
		e.badStatus, e.hasText = true, true
	case role == codeRole && v.isScalar():
		e.code(v)
	case name == "data" && v.isObject() && v.isEmpty() && strings.Contains(string(v), "[]"): // an empty list is an answer
		e.results++
	case isAny(name, "result", "response") && isAny(v.unquoted(), "false"):
		e.falseResult = true
	case v.isEmpty(), role == metaRole, role == hintRole, role == retryRole, role == traceRole,
		isAny(name, "extensions", "metadata"):
	case role == echoRole && !isAny(name, "body", "payload", "input", "config", "locations"):
	case role == textRole && v.isScalar():
		e.hasText = true
		e.oddCode = e.oddCode || isConstantName(v.unquoted()) && isErrorName(v.unquoted())
	case role == textRole && isAny(name, "message", "detail"), name == "messages" && v.isArray():
		e.messages++
	case name == "result" && textutil.IsDigit(v[0]):
		e.numberResult = true
	case role == waitRole:
		e.hasWait = true
	case role == identityRole, name == "name":
		e.identity = true
	case role == otherRole && isIDName(name):
		e.reference = true
		e.namesJob = e.namesJob || isJobName(name[:len(name)-len("id")]) || strings.HasSuffix(name, "Arn")
	case (role == wrapperRole || role == statusRole || isResponseName(name)) && v.isObject():
		e.wrapper = v
		if name != "meta" || !e.hasError {
			e.labels++
		}
	case role == detailRole && name == "details", role == fieldRole && v.isScalar() && name != "location":
	case v.isString():
		e.labels++
		e.namesJob = e.namesJob || isJobName(name) || isAny(name, "key", "slug", "token", "jobid", "taskid", "runid")
	default:
		e.results++
	}
}

func (e *envelope) flag(v value) {
	switch {
	case isAny(v.unquoted(), "false", "no") || isErrorWord(v.unquoted()):
		e.saysNo = true
	case isAny(v.unquoted(), "true"):
		e.saysYes = true
	case !v.isEmpty() && v != `"0"`: // a count of successes
		e.results++
	}
}

func (e *envelope) error(role role, name string, v value) {
	plural := strings.HasSuffix(name, "s")
	switch {
	case role == errorCodeRole && isSuccessCode(v.unquoted()):
		e.saysYes = true
	case v.isEmpty(), v == "false", isSuccessCode(v.unquoted()), isSuccessCode(v.get("code").unquoted()):
	case v.isScalar() && !v.isString() && v != "true" &&
		(plural || strings.Contains(string(v), ".")): // a count or a measure
		e.results++
	case plural && number(v) > 0: // a count in XML
		e.results++
	case v.isArray() && listsRecords(v):
		e.results++
	default:
		e.hasError = true
		e.structured = e.structured || v.get("code") != "" || v.isArray() && v.first().get("code") != ""
		e.badStatus = e.badStatus || v == "true" && !plural
		e.rpc = e.rpc || isRPCCode(number(v.get("code")))
	}
}

func (e *envelope) status(v value) {
	e.hasState = e.hasState || len(v) > 2 && v.isString() && textutil.IsLetter(v[1])
	switch word := v.unquoted(); {
	case word == "0":
		e.zeroStatus = true
	case v.isEmpty(), word == "":
	case isErrorWord(word), isErrorStatusLine(word):
		e.badStatus, e.saysFailed = true, true
	case isAny(word, "failed", "declined", "rejected", "refused", "denied"):
		e.oddCode, e.saysFailed = true, true
	case word == "false" || isErrorName(word):
		e.oddCode = true
	case word == "true" || isAny(word, "ok", "success"):
		e.saysYes = true
	case textutil.IsDigit(word[0]) || word[0] == '-':
		e.code(v)
	default: // the state of something: "pending", "DOWN"
		e.results++
	}
}

func (e *envelope) code(v value) {
	word := v.unquoted()
	switch n, isNumber := integer(word); {
	case v.isEmpty():
	case isNumber && 400 <= n && n < 600:
		e.badStatus = true
	case isSuccessCode(word):
	case isNumber || isErrorName(word):
		e.oddCode = true
		e.rpc = e.rpc || isRPCCode(n)
	default:
		e.namedCode = true
	}
}

// onlyUserErrors reports whether every GraphQL mutation returned a list of errors in place of its payload.
func onlyUserErrors(data value) (found bool) {
	if !data.isObject() {
		return false
	}
	for _, mutation := range data.children() {
		var certain, listed, null bool
		for name, v := range mutation.children() {
			switch {
			case v == "null" || v == "false" && roleOf(name) == flagRole:
				null = true
			case v.isArray() && !v.isEmpty() && (name == "errors" || strings.HasSuffix(name, "Errors")):
				listed, certain = true, certain || strings.HasSuffix(name, "serErrors")
			case name != "__typename" && name != "clientMutationId":
				return false
			}
		}
		found = certain || listed && null
		if !found {
			return false
		}
	}
	return found
}

// listsRecords tells errors that were asked for, as from an error tracker, from errors of the call.
func listsRecords(list value) bool {
	first := list.first()
	return first.get("id") != "" && first.get("status") == "" && first.get("detail") == ""
}
