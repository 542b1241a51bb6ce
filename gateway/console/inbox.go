package console

import (
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
)

type inbox struct {
	Unknown, Awaiting listing[call]
	// Stopped has those of the latest runs that are stopped.
	Stopped  []admin.Run
	Troubled []toolRow
	Problems []string
	Totals   Summary
}

func (c *Console) inbox(v *visit) (page, error) {
	status, err := c.Admin.Status(v.Context(), v.who)
	if err != nil {
		return page{}, err
	}
	in := inbox{Troubled: c.rowsOf(status.Troubled), Totals: c.wholeHistory(v).Summary(), Problems: status.Problems}
	if in.Unknown, err = c.listCalls(v, "unknown", idempotency.Filter{Status: errors.Unknown}); err != nil {
		return page{}, err
	}
	awaiting := idempotency.Filter{Status: errors.Pending, Code: errors.AwaitingApproval}
	if in.Awaiting, err = c.listCalls(v, "awaiting", awaiting); err != nil {
		return page{}, err
	}
	latest, err := c.Admin.ListRuns(v.Context(), v.who, idempotency.RunFilter{})
	in.Stopped = slices.DeleteFunc(latest.Items, func(run admin.Run) bool { return len(run.Stops) == 0 })
	return page{"inbox", "inbox", "Inbox", in}, err
}
