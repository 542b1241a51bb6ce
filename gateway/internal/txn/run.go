package txn

import (
	"cmp"
	"encoding/binary"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// Step is one call as its run's limits see it, with when it began, for telling which calls overlap.
type Step struct {
	runs.Step
	Began time.Time
}

// StepOf describes a call to its run's limits. The tool and the principal are nil if they are gone.
func (r *Runner) StepOf(call *idempotency.Call, tool *tools.Tool, who *auth.Principal, began time.Time) Step {
	if call.Run == "" {
		return Step{}
	}
	step := runs.Step{
		Tool: call.Tool, Call: binary.BigEndian.Uint64(call.ArgsKey[:]) | 1,
		Read: call.Effect == errors.Read, Limits: r.Settings.Current().LimitsOf(who),
	}
	if tool != nil {
		own := tool.Limits
		step.Poll, step.Budget = tool.Poll, tool.MaxCallsPerRun
		step.Limits = runs.Limits{
			SameReplans: own.SameReplans, ToolRetries: own.ToolRetries, ToolReplans: own.ToolReplans,
			CycleRounds: own.CycleRounds, RepeatedReads: own.RepeatedReads,
		}.Or(step.Limits)
	}
	return Step{step, began}
}

// StoredStep is StepOf for a call whose request is no longer at hand.
func (r *Runner) StoredStep(call *idempotency.Call) Step {
	current := r.Settings.Current()
	tool := current.ToolOfCall(call)
	return r.StepOf(call, tool, current.Access.Behind(call, tool), cmp.Or(call.Sent, call.Created))
}

// RunOf returns a copy of the call's run, or nil if it has none. The call's run must be the scope's.
func (tx *Tx) RunOf(call *idempotency.Call) *runs.Run {
	if tx.run == nil && call.Run != "" {
		tx.run = runs.Continue(tx.Run(), call.RunID(), call.Inferred, tx.now)
	}
	return tx.run
}

// CheckLimits returns the refusal of a step that its run's limits don't allow, or nil.
func (tx *Tx) CheckLimits(run *runs.Run, step Step) *errors.Report {
	stop, fresh := run.Admit(step.Step)
	if stop == nil {
		return nil
	}
	if fresh {
		tx.StopRun(run, stop)
	}
	return &errors.Report{Code: stop.Code, Limit: stop.Reason}
}

// countAndWord counts a call that has ended in its run, and words its answer. Passing a limit makes its verdict a stop.
func (tx *Tx) countAndWord(call *idempotency.Call, step Step, report errors.Report) {
	run := tx.RunOf(call)
	counted := run != nil && call.Code.Policy().Counter != errors.Uncounted
	if counted && (call.Status() != errors.Refused || run.StopOn(step.Step) == nil) {
		passed, warning := run.Observe(step.Step, runOutcome(call, step, report))
		tx.Change.Run, call.Warning = run, cmp.Or(warning, call.Warning)
		if passed != nil {
			call.StopRun()
			report.Limit = passed.Reason
			tx.StopRun(run, passed)
		}
	}
	call.Message = call.Word(report)
}

func runOutcome(call *idempotency.Call, step Step, report errors.Report) runs.Outcome {
	outcome := runs.Outcome{Began: step.Began, Next: call.Next, Code: call.Code, OwnReport: call.Code == errors.ToolError}
	if call.State == idempotency.Succeeded {
		outcome.Answer = xxhash.Sum64String(call.Result.Text)
	} else {
		extra := strings.Replace(report.Extra, call.ID, "", 1) // its handle is no part of what the tool said
		outcome.Answer = xxhash.Sum64String(string(call.Code) + report.Cause + report.Output + extra)
	}
	return outcome
}
