package client

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Option sets a part of one call.
type Option func(*toolgatev1.CallToolRequest) error

// Key names the call, so that sending it again gives its answer and no second effect.
// An empty key is an error, since the call would go unprotected.
func Key(key string) Option {
	return func(r *toolgatev1.CallToolRequest) error {
		if key == "" {
			return status.Error(codes.InvalidArgument, "the idempotency key is empty")
		}
		r.IdempotencyKey = key
		return nil
	}
}

// Run puts the call under the limits of a named run.
func Run(name string) Option {
	return func(r *toolgatev1.CallToolRequest) error { r.Run = name; return nil }
}

// User names the person or tenant for whom the agent acts. Nothing of one user's is shown to another, or stops another's call.
func User(id string) Option {
	return func(r *toolgatev1.CallToolRequest) error { r.User = id; return nil }
}

// Credential carries one of the user's own secrets to the upstream. It needs a User.
func Credential(name, value string) Option {
	return func(r *toolgatev1.CallToolRequest) error {
		if r.Credentials == nil {
			r.Credentials = map[string]string{}
		}
		r.Credentials[name] = value
		return nil
	}
}

// ToolCallID records the model's own id for the call.
func ToolCallID(id string) Option {
	return func(r *toolgatev1.CallToolRequest) error { r.ToolCallId = id; return nil }
}

// RepeatOf repeats on purpose the call with this id.
func RepeatOf(id string) Option {
	return func(r *toolgatev1.CallToolRequest) error { r.RepeatOf = id; return nil }
}

// Wait bounds the wait for the answer. After it the call is pending, and goes on.
func Wait(d time.Duration) Option {
	return func(r *toolgatev1.CallToolRequest) error { r.Wait = durationpb.New(d); return nil }
}
