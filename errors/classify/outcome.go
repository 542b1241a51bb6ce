package classify

import (
	"strings"
)

// An outcome is what a reply states about its own request, in members such as Status, ResultCode and ErrorText.
// Payment gateways and RPC-style APIs put those among ids, amounts and echoes of the request.
type outcome struct {
	changes bool // the call was to change something
	payment bool // the reply is about a payment
	isJSON  bool // which mostly carries things that have states of their own
	isPart  bool // this is read from an object that may be a part of the result

	declined bool // a status or a message says so
	failed   bool // a status says so
	erred    bool // that status is a plain "error", which tells of no decision
	faulted  bool // the signs of one object add up to a failure
	bare     bool // that object is a part of the result, and holds nothing else

	hasReplyCode bool // a code's name says that it is the reply's, as ResultCode does

	explanation errorBody
}

// readOutcome reads XML or a form. The name is that of its root, if it has one.
func readOutcome(reply value, name string, changes bool) *outcome {
	o := &outcome{changes: changes, payment: namesPayment(reply, 0)}
	o.readObject(reply, name, false, 0)
	return o
}

func readJSONOutcome(reply value, changes bool) *outcome {
	o := &outcome{changes: changes, isJSON: true, payment: namesPayment(reply, 0)}
	o.readObject(reply, "", false, 0)
	return o
}

func (o *outcome) isFailure() bool { return o.declined || o.failed || o.faulted }

// trustsOneSign reports whether a status or an error needs nothing else to bear it out.
func (o *outcome) trustsOneSign() bool { return o.payment || !o.isJSON && !o.isPart }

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

// isRecord reports whether an object is a thing whose status is its own, and no outcome.
func (o *outcome) isRecord(object value, name string) bool {
	if o.isJSON {
		e := tally(object, o.changes)
		return e.identity || e.namesJob
	}
	return !object.get("id").isEmpty() && !replyNames.in(words(name))
}

// mayBeOrder recognises an object with money in it, an id such as order_id, and no code of the reply's.
func (o *outcome) mayBeOrder(object value) bool {
	return o.payment && !o.hasReplyCode && tally(object, o.changes).reference
}

// readObject takes in the reply or a part of it. insideSuccess means that an object around it has stated a success.
func (o *outcome) readObject(object value, name string, insideSuccess bool, depth int) signs {
	isRecord := o.isRecord(object, name)
	mayBeThisPayment := o.changes && o.payment
	if depth > maxDepth || isRecord && !mayBeThisPayment {
		return signs{results: 1}
	}
	s := signs{succeeded: insideSuccess}
	rows := repeatedNames(object)
	s.isWrapper = depth == 0 && len(rows) == 1
	for member, v := range object.children() {
		o.explanation.visited++
		if o.explanation.exhausted() {
			return signs{results: 1}
		}
		if rows[member] && v.isObject() && !errorNames.in(words(member)) {
			s.results++
			continue
		}
		o.readMember(&s, member, v, depth)
	}
	if o.isJSON && !s.inWords && s.errors == 0 && (isRecord || o.mayBeOrder(object)) {
		return s // whose codes, notes and flags may all be its own
	}
	o.readOnlyPart(&s)
	o.judge(&s)
	return s
}

// judge adds up the signs of one object.
func (o *outcome) judge(s *signs) {
	o.failed = o.failed || s.failed && o.believesStatus(s)
	o.faulted = o.faulted || !s.succeeded && o.findsFault(s)
}

// believesStatus reports whether a status that says "failed" is that of the request.
func (o *outcome) believesStatus(s *signs) bool {
	// In JSON, a read may ask about a payment that failed, and a new invoice may say "approved": false.
	mayBeState := o.isJSON && (!o.changes || !s.inWords)
	hasErrorBeside := s.hasFullError && !o.isPart && !s.succeeded
	return s.agree() || hasErrorBeside || o.trustsOneSign() && !mayBeState
}

