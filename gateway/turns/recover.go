package turns

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/transcript"
)

// FailedTurn is a transcript, and how the latest call to the model ended.
type FailedTurn struct {
	Run, Format string
	Messages    []string // each is JSON
	// StopReason is why the model stopped, in its provider's words. Error, if set, outranks it.
	StopReason string
	Error      *ModelError
	// Strict stops rather than let a placeholder stand for a result.
	Strict bool
}

// Recovery says how to go on.
type Recovery struct {
	Action     Action
	Reason     string
	RetryAfter time.Duration
	// Messages is the transcript to send next, and Repairs says what was changed in it.
	Messages, Repairs []string
	// Handover is Markdown for a person, with a stop in a run.
	Handover string
}

// Recover finds the way on after a call to a model, and counts it against the run. It never runs a tool.
func (t *Turns) Recover(ctx context.Context, who *auth.Principal, turn FailedTurn) (Recovery, error) {
	format, err := formatFor(who, turn.Format)
	if err != nil {
		return Recovery{}, err
	}
	records := t.parts.Records
	err = errors.Join(label.Check(records.Secrets, "user", who.User), label.Check(records.Secrets, "run", turn.Run))
	if err != nil {
		return Recovery{}, err
	}
	ticket, err := t.parts.InFlight.Enter(who.Name, records.Settings.Current().MaxInFlight, "")
	if err != nil {
		return Recovery{}, err
	}
	defer ticket.Leave()
	if err := t.parts.Memory.AwaitPace(ctx, who.Name, turn.Messages...); err != nil {
		return Recovery{}, err
	}
	done, err := t.parts.Memory.StartRepairing(ctx, who.Name, turn.Messages)
	if err != nil {
		return Recovery{}, err
	}
	defer done()
	history := t.historyOf(ctx, who, turn.Run)
	messages, err := format.Parse(turn.Messages, history)
	if err != nil {
		return Recovery{}, fmt.Errorf("%w: %w", errors.ErrInvalid, err)
	}
	r := recovery{who: who, run: turn.Run, ending: t.endingOfReason(turn.StopReason)}
	if turn.Error != nil {
		r.ending = t.endingOfError(turn.Error)
	}
	// A request that only asks for repair, as before a call to the model, shows nothing about that call.
	r.clean = r.action == Proceed && (turn.StopReason != "" || messages.Replied())
	r.mend(messages, turn.Strict)
	if len(r.repairs) == 0 && r.messages != nil && !slices.Equal(r.messages, turn.Messages) {
		r.repairs = []string{"put results in their places, and left out anything empty"}
	}
	if history.err != nil {
		return Recovery{}, history.err
	}
	answer, err := t.countRecovery(&r)
	if err != nil {
		return Recovery{}, err
	}
	if answer.Action == Stop {
		answer.Handover = t.turnHandover(ctx, &r, answer.Reason)
	}
	history.deliver(r.filled)
	return answer, nil
}

// recovery is a way on that has yet to be counted.
type recovery struct {
	who *auth.Principal
	run string
	ending
	clean bool

	messages, repairs []string
	filled            []string // the calls whose answers the messages now hold
}

func (r *recovery) mend(t *transcript.Transcript, strict bool) {
	if r.cutOff {
		t.Continue()
		r.repairs = append(r.repairs, "added a reminder to go on, and dropped any tool call that was cut off")
	}
	repairs := t.Repair()
	if n := len(repairs.Unanswered); strict && n > 0 {
		first := repairs.Unanswered[0]
		r.action, r.clean, r.repairs = Stop, false, nil
		r.reason = fmt.Sprintf("strict allows no placeholder, and calls have no real result: %d, the first %s to %s",
			n, redact.QuoteUntrusted(first.ID, 64), redact.QuoteUntrusted(first.Tool, 64))
		return
	}
	r.counted("dropped results that answer no call, or repeat another", repairs.Stray)
	r.counted("filled missing results from the ledger", len(repairs.Filled))
	r.counted("placeholders stand for missing results", len(repairs.Unanswered))
	if r.action == Compact {
		r.compact(t)
	}
	if r.staleThinking && t.DropThinking() {
		r.repairs = append(r.repairs, "dropped the thinking blocks, which the provider no longer accepts")
	} else if r.staleThinking {
		r.action = Stop
	}
	r.messages, r.filled = t.Messages(), repairs.Filled
}

