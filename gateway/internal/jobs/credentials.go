package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// No node has a user's own credentials. So a check or a poll that needs one is made by a request that brings it.

var errWaitsForCaller = errors.New("it needs the user's own credential, and waits for its caller's next request")

// needsOf returns what the read that checks on a call, or polls its job, must be told of the caller.
func (v *Verifier) needsOf(call *idempotency.Call) tools.Needs {
	var read *tools.Tool
	registry := v.records.Settings.Registry
	switch call.State {
	case idempotency.Unknown:
		if tool := v.records.Verifiable(call); tool != nil {
			read = registry.Lookup(tool.Verify.Tool)
		}
	case idempotency.Following:
		if tool := v.records.Settings.Current().ToolOf(cmp.Or(call.ServedBy, call.Tool)); tool != nil && tool.Job != nil {
			read = registry.Lookup(tool.Job.Tool)
		}
	}
	if read == nil {
		return nil
	}
	return read.Needs
}

func (v *Verifier) waitsForCaller(call *idempotency.Call) bool { return v.needsOf(call).Credentials() }

// NeedsThese reports whether a call's check or poll waits for its caller, and can be made with these credentials.
func (v *Verifier) NeedsThese(call *idempotency.Call, credentials tools.Credentials) bool {
	if len(credentials) == 0 {
		return false
	}
	needs, behalf := v.needsOf(call), tools.Behalf{Agent: call.Agent, User: call.User, Credentials: credentials}
	return needs.Credentials() && behalf.Lacks(needs) == nil
}

// AskWith checks an unknown call, or polls a job, now. If that fails, the call stays as it is.
func (v *Verifier) AskWith(ctx context.Context, call *idempotency.Call, credentials tools.Credentials) {
	if call.State == idempotency.Following {
		v.records.LogError("polling a job", v.poll(ctx, call, credentials))
		return
	}
	v.records.LogError("running a verify check", v.check(ctx, call, asker{actor: call.Agent, credentials: credentials}))
}

// FollowWith polls the job that a pending call has or may start, for a caller who waits for it, until stop is called.
func (v *Verifier) FollowWith(ctx context.Context, call *idempotency.Call, credentials tools.Credentials) (stop func()) {
	if len(credentials) == 0 {
		return func() {}
	}
	ctx, stop = context.WithCancel(ctx)
	go func() {
		_ = panics.Guard(v.records.Log, "following a job", func() { v.follow(ctx, call.ID, credentials) })
	}()
	return stop
}

func (v *Verifier) follow(ctx context.Context, id string, credentials tools.Credentials) {
	for pause := sweepEvery / 2; sleep.For(ctx, pause); {
		call, err := v.records.Store.BriefCall(ctx, id)
		if err == nil && v.NeedsThese(call, credentials) && call.State == idempotency.Following {
			v.AskWith(ctx, call, credentials)
			pause = time.Until(nextPoll(call, time.Now()))
		}
	}
}
