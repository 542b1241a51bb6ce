package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// CallError is an answer to a guarded function that gives no result. Its text is for the model.
type CallError struct {
	Call  *Call
	cause error
}

func (e *CallError) Error() string {
	if e.Call.Message == "" {
		return fmt.Sprintf("%s succeeded (call %s), but its result can't be read: %v", e.Call.Tool, e.Call.Id, e.cause)
	}
	return e.Call.Message
}

// Unwrap returns the function's own error, if it ran.
func (e *CallError) Unwrap() error { return e.cause }

// notRun is the answer when the gateway could not be asked.
func notRun(tool string) *Call {
	return &Call{
		Tool: tool, Status: toolgatev1.Status_STATUS_REFUSED, SideEffect: toolgatev1.SideEffect_SIDE_EFFECT_NONE,
		Next: Retry, Code: "gateway_unavailable",
		Message: "RETRY: this call to " + tool + " was not run, because its gateway can't be reached. " +
			"Call it again later, and don't do the same by another tool.",
	}
}

// mayHaveRun is the answer when the gateway could not say how a call ended.
func mayHaveRun(tool string) *Call {
	return &Call{
		Tool: tool, Status: toolgatev1.Status_STATUS_UNKNOWN, SideEffect: toolgatev1.SideEffect_SIDE_EFFECT_POSSIBLE,
		Next: Stop, Code: "gateway_unavailable",
		Message: "STOP: " + tool + " may have gone through: its gateway can't be reached. " +
			"Do not call it again or do the same by another tool. Tell the user that it needs checking.",
	}
}

type notApplied struct{ error }

func (e notApplied) Unwrap() error { return e.error }

// NotApplied marks a guarded function's error as its own word that it changed nothing, which frees the call's key.
func NotApplied(err error) error {
	if err == nil {
		return nil
	}
	return notApplied{err}
}

// ResponseError is a guarded function's error for an HTTP response, from which the gateway takes the verdict and the wait.
type ResponseError struct {
	Status int
	Header http.Header
	Body   []byte
}

func (e *ResponseError) Error() string { return fmt.Sprintf("the upstream answered %d", e.Status) }

// maxReported is the most bytes of an error's message, or of its response's body, that are sent.
const maxReported = 64 << 10

// describe gives the facts of a function's error. The gateway judges them.
func describe(err error) *toolgatev1.FunctionError {
	facts := &toolgatev1.FunctionError{Message: reported(err.Error()), Kind: breakageOf(err)}
	// Wrapped, it may be the word of an inner step, after an earlier one has had its effect.
	if _, said := err.(notApplied); said { //nolint:errorlint // only the outermost counts
		facts.SideEffect = toolgatev1.SideEffect_SIDE_EFFECT_NONE
	}
	if response, ok := errors.AsType[*ResponseError](err); ok {
		body, _ := json.Marshal(reported(string(response.Body))) // any string is JSON
		facts.Status, facts.Body, facts.Headers = int32(response.Status), string(body), map[string]string{}
		for name, values := range response.Header {
			if !strings.EqualFold(name, "Set-Cookie") {
				facts.Headers[reported(name)] = reported(strings.Join(values, ", "))
			}
		}
	}
	return facts
}

func reported(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxReported)], "?")
}

func breakageOf(err error) string {
	network, isNetwork := errors.AsType[net.Error](err)
	_, isErrno := network.(syscall.Errno) // which any failure of a file holds too
	switch code := status.Code(err); {
	case isNetwork && network.Timeout(), errors.Is(err, context.Canceled), code == codes.DeadlineExceeded, code == codes.Canceled:
		return "timeout"
	case isNetwork && !isErrno, errors.Is(err, io.ErrUnexpectedEOF), code == codes.Unavailable:
		return "connection"
	}
	return ""
}
