package gateway

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// A handover reads this many of a run's latest calls, and quotes this much of each.
const (
	handoverCalls   = 1000
	handoverExcerpt = 200
	handoverMessage = 600
)

// errEnough ends a listing early.
var errEnough = errors.New("enough calls have been read")

// Handover sums up the part of a run that a principal sees. It is ErrNotFound if there is no such run.
func (g *Gateway) Handover(ctx context.Context, who *auth.Principal, id runs.ID) (runs.Handover, error) {
	exactly := idempotency.RunFilter{Agent: id.Agent, User: &id.User, Name: id.Name, PageSize: 1}
	page, err := g.records.Store.Runs(ctx, exactly)
	if err != nil || len(page.Items) == 0 || id.Name == "" {
		return runs.Handover{}, cmp.Or(idempotency.Unavailable(err), errors.ErrNotFound)
	}
	view := g.records.Settings.Current().ViewOf(who)
	run := view.Run(page.Items[0].At(time.Now()))
	filter := idempotency.Filter{Agent: id.Agent, User: &id.User, Run: id.Name}
	items, oldest, err := latestItems(ctx, g.records, view, filter)
	if err != nil {
		return runs.Handover{}, err
	}
	// An unknown call is never left out, however long ago it was.
	var holds []runs.Hold
	filter.Status = errors.Unknown
	err = g.records.EachPage(ctx, filter, func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if !view.Call(call) {
				continue
			}
			holds = append(holds, call.Holds(run, time.Now())...)
			if call.ID < oldest {
				items = append(items, itemOf(call))
			}
		}
		return nil
	})
	for i := range items {
		items[i].Text = g.hideSharedBudgets(who, items[i].Text)
	}
	return run.Handover(items, holds), err
}

// latestItems also returns the id of the oldest call that it read, if there may be older ones.
func latestItems(
	ctx context.Context, records *txn.Runner, view auth.View, filter idempotency.Filter,
) (items []runs.Item, oldest string, err error) {
	read := 0
	err = records.EachPage(ctx, filter, func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if view.Call(call) {
				items = append(items, itemOf(call))
			}
			read++
			if read == handoverCalls {
				oldest = call.ID
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return items, oldest, nil
	}
	return items, "", err
}

func itemOf(call *idempotency.Call) runs.Item {
	a, arguments := wholeAnswer(call), clip.Text(call.Arguments.Text, handoverExcerpt)
	if call.Arguments.Apart > 0 {
		arguments = fmt.Sprintf("(%d bytes)", call.Arguments.Apart)
	}
	return runs.Item{
		Call: a.ID, Tool: a.Tool, Arguments: arguments,
		ArgumentsKey: string(call.ArgsKey[:]), Status: a.Status, SideEffect: a.SideEffect, Next: a.Next, Code: a.Code,
		Text: cmp.Or(clip.Text(a.Message, handoverMessage), clip.Text(tools.Text(a.Result), handoverExcerpt)),
	}
}

// handoverNote is the handover that comes with a stop in a named run. The answer does not depend on it.
func (g *Gateway) handoverNote(ctx context.Context, who *auth.Principal, call *idempotency.Call) string {
	if call.Run == "" || call.Inferred || call.Code == errors.Skipped || call.Code == errors.KeyReused {
		return ""
	}
	handover, err := g.Handover(ctx, who, call.RunID())
	if err != nil {
		return ""
	}
	return handover.Markdown()
}
