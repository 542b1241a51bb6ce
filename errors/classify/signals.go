package classify

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// evidence is what the signals read.
type evidence struct {
	*errorBody
	// status is the HTTP status; for an error inside a 2xx the one that it states, or zero.
	status int
	// words holds the codes and messages, without names, paths and URLs. all holds those and the facts too.
	words, all string
	// codeWords holds the words of the codes alone.
	codeWords string
	wait      time.Duration
	// spentLimits names the limits of which a header says that nothing remains.
	spentLimits string
}

// A signal gives a code to the failures that it fits.
type signal struct {
	rule string
	code errors.Code
	fits func(*evidence) bool
}

// longWait is where a rate limit turns into a quota: nobody waits this long in a conversation.
const longWait = 2 * time.Hour

// signals choose the code by who can fix the failure, whatever its status. The first that fits decides.
var signals = []signal{
	{"login page", errors.BadCredentials, func(e *evidence) bool { return e.login && e.status < 500 }},
	{"payment declined", errors.Declined, func(e *evidence) bool {
		return e.says(saysDeclined, 401, 429) && e.status < 500 ||
			e.says(saysNoFunds, 402, 403, 429) && !e.says(saysTopUp) ||
			e.status == 402 && saysPayer.in(e.all) && !e.says(saysPlan) && !e.says(saysTopUp)
	}},
	{"one request is too large", errors.TooLarge, func(e *evidence) bool {
		return e.says(saysTooLarge, 401) && !e.says(saysRateIsLarge) ||
			e.says(saysQueryOverLimit, 401, 429) && !e.says(saysNotOfOneQuery)
	}},
	{"API removed", errors.Retired, func(e *evidence) bool {
		return e.says(saysRetired, 409, 422, 429, 503) && !e.aboutFields() &&
			(e.status == 410 || !e.says(saysOptionRetired))
	}},
	{"account blocked", errors.AccountBlocked, func(e *evidence) bool {
		blocked := e.says(saysBlocked, 404, 422, 429, 502, 504) && !e.aboutFields() || e.says(saysBarred, 502, 504) ||
			e.status == 403 && codeSaysOff.in(e.codeWords)
		return blocked && !e.aboutOthers() && !e.says(saysThrottled) && !e.says(saysPassing)
	}},
	{"limit with a long window", errors.QuotaExhausted, func(e *evidence) bool {
		return e.limited() && !e.aboutOthers() && (e.hasLongWindow() || e.wait > longWait)
	}},
	{"limit with a short window", errors.RateLimited,
		func(e *evidence) bool { return e.limited() && shortWindow.in(e.all) }},
	{"credit or billing", errors.QuotaExhausted, func(e *evidence) bool {
		return e.says(saysUnpaid, 404, 409, 422) && !e.aboutFields() && !e.aboutOthers() || e.says(saysOutOfCredit) ||
			e.says(saysNoFunds)
	}},
	{"storage is full", errors.QuotaExhausted, func(e *evidence) bool { return e.says(saysFull, 404) && e.wait == 0 }},
	{"throttled", errors.RateLimited, func(e *evidence) bool { return e.says(saysThrottled, 404) && !e.aboutFields() }},
	{"quota", errors.QuotaExhausted, func(e *evidence) bool {
		named := e.says(saysQuota, 404, 429) || e.limited() && e.says(saysPlan) && e.says(saysOverLimit)
		return named && !e.aboutOthers() && e.wait == 0 && !e.says(saysPassing)
	}},
	{"credentials", errors.BadCredentials, func(e *evidence) bool {
		named := e.says(saysCredentials, 404, 409, 422, 429, 502, 503, 504) || e.says(saysBadAPIKey, 409)
		return (named && !e.says(saysTimeout) || e.says(saysSessionOver) && e.status < 500) && !e.aboutFields() &&
			!e.says(saysScope)
	}},
	{"not in the plan", errors.AccountBlocked, func(e *evidence) bool {
		return e.says(saysNotInPlan, 404, 409, 422, 429) && e.status < 500 && !e.aboutFields() && e.wait == 0
	}},
	{"missing scope", errors.Forbidden, func(e *evidence) bool {
		return e.says(saysScope) && e.status < 500 &&
			!e.aboutFields()
	}},
	{"no permission", errors.Forbidden, func(e *evidence) bool {
		return e.status == 401 && e.says(saysNoRight) &&
			!e.says(namesCredentials)
	}},
	{"earlier try in progress", errors.InProgress, (*evidence).inProgress},
	{"stale version", errors.Conflict, func(e *evidence) bool {
		return e.says(saysStale, 401, 429, 502, 503, 504) &&
			!e.says(saysSoon)
	}},
	{"locked for good", errors.Conflict, func(e *evidence) bool {
		return e.status == 423 && e.says(saysForGood) &&
			!e.says(saysPassing)
	}},
	{"locked or not ready", errors.Contended, func(e *evidence) bool {
		return (e.says(saysContended, 401, 429, 502, 503, 504) || e.status < 429 && codeSaysWait.in(e.codeWords)) &&
			!e.aboutFields() ||
			e.status == 409 && e.says(saysTryAgain) && !e.says(saysDuplicate) && !e.says(asksForChange)
	}},
	{"stated wait", errors.RateLimited, func(e *evidence) bool {
		return e.limited() && e.wait > 0 || e.status == 403 && e.spentLimits != "" && !e.says(saysForbidden)
	}},
	{"server error names the input", errors.BadRequest, func(e *evidence) bool {
		return e.status == 500 && e.says(namesInput) && !e.says(saysTimedOut) && !e.says(saysDisconnected) &&
			!e.says(namesOwnData)
	}},
	{"passing trouble", errors.Unavailable, func(e *evidence) bool {
		said := e.says(saysPassing, 401, 402, 404, 410, 422) || e.says(saysOffline) ||
			(e.status == 0 || e.status == 400) && codeSaysDown.in(e.codeWords)
		return (e.retryable || said && !e.aboutFields() && !e.says(offersAnother)) && e.status != 429
	}},
	{"stated wait", errors.Contended, func(e *evidence) bool {
		return e.wait > 0 && (e.status == 0 || e.status == 400 || e.status == 403 || e.status == 409)
	}},
	{"timeout", errors.Timeout, func(e *evidence) bool {
		return e.status == 0 && e.says(saysTimeout) && !e.says(saysBadRequest) ||
			e.says(saysTimedOut, 401, 403, 404, 429) && e.status < 500 && !e.aboutFields()
	}},
	{"outage", errors.Unavailable, func(e *evidence) bool {
		return (e.status == 0 && e.says(saysOutage) || e.status == 400 && e.says(saysBroken)) &&
			!e.says(saysBadRequest) && !e.aboutFields()
	}},
	{"no permission", errors.Forbidden, ifStatusIsVague(saysForbidden)},
	{"credentials", errors.BadCredentials, func(e *evidence) bool {
		return e.status == 0 && e.says(saysUnauthorized) || (e.status == 0 || e.status == 403) && e.says(saysBadKey)
	}},
	{"not found", errors.NotFound, ifStatusIsVague(saysNotFound)},
	{"conflict", errors.Conflict, ifStatusIsVague(saysConflict)},
	{"invalid request", errors.BadRequest, func(e *evidence) bool {
		return (e.status == 0 || e.status == 426) &&
			(e.says(saysBadRequest) || e.aboutFields() || codeBlamesRequest.in(e.codeWords))
	}},
}

