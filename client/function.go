package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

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

// maxDefinition is the most bytes that the gateway takes.
const maxDefinition = 64 << 10

// withDefaults returns the definition as JSON. It leaves out the defaults of a type with so many that they don't fit.
func (d Definition) withDefaults(schema *defaults) string {
	text, _ := json.Marshal(struct { // it has only strings, and JSON that has been read
		Definition
		InputSchema *defaults `json:"input_schema,omitempty"`
	}{d, schema})
	if len(text) > maxDefinition && schema != nil {
		return d.withDefaults(nil)
	}
	return string(text)
}

// Function is a guarded function. Any answer but a success is a [*CallError], as is a gateway that is away.
// Any other error is the context's, or a fault of the program's, and means that the function did not run.
type Function[Args, Result any] func(context.Context, Args, ...Option) (Result, error)

// Guard returns a function that runs fn only when the gateway says so. Args must be a JSON object to encoding/json.
// fn gets its caller's own value, unless the gateway has repaired it or a person has approved another: then it is decoded
// from JSON, with a [json.Number] for a number in an any.
// Unlike the client's methods, it sends its requests again if they get no answer, which a lease makes safe.
func Guard[Args, Result any](
	c *Client, name string, definition Definition, fn func(context.Context, Args) (Result, error),
) Function[Args, Result] {
	described := definition.withDefaults(defaultsOf(reflect.TypeFor[Args]()))
	return func(ctx context.Context, args Args, options ...Option) (result Result, err error) {
		request, err := newBegin(name, args, options)
		if err != nil {
			return result, err
		}
		request.Definition = described
		if request.Wait == nil && isInside(ctx, name) { // its twin may be the call around it, which would never end
			request.Wait = durationpb.New(time.Second)
		}
		l := &lease{client: c, tool: name, secret: request.Lease}
		if err := l.begin(ctx, request); err != nil {
			return result, err
		}
		if l.answer.Next != mayRun {
			return resultOf[Result](ctx, c, options, l.answer, nil)
		}
		granted := l.answer.Arguments
		failure := l.run(ctx, func(ctx context.Context) (_ string, err error) {
			args, err := grantedArgs(args, request.Arguments, granted)
			if err != nil {
				return "", NotApplied(err)
			}
			result, err = fn(ctx, args)
			return storable(result), err
		})
		if failure == nil && l.answer.Next == Continue {
			return result, nil
		}
		return resultOf[Result](ctx, c, options, l.answer, failure)
	}
}

// grantedArgs keeps the caller's own value if it can, since JSON drops unexported fields and rounds a large integer in an any.
func grantedArgs[Args any](own Args, sent, granted string) (Args, error) {
	if granted == sent {
		return own, nil
	}
	var decoded Args
	decoder := json.NewDecoder(strings.NewReader(granted))
	decoder.UseNumber()
	err := decoder.Decode(&decoded)
	return decoded, err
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

// resultOf reads an answer that the function's own result can't stand for. failure is its error, if it ran.
func resultOf[Result any](
	ctx context.Context, c *Client, options []Option, call *Call, failure error,
) (result Result, err error) {
	if call.Next != Continue {
		return result, &CallError{Call: call, cause: failure}
	}
	if call.Truncated {
		whole, err := c.Await(ctx, call.Id, options...)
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

const unstoredResult = `"The call succeeded, but its result was too large to store, or was not JSON."`

// storable returns a result as JSON. The function has run, so a result that can't be stored must not fail the call.
func storable[Result any](result Result) string {
	text, err := json.Marshal(result)
	if err != nil || len(text) > maxResult {
		return unstoredResult
	}
	return string(text)
}

type (
	callIDKey struct{}
	insideKey struct{ tool string }
)

// withCall returns the context of a tool's function.
func withCall(ctx context.Context, tool, id string) context.Context {
	return context.WithValue(context.WithValue(ctx, callIDKey{}, id), insideKey{tool}, true)
}

func isInside(ctx context.Context, tool string) bool { return ctx.Value(insideKey{tool}) != nil }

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
