// Package watchdog keeps one attempt's clocks: the timeout, the idle timeout and the grace.
package watchdog

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// drainGrace is the most grace during a shutdown, which turns new calls away for as long as it waits.
const drainGrace = 3 * time.Second

var errClaimExpired = errors.New("the claim expired before the call could be sent")

// Watchdog is one attempt's tools.Monitor. Set its exported fields, and call Run once.
type Watchdog struct {
	Tool *tools.Tool
	// NotAfter is the last moment at which a byte may be sent.
	NotAfter time.Time
	// Secrets are kept out of a failure's words.
	Secrets *redact.Secrets
	// OnProgress hears the upstream's progress.
	OnProgress func(tools.Progress)
	// OnTimeout, if set, hears that a sent attempt has timed out. The attempt then listens on, for the tool's grace.
	// It never runs once Run has returned.
	OnTimeout func(*errors.Failure)
	// Room is the memory for its reply.
	Room *memory.Room
	// Draining is closed once a shutdown has begun, which cuts the grace short.
	Draining <-chan struct{}

	mu       sync.Mutex
	attempt  context.Context
	cancel   context.CancelFunc
	timer    *time.Timer
	deadline time.Time
	heard    time.Time // zero until the reply has begun
	sent     bool
	tooLate  bool   // Sending refused it
	timedOut string // why its time ran out, if it has
	returned bool
	waits    int  // for room, just now
	waited   bool // for room, at any time
}

// Run makes the attempt. The failure is set if no whole reply came.
func (w *Watchdog) Run(ctx context.Context, request tools.Request, attempt tools.Attempt) (tools.Reply, *errors.Failure) {
	attempt.Monitor, attempt.Room = w, w
	reply, err := w.send(ctx, request, attempt)
	if err != nil {
		return reply, w.explain(ctx, err)
	}
	return reply, nil
}

func (w *Watchdog) send(ctx context.Context, request tools.Request, attempt tools.Attempt) (tools.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	timeout := time.Duration(w.Tool.Timeout)
	w.mu.Lock()
	w.attempt, w.cancel, w.deadline = ctx, cancel, time.Now().Add(timeout)
	w.timer = time.AfterFunc(timeout, w.onTimer)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.returned = true
		w.timer.Stop()
		cancel()
	}()
	return request.Send(ctx, attempt)
}

// Sent reports whether a byte may have left. It is for after Run.
func (w *Watchdog) Sent() bool { return w.sent }

// Sending is the last check before a byte leaves.
// It reads the clock itself, since a frozen process wakes before its timers do.
func (w *Watchdog) Sending() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.returned || w.timedOut != "":
		return context.DeadlineExceeded
	case passed(w.NotAfter):
		w.tooLate = true
		return errClaimExpired
	}
	w.sent = true
	return nil
}

// passed asks the wall clock too, since the monotonic one stands still while the machine is suspended.
func passed(deadline time.Time) bool {
	now := time.Now()
	return now.After(deadline) || now.Round(0).After(deadline)
}

// Alive implements tools.Monitor.
func (w *Watchdog) Alive(progress *tools.Progress) {
	w.mu.Lock()
	first := w.heard.IsZero()
	w.heard = time.Now()
	if first && !w.returned && w.timedOut == "" {
		w.timer.Reset(time.Until(w.nextAlarm()))
	}
	w.mu.Unlock()
	if progress != nil {
		w.OnProgress(*progress)
	}
}

// Fit implements tools.Room. The wait is not the upstream's silence.
func (w *Watchdog) Fit(ctx context.Context, size int) error {
	if w.Room.TryFit(size) {
		return nil
	}
	w.countWait(+1)
	defer w.countWait(-1)
	return w.Room.Fit(ctx, size, w.Tool.Effect != errors.Read) // a read can be made again
}

// StartParsing implements tools.Room.
func (w *Watchdog) StartParsing(size int) (done func()) { return w.Room.StartParsing(size) }

func (w *Watchdog) countWait(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waits, w.waited = w.waits+n, true
	if !w.heard.IsZero() && !w.returned && w.timedOut == "" {
		w.heard = time.Now()
		w.timer.Reset(time.Until(w.nextAlarm()))
	}
}

func (w *Watchdog) nextAlarm() time.Time {
	idleEnds := w.heard.Add(time.Duration(w.Tool.IdleTimeout))
	if w.heard.IsZero() || w.Tool.IdleTimeout == 0 || w.waits > 0 || w.deadline.Before(idleEnds) {
		return w.deadline
	}
	return idleEnds
}

func (w *Watchdog) onTimer() {
	w.mu.Lock()
	defer w.mu.Unlock()
	alarm := w.nextAlarm()
	switch {
	case w.returned:
	case w.timedOut != "": // the grace is over
		w.cancel()
	case time.Now().Before(alarm):
		w.timer.Reset(time.Until(alarm))
	case alarm.Before(w.deadline):
		w.timeOut(fmt.Sprintf("its reply went silent for %v", time.Duration(w.Tool.IdleTimeout)))
	default:
		w.timeOut(fmt.Sprintf("no answer came within %v", time.Duration(w.Tool.Timeout)))
	}
}

func (w *Watchdog) timeOut(why string) {
	w.timedOut = why
	if !w.sent || w.OnTimeout == nil {
		w.cancel()
		return
	}
	w.timer.Reset(time.Duration(w.Tool.Grace))
	w.OnTimeout(w.timeout())
	go w.endGraceAtShutdown()
}

func (w *Watchdog) timeout() *errors.Failure {
	failure := errors.Fail(errors.Timeout, errors.Unclear, w.timedOut)
	if w.waited {
		failure.Cause, failure.Blame = "its reply had to wait behind other large replies", errors.BlameGateway
	}
	return failure
}

func (w *Watchdog) endGraceAtShutdown() {
	select {
	case <-w.Draining:
		sleep.For(w.attempt, drainGrace)
		w.cancel()
	case <-w.attempt.Done():
	}
}

// explain classifies an attempt that ended with no whole reply.
func (w *Watchdog) explain(ctx context.Context, err error) *errors.Failure {
	w.mu.Lock()
	defer w.mu.Unlock()
	failure := classify.Transport(w.Secrets.ScrubError(err), w.sent)
	switch {
	case w.tooLate && !w.sent:
		return errors.Fail(errors.Interrupted, errors.Unsent, errClaimExpired.Error())
	case w.timedOut != "" && w.sent:
		return w.timeout()
	case w.timedOut != "":
		cause := fmt.Sprintf("it could not be reached within %v", time.Duration(w.Tool.Timeout))
		unreachable := errors.Fail(errors.Unreachable, errors.Unsent, cause)
		unreachable.Detail = failure.Detail
		return unreachable
	case ctx.Err() != nil:
		return errors.Fail(errors.Cancelled, failure.Reach, "")
	}
	return failure
}
