package gateway

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Breakage is a way for a function to fail that leaves open what its upstream did.
type Breakage string

// The breakages.
const (
	TimedOut        Breakage = "timeout"
	ConnectionBroke Breakage = "connection"
)

// FunctionError is the facts of a function's failure. The gateway judges them.
type FunctionError struct {
	Message string
	Kind    Breakage // empty if it is neither
	// Status, Header and Body are those of an HTTP response that the error carries. Body is JSON, and text is a string.
	Status int
	Header http.Header
	Body   string
	// NotApplied is the function's own word that it changed nothing.
	NotApplied bool
}

func (e *FunctionError) check() error {
	switch {
	case e.Kind != "" && e.Kind != TimedOut && e.Kind != ConnectionBroke:
		return fmt.Errorf("%w: error.kind must be timeout or connection, or be left out", errors.ErrInvalid)
	case e.Status != 0 && (e.Status < 100 || e.Status > 999):
		return fmt.Errorf("%w: error.status must be an HTTP status", errors.ErrInvalid)
	}
	return nil
}

// returned is a function's result as a reply. Like any tool's, it may hold a failure that has no flag.
func returned(result string) tools.Reply {
	body := jsontext.Value(result)
	return tools.Reply{Response: errors.Response{Status: http.StatusOK, Final: true, Body: body}, Result: body}
}

// classify adds the error to an outcome.
func (e *FunctionError) classify(
	out idempotency.Outcome, tool *tools.Tool, call *tools.Call, secrets *redact.Secrets,
) idempotency.Outcome {
	switch e.Kind {
	case TimedOut:
		out.Failure = errors.Fail(errors.Timeout, errors.Unclear, e.cause(secrets))
	case ConnectionBroke:
		out.Failure = errors.Fail(errors.ConnectionLost, errors.Unclear, e.cause(secrets))
	default:
		reply := e.reply()
		reply.To = call
		out = classifyReply(out, tool, reply, secrets)
	}
	out.Failure = ofWholeFunction(out.Failure, e.NotApplied)
	return out
}

// ofWholeFunction makes the judgement of one reply, which is nil for a success, that of the function which met it.
// Only the function's own word shows that it had no effect: a reply that proves as much may be to its second request.
func ofWholeFunction(failure *errors.Failure, notApplied bool) *errors.Failure {
	if failure == nil {
		return nil
	}
	whole := *failure
	whole.AnswerLost, whole.Replayed = false, false
	switch {
	case notApplied:
		whole.Reach = errors.Rejected
	case failure.AnswerLost: // its words tell of a timeout or a broken connection
		whole.Reach = errors.Unclear
	case failure.Reach != errors.Unclear:
		whole.Reach = errors.Reported
	}
	return &whole
}

// text is the message without the queries of its URLs. HTTP clients quote those, with whatever keys they hold.
func (e *FunctionError) text() string { return redact.WithoutQueries(e.Message) }

func (e *FunctionError) cause(secrets *redact.Secrets) string {
	if e.Message == "" {
		return ""
	}
	return redact.QuoteUntrusted(secrets.ScrubString(e.text()), 200)
}

// reply is the response that the error carries, or else its message as the tool's own report.
func (e *FunctionError) reply() tools.Reply {
	if e.Status >= http.StatusMultipleChoices && e.Status != http.StatusNotModified {
		body := tools.Text(e.Body)
		if e.Body == "null" {
			body = ""
		}
		return tools.Reply{Response: errors.Response{Status: e.Status, Header: e.Header, Body: []byte(cmp.Or(body, e.text()))}}
	}
	return tools.Reply{
		Response: errors.Response{Status: http.StatusOK, Header: e.Header, Body: []byte(e.text()), Final: true, Reported: true},
		Result:   jsontext.Value(tools.JSONString(e.text())),
	}
}
