package errors

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Classify returns nil for a success. Otherwise it says what may help if the call is safe to repeat,
// and, as a separate judgement that errs towards Unclear, whether it may have taken effect.
func Classify(r Response, now time.Time) *Failure {
	found := judge(r)
	if found == succeeded {
		return nil
	}
	text := decoded(r)
	var failure *Failure
	if found == failedInTool {
		failure = classifyReport(reportedText(r, text), r.Header, now)
	} else {
		failure = classifyAnswer(r, readAccount(text), found, now)
	}
	if failure != nil {
		failure.Detail = join(statusLine(r), clip(sanitize(withoutQueries(text[:min(len(text), 8*maxDetail)]), maxDetail), maxDetail))
	}
	return failure
}

// judge tells a failure from a success. It runs on every call, and allocates nothing for JSON or text.
func judge(r Response) finding {
	switch {
	case r.Reported:
		return failedInTool
	case r.Status/100 != 2 && r.Status != http.StatusNotModified:
		return failed
	case r.Final:
		return succeeded
	}
	text := trimmed(r.Body)
	if isUTF16(r.Body) && len(r.Body) <= maxEnvelope {
		text = decoded(r)
	}
	switch value(text).kind() {
	case '{', '[':
		if found := judgeJSON(value(text)); found != succeeded && isWholeJSON(text) {
			return found
		}
	case '<':
		return judgeMarkup(text)
	}
	return succeeded
}

// isWholeJSON tells one value from lines of them, such as a log whose first entry is an error.
func isWholeJSON(text string) bool {
	_, rest := value(text).cut()
	return strings.Trim(string(rest), jsonSpace) == ""
}

func classifyAnswer(r Response, a *account, found finding, now time.Time) *Failure {
	for _, name := range []string{"-errortype", "-error-code"} {
		code, _, _ := strings.Cut(headerEnding(r.Header, name), ":")
		a.code(code)
	}
	if location, err := url.Parse(r.Header.Get("Location")); err == nil && r.Status/100 == 3 {
		a = &account{login: loginWords.in(words(location.Host + " " + location.Path))}
		a.note("", location.Host+location.Path, true)
	}
	inside, shown := r.Status/100 == 2, r.Status
	if inside || r.Final {
		shown = 0
	}
	e := weigh(a, r.Status, r.Header, now)
	code, rule := e.decide()
	if found == suspect && code == UpstreamError {
		return nil
	}
	failure := Fail(code, e.reach(r, code), a.cause(shown, code == BadCredentials))
	if found == failedInPart {
		failure.Reach = Unclear
	}
	failure.Rule = rule
	obeyRetryHeader(failure, r.Header)
	if failure.Verdict == Retry || code == QuotaExhausted {
		failure.Wait = e.wait
	}
	return failure
}

// weigh gathers the evidence on an answer with the given status.
func weigh(a *account, status int, header http.Header, now time.Time) *evidence {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date // absolute times are on the upstream's clock
	}
	e := &evidence{account: a, status: status}
	if status/100 == 2 {
		e.status = statusOfCode(a.status)
	}
	e.words, e.all = a.classified()
	var reset time.Duration
	reset, e.spent = resetWait(header, status == http.StatusTooManyRequests, now)
	if e.wait = statedWait(header, a, now); e.wait == 0 && (e.limited() || status == http.StatusForbidden) {
		e.wait = reset
	}
	return e
}

// The codes that JSON-RPC defines.
const (
	rpcParseError     = -32700
	rpcInvalidRequest = -32600
	rpcNoSuchMethod   = -32601
	rpcInvalidParams  = -32602
	rpcInternalError  = -32603
)

// statusOfCode is the HTTP status that a code in a body stands for, or zero.
func statusOfCode(code int) int {
	switch code {
	case rpcParseError, rpcInvalidRequest, rpcNoSuchMethod, rpcInvalidParams:
		return http.StatusBadRequest
	case rpcInternalError:
		return http.StatusInternalServerError
	}
	return max(code, 0)
}

// reach says whether the API's contract rules out an effect.
func (e *evidence) reach(r Response, code Code) Reach {
	var refused bool
	switch r.Status / 100 {
	case 2:
		refused = slices.Contains(refusals, code) && e.status < 500 && !e.ranDeep && !e.login && !e.says(saysOutage) && !e.says(saysTimeout) || code == RateLimited && e.status < 500 && !e.ranDeep
	case 3:
		refused = r.Status == http.StatusMovedPermanently || r.Status == http.StatusTemporaryRedirect || r.Status == http.StatusPermanentRedirect
	case 4:
		refused = r.Status != http.StatusRequestTimeout && r.Status != statusClientClosed && !e.ranDeep &&
			e.account.status != rpcInternalError && !slices.Contains(e.codes, "ABORTED")
	}
	if refused && !e.says(saysItRan) && (code == RateLimited || !e.inProgress()) {
		return Rejected
	}
	return Unclear
}

// refusals are the codes that blame the request, the credentials or a limit.
var refusals = []Code{BadRequest, NotFound, Forbidden, Conflict, TooLarge, Declined, BadCredentials, AccountBlocked, Retired, QuotaExhausted, RateLimited}

// obeyRetryHeader applies a *-Should-Retry header. A no only rules out a retry.
func obeyRetryHeader(failure *Failure, header http.Header) {
	switch should := headerEnding(header, "should-retry"); {
	case isAny(should, "true") && failure.Verdict != Retry:
		failure.Code, failure.Verdict, failure.Rule = Contended, Retry, "should-retry header"
	case isAny(should, "false") && failure.Verdict == Retry:
		failure.Verdict, failure.Rule = Stop, "should-retry header"
	}
}

func statusLine(r Response) string {
	if r.Reported || r.Final {
		return ""
	}
	return "HTTP " + strconv.Itoa(r.Status)
}

// reportedText is the text of a tool's own report. One that came inside JSON-RPC is in its content blocks.
func reportedText(r Response, text string) string {
	if r.Reported {
		return text
	}
	var blocks []string
	for _, block := range value(text).get("result").get("content").children() {
		blocks = append(blocks, block.get("text").text())
	}
	return cmp.Or(joinWith("\n", blocks...), text)
}

// classifyReport classifies a failure that a tool reported after it ran. Only a short report is searched
// for signals: the output of a build or a test run may mention anything.
func classifyReport(text string, header http.Header, now time.Time) *Failure {
	const maxReportLines = 3
	failure := Fail(ToolError, Reported, "")
	failure.Rule = "reported by the tool"
	if !isJSON(text) && (len(text) > maxNote || strings.Count(strings.TrimSpace(text), "\n") >= maxReportLines || isDiagnostic(text)) {
		failure.Cause = enquote(strings.ReplaceAll(Salient(text, maxCause-24), "\n", " | "), maxCause)
		return failure
	}
	a := readAccount(text)
	e := weigh(a, http.StatusOK, header, now)
	code, rule := e.decide()
	failure.Cause = a.cause(0, code == BadCredentials)
	switch policy := code.Policy(); {
	case policy.Breaker: // the tool answered, so it is not unhealthy
		failure.Verdict, failure.Rule = policy.Verdict, rule
	case policy.Verdict != Replan || code == NotFound:
		failure.Code, failure.Verdict, failure.Rule = code, policy.Verdict, rule
	}
	if failure.Verdict == Retry {
		failure.Wait = e.wait
	}
	return failure
}
