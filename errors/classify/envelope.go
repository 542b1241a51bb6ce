package classify

import "strings"

// maxEnvelope is how much of a 2xx body is read unless the rest has a clue. Whatever is larger, and not an error,
// is a payload.
const maxEnvelope = 64 << 10

// An envelope is a tally of an object's members.
type envelope struct {
	changes         bool // the call was to change something
	saysYes, saysNo bool // an explicit flag or status
	falseFlag       bool // a flag such as "ok" or "success" is what says no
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
	// hasCodeOrMessage means a code of no known meaning, or a message. A checker that says no gives only a reason.
	hasCodeOrMessage bool
	negativeCode     bool // a code is below zero, which no success has
	zeroFlag         bool // a flag is 0, or a count of successes is
	falseStatus      bool // a status is false, which may also be the state of a switch
	announces        bool // a message opens as a failure does
	listsErrors      bool // the error is a list
	structured       bool // the error is an object with a code
	hasNull          bool // a member is null, as the answer is when there is none
	noneSucceeded    bool // a write's count of successes is 0
	// The rest is payload: results, and labels, which are strings that may only be bookkeeping.
	results, labels int
	// messages are lists of them: results, unless a status or an error says that they explain it.
	messages    int
	messageList value
	// numberResult means that "result" is a bare number: a result, unless it stands beside an error.
	numberResult          bool
	data, result, request value
	// wrapper may hold the real envelope. If isAnswer, it is where the answer would be, so only a plain failure counts.
	wrapper  value
	isAnswer bool
	last     role
}

func (e *envelope) payload() int { return e.labels + e.results }

// declaresError reports whether an answer both has the status of an error and holds one, and is no record.
func (e envelope) declaresError() bool {
	return e.badStatus && e.hasError && e.results == 0 && !e.identity && !e.reference
}

// isPlainFailure reports whether an object explains a failure, and holds nothing that could have been asked for.
func (e *envelope) isPlainFailure() bool {
	stated := e.saysNo || e.badStatus || e.zeroStatus || e.changes && e.saysFailed
	return e.payload() == 0 && (e.hasError && (stated || !e.listsErrors) || stated && e.hasText)
}

// deniesWrite reports whether the reply to a write has a false flag. An id beside it only names the attempt.
func (e *envelope) deniesWrite() bool { return e.changes && e.falseFlag }

// isFailureOfCall reports whether an object that stands where the answer would is the call's own failure.
func (e *envelope) isFailureOfCall() bool { return e.deniesWrite() || e.isPlainFailure() }

// isNothingButAFailure reports whether an item in the reply to a write is a failure, and no record of one.
func isNothingButAFailure(item value) bool {
	e := tally(item, true)
	return e.isPlainFailure() && !e.isRecord()
}

// isOnlyAnExplanation reports whether an object holds just a message and a code that is not a success's.
func (e *envelope) isOnlyAnExplanation() bool {
	return e.oddCode && e.hasText && e.payload() == 0 && !e.isRecord()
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
	switch {
	case len(head) == len(body):
	case e.last.is(errorRole, errorTextRole):
		e = tally(body, changes)
	case hasLateClue(string(body)):
		e = tally(body, changes)
		e.results++
	default:
		e.results++
	}
	return e.shapeWithWrapped(0), e
}

// shapeWithWrapped also looks inside a wrapper that has nothing beside it but a signature or the like.
func (e *envelope) shapeWithWrapped(depth int) shape {
	const maxWrappers = 2
	found := e.shape()
	alone := e.payload() <= 1 || e.results == 0 && e.labels == 2
	if found != succeeded || e.wrapper == "" || !alone || e.identity || e.reference || depth == maxWrappers {
		return found
	}
	return e.shapeOfWrapped(depth)
}

// requestFailed reports whether a member named "request" tells of an error, with no answer beside it.
func (e *envelope) requestFailed() bool {
	if !e.request.isObject() || e.payload() > 0 || e.saysYes || e.identity || e.reference || len(e.request) > maxSmall {
		return false
	}
	inner := tally(e.request, e.changes)
	return inner.hasError && inner.isPlainFailure() && !inner.identity
}

