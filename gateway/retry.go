package gateway

import (
	"math/rand/v2"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// try makes one tool's attempts. A write has no retries to make.
func (f *flight) try(l leg) outcome {
	defer l.permit.release()
	if l.obstacle != nil {
		return f.outcomeOf(l.obstacle)
	}
	if l.tool.Effect == errors.Keyed {
		l.notAfter = earlier(l.notAfter, f.keyExpiry(l.tool))
	}
	for retry := 0; ; retry++ {
		last := retry == *l.tool.Retry.Retries
		out := f.send(l, last)
		if last || !retriable(l.tool, out.failure) {
			return out
		}
		pause := pauseBefore(retry, l.tool, out.failure.Wait)
		if time.Until(l.notAfter) < pause {
			return out
		}
		f.enterAttempt(out.failure, "retrying in "+pause.Round(time.Millisecond).String())
		if !sleep(f.ctx, pause) {
			return f.outcomeOf(errors.Fail(errors.Cancelled, errors.Unsent, ""))
		}
		if obstacle := l.permit.take(); obstacle != nil {
			out.failure.Wait = max(out.failure.Wait, obstacle.Wait)
			return out
		}
		f.inDoubt = f.inDoubt || mayHaveApplied(out.failure)
	}
}

// keyExpiry is when the upstream may forget the call's key, on this node's clock.
func (f *flight) keyExpiry(tool *tools.Tool) time.Time {
	if f.call.ResumeUntil.IsZero() {
		return time.Now().Add(time.Duration(tool.KeyTTL))
	}
	claimed := f.first.notAfter.Add(-sendingTime(f.first.tool))
	return claimed.Add(f.call.ResumeUntil.Sub(f.call.Sent))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func mayHaveApplied(failure *errors.Failure) bool {
	return failure.Reach == errors.Unclear || failure.Reach == errors.Reported
}

func retriable(tool *tools.Tool, failure *errors.Failure) bool {
	return failure != nil && failure.Verdict == errors.Retry && failure.Code.Policy().Counter != errors.Uncounted &&
		failure.Wait <= time.Duration(tool.Retry.MaxWait) &&
		(failure.Reach != errors.Reported || !tool.Effect.Guarded())
}

// pauseBefore is the upstream's stated wait, or else a backoff that doubles. Jitter of up to a quarter is added to either.
func pauseBefore(retry int, tool *tools.Tool, stated time.Duration) time.Duration {
	pause := stated
	if pause == 0 {
		pause = time.Duration(tool.Retry.Backoff)
		for ; retry > 0 && pause < time.Duration(tool.Retry.MaxWait); retry-- {
			pause *= 2
		}
		pause = min(pause, time.Duration(tool.Retry.MaxWait))
	}
	return pause + rand.N(pause/4+1)
}

func longestPause(tool *tools.Tool) time.Duration { return time.Duration(tool.Retry.MaxWait) * 5 / 4 }

// enterAttempt puts a failure that is not the call's last word in the ledger.
func (f *flight) enterAttempt(failure *errors.Failure, then string) {
	entry := f.call.Entry(ledger.Attempted, f.call.Agent)
	entry.Code, entry.Attempts, entry.Reason = string(failure.Code), f.call.Attempts+f.attempts, then
	entry.Detail = detailOf(failure)
	f.g.logError("recording an attempt", f.g.decide(idempotency.Scope{}, func(d *decision) {
		d.enter(entry)
		d.change.Lazy = true
	}))
}