// findsFault reports whether the signs of an object that states no success add up to a failure.
func (o *outcome) findsFault(s *signs) bool {
	switch {
	case s.agree(), s.standAlone():
		return true
	case o.trustsOneSign() && s.showError(o.payment):
		return true
	case !o.isJSON && s.results == 0 && (s.hasFullError && s.labels <= fewLabels || o.hasReplyCode && s.explainFailure()):
		return true
	case o.isPart:
		return false
	}
	// A write may well have nothing to return.
	return s.hasOddCode && s.complains || !o.changes && s.explainNull()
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
		s.hasNull = s.hasNull || v == "null"
		return
	}
	said := nameEnd(name)
	switch {
	case sideCheckNames.in(said) && !s.isWrapper:
		s.labels++
	case v.isScalar():
		o.readScalar(s, said, v)
	case errorNames.in(said):
		o.readErrors(s, v)
	case v.isArray():
		o.readList(s, name, v, depth)
	case (wrapperNames.in(said) || replyNames.in(said)) && (o.payment || !o.isJSON):
		// A payment's gateway may say that all went well, and its bank that it did not.
		s.takeIn(o.readObject(v, name, s.succeeded && !o.payment, depth+1))
	case v.isHollow():
	default:
		o.readPart(s, v, name, depth+1)
	}
}

// readList reads a list's only item. Any other list is rows.
func (o *outcome) readList(s *signs, name string, list value, depth int) {
	switch item := list.only(); {
	case item.isObject() && (o.changes || !hasTime(item)):
		o.readPart(s, item, name, depth+1)
	case item.isString() && messageNames.in(nameEnd(name)):
		o.readScalar(s, nameEnd(name), item)
	default:
		s.results++
	}
}

// readErrors takes in an object or a list that is named as an error.
func (o *outcome) readErrors(s *signs, v value) {
	if !holdsError(v, 0) {
		return
	}
	codes, notes := len(o.explanation.codes), len(o.explanation.notes)
	o.explanation.read(v, "", 1)
	s.errors++
	s.hasFullError = s.hasFullError || len(o.explanation.codes) > codes && len(o.explanation.notes) > notes
}

// hasTime recognises a row of a log, which a read may have asked for.
func hasTime(row value) bool {
	for name := range row.children() {
		if timeNames.in(nameEnd(name)) {
			return true
		}
	}
	return false
}

// A part is an object that may belong to the result, or may be the report on the request.
type part struct {
	outcome
	signs signs
}

// readPart looks in an object that may be one result of several. A complaint there proves nothing. It takes a
// payment that was turned down. If no success was stated, it also takes a report such as "status"; and in XML, an
// "error" with its reason, or an error all alone.
func (o *outcome) readPart(s *signs, object value, name string, depth int) {
	p := &part{outcome: outcome{changes: o.changes, payment: o.payment, isJSON: o.isJSON, isPart: true}}
	p.explanation.visited = o.explanation.visited
	p.signs = p.readObject(object, name, false, depth)
	o.explanation.visited = p.explanation.visited
	s.results++
	s.lastPart = p

	turnedDown := o.payment && (p.declined || p.failed && !p.erred)
	explained := p.erred && (p.faulted || len(p.explanation.notes) > 0)
	p.bare = p.bare || p.signs.errors > 0 && !p.signs.succeeded && isBareError(object)
	isReport := reportNames.in(nameEnd(name)) && !o.isPart && p.signs.explainFailure()
	if turnedDown || !s.succeeded && (isReport || !o.isJSON && (explained || p.bare)) {
		o.adopt(p)
		s.lastPart = nil
	}
}

// readOnlyPart decides on a part that has no result beside it, whatever its name. It may be the whole report, or
// the reason for the status beside it.
func (o *outcome) readOnlyPart(s *signs) {
	p := s.lastPart
	if p == nil || s.results > 1 || p.signs.results > 0 {
		return
	}
	// An outer success may only mean that the request was understood.
	overrules := !s.succeeded || p.erred && o.changes
	holdsLittle := p.signs.labels <= fewLabels || !o.isJSON && (p.hasReplyCode || p.signs.labels <= 2*fewLabels)
	isReport := p.isFailure() && overrules && holdsLittle && s.labels <= fewLabels
	isReason := !s.succeeded && (s.failed && p.signs.hasMessage || s.hasCode && p.signs.complains)
	switch {
	case isReport:
		o.adopt(p)
		s.results = 0
	case isReason:
		o.explanation.add(&p.explanation)
		s.results, s.complains = 0, true
	}
}

// adopt takes a part's failure for that of the whole.
func (o *outcome) adopt(p *part) {
	o.declined = o.declined || p.declined
	o.failed = o.failed || p.failed
	o.erred = o.erred || p.erred
	o.bare = o.bare || p.bare
	o.hasReplyCode = o.hasReplyCode || p.hasReplyCode
	o.faulted = true
	o.explanation.add(&p.explanation)
}

func (b *errorBody) add(other *errorBody) {
	b.codes = append(b.codes, other.codes...)
	b.notes = append(b.notes, other.notes...)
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
