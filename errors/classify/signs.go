package classify

import (
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// signs are what one object's members suggest, going by the last words of their names.
type signs struct {
	succeeded bool // a status or a message says so
	failed    bool // a status or a flag says so
	inWords   bool // a status or a message has a word such as "failed", and no mere flag or complaint
	hasNull   bool // a member is null, as the answer is when there is none
	isReply   bool // a name such as ResultCode or Message tells it from an entry in a table of codes

	errors       int  // members that are named as errors, and hold one
	hasFullError bool // one of them has a code and a message of its own
	deniesError  bool // the code of the error is zero

	hasCode    bool // a code is not a success's
	hasOddCode bool // it is a number that no API would choose for a success
	hasZero    bool // a code is zero
	mayBeCode  bool // some other member may be a failure's code

	hasMessage bool
	complains  bool // a message names a fault
	announces  bool // a message is nothing but a complaint

	isWrapper bool // it is the root and has one member, which is named after the method
	// The rest may be the answer: labels are scalars, and results are objects and lists.
	labels, results int
	lastPart        *part
}

// fewLabels is how many ids and echoes of the request may stand beside a failure.
const fewLabels = 3

// takeIn counts what a wrapper holds as the object's own.
func (s *signs) takeIn(inner signs) {
	s.labels += inner.labels
	s.results += inner.results
	s.hasMessage = s.hasMessage || inner.hasMessage
	if inner.succeeded {
		s.results++
	}
}

// showError reports whether an object holds an error, or a code and a complaint, and states no success.
func (s *signs) showError(isPayment bool) bool {
	errorStandsOut := !s.deniesError && (s.hasCode || !s.hasZero && (isPayment || s.results == 0))
	hasCode := s.hasCode || s.hasZero && isPayment // among payment gateways, zero may be a failure
	return !s.succeeded && (s.errors > 0 && errorStandsOut || hasCode && s.complains)
}

// agree reports whether two members tell of a failure, with no result beside them.
func (s *signs) agree() bool {
	votes := s.errors
	if s.deniesError {
		votes = 0
	}
	for _, sign := range []bool{s.failed, s.hasCode, s.complains} {
		if sign {
			votes++
		}
	}
	explained := s.failed && s.hasMessage || s.complains && (s.hasZero || s.mayBeCode)
	return !s.succeeded && s.results == 0 && (votes >= 2 && s.labels <= 2*fewLabels || explained && s.labels <= fewLabels)
}

// standAlone reports whether there is next to nothing but a complaint, or an odd code with a message in any language.
func (s *signs) standAlone() bool {
	return !s.succeeded && s.results == 0 && s.labels <= 1 && (s.announces || s.hasOddCode && s.hasMessage && s.isReply)
}

// explainFailure reports whether a code or a status tells of a failure, and a message bears it out.
func (s *signs) explainFailure() bool {
	return !s.succeeded && (s.hasCode && s.complains || s.failed && s.hasMessage)
}

// explainNull reports whether a code and a message in any language stand beside nothing but nulls.
func (s *signs) explainNull() bool {
	return s.hasNull && s.hasCode && s.hasMessage && s.results == 0 && s.labels <= 1
}

// isDecline reports whether the failure is a decision against a payment, given the code that its words suggest.
// The account or the limit that a decline names is the payer's.
func (o *outcome) isDecline(code errors.Code) bool {
	return o.declined || o.payment && o.failed && !o.erred && code == errors.UpstreamError
}

// readScalar takes in a member by the kind of its name.
func (o *outcome) readScalar(s *signs, name string, v value) {
	text := strings.TrimSpace(v.text())
	var telling bool
	switch said := words(text[:min(len(text), maxNote)]); {
	case text == "", text == "null":
	case o.isJSON && !o.changes && answerNames.in(name):
		s.results++
	case errorNames.in(name) && !settingNames.in(name):
		telling = o.readError(s, name, text, said)
	case strings.Count(text, "\n") > 2: // a log of the work
		s.results++
	case statusNames.in(name) || isCodeName(name):
		telling = o.readStatus(s, name, text, said)
	case messageNames.in(name):
		telling = o.readMessage(s, name, text, said)
	case adviceNames.in(name):
		o.explanation.note("", summarize(text), true)
	default:
		telling = o.readOther(s, name, text, said)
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

// readError, readStatus, readMessage and readOther report whether the member would help to explain a failure.
func (o *outcome) readError(s *signs, name, text, said string) bool {
	_, isNumber := integer(text)
	if !isErrorValue(text) || isNumber && countNames.in(name) {
		s.succeeded = s.succeeded || soundsLikeSuccess(said) && !s.complains
		s.deniesError = s.deniesError || text == "0" && !countNames.in(name)
		return false
	}
	s.errors++
	s.announces = s.announces || roleOf(name).is(errorRole, errorTextRole) && isAnnouncement(text)
	s.complains = s.complains || complaintWords.in(said) && !o.isJSON
	o.declined = o.declined || o.payment && (declineNames.in(name) || declineWords.in(said))
	return true
}

func (o *outcome) readStatus(s *signs, name, text, said string) bool {
	switch {
	case declineWords.in(said) && (o.payment || !o.isJSON):
		o.declined = true
	case o.isJSON && !o.payment && name == " state $ ": // a thing's
		s.labels++
		return false
	case o.isJSON && !o.changes && isAny(text, "invalid"): // a checker's answer
		s.results++
	case soundsLikeSuccess(said), isYes(name, text), isAny(text, "note", "info", "warning", "pending"):
		s.succeeded = true
		return false
	case isNo(name, text):
		s.failed = true
	case isFailingStatus(text, said):
		s.failed, s.inWords = true, true
		s.announces = s.announces || !isCode(text) && opensFailure.opens(said) && isAnnouncement(text)
		o.erred = o.erred || strings.Contains(said, " err")
	default:
		return o.readCode(s, name, text, said)
	}
	return true
}

func isFailingStatus(text, said string) bool {
	isFailingCode := isCode(text) && (failureWords.in(said) || isErrorName(text))
	return failureWords.opens(said) || isFailingCode || isErrorStatusLine(text) || isAnnouncement(text)
}

// readCode takes in a status or a code that says neither "succeeded" nor "failed".
func (o *outcome) readCode(s *signs, name, text, said string) bool {
	n, isNumber := integer(text)
	mayNameAThing := isAbbreviation(text) && (o.isJSON || o.isPart)
	switch {
	case strings.Trim(text, "0.") == "":
		s.hasZero = true
		return false
	case !isCode(text):
		s.hasMessage = true
		s.complains = s.complains || complaintWords.in(said)
	case isSuccessCode(text) && !o.payment: // among payment gateways, 200 may be a decline
		s.succeeded = true
		return false
	case isNumber, isErrorNumber(text), isCodeName(name) && !mayNameAThing:
		s.noteCode(name, text, said)
		s.complains = s.complains || o.payment && n < 0
		o.hasReplyCode = o.hasReplyCode || codeNames.in(name)
	default: // the state of something
		s.labels++
	}
	return true
}

func (s *signs) noteCode(name, text, said string) {
	n, _ := integer(text)
	s.hasCode = true
	s.hasOddCode = s.hasOddCode || isOddCode(name, n) || isErrorNumber(text)
	s.isReply = s.isReply || codeNames.in(name)
	s.complains = s.complains || !isPlainWord(text) && complaintWords.in(said)
}

func (o *outcome) readMessage(s *signs, name, text, said string) bool {
	hasSign := s.hasCode || s.errors > 0 || s.failed || o.failed || o.declined
	switch {
	case descriptionNames.in(name) && !hasSign: // it may be an order's own
		s.labels++
		return false
	case soundsLikeSuccess(said):
		s.succeeded = s.succeeded || !s.complains
		return false
	case (o.payment || s.hasCode) && declineWords.in(said):
		o.declined = true
	case o.payment && said == " failed ":
		s.failed, s.inWords = true, true
	case successWords.precedes(complaintWords, said), s.hasZero && !o.changes && findsNothing.in(said):
		return true // as in "Sent, but not signed" and "No rows found"
	default:
		s.noteComplaint(name, text, said)
	}
	s.isReply = s.isReply || remarkNames.in(name) && !isPlainWord(text)
	s.hasMessage = s.hasMessage || !pendingWords.in(said)
	return true
}

func (s *signs) noteComplaint(name, text, said string) {
	s.inWords = s.inWords || failureWords.in(said)
	if failureWords.in(said) || complaintWords.in(said) && !isPlainWord(text) {
		s.complains = true
		s.announces = s.announces || remarkNames.in(name) && isAnnouncement(text)
	}
}

// readOther takes in a member whose name says little. Its value may still make it a code.
func (o *outcome) readOther(s *signs, name, text, said string) bool {
	_, isNumber := integer(text)
	endsInCode := strings.HasSuffix(name, "code $ ")
	switch {
	case o.payment && endsInCode && declineWords.in(said):
		o.declined = true
	case name == " type $ " && isErrorWord(text):
		s.failed, s.inWords, o.erred = true, true, true
	case endsInCode && isNumber, isConstantName(text) && complaintWords.in(said):
		s.mayBeCode = true
	case strings.Count(text, " ") > 1 && complaintWords.in(said):
		s.hasMessage = true
		s.labels++
		return s.failed
	case o.isJSON && text == "true" && roleOf(name) != retryRole:
		s.results++
		return false
	case text == "0", roleOf(name) == metaRole:
		return false
	default:
		s.labels++
		return false
	}
	return true
}

// isOddCode recognises a status or a code whose number no API would choose for a success.
func isOddCode(name string, n int) bool {
	isStatus := strings.HasSuffix(name, "status $ ")
	if isHTTPError(n) { // a plain status may be what a checker of links found
		return isCodeName(name) || isStatus && name != " status $ "
	}
	return (isStatus || isCodeName(name)) && isOddNumber(n, isStatus)
}

// isOddNumber recognises a number that is neither 1, a success in HTTP, nor round.
// A small status may also number the states of a thing.
func isOddNumber(n int, isStatus bool) bool {
	const states = 10
	isUsual := n%100 == 0 || n == 1 || http.StatusOK <= n && n <= http.StatusIMUsed
	return !isUsual && (!isStatus || n < 0 || n >= states)
}

// isAbbreviation recognises a code such as DE or USD, which mostly names a thing.
func isAbbreviation(code string) bool {
	return len(code) <= 3 && !strings.ContainsAny(code, textutil.Digits)
}

// isPlainWord recognises a value such as Unknown, which may be one of a list of choices.
func isPlainWord(text string) bool { return isCode(text) && strings.Count(words(text), " ") <= 2 }

// isYes recognises a flag that is on, or a count of successes.
func isYes(name, text string) bool {
	n, _ := integer(text)
	return isAny(text, "true", "y", "yes") && flagNames.in(name) || n > 0 && name == " success $ "
}

// isNo recognises a flag that is off. A status of zero is not one, since that mostly means success.
// Nor is a long name such as retain_on_success, which tells of some other thing.
func isNo(name, text string) bool {
	const maxWords = 2
	if len(strings.Fields(strings.TrimSuffix(name, "$ "))) > maxWords {
		return false
	}
	if strings.HasSuffix(name, " approved $ ") {
		return isAny(text, "false", "0", "no")
	}
	return isAny(text, "false") && flagNames.in(name) || isAny(text, "n", "no") && name == " success $ "
}

func isCodeName(name string) bool { return name == " code $ " || codeNames.in(name) }

// nameEnd is a name's words with a mark at the end, so that a phrase can ask for the last of them.
func nameEnd(name string) string { return words(strings.TrimRight(name, textutil.Digits)) + "$ " }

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
