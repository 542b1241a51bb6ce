package classify

import (
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// An outcome is what a reply states about its own request, in members such as Status, ResultCode and ErrorText.
// Payment gateways and RPC-style APIs put those among ids, amounts and echoes of the request.
type outcome struct {
	changes bool // the call was to change something
	payment bool // the reply is about a payment

	declined bool // a status or a message says so
	failed   bool // a status says so
	erred    bool // that status is a plain "error", which tells of no decision
	faulted  bool // an object holds an error, or a code and a complaint
	bare     bool // that object is a part of the result, and holds nothing else

	explanation errorBody
}

// signs are what one object's members suggest. None of them proves a failure alone.
type signs struct {
	succeeded bool // a status or a message says so
	hasError  bool // a member that is named as an error holds one
	hasCode   bool // a code is not a success's
	hasZero   bool // a code is zero
	complains bool // a message names a fault
	isWrapper bool // it is the root and has one member, which is named after the method
	payload   bool // other objects or lists stand beside these
}

// readOutcome reads the members of a reply, and of the objects in it. The name is that of its root, if it has one.
func readOutcome(reply value, name string, changes bool) *outcome {
	o := &outcome{changes: changes, payment: namesPayment(reply, 0)}
	o.readObject(reply, name, false, 0)
	return o
}

func (o *outcome) isFailure() bool { return o.declined || o.failed || o.faulted }

// isDecline reports whether the failure is a decision against a payment, given the code that its words suggest.
// The account or the limit that a decline names is the payer's.
func (o *outcome) isDecline(code errors.Code) bool {
	return o.declined || o.payment && o.failed && !o.erred && code == errors.UpstreamError
}

func namesPayment(v value, depth int) bool {
	if depth > maxDepth || v.isArray() {
		return false
	}
	for name, child := range v.children() {
		if paymentNames.in(words(name)) || namesPayment(child, depth+1) {
			return true
		}
	}
	return false
}

// readObject takes in the reply or a part of it. insideSuccess means that an object around it has stated a success.
func (o *outcome) readObject(object value, name string, insideSuccess bool, depth int) {
	// A record's status is the state of a thing, and no outcome, unless it is the payment that this call asked for.
	isRecord := !object.get("id").isEmpty() && !replyNames.in(words(name))
	if depth > maxDepth || isRecord && (!o.changes || !o.payment) {
		return
	}
	s := signs{succeeded: insideSuccess}
	rows := repeatedNames(object)
	s.isWrapper = depth == 0 && len(rows) == 1
	for member, v := range object.children() {
		o.explanation.visited++
		if o.explanation.exhausted() {
			return
		}
		if member == "message" && object.get("code") != "" && ownTextNames.in(nameEnd(name)) {
			member = name // the text of an element such as <Status code="70">
		}
		if rows[member] && v.isObject() && !errorNames.in(words(member)) {
			s.payload = true
			continue
		}
		o.readMember(&s, member, v, depth)
	}
	o.faulted = o.faulted || s.showFault(o.payment)
}

// showFault reports whether an object holds an error, or a code and a complaint, and states no success.
func (s *signs) showFault(isPayment bool) bool {
	errorStandsOut := s.hasCode || !s.hasZero && (isPayment || !s.payload)
	hasCode := s.hasCode || s.hasZero && isPayment // among payment gateways, zero may be a failure
	return !s.succeeded && (s.hasError && errorStandsOut || hasCode && s.complains)
}

// repeatedNames marks the names that occur more than once, which is how XML writes a list.
func repeatedNames(object value) map[string]bool {
	repeated := map[string]bool{}
	for name := range object.children() {
		_, seen := repeated[name]
		repeated[name] = seen
	}
	return repeated
}

func (o *outcome) readMember(s *signs, name string, v value, depth int) {
	if v.isEmpty() && v != "0" {
		return
	}
	said := nameEnd(name)
	switch {
	case sideCheckNames.in(said) && !s.isWrapper:
	case v.isScalar():
		o.readScalar(s, said, strings.TrimSpace(v.text()))
	case errorNames.in(said):
		if holdsError(v, 0) {
			s.hasError = true
			o.explanation.read(v, "", 1)
		}
	case v.isArray() && (!o.payment || !v.only().isObject()): // rows
		s.payload = true
	case v.isArray():
		o.readPayload(v.only(), name, s.succeeded, depth+1)
	case wrapperNames.in(said) || replyNames.in(said):
		// A payment's gateway may say that all went well, and its bank that it did not.
		o.readObject(v, name, s.succeeded && !o.payment, depth+1)
	default:
		s.payload = true
		o.readPayload(v, name, s.succeeded, depth+1)
	}
}

// readPayload looks in an object that may be a part of the result. A complaint there proves nothing. It takes a
// payment that was turned down; or, if no success was stated, an "error" with its reason, or an error all alone.
func (o *outcome) readPayload(object value, name string, insideSuccess bool, depth int) {
	inner := outcome{changes: o.changes, payment: o.payment}
	inner.explanation.visited = o.explanation.visited
	inner.readObject(object, name, false, depth)
	o.explanation.visited = inner.explanation.visited

	turnedDown := o.payment && (inner.declined || inner.failed && !inner.erred)
	explained := inner.erred && (inner.faulted || len(inner.explanation.notes) > 0)
	alone := inner.bare || inner.faulted && isBareError(object)
	if !turnedDown && (insideSuccess || !explained && !alone) {
		return
	}
	o.declined, o.failed, o.erred = o.declined || inner.declined, o.failed || inner.failed, o.erred || inner.erred
	o.faulted, o.bare = o.faulted || inner.faulted, o.bare || alone
	o.explanation.codes = append(o.explanation.codes, inner.explanation.codes...)
	o.explanation.notes = append(o.explanation.notes, inner.explanation.notes...)
}

// isBareError reports whether an object holds an error with a code and a message, and at most one other member.
func isBareError(object value) (found bool) {
	members := 0
	for name, v := range object.children() {
		members++
		found = found || roleOf(name) == errorRole && !v.isScalar() && v.only() == ""
	}
	return found && members <= 2
}

// readScalar takes in a member by the kind of its name.
func (o *outcome) readScalar(s *signs, name, text string) {
	var telling bool
	switch said := words(text[:min(len(text), maxNote)]); {
	case text == "":
	case errorNames.in(name):
		telling = o.readError(s, name, text, said)
	case strings.Count(text, "\n") > 2: // a log of the work
	case statusNames.in(name) || isCodeName(name):
		telling = o.readStatus(s, name, text, said)
	case messageNames.in(name):
		telling = o.readMessage(s, name, said)
	case o.payment && strings.HasSuffix(name, "code $ ") && declineWords.in(said):
		o.declined, telling = true, true
	case adviceNames.in(name):
		o.explanation.note("", summarize(text), true)
	}
	// The codes are the API's own, even if they look like HTTP's.
	switch b := &o.explanation; {
	case !telling:
	case !isCode(text) || declineWords.in(words(text)):
		b.note("", summarize(text), false)
	case len(b.codes) < maxNotes && !slices.Contains(b.codes, text):
		b.codes = append(b.codes, text)
	}
}

// readError, readStatus and readMessage report whether the member would help to explain a failure.
func (o *outcome) readError(s *signs, name, text, said string) bool {
	_, isNumber := integer(text)
	if !isErrorValue(text) || isNumber && countNames.in(name) {
		s.succeeded = s.succeeded || soundsLikeSuccess(said) && !s.complains
		return false
	}
	s.hasError = true
	s.complains = s.complains || complaintWords.in(said)
	o.declined = o.declined || o.payment && (declineNames.in(name) || declineWords.in(said))
	return true
}

func (o *outcome) readStatus(s *signs, name, text, said string) bool {
	_, isNumber := integer(text)
	switch {
	case declineWords.in(said):
		o.declined = true
	case soundsLikeSuccess(said), isAny(text, "true") && flagNames.in(name), isAny(text, "note", "info", "warning"):
		s.succeeded = true
		return false
	case failureWords.opens(said), isCode(text) && (failureWords.in(said) || isErrorName(text)), isNo(name, text),
		isErrorStatusLine(text):
		o.failed = true
		o.erred = o.erred || strings.Contains(said, " err")
	case strings.Trim(text, "0.") == "":
		s.hasZero = true
		return false
	case !isCode(text):
		s.complains = s.complains || complaintWords.in(said)
	case isSuccessCode(text) && !o.payment: // among payment gateways, 200 may be a decline
		s.succeeded = true
		return false
	default:
		s.hasCode = s.hasCode || isNumber || isCodeName(name)
		s.complains = s.complains || o.payment && isNumber && text[0] == '-'
	}
	return true
}

func (o *outcome) readMessage(s *signs, name, said string) bool {
	switch {
	case descriptionNames.in(name) && !s.hasCode && !s.hasError && !o.failed && !o.declined: // it may be an order's own
		return false
	case soundsLikeSuccess(said):
		s.succeeded = s.succeeded || !s.complains
		return false
	case (o.payment || s.hasCode) && declineWords.in(said):
		o.declined = true
	case o.payment && said == " failed ":
		o.failed = true
	case complaintWords.in(said):
		s.complains = true
	}
	return true
}

// isNo recognises a flag that is off. A status of zero is not one, since that mostly means success.
// Nor is a long name such as isBudgetApproved, which tells of some other thing.
func isNo(name, text string) bool {
	if strings.HasSuffix(name, " approved $ ") {
		return isAny(text, "false", "0", "no") && len(strings.Fields(name)) <= 3
	}
	return isAny(text, "false") && flagNames.in(name)
}

func isCodeName(name string) bool { return name == " code $ " || codeNames.in(name) }

// nameEnd is a name's words with a mark at the end, so that a phrase can ask for the last of them.
func nameEnd(name string) string { return words(strings.TrimRight(name, textutil.Digits)) + "$ " }

// holdsError tells a list of errors from one that is empty, or all zeros.
func holdsError(v value, depth int) bool {
	if v.isScalar() {
		return isErrorValue(strings.TrimSpace(v.text()))
	}
	if depth > maxDepth || isSuccessCode(v.get("code").unquoted()) {
		return false
	}
	for _, child := range v.children() {
		if holdsError(child, depth+1) {
			return true
		}
	}
	return false
}

func isErrorValue(text string) bool {
	saysSomething := strings.ContainsFunc(text,
		func(r rune) bool { return r != '0' && (unicode.IsLetter(r) || unicode.IsDigit(r)) })
	return saysSomething && !isSuccessCode(text) && !isAny(text, "false", "null", "n", "no") &&
		!soundsLikeSuccess(words(text))
}

// soundsLikeSuccess is true of "Approved" and "No error", but not of "Not approved".
func soundsLikeSuccess(said string) bool {
	return successWords.in(said) && !complaintWords.in(successWords.without(said))
}
