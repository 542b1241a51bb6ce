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

	// patience is how long a caller waits for a gateway that is away.
	patience    = 10 * time.Second
	resendPause = 200 * time.Millisecond
	// withdrawPatience is short, since it holds up a caller who has left.
	withdrawPatience = time.Second
	// latePatience is how long a request that the gateway has missed is sent again, with nobody waiting for it.
	latePatience = 10 * time.Minute
	latePause    = 2 * time.Second
)

var (
	errDidNotReturn = errors.New("the function panicked, or ended its goroutine")
	errGrantRanOut  = errors.New("it was not started, since its leave to run may have run out")
)

// lease is one invocation's side of begin, extend and finish.
type lease struct {
	client       *Client
	tool, secret string
	answer       *Call     // the gateway's latest
	askedAt      time.Time // the latest grant is no older than this
}

func (l *lease) begin(ctx context.Context, request *toolgatev1.BeginCallRequest) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.askedAt = wallClock()
	err := resend(ctx, patience, resendPause, func() error {
		response, err := l.client.BeginCall(ctx, request)
		l.answer = response.GetCall()
		return err
	})
	if err != nil && (ctx.Err() != nil || isUnanswered(err)) {
		l.withdraw(ctx, request)
	}
	if isUnanswered(err) {
		return &CallError{Call: notRun(l.tool), cause: err}
	}
	return err
}

// wallClock, unlike the monotonic clock, runs on while the machine sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

// withdraw frees any claim that an unanswered begin has made. Left alone, such a claim would become unknown.
func (l *lease) withdraw(ctx context.Context, request *toolgatev1.BeginCallRequest) {
	request.CallerLeft = true
	send := func(ctx context.Context) error {
		_, err := l.client.BeginCall(ctx, request)
		return err
	}
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawPatience)
	defer cancel()
	if err := send(brief); isUnanswered(err) || status.Code(err) == codes.DeadlineExceeded {
		go deliverLate(ctx, send)
	}
}

// holds reports whether the grant still holds. Once it has run out, the call may have been settled and made again.
func (l *lease) holds(ctx context.Context) bool {
	if time.Since(l.askedAt) < l.answer.Timeout.AsDuration()/2 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answer *Call
	err := resend(ctx, patience, resendPause, func() error {
		response, err := l.client.ExtendCall(ctx, &toolgatev1.ExtendCallRequest{Id: l.answer.Id, Lease: l.secret})
		answer = response.GetCall()
		return err
	})
	return err == nil && answer.GetNext() == mayRun
}

// attempt is one run of a function, which returns its result as JSON.
type attempt func(context.Context) (result string, err error)

// run makes each attempt that the gateway grants, and returns the last one's error.
func (l *lease) run(ctx context.Context, try attempt) (failure error) {
	for l.answer.Next == mayRun {
		var result string
		started := false
		switch {
		case !pause(ctx, l.answer.RetryAfter.AsDuration()):
			failure = NotApplied(ctx.Err())
		case !l.holds(ctx):
			failure = NotApplied(errors.Join(errGrantRanOut, ctx.Err()))
		default:
			started = true
			result, failure = l.runOnce(ctx, try)
		}
		if l.finish(ctx, result, failure) != nil {
			l.answer = l.unrecorded(started, failure)
		}
	}
	return failure
}

// unrecorded is the answer to an attempt that the gateway has not judged. A result stands, or its caller would retry.
func (l *lease) unrecorded(started bool, failure error) *Call {
	answer := mayHaveRun(l.tool)
	switch {
	case failure == nil:
		answer = &Call{Next: Continue}
	case !started && l.answer.Attempt == 1:
		answer = notRun(l.tool)
	}
	answer.Id = l.answer.Id
	return answer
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
	result, err = try(withCall(ctx, l.tool, l.answer.Id))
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
	l.askedAt = wallClock()
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := resend(waiting, patience, resendPause, func() error {
		answer, err := l.report(waiting, request)
		if err == nil {
			l.answer = answer
		}
		return err
	})
	if isUnanswered(err) || status.Code(err) == codes.DeadlineExceeded {
		request.CallerLeft = request.CallerLeft || failure != nil // nobody is left to make another attempt
		go deliverLate(ctx, func(ctx context.Context) error {
			_, err := l.report(ctx, request)
			return err
		})
	}
	return err
}

// report sends a finish. A result that the gateway refuses must not keep the call from ending.
func (l *lease) report(ctx context.Context, request *toolgatev1.FinishCallRequest) (*Call, error) {
	response, err := l.client.FinishCall(ctx, request)
	isRefused := status.Code(err) == codes.InvalidArgument || status.Code(err) == codes.ResourceExhausted
	if isRefused && request.Error == nil {
		request.Result = unstoredResult
		response, err = l.client.FinishCall(ctx, request)
	}
	return response.GetCall(), err
}

// deliverLate sends a request that the gateway has missed. If it never arrives, its call stays unknown.
func deliverLate(ctx context.Context, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), latePatience)
	defer cancel()
	_ = resend(ctx, latePatience, latePause, func() error { return send(ctx) })
}

// resend repeats a request for as long as the gateway is away, but for no longer than limit from its first failure.
func resend(ctx context.Context, limit, interval time.Duration, send func() error) error {
	err := send()
	giveUp := time.Now().Add(limit)
	for isUnanswered(err) {
		if time.Now().After(giveUp) || !pause(ctx, interval) {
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
