// Package classify reads an upstream's answer: whether it is a failure, whether it may have taken effect, and what may
// help.
package classify

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
	"github.com/toolgate/toolgate/errors/redact"
)

// Response returns nil for a success. Otherwise it says what may help if the call is safe to repeat,
// and, as a separate judgement that errs towards Unclear, whether it may have taken effect.
func Response(r errors.Response, now time.Time) *errors.Failure {
	found := inspect(r)
	if found.shape == succeeded {
		return nil
	}
	text := cmp.Or(found.part, decoded(r))
	var failure *errors.Failure
	if found.shape == failedInTool {
		failure = classifyReport(r, text, now)
	} else {
		failure = classifyAnswer(r, text, found, now)
	}
	if failure == nil {
		return nil
	}
	failure.Detail = detail(r, text, failure.Code)
	failure.Replayed = isAny(cmp.Or(r.Header.Get("Idempotent-Replayed"), r.Header.Get("Idempotency-Replayed")), "true")
	return failure
}

// classifyAnswer returns nil if the words of a doubtful shape are no failure.
func classifyAnswer(r errors.Response, text string, found finding, now time.Time) *errors.Failure {
	b := explanationOf(r, text, found)
	e := gatherEvidence(b, r.Status, r.Header, now)
	code, rule := e.decide()
	if found.shape == suspect && !e.confirmsFailure(code) || found.shape == notice && !e.refusesCaller(code) {
		return nil
	}
	if found.outcome != nil && found.outcome.isDecline(code) {
		code, rule = errors.Declined, "payment declined"
	}
	failure := errors.Fail(code, errors.Unclear, "")
	if found.shape != brokeOff {
		failure.Reach = effectOf(r, value(text), e, code)
	}
	shown := r.Status
	if r.Status/100 == 2 || r.Final {
		shown = 0
	}
	b.explain(failure, shown)
	failure.Rule = rule
	if code == errors.Unavailable && e.status == http.StatusInternalServerError {
		failure.Blame = errors.BlameUnclear
	}
	if b.status == rpcVisitURL {
		askToVisit(failure, value(text).get("error"))
	}
	obeyRetryHeader(failure, r.Header)
	if failure.Verdict == errors.Retry || code == errors.QuotaExhausted {
		failure.Wait = e.wait
	}
	return failure
}

// explanationOf reads what the upstream says of its failure, in the body and in the headers.
func explanationOf(r errors.Response, text string, found finding) *errorBody {
	if location, err := url.Parse(r.Header.Get("Location")); err == nil && r.Status/100 == 3 && location.String() != "" {
		b := &errorBody{login: loginWords.in(words(location.Host + " " + location.Path))}
		b.note("", location.Host+location.Path, true)
		return b
	}
	var b *errorBody
	if found.outcome != nil {
		b = &found.outcome.explanation
	} else {
		b = readErrorBody(text)
	}
	for _, name := range []string{"-errortype", "-error-code"} {
		code, _, _ := strings.Cut(headerEnding(r.Header, name), ":")
		b.code(code)
	}
	return b
}

// gatherEvidence gathers the evidence on an answer with the given status.
func gatherEvidence(b *errorBody, status int, header http.Header, now time.Time) *evidence {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date // absolute times are on the upstream's clock
	}
	e := &evidence{errorBody: b, status: status}
	if status/100 == 2 {
		e.status = statusOfCode(b.status)
	}
	e.words, e.all = b.wordsToMatch(e.status)
	e.codeWords = misleadingPhrases.without(words(strings.Join(b.codes, " \n ")))
	var reset time.Duration
	reset, e.spentLimits = resetWait(header, status == http.StatusTooManyRequests, now)
	e.all += words(e.spentLimits)
	e.wait = statedWait(header, b, now)
	if e.wait == 0 && (e.limited() || status == http.StatusForbidden) {
		e.wait = reset
	}
	return e
}

// confirmsFailure reports whether a lone code and message in a 2xx are surely a failure.
// APIs also say "not found", "already done" and "in progress" when all is well, so those are not.
func (e *evidence) confirmsFailure(code errors.Code) bool {
	if code == errors.NotFound && len(e.codes) > 0 && len(e.notes) > 0 { // unless the miss has an error number
		number, _ := integer(e.codes[0])
		return number < 0 || number > 1
	}
	if code == errors.UpstreamError && len(e.notes) > 0 {
		return e.says(complaintWords) && !e.says(saysSuccess)
	}
	return !slices.Contains([]errors.Code{errors.UpstreamError, errors.NotFound, errors.Conflict, errors.InProgress,
		errors.Contended, errors.Declined}, code) && !e.says(saysSuccess)
}

// refusesCaller reports whether a remark refuses the caller, and does not just mention a limit or a key.
func (e *evidence) refusesCaller(code errors.Code) bool {
	return slices.Contains([]errors.Code{errors.RateLimited, errors.QuotaExhausted, errors.BadCredentials,
		errors.AccountBlocked}, code) && e.says(addressesCaller) && !e.says(saysSuccess)
}

// obeyRetryHeader applies a *-Should-Retry header. "false" turns a retry into a stop, and leaves other verdicts alone.
func obeyRetryHeader(failure *errors.Failure, header http.Header) {
	switch should := headerEnding(header, "should-retry"); {
	case isAny(should, "true") && failure.Verdict != errors.Retry:
		failure.Code, failure.Verdict, failure.Rule = errors.Contended, errors.Retry, "should-retry header"
	case isAny(should, "false") && failure.Verdict == errors.Retry:
		failure.Verdict, failure.Rule = errors.Stop, "should-retry header"
	}
}

// maxDetail bounds Failure.Detail, in characters.
const maxDetail = 2000

// detail is the start of the body as it came, redacted, for the ledger.
func detail(r errors.Response, text string, code errors.Code) string {
	if !r.Reported && !r.Final {
		text = textutil.Join("HTTP "+strconv.Itoa(r.Status), text[:min(len(text), 16*maxDetail)])
	}
	if code == errors.BadCredentials {
		return textutil.Clip(redact.PossibleKeys(excerpt(text)), maxDetail)
	}
	return excerpt(text)
}

func excerpt(text string) string {
	return textutil.Clip(redact.WithoutQueries(redact.Line(text, maxDetail)), maxDetail)
}