// ifStatusIsVague applies a matcher only where the status says little.
func ifStatusIsVague(m phraseSet) func(*evidence) bool {
	return func(e *evidence) bool { return (e.status == 0 || e.status == 400 && !e.aboutFields()) && e.says(m) }
}

// says reports whether the words match, unless the status is one that gives them another meaning.
func (e *evidence) says(m phraseSet, unless ...int) bool {
	return !slices.Contains(unless, e.status) && m.in(e.words)
}

func (e *evidence) limited() bool {
	return e.status == 429 || !e.aboutFields() &&
		(e.says(saysThrottled, 404) || e.says(saysOverLimit, 404) || e.says(saysQuota, 404) || e.says(saysCapped, 404))
}

// hasLongWindow goes by the first clause that names a window, since later ones advertise other limits.
func (e *evidence) hasLongWindow() bool {
	for clause := range clauses(e.words) {
		if longWindow.in(clause) {
			return true
		} else if shortWindow.in(clause) {
			return false
		}
	}
	return longWindow.in(e.all)
}

func (e *evidence) inProgress() bool {
	if e.status == 409 || e.status == 423 || e.status == 425 {
		return e.says(saysInProgress) || saysUnderWay.in(e.all)
	}
	return e.says(saysInProgress, 401, 429) && !e.says(statesRule)
}

// aboutFields reports whether the upstream blames an argument, whose name and complaint may sound like anything.
func (e *evidence) aboutFields() bool {
	return (e.status == 0 || e.status == 400 || e.status == 422) && (e.blamesField || e.says(statesRule)) &&
		!e.says(saysHurry)
}

// aboutOthers reports whether the account or limit in question is a third party's, such as a customer's.
func (e *evidence) aboutOthers() bool { return e.says(saysOthers, 401, 402, 429) }

