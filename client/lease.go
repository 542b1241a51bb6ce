package client

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const (
	mayRun = toolgatev1.Verdict_VERDICT_RUN

	// beginPatience and finishPatience are how long a request is sent again while the gateway is away.
	beginPatience  = 5 * time.Second
	finishPatience = time.Minute
	resendPause    = 200 * time.Millisecond
	// withdrawPatience is short, since it holds up a caller who has left.
	withdrawPatience = time.Second
)

var errDidNotReturn = errors.New("the function panicked, or ended its goroutine")

// lease is one invocation's side of begin, extend and finish.
type lease struct {
	client *Client
	secret string
	answer *Call // the gateway's latest
}

func (l *lease) begin(ctx context.Context, request *toolgatev1.BeginCallRequest) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := resend(ctx, beginPatience, func() error {
		sent := time.Now()
		response, err := l.client.BeginCall(ctx, request)
		l.answer = response.GetCall()
		if l.answer.GetNext() == mayRun && time.Since(sent) > l.answer.Timeout.AsDuration()/2 {
			return l.confirm(ctx)
		}
		return err
	})
	if err != nil && (ctx.Err() != nil || isUnanswered(err)) {
		l.withdraw(ctx, request)
	}
	return err
}

// confirm asks whether a lease whose grant was slow to come is still held.
func (l *lease) confirm(ctx context.Context) error {
	response, err := l.client.ExtendCall(ctx, &toolgatev1.ExtendCallRequest{Id: l.answer.Id, Lease: l.secret})
	if err == nil && response.Call.GetNext() != mayRun {
		l.answer = response.Call
	}
	return err
}

// withdraw frees any claim that an unanswered begin has made. If that fails too, the claim becomes unknown.
func (l *lease) withdraw(ctx context.Context, request *toolgatev1.BeginCallRequest) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawPatience)
	defer cancel()
	request.CallerLeft = true
	_, _ = l.client.BeginCall(ctx, request)
}

// attempt is one run of a function, which returns its result as JSON.
type attempt func(context.Context) (result string, err error)

// run makes each attempt that the gateway grants, and returns the error for the function's caller.
func (l *lease) run(ctx context.Context, try attempt) error {
	ctx = context.WithValue(ctx, callIDKey{}, l.answer.Id)
	var failure error
	for l.answer.Next == mayRun {
		var result string
		if pause(ctx, l.answer.RetryAfter.AsDuration()) {
			result, failure = l.runOnce(ctx, try)
		} else {
			failure = NotApplied(ctx.Err())
		}
		if l.finish(ctx, result, failure) != nil { // the call becomes unknown, but this caller knows how it ended
			return failure
		}
	}
	if l.answer.Next == Continue {
		return nil
	}
	return &CallError{Call: l.answer, cause: failure}
}

func (l *lease) runOnce(ctx context.Context, try attempt) (result string, err error) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go l.keepExtending(running, ctx, l.answer)
	stopWatching := context.AfterFunc(ctx, renameProcess)
	defer stopWatching()
	returned := false
	defer func() {
		if !returned {
			left, leave := context.WithCancel(ctx)
			leave()
			_ = l.finish(left, "", errDidNotReturn) // if this fails too, the lease runs out
		}
	}()
	result, err = try(ctx)
	returned = true
	return result, err
}

// keepExtending goes on after a failure. If the lease runs out, the function's finish still settles the call.
func (l *lease) keepExtending(ctx, caller context.Context, granted *Call) {
	every := granted.Timeout.AsDuration() / 3
	for pause(ctx, every) {
		brief, cancel := context.WithTimeout(ctx, every)
		request := &toolgatev1.ExtendCallRequest{Id: granted.Id, Lease: l.secret, CallerLeft: caller.Err() != nil}
		_, _ = l.client.ExtendCall(brief, request)
		cancel()
	}
}

// finish reports an attempt even if ctx is done, since the function has run.
func (l *lease) finish(ctx context.Context, result string, failure error) error {
	request := &toolgatev1.FinishCallRequest{
		Id: l.answer.Id, Lease: l.secret, Attempt: new(l.answer.Attempt), CallerLeft: ctx.Err() != nil,
	}
	if failure == nil {
		request.Result = result
	} else {
		request.Error = describe(failure)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishPatience)
	defer cancel()
	return resend(ctx, finishPatience, func() error {
		response, err := l.client.FinishCall(ctx, request)
		if err == nil {
			l.answer = response.Call
		}
		return err
	})
}

// resend repeats a request for as long as the gateway is away, but for no longer than patience from its first failure.
func resend(ctx context.Context, patience time.Duration, send func() error) error {
	err := send()
	giveUp := time.Now().Add(patience)
	for isUnanswered(err) {
		if time.Now().After(giveUp) || !pause(ctx, resendPause) {
			break
		}
		err = send()
	}
	return err
}

// isUnanswered covers a proxy's own error page too, which comes as Unknown.
func isUnanswered(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Unknown
}

// process names this process in each begin. It changes when the caller of a running function leaves,
// so that the gateway doubts that function's answer from the very next call.
var process atomic.Pointer[string]

func init() { renameProcess() }

func renameProcess() { process.Store(new(rand.Text())) }
