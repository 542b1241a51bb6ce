// Package turns runs the tool calls of a model's message, and finds the way on when a call to the model itself fails.
package turns

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/transcript"
)

// Turns serves the model turns of one gateway.
type Turns struct {
	gateway *gateway.Gateway
	parts   gateway.Parts
}

// New returns the Turns of a gateway.
func New(g *gateway.Gateway) *Turns { return &Turns{gateway: g, parts: g.Parts()} }

// Turn is a model's message, whose tool calls are to be run as a batch.
type Turn struct {
	Format  string
	Message string // JSON
	// StopReason is why the model stopped, in its provider's words. It may be empty.
	StopReason  string
	Key, Run    string
	Wait        *time.Duration
	TraceParent string
	// StopOnFailure skips all later calls once one has failed.
	StopOnFailure bool
}

// Answer is a batch's answer, with its results in the provider's format.
type Answer struct {
	gateway.BatchAnswer
	// Messages hold exactly one result for each call, ready to append. Each is JSON.
	Messages []string
	// Handover is Markdown for a person, if a call ended in a stop.
	Handover string
}

// Execute runs the tool calls of a model's message.
func (t *Turns) Execute(ctx context.Context, who *auth.Principal, turn Turn) (Answer, error) {
	format, err := formatFor(who, turn.Format)
	if err != nil {
		return Answer{}, err
	}
	end := t.endingOfReason(turn.StopReason)
	if end.action == Stop || end.action == Backoff {
		return Answer{}, fmt.Errorf("%w: %s, so its calls are not to be run: recover the turn",
			errors.ErrInvalid, end.reason)
	}
	calls, err := t.callsIn(ctx, who, format, turn.Message, end.cutOff)
	if err != nil {
		return Answer{}, err
	}
	batch := gateway.Batch{Key: turn.Key, Run: turn.Run, Wait: turn.Wait, StopOnFailure: turn.StopOnFailure}
	for _, call := range calls {
		batch.Calls = append(batch.Calls, gateway.Request{
			Tool: call.Tool, Arguments: call.Arguments, InTurn: true,
			ToolCallID: t.gateway.StorableID(call.ID), TraceParent: turn.TraceParent,
		})
	}
	var answer Answer
	answer.BatchAnswer, err = t.gateway.Batch(ctx, who, batch)
	if err != nil {
		return Answer{}, err
	}
	results := make([]transcript.Result, len(calls))
	for i, a := range answer.Calls {
		results[i], answer.Handover = resultOf(a), cmp.Or(a.Handover, answer.Handover)
	}
	answer.Messages = format.Results(calls, results)
	if end.action == Proceed && turn.Run != "" {
		err := t.parts.Records.Decide(idempotency.Scope{Run: who.Run(turn.Run)}, cleanTurn)
		t.parts.Records.LogError("recording a clean turn", err)
	}
	return answer, nil
}

func (t *Turns) callsIn(
	ctx context.Context, who *auth.Principal, format *transcript.Format, message string, cutOff bool,
) ([]transcript.Call, error) {
	if err := t.parts.Memory.AwaitPace(ctx, who.Name, message); err != nil {
		return nil, err
	}
	defer t.parts.Memory.StartParsing(who.Name, memory.Weigh(message))()
	calls, err := format.Calls(message, cutOff)
	if err != nil {
		return nil, fmt.Errorf("%w: message: %w", errors.ErrInvalid, err)
	}
	return calls, gateway.CheckBatchSize(len(calls))
}

func formatFor(who *auth.Principal, name string) (*transcript.Format, error) {
	if err := who.MayCall(); err != nil {
		return nil, err
	}
	format, err := transcript.Named(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errors.ErrInvalid, err)
	}
	return format, nil
}

func resultOf(a gateway.Answer) transcript.Result {
	result := transcript.Result{Text: a.Text(), Failed: a.Status != errors.Succeeded}
	for _, picture := range a.Pictures {
		result.Images = append(result.Images, transcript.Image(picture))
	}
	return result
}

// cleanTurn clears the counts of recoveries in the scope's run.
func cleanTurn(tx *txn.Tx) {
	if stored := tx.Run(); stored != nil && len(stored.Turns) > 0 {
		tx.Change.Run = runs.Continue(stored, stored.ID(), stored.Inferred, tx.Now())
		tx.Change.Run.CleanTurn()
	}
}
