package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/transcript"
)

// Turn is a model's message, whose tool calls are to be run as a batch.
type Turn struct {
	Format  string
	Message string // JSON
	// StopReason is why the model stopped, in its provider's words. It may be empty.
	StopReason  string
	Key, Run    string
	Wait        *time.Duration
	TraceParent string
}

// TurnAnswer is a batch's answer, with its results in the provider's format.
type TurnAnswer struct {
	BatchAnswer
	// Messages hold exactly one result for each call, ready to append. Each is JSON.
	Messages []string
	// Handover is Markdown for a person, if a call ended in a stop.
	Handover string
}

// ExecuteTurn runs the tool calls of a model's message.
func (g *Gateway) ExecuteTurn(ctx context.Context, who *Principal, turn Turn) (TurnAnswer, error) {
	format, err := formatFor(who, turn.Format)
	if err != nil {
		return TurnAnswer{}, err
	}
	end := endingOf(g.storable(turn.StopReason, MaxLabel))
	if end.action == Stop || end.action == Backoff {
		return TurnAnswer{}, fmt.Errorf("%w: %s, so its calls are not to be run: recover the turn", ErrInvalid, end.reason)
	}
	calls, err := format.Calls(turn.Message, end.cutOff)
	if err != nil {
		return TurnAnswer{}, fmt.Errorf("%w: message: %w", ErrInvalid, err)
	}
	batch := Batch{Key: turn.Key, Run: turn.Run, Wait: turn.Wait}
	for _, call := range calls {
		batch.Calls = append(batch.Calls, Request{
			Tool: call.Tool, Arguments: call.Arguments, ToolCallID: g.labelOf(call.ID), TraceParent: turn.TraceParent,
		})
	}
	var answer TurnAnswer
	if answer.BatchAnswer, err = g.Batch(ctx, who, batch); err != nil {
		return TurnAnswer{}, err
	}
	results := make([]transcript.Result, len(calls))
	for i, a := range answer.Calls {
		results[i], answer.Handover = resultOf(a), cmp.Or(a.Handover, answer.Handover)
	}
	answer.Messages = format.Results(calls, results)
	if end.action == Proceed && turn.Run != "" {
		scope := idempotency.Scope{Agent: who.Name, Run: turn.Run}
		g.logError("recording a clean turn", g.decide(scope, (*decision).cleanTurn))
	}
	return answer, nil
}

func formatFor(who *Principal, name string) (*transcript.Format, error) {
	if err := who.may(callTools); err != nil {
		return nil, err
	}
	format, err := transcript.Named(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return format, nil
}

// labelOf makes any id of a model's fit to record. Some proxies pack a whole signature into one.
func (g *Gateway) labelOf(id string) string {
	if g.checkLabel("", id) == nil {
		return id
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id)))
}

// resultOf is all that a model should read of an answer, as one text.
func resultOf(a Answer) transcript.Result {
	result := transcript.Result{Text: a.Message, Failed: a.Status != errors.Succeeded}
	switch {
	case result.Failed:
	case a.Result == "" || a.Result == `""` || a.Result == "null":
		result.Text = "The call succeeded, and returned nothing."
	default:
		result.Text = tools.Text(a.Result)
	}
	if a.Warning != "" {
		result.Text += "\n\n" + a.Warning
	}
	return result
}

// cleanTurn clears the counts of recoveries in the scope's run.
func (d *decision) cleanTurn() {
	if stored := d.Run(); stored != nil && len(stored.Turns) > 0 {
		d.change.Run = runs.Continue(stored, stored.Agent, stored.Name, stored.Inferred, d.now)
		d.change.Run.CleanTurn()
	}
}