// decide returns the code, and the rule that chose it.
func (e *evidence) decide() (errors.Code, string) {
	for _, s := range signals {
		if s.fits(e) {
			return s.code, s.rule
		}
	}
	if code, ok := statusCodes[e.status]; ok {
		return code, "status"
	}
	switch e.status / 100 {
	case 0:
		return errors.UpstreamError, "error inside a 2xx"
	case 3:
		return errors.Redirected, "status"
	case 4:
		return errors.BadRequest, "status"
	}
	return errors.Unavailable, "status"
}

// The codes that JSON-RPC defines, and the one by which an MCP server asks that its user first visit a URL.
const (
	rpcParseError     = -32700
	rpcInvalidRequest = -32600
	rpcNoSuchMethod   = -32601
	rpcInvalidParams  = -32602
	rpcInternalError  = -32603
	rpcVisitURL       = -32042
)

// statusOfCode is the HTTP status that a code in a body stands for, or zero.
func statusOfCode(code int) int {
	switch code {
	case rpcParseError, rpcInvalidRequest, rpcNoSuchMethod, rpcInvalidParams, rpcVisitURL:
		return http.StatusBadRequest
	case rpcInternalError:
		return http.StatusInternalServerError
	}
	return max(code, 0)
}

// Statuses that are in common use and in no standard.
const (
	statusCalmDown     = 420
	statusLoginTimeout = 440
	statusRetryWith    = 449
	statusClientClosed = 499 // from proxies and gRPC's CANCELLED: the request was abandoned on its way
)

var statusCodes = map[int]errors.Code{
	http.StatusUnauthorized:                  errors.BadCredentials,
	http.StatusPaymentRequired:               errors.QuotaExhausted,
	http.StatusForbidden:                     errors.Forbidden,
	http.StatusNotFound:                      errors.NotFound,
	http.StatusProxyAuthRequired:             errors.BadCredentials,
	http.StatusRequestTimeout:                errors.Timeout,
	http.StatusConflict:                      errors.Conflict,
	http.StatusGone:                          errors.NotFound,
	http.StatusPreconditionFailed:            errors.Conflict,
	http.StatusRequestEntityTooLarge:         errors.TooLarge,
	http.StatusRequestURITooLong:             errors.TooLarge,
	http.StatusMisdirectedRequest:            errors.Contended,
	http.StatusLocked:                        errors.Contended,
	http.StatusTooEarly:                      errors.Contended,
	http.StatusUpgradeRequired:               errors.Retired,
	http.StatusTooManyRequests:               errors.RateLimited,
	http.StatusRequestHeaderFieldsTooLarge:   errors.TooLarge,
	http.StatusUnavailableForLegalReasons:    errors.Forbidden,
	statusClientClosed:                       errors.ConnectionLost,
	statusCalmDown:                           errors.RateLimited,
	statusLoginTimeout:                       errors.BadCredentials,
	statusRetryWith:                          errors.Contended,
	http.StatusNotImplemented:                errors.Retired,
	http.StatusGatewayTimeout:                errors.Timeout,
	http.StatusHTTPVersionNotSupported:       errors.Retired,
	http.StatusInsufficientStorage:           errors.QuotaExhausted,
	http.StatusNetworkAuthenticationRequired: errors.BadCredentials,
}

// links matches URLs and paths.
var links = regexp.MustCompile(`\S*://\S*[^\s.]|(?:^|\s)/\S*[^\s.]`)

func withoutLinks(text string) string {
	if !strings.Contains(text, "/") { // spares most texts the pattern
		return text
	}
	return links.ReplaceAllString(text, " ")
}

// names matches what a message quotes, and its URLs, paths and file names: users chose those words.
var names = regexp.MustCompile("(?:^|[\\s(\\[:=])(?:\"[^\"]*\"|'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’)|" +
	links.String() + `|[\w./-]+-[\w-]+\.\w+`)

// maxWords bounds the text that is classified, in bytes.
const maxWords = 1500

// wordsToMatch returns the words that may decide, and those with the names and facts left in.
// A complaint under a field's name counts only where the status, or its own words, rule out a mere validation.
func (b *errorBody) wordsToMatch(status int) (deciding, all string) {
	texts := slices.Clone(b.codes)
	for _, n := range b.notes {
		if !n.shownOnly || n.field != "" && (status == 409 || status == 429 || saysHurry.in(words(n.text))) {
			texts = append(texts, n.text)
		}
	}
	text := strings.Join(texts, " \n ")
	text = text[:min(len(text), maxWords)]
	all = words(text + "\n" + strings.Join(b.facts, "\n"))
	// In an error that is passed on as text, the quotes hold the message itself.
	if strings.ContainsAny(text, "\"'`“‘/-") && !textutil.ContainsAny(text, []string{`{"`, `{'`, `{ "`}) {
		text = names.ReplaceAllString(text, " ")
	}
	return misleadingPhrases.without(words(text)), all
}