func (r *recovery) counted(repair string, times int) {
	if times > 0 {
		r.repairs = append(r.repairs, fmt.Sprintf("%s: %d", repair, times))
	}
}

func (r *recovery) compact(t *transcript.Transcript) {
	if size := t.Size(); t.Compact(r.target(size)) {
		r.repairs = append(r.repairs, fmt.Sprintf("compacted from about %d to %d bytes", size, t.Size()))
	} else {
		r.action, r.reason = Stop, r.reason+", and the transcript holds nothing that may be removed"
	}
}

// countRecovery commits the run's counters, the ledger's entry and any escalation together.
func (t *Turns) countRecovery(r *recovery) (answer Recovery, err error) {
	reason := label.Text(t.parts.Records.Secrets, r.reason, label.MaxDetail)
	err = t.parts.Records.Decide(idempotency.Scope{Run: r.who.Run(r.run)}, func(tx *txn.Tx) {
		answer = Recovery{Action: r.action, Reason: reason, Messages: r.messages, Repairs: r.repairs}
		if r.clean {
			cleanTurn(tx)
		}
		if r.action == Proceed && len(r.repairs) == 0 {
			return
		}
		try, fresh := 1, true
		if r.action != Proceed && r.run != "" {
			try, fresh = t.countTry(tx, r, &answer)
		}
		if answer.Action == Backoff {
			answer.RetryAfter = cmp.Or(r.failure.Wait, modelBackoff(try))
		}
		if fresh {
			tx.Enter(r.entry(answer, try))
		}
	})
	return answer, err
}

// countTry counts a failure in its run, and makes the answer a stop if that is one too many.
// It is not fresh if the run was stopped already.
func (t *Turns) countTry(tx *txn.Tx, r *recovery, answer *Recovery) (try int, fresh bool) {
	run := runs.Continue(tx.Run(), r.who.Run(r.run), false, tx.Now())
	if stop := run.StopOn(runs.Step{}); stop != nil {
		answer.Action, answer.Reason = Stop, "the run is stopped: "+stop.Reason
		return 0, false
	}
	if r.action == Stop { // not latched, so that the run can go on once a key or a quota is mended
		tx.StopRun(run, &runs.Stop{Reason: "its model's turn can't be recovered"})
		return 1, true
	}
	if r.paused {
		return 0, true
	}
	tx.Change.Run = run
	try, passed := run.RecoverTurn(errors.Path(r.action), t.parts.Records.Settings.Current().LimitsOf(r.who))
	if passed != nil {
		answer.Action, answer.Reason = Stop, passed.Reason+": "+answer.Reason
		tx.StopRun(run, passed)
	}
	return try, true
}

// modelBackoff is 2, 4, 8 s and so on to about a minute, with up to a quarter more.
func modelBackoff(try int) time.Duration {
	wait := time.Second << min(try, 6)
	return (wait + rand.N(wait/4)).Truncate(time.Millisecond)
}

func (r *recovery) entry(answer Recovery, try int) ledger.Entry {
	entry := ledger.Entry{
		Kind: ledger.Recovered, Actor: r.who.Name, Agent: r.who.Name, User: r.who.User, Run: r.run,
		Action: "turn." + string(answer.Action), Code: string(r.failure.Code), Attempts: try,
		Reason: strings.Join(answer.Repairs, "; "), Message: ledger.NewPayload(answer.Reason),
	}
	if r.failure.Code != "" {
		entry.Detail = txn.Detail(&r.failure.Failure)
	}
	return entry
}

// turnHandover is the run's handover, led by what went wrong with the model. The answer does not depend on it.
func (t *Turns) turnHandover(ctx context.Context, r *recovery, reason string) string {
	handover, err := t.gateway.Handover(ctx, r.who, r.who.Run(r.run))
	if err != nil {
		return ""
	}
	handover.Cause = "The model's turn was stopped: " + reason + "."
	const first = "Fix what the cause names, then start the agent again from its transcript."
	handover.NextSteps = append([]string{first}, handover.NextSteps...)
	return handover.Markdown()
}
