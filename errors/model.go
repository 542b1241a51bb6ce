package errors

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ModelFailure is a classified call to a model's provider.
type ModelFailure struct {
	Failure
	// Limit and Used are the token counts that a ContextOverflow states, or zero.
	Limit, Used int
}

// ClassifyModel classifies a call to a model's provider that is known to have failed.
func ClassifyModel(r Response, now time.Time) ModelFailure {
	failure := Classify(r, now)
	if failure == nil {
		failure = Fail(UpstreamError, Unclear, Quote(view(r.Body), maxCause))
	}
	text := strings.ToLower(oneLine(string(r.Body), maxDetail))
	if failure.Code == RateLimited || failure.Code == QuotaExhausted || !overflow.MatchString(text) {
		return ModelFailure{Failure: *failure}
	}
	failure.Code, failure.Verdict, failure.Rule = ContextOverflow, Replan, "context overflow"
	return ModelFailure{Failure: *failure, Limit: tokenCount(statedLimit, text), Used: tokenCount(statedUse, text)}
}

var (
	overflow    = regexp.MustCompile(`context.(?:length|window|size|limit)|(?:prompt|input) is too long|input token count|request.too.large|too many (?:input )?tokens`)
	statedLimit = regexp.MustCompile(`(?:length is|allowed|limit:?) \(?(\d+)|(\d+) maximum`)
	statedUse   = regexp.MustCompile(`(?:resulted in|requested|too long:|token count) \(?(\d+)`)
)

func tokenCount(pattern *regexp.Regexp, text string) int {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	count, _ := strconv.Atoi(strings.Join(match[1:], ""))
	return count
}
