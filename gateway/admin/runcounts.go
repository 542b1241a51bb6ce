package admin

import (
	"context"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
)

// runAsSeen is View.Run, with the totals that it leaves out counted again from the calls that the principal sees.
func (a *Admin) runAsSeen(ctx context.Context, view auth.View, run *runs.Run) (*runs.Run, error) {
	seen := view.Run(run)
	if view.RunTotals(run) {
		return seen, nil
	}
	var metSuccess bool // the calls come newest first, so the failures in a row end there
	count := func(call *idempotency.Call) {
		if call.Status() != errors.Refused {
			seen.Calls++
		}
		switch {
		case call.State == idempotency.Succeeded:
			metSuccess = true
		case !metSuccess && !call.State.Pending() && call.Code.Policy().Counter != errors.Uncounted:
			seen.Failures.Count++
		}
	}
	filter := idempotency.Filter{Agent: run.Agent, User: &run.User, Run: run.Name, Since: run.Started.Time()}
	err := a.parts.Records.EachPage(ctx, filter, func(calls []*idempotency.Call) error {
		for _, call := range calls {
			if view.Call(call) {
				count(call)
			}
		}
		return nil
	})
	return seen, err
}
