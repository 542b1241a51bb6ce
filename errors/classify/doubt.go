package classify

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/toolgate/toolgate/errors"
)

// A doubt is a reason not to believe that a failed write changed nothing. A greater one outranks a lesser.
type doubt uint8

const (
	noDoubt doubt = iota
	// partIsDone means that the upstream tells of work that it did before it failed.
	partIsDone
	// outcomeIsOpen means that the upstream itself may not know how the work ended, or has not ended it.
	outcomeIsOpen
)

// doubt reads each code, message and fact by itself, so that no words can cancel the doubt that others raise.
func (e *evidence) doubt(r errors.Response) (found doubt) {
	switch {
	case e.errorBody.status == rpcInternalError, r.Status/100 == 2 && e.status >= 500:
		return outcomeIsOpen
	case r.Final && slices.Contains(e.codes, "ABORTED"):
		return outcomeIsOpen
	case e.ran && r.Status/100 == 2:
		found = partIsDone
	}
	for _, n := range e.statements() {
		found = max(found, e.doubtIn(n, r))
	}
	return found
}

func (e *evidence) doubtIn(n note, r errors.Response) doubt {
	said := harmlessPhrases.without(words(n.text))
	inside := r.Status/100 == 2
	// In these a code only stands for a status, and a handler may give it at any point of its work.
	fromHandler := inside || r.Final || isRPCCode(e.errorBody.status)
	switch {
	case saysOutcomeIsOpen.in(said), saysEarlierTry(said, e.status), n.saysAnswerWasLost():
		return outcomeIsOpen
	case fromHandler && saysBadOutput.in(said):
		return outcomeIsOpen
	case inside && saysBroken.in(said):
		return outcomeIsOpen
	case saysPartIsDone.in(said) && saysPartIsDone.in(undoneWork.ReplaceAllString(said, " _ ")):
		return partIsDone
	}
	return noDoubt
}

// saysAnswerWasLost reports whether a note tells of a timeout or a broken connection.
// A field's name excuses neither, since frameworks file any failure under one, unless the field is itself a timeout.
func (n note) saysAnswerWasLost() bool {
	said := harmlessPhrases.without(words(withoutLinks(n.text)))
	if saysConnectionBroke.in(said) {
		return true
	}
	isFlag := n.text == n.field+"=true"
	if saysTimeout.in(words(n.field)) && !isFlag {
		return false
	}
	for clause := range clauses(said) {
		if saysNoAnswerCame.in(clause) && !saysBadTimeout.in(clause) {
			return true
		}
	}
	return false
}

// undoneWork matches "not created", "must be sent" and "expected completed", whose verbs tell of no work.
var undoneWork = regexp.MustCompile(` (?:(?:not|never|be|nothing was)(?: yet| be)?|no \w+ (?:was|were)|expected(?: status| state)?)` +
	` (?:\w+ed|sent|paid|written|went through) `)

// saysEarlierTry reports whether what is still in progress may be this very call, sent before.
func saysEarlierTry(said string, status int) bool {
	switch status {
	case http.StatusConflict, http.StatusLocked, http.StatusTooEarly:
		return saysInProgress.in(said) || saysUnderWay.in(said)
	case http.StatusUnauthorized, http.StatusTooManyRequests: // what is in progress there is the caller's other requests
		return false
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return saysInProgress.in(said) && namesThisCall.in(genericCodes.without(said))
	}
	return saysInProgress.in(said)
}
