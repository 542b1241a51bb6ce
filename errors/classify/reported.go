package classify

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
	"github.com/toolgate/toolgate/errors/redact"
)

func faultLine(output string, limit int) string {
	const roomForBars = 24
	return strings.ReplaceAll(redact.ErrorLines(output, limit-roomForBars), "\n", " | ")
}

// contentText joins the text blocks of an MCP result.
func contentText(result value) string {
	var blocks []string
	for _, block := range result.get("content").children() {
		blocks = append(blocks, block.get("text").text())
	}
	return strings.Clone(textutil.JoinWith("\n", blocks...))
}

// classifyReport classifies a failure that a tool reported after it ran, and keeps the report as written.
func classifyReport(r errors.Response, text string, now time.Time) *errors.Failure {
	failure := adviseOnReport(text, r.Header, now)
	failure.AnswerLost = failure.AnswerLost && !r.Program
	if r.Status != http.StatusOK || r.Reported && !r.Final { // the body is an API's, and not a text for a reader
		return failure
	}
	output := redact.AsWritten(cmp.Or(r.Output, text), errors.MaxOutput)
	if failure.Code == errors.BadCredentials {
		output = textutil.Clip(redact.PossibleKeys(output), errors.MaxOutput)
	}
	switch quoted := textutil.Enquote(output, maxCause); {
	case output == "":
	case quoted == `"`+output+`"` && !strings.ContainsAny(output, "\n\t"):
		failure.Cause = quoted
	default:
		failure.Output = output
	}
	return failure
}

// adviseOnReport searches only a short report for signals: the output of a build or a test run may mention anything.
func adviseOnReport(text string, header http.Header, now time.Time) *errors.Failure {
	const maxReportLines = 3
	failure := errors.Fail(errors.ToolError, errors.Reported, "")
	failure.Rule = "reported by the tool"
	if !isJSON(text) {
		isOutput := len(text) > maxNote || strings.Count(strings.TrimSpace(text), "\n") >= maxReportLines ||
			redact.IsDiagnostic(text)
		if isOutput {
			failure.Cause = textutil.Enquote(faultLine(text, maxCause), maxCause)
			return failure
		}
		text = faultLine(text, maxNote)
	}
	b := readErrorBody(text)
	e := gatherEvidence(b, http.StatusOK, header, now)
	code, rule := e.decide()
	failure.Cause = b.cause(b.parts(0), 0, maxCause, code)
	failure.AnswerLost = slices.ContainsFunc(b.statements(), note.saysAnswerWasLost)
	switch policy := code.Policy(); {
	case policy.Breaker: // the tool answered, so it is not unhealthy
		failure.Verdict, failure.Rule = policy.Verdict, rule
	case policy.Verdict != errors.Replan || code == errors.NotFound:
		failure.Code, failure.Verdict, failure.Rule = code, policy.Verdict, rule
	}
	if failure.Verdict == errors.Retry {
		failure.Wait = e.wait
	}
	return failure
}
