package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Definition describes a function to the gateway. Its other settings go in the gateway's file, under `function: {}`.
type Definition struct {
	Description string `json:"description,omitempty"`
	// Effect is "read", "idempotent", "keyed" or, by default, "write".
	Effect string `json:"effect,omitempty"`
	// Identity names the arguments that make two calls the same job.
	Identity []string `json:"identity,omitempty"`
	// Sensitive names the arguments that are never shown.
	Sensitive []string `json:"sensitive,omitempty"`
	// Approval is a condition under which a call waits for a person.
	Approval string `json:"approval,omitempty"`
	// Timeout is the length of the lease, such as "30s". The lease is extended for as long as the function runs.
	Timeout string `json:"timeout,omitempty"`
}

// Function is a guarded function. Any answer but a success is a [*CallError].
// Any other error means that the function did not run, or is the function's own.
type Function[Args, Result any] func(context.Context, Args, ...Option) (Result, error)

// Guard returns a function that runs fn only when the gateway says so. Args must be a JSON object to encoding/json.
// Unlike the client's methods, it sends its requests again if they get no answer, which a lease makes safe.
func Guard[Args, Result any](
	c *Client, name string, definition Definition, fn func(context.Context, Args) (Result, error),
) Function[Args, Result] {
	described, _ := json.Marshal(definition) // it has only strings
	return func(ctx context.Context, args Args, options ...Option) (result Result, err error) {
		request, err := newBegin(name, args, options)
		if err != nil {
			return result, err
		}
		request.Definition = string(described)
		l := &lease{client: c, secret: request.Lease}
		if err := l.begin(ctx, request); err != nil {
			return result, err
		}
		if l.answer.Next != mayRun {
			return resultOf[Result](ctx, c, request.User, l.answer)
		}
		granted := l.answer.Arguments // those that a person approved, if one did
		err = l.run(ctx, func(ctx context.Context) (_ string, err error) {
			var args Args
			if err := json.Unmarshal([]byte(granted), &args); err != nil {
				return "", NotApplied(err)
			}
			result, err = fn(ctx, args)
			return storable(result), err
		})
		return result, err
	}
}

func newBegin[Args any](name string, args Args, options []Option) (*toolgatev1.BeginCallRequest, error) {
	arguments, err := json.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", name, err)
	}
	r, err := newRequest(name, string(arguments), options)
	if err != nil {
		return nil, err
	}
	return &toolgatev1.BeginCallRequest{
		Tool: r.Tool, Arguments: r.Arguments, IdempotencyKey: r.IdempotencyKey, Run: r.Run, User: r.User,
		ToolCallId: r.ToolCallId, RepeatOf: r.RepeatOf, Wait: r.Wait, Lease: rand.Text(), Process: *process.Load(),
	}, nil
}

// resultOf reads the answer to a call whose function did not run this time.
func resultOf[Result any](ctx context.Context, c *Client, user string, call *Call) (result Result, err error) {
	if call.Next != Continue {
		return result, &CallError{Call: call}
	}
	if call.Truncated {
		whole, err := c.AwaitFor(ctx, user, call.Id)
		if err != nil {
			return result, &CallError{Call: call, cause: err}
		}
		call = whole
	}
	if call.Result == "" { // it was settled with none, or was erased
		return result, nil
	}
	if err := json.Unmarshal([]byte(call.Result), &result); err != nil {
		return result, &CallError{Call: call, cause: err}
	}
	return result, nil
}

// maxResult leaves room in a request for the rest of a finish.
const maxResult = 4_000_000

// storable returns a result as JSON. The function has run, so a result that can't be stored must not fail the call.
func storable[Result any](result Result) string {
	text, err := json.Marshal(result)
	if err != nil || len(text) > maxResult {
		return `"The call succeeded, but its result was too large to store, or was not JSON."`
	}
	return string(text)
}

type callIDKey struct{}

// CallID returns, inside a guarded function, the id of its call. A keyed function gives it to its upstream as the key.
func CallID(ctx context.Context) string {
	id, _ := ctx.Value(callIDKey{}).(string)
	return id
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
