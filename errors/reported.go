package errors

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

func faultLine(output string, limit int) string {
	const roomForBars = 24
	return strings.ReplaceAll(Salient(output, limit-roomForBars), "\n", " | ")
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
	if !isJSON(text) {
		isOutput := len(text) > maxNote || strings.Count(strings.TrimSpace(text), "\n") >= maxReportLines || isDiagnostic(text)
		if isOutput {
			failure.Cause = enquote(faultLine(text, maxCause), maxCause)
			return failure
		}
		text = faultLine(text, maxNote)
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
