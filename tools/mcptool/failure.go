package mcptool

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// serverFault is a fault of the server itself, not of one call.
type serverFault struct {
	what   string // follows "its MCP server"
	cause  error
	exit   string
	stderr string
	// lasting means that only an operator can mend it.
	lasting bool
}

func (b *serverFault) Error() string { return "its MCP server " + b.what }

func (b *serverFault) Unwrap() error { return b.cause }

func (n *session) serverFault(what string) *serverFault {
	b := &serverFault{what: what}
	if pipes, ok := n.link.(*stdioLink); ok {
		b.stderr = pipes.tail()
	}
	return b
}

// faultFrom is a breakdown that quotes its cause.
func (n *session) faultFrom(what string, cause error) *serverFault {
	b := n.serverFault(what + ": " + n.secrets.Quote(cause.Error(), 160))
	b.cause = cause
	return b
}

// statusError is an HTTP status in place of a JSON-RPC response.
type statusError struct{ errors.Response }

func (r *statusError) Error() string { return fmt.Sprintf("HTTP %d", r.Status) }

func isStatusError(err error) bool {
	_, ok := errors.AsType[*statusError](err)
	return ok
}

func needsCredentials(err error) bool {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.Status == http.StatusUnauthorized
	}
	failure, ok := errors.AsType[*errors.Failure](err)
	return ok && failure.Code == errors.BadCredentials
}

// unreadable is the failure of a call whose reply came, and can't be used.
func unreadable(err error) *errors.Failure {
	if errors.Is(err, mcpwire.ErrTooLarge) {
		return errors.Fail(errors.TooLarge, errors.Unclear,
			fmt.Sprintf("its answer is over the limit of %d MiB", tools.MaxReply>>20))
	}
	return errors.Fail(errors.UpstreamError, errors.Unclear, "its answer is not valid JSON-RPC")
}

// failure says what an error means for a call. sent is whether the call's own request may have left.
func (s *Server) failure(err error, sent bool) *errors.Failure {
	var failure errors.Failure
	if b, ok := errors.AsType[*serverFault](err); ok {
		failure = b.failure(sent)
	} else if r, ok := errors.AsType[*statusError](err); ok {
		failure = *classify.Response(r.Response, time.Now())
		if r.Status < 500 && failure.Verdict == errors.Replan { // No other call would fare better.
			failure.Verdict = errors.Stop
		}
	} else {
		failure = *classify.Transport(s.Secrets.ScrubError(err), sent)
	}
	if !sent {
		failure.Reach = errors.Unsent
	}
	if failure.Detail == "" {
		failure.Detail = failure.Cause
	}
	failure.Detail = s.Secrets.ScrubString(failure.Detail)
	return &failure
}

func (b *serverFault) failure(sent bool) errors.Failure {
	failure := errors.Fail(errors.Unreachable, errors.Unsent, b.Error())
	if sent {
		failure = errors.Fail(errors.ConnectionLost, errors.Unclear, b.Error())
	}
	if b.lasting {
		failure.Verdict = errors.Stop
	}
	failure.Rule, failure.Detail = "mcp server", strings.TrimSpace(b.Error()+"\n"+b.stderr)
	if b.stderr != "" {
		failure.Cause += " and wrote " + redact.QuoteUntrusted(redact.ErrorLines(b.stderr, 140), 150)
	}
	return *failure
}
