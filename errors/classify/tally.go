package classify

import (
	"net/http"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// tally sorts an object's members by what they say of the call.
func tally(object value, changes bool) (e envelope) {
	e.changes = changes
	for name, v := range object.children() {
		e.last = roleOfMember(name, v)
		e.count(name, v)
		if !changes && e.identity && e.results >= 3 && !e.rpc && e.result == "" { // no more of a record can fail a read
			break
		}
	}
	e.settleMessages()
	e.saysNo = e.saysNo || e.noneSucceeded && !e.hasState && countsOnlyFailures(object)
	if e.numberResult && !e.hasError {
		e.results++
	}
	// JSON-RPC 1.0 has no marker but its null result.
	e.rpc = e.rpc || e.result == "null" && e.hasError && e.payload() == 0
	return e
}

// settleMessages decides what the messages are, which depends on all the other members.
func (e *envelope) settleMessages() {
	if e.zeroFlag && e.hasCodeOrMessage && e.hasText || e.falseResult && e.messages > 0 {
		e.saysNo = true
	}
	if e.hasNull && e.results == 0 && listsOnlyErrors(e.messageList) {
		e.hasError = true
	}
	besideError := e.hasError && (e.emptyResult || e.results == 0 && !e.listsErrors)
	if e.messages > 0 && (e.badStatus || e.saysNo || besideError) {
		e.hasText = true
	} else {
		e.results += e.messages
	}
}

// count takes in one member, whose role is e.last. The first step that knows the member takes it.
func (e *envelope) count(name string, v value) {
	if e.identity && e.last == otherRole && name != "result" && name != "data" && !v.isEmpty() {
		e.results++ // the rest of a record needs no sorting
		return
	}
	e.keepAnswer(name, v)
	e.noteAbsence(name, v)
	switch {
	case e.countVerdict(name, v):
	case name == "data" && v.isObject() && v.isEmpty() && strings.Contains(string(v), "[]"): // an empty list is an answer
		e.results++
	case v.isEmpty(), saysNothing(e.last, name):
	case e.countWords(name, v):
	case e.countIdentity(name):
	case e.countWrapper(name, v):
	default:
		e.countPayload(name, v)
	}
}

// keepAnswer keeps the members that would hold the answer.
func (e *envelope) keepAnswer(name string, v value) {
	switch name {
	case "data":
		e.data = v
	case "result":
		e.result = v
	case "request": // an echo, or a report on how the request went
		e.request = v
	case "jsonrpc":
		e.rpc = true
	}
	e.emptyResult = e.emptyResult || isAny(name, "data", "result", "results") && v.isEmpty()
}

// noteAbsence notes a member that may say that there is no answer, or that nothing succeeded.
func (e *envelope) noteAbsence(name string, v value) {
	switch v {
	case "null":
		e.hasNull = true
	case "0", `"0"`:
		e.noneSucceeded = e.noneSucceeded || e.changes && successCounts.in(name)
	}
}

// countVerdict takes a member that says how the call went: a flag, an error, a status or a code.
func (e *envelope) countVerdict(name string, v value) (taken bool) {
	switch role := e.last; {
	case role == flagRole && v.isScalar():
		e.flag(v)
	case role.is(errorRole, errorTextRole, errorCodeRole):
		e.error(role, name, v)
	case role == statusRole && v.isScalar(), isStatusByValue(name, v):
		e.status(v)
	case name == "message" && isAny(v.unquoted(), "notok", "error", "fail"):
		e.badStatus, e.hasText = true, true
	case role == codeRole && v.isScalar():
		e.code(v)
	case isAny(name, "result", "response") && isAny(v.unquoted(), "false"):
		e.falseResult = true
	case isAny(name, "exception") && v.isString() && !v.isEmpty():
		e.hasError = true
	default:
		return false
	}
	return true
}

// saysNothing recognises bookkeeping, advice and echoes of the request, which stand beside failures and results alike.
func saysNothing(r role, name string) bool {
	if r == echoRole {
		return !isAny(name, "body", "payload", "input", "config", "locations")
	}
	return r.is(metaRole, hintRole, retryRole, traceRole) || isAny(name, "extensions", "metadata")
}

// countWords takes a message, or a list of them.
func (e *envelope) countWords(name string, v value) (taken bool) {
	switch {
	case e.last == textRole && v.isScalar():
		text, isMessage := v.unquoted(), endsWith(name, "message", "msg")
		e.hasText = true
		e.hasCodeOrMessage = e.hasCodeOrMessage || isMessage
		e.announces = e.announces || isMessage && isAnnouncement(text)
		e.oddCode = e.oddCode || isConstantName(text) && isErrorName(text)
	case e.last == textRole && isAny(name, "message", "detail"), name == "messages" && (v.isArray() || e.badStatus):
		e.messages++
		e.messageList = v
	default:
		return false
	}
	return true
}

// countIdentity takes a member that may make the object a record.
func (e *envelope) countIdentity(name string) (taken bool) {
	switch {
	case e.last == identityRole, name == "name":
		e.identity = true
	case e.last == otherRole && isIDName(name):
		e.reference = true
		e.namesJob = e.namesJob || isJobName(name[:len(name)-len("id")]) || strings.HasSuffix(name, "Arn")
	default:
		return false
	}
	return true
}

// countWrapper takes a member that may hold the real envelope.
func (e *envelope) countWrapper(name string, v value) (taken bool) {
	switch {
	case v.isObject() && (e.last.is(wrapperRole, statusRole) || isResponseName(name)):
		e.wrapper, e.isAnswer = v, false
		if name != "meta" || !e.hasError {
			e.labels++
		}
	case e.wrapper != "":
		return false
	case v.isObject() && isResultName(name):
		e.wrapper, e.isAnswer = v, true
		e.results++
	case v.isArray() && e.changes && len(v) <= maxSmall && !v.isHollow() && isAny(name, "data", "results"):
		e.wrapper, e.isAnswer = v.only(), true // an API for batches, which was sent one item
		e.results++
	default:
		return false
	}
	return true
}

// countPayload takes any other member.
func (e *envelope) countPayload(name string, v value) {
	switch role := e.last; {
	case name == "result" && textutil.IsDigit(v[0]):
		e.numberResult = true
		e.oddCode = e.oddCode || isHTTPError(number(v))
	case role == waitRole:
		e.hasWait = true
	case role == detailRole && isAny(name, "details", "cause", "causes"):
	case role == fieldRole && v.isScalar() && name != "location":
	case v.isHollow():
	case v.isString():
		e.labels++
		e.namesJob = e.namesJob || isJobName(name) || isAny(name, "key", "slug", "jobid", "taskid", "runid")
	default:
		e.results++
	}
}

// isStatusByValue reports whether a member that may hold anything holds the word for a failure.
func isStatusByValue(name string, v value) bool {
	if !v.isString() {
		return false
	}
	word := v.unquoted()
	if isAny(name, "result", "response") {
		return isErrorWord(word) || isAny(word, "failed") || opensWithError(word)
	}
	return isErrorWord(word) && (isAny(name, "type", "object", "state") || roleOf(name) == codeRole && endsWith(name, "code"))
}

func (e *envelope) flag(v value) {
	switch {
	case isAny(v.unquoted(), "false", "no") || isErrorWord(v.unquoted()):
		e.saysNo, e.falseFlag = true, true
	case isAny(v.unquoted(), "true"):
		e.saysYes = true
	case v.unquoted() == "0":
		e.zeroFlag = true
	case !v.isEmpty(): // a count of successes
		e.results++
	}
}

func (e *envelope) error(role role, name string, v value) {
	plural := strings.HasSuffix(name, "s")
	switch {
	case role == errorCodeRole && number(v) > http.StatusOK: // an API's own code, though it may look like HTTP's
		e.hasError = true
	case role == errorCodeRole && isSuccessCode(v.unquoted()):
		e.saysYes = true
	case v.isEmpty(), v == "false", isSuccessCode(v.unquoted()):
	case isSuccessCode(v.get("code").unquoted()) && !hasClue(string(v), ':'):
	case isCount(v, plural), v.isArray() && listsRecords(v):
		e.results++
	default:
		e.hasError, e.listsErrors = true, v.isArray()
		e.structured = e.structured || v.get("code") != "" || v.isArray() && v.first().get("code") != ""
		e.rpc = e.rpc || isRPCCode(number(v.get("code")))
		if v == "true" && !plural {
			e.badStatus, e.saysNo = true, true
		}
	}
}

// isCount recognises a count of errors or a measure of error. In XML, a count is a string.
func isCount(v value, plural bool) bool {
	isNumber := v.isScalar() && !v.isString() && v != "true"
	return isNumber && (plural || strings.Contains(string(v), ".")) || plural && number(v) > 0
}

func (e *envelope) status(v value) {
	e.hasState = e.hasState || len(v) > 2 && v.isString() && textutil.IsLetter(v[1])
	switch word := v.unquoted(); {
	case word == "0":
		e.zeroStatus = true
	case v.isEmpty(), word == "":
	case isErrorWord(word), isErrorStatusLine(word), opensWithError(word):
		e.badStatus, e.saysFailed = true, true
	case isAny(word, "failed", "declined", "rejected", "refused", "denied"):
		e.oddCode, e.saysFailed = true, true
	case word == "false":
		e.oddCode, e.falseStatus = true, true
	case isErrorName(word):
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
	case isHTTPError(n):
		e.badStatus = true
	case isSuccessCode(word):
	case isNumber || isErrorName(word) || isErrorWord(word) || word == "false":
		e.oddCode = true
		e.negativeCode = e.negativeCode || n < 0
		e.rpc = e.rpc || isRPCCode(n)
	default:
		e.hasCodeOrMessage = true
	}
}

// listsRecords tells errors that were asked for, as from an error tracker, from errors of the call.
func listsRecords(list value) bool {
	first := list.first()
	return first.get("id") != "" && first.get("status") == "" && first.get("detail") == ""
}

// listsOnlyErrors reports whether every message of a list is marked as an error. One that has more than its kind, its
// words and its field, such as a time or an id, is a row of a log.
func listsOnlyErrors(list value) bool {
	if !list.isArray() || len(list) > maxSmall {
		return false
	}
	for _, message := range list.children() {
		isError := false
		for name, v := range message.children() {
			isKind := isAny(name, "type", "severity", "level")
			if !isKind && !roleOf(name).is(textRole, codeRole, fieldRole) {
				return false
			}
			isError = isError || isKind && isErrorWord(v.unquoted())
		}
		if !isError {
			return false
		}
	}
	return true
}

// These words name the counts in the reply to a batch.
var (
	successCounts = listWords("success", "succeeded")
	failureCounts = listWords("fail", "error")
	totalCounts   = listWords("total")
)

// countsOnlyFailures reports whether some items of a batch failed, and no count tells of any others.
func countsOnlyFailures(object value) bool {
	var failures, total int
	for name, v := range object.children() {
		switch n := number(v); {
		case n <= 0:
		case failureCounts.in(name):
			failures += n
		case totalCounts.in(name):
			total = n
		case roleOf(name) == otherRole && !isIDName(name), successCounts.in(name):
			return false
		}
	}
	return failures > 0 && total <= failures
}