// soleItemFailed reports whether a value such as {"orders": [item]} holds only one item, which is a failure.
func soleItemFailed(v value) bool {
	if len(v) > maxSmall || !strings.Contains(string(v), "[") || !v.only().isArray() {
		return false
	}
	return isNothingButAFailure(v.only().only())
}

// shapeOfWrapped reads the envelope inside a member such as "response" or "status".
func (e *envelope) shapeOfWrapped(depth int) shape {
	if e.isAnswer && (e.saysYes || len(e.wrapper) > maxSmall) {
		return succeeded
	}
	inner := tally(e.wrapper, e.changes)
	if e.changes && inner.payload() == 1 && soleItemFailed(e.wrapper) { // to a read, it is a row like any other
		return failed
	}
	if e.hasError && !e.saysYes && e.payload() == 1 && inner.isOnlyAnExplanation() {
		return failed
	}
	if e.isAnswer && !inner.isFailureOfCall() {
		return succeeded
	}
	if e.saysYes && !inner.declaresError() { // the outer success may only mean that the request was understood
		return succeeded
	}
	found := inner.shapeWithWrapped(depth + 1)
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
	if e.hasError || e.changes && e.isFailureOfCall() || e.oddCode && e.hasText && !e.hasState && e.payload() == 0 {
		return e.shape()
	}
	return succeeded
}

func (e *envelope) shape() shape {
	switch {
	case e.result.get("isError") == "true":
		return failedInTool
	case e.deniesWrite(), e.saysNo && (!e.isRecord() || e.hasError && e.payload() == 0):
		return failed
	case e.isRecord():
		return succeeded
	case onlyUserErrors(e.data):
		return failed
	case e.explainsNoAnswer():
		return failed
	case e.saysYes:
		return succeeded
	case e.holdsOnlyAnError(), e.statesFailure():
		return failed
	case e.isLoneCodeAndText():
		return suspect
	case e.isLoneRemark():
		return notice
	}
	return succeeded
}

// explainsNoAnswer reports whether a read got nothing but an error, though a flag says that all is well.
func (e *envelope) explainsNoAnswer() bool {
	return !e.changes && e.hasError && !e.listsErrors && e.hasNull && e.emptyResult && e.payload() == 0
}

// isLoneCodeAndText reports whether there is little but a code that may be a failure's, and perhaps a message.
func (e *envelope) isLoneCodeAndText() bool {
	if (e.oddCode || e.badStatus) && e.results == 0 && (e.labels == 0 || e.labels == 1 && e.hasText) {
		return true
	}
	mayMeanNo := e.zeroStatus || e.result == "0" || e.falseResult && e.hasCodeOrMessage
	return mayMeanNo && e.hasText && e.payload() == 0
}

// isLoneRemark reports whether words to the caller stand in the place of the answer.
func (e *envelope) isLoneRemark() bool {
	onlyANotice := e.labels == 1 && e.results == 0 && e.last == noticeRole
	return onlyANotice || e.emptyResult && e.badStatus && (e.hasError || e.hasText)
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
		return !onlyAnError || e.hasState // or the id is the request's, as in JSON-RPC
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
	case e.payload() == 0 && (e.saysFailed || e.negativeCode || e.announces || e.falseStatus && e.hasText):
		return true
	case e.negativeCode && e.hasText:
		return true
	case e.saysFailed || e.badStatus:
		return e.statusIsBorneOut()
	case e.oddCode:
		return e.hasError && e.results == 0 || e.hasText && (e.rpc || e.hasWait && e.payload() == 0)
	}
	return false
}

// statusIsBorneOut reports whether a status that tells of a failure is the call's own, and not that of what was read.
func (e *envelope) statusIsBorneOut() bool {
	saysError := e.saysFailed && e.badStatus // as opposed to "failed", which many things can be
	dataExplainsIt := e.data != "" && e.payload() == 1
	if saysError && (e.changes || dataExplainsIt) {
		return true
	}
	plain := e.saysFailed && e.changes || saysError && e.hasError
	return (e.hasError || e.hasText) && (e.results == 0 || plain)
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
