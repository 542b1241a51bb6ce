package console

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// pending lists the calls that have not ended and need no person: jobs, leases, and what is queued or being sent.
func (c *Console) pending(v *visit) (page, error) {
	kind := v.field("kind")
	unwanted := func(c call) bool { return c.Awaiting() || kind != "" && c.PendingKind() != kind }
	found, err := list(v, "page", func(token string) ([]call, string, error) {
		filter := idempotency.Filter{
			Status: errors.Pending, Tool: v.field("tool"), PageSize: pageSize, PageToken: token, Brief: true,
		}
		read, err := c.Admin.ListCalls(v.Context(), v.who.For(v.field("user")), filter)
		return slices.DeleteFunc(c.withTools(v, read.Items), unwanted), read.Next, err
	})
	for i, pending := range found.Items {
		if pending.Queued {
			found.Items[i].Warning = c.Gateway.BudgetWarning(v.Context(), v.who, pending.ID)
		}
	}
	return page{"pending", "pending", "Pending", found}, err
}

// PendingKind is a word for what a pending call is doing, unless it awaits approval.
func (c call) PendingKind() string {
	switch {
	case c.FollowsJob:
		return "job"
	case c.Leased:
		return "lease"
	case c.Code == errors.Ready:
		return "ready"
	case c.Queued:
		return "queued"
	}
	return "sending"
}

// JobDeadline is when the gateway stops following the call's job. It is zero if the call's own tool does not say.
func (c call) JobDeadline() time.Time {
	if c.ServedBy != "" || c.Definition == nil || c.Definition.Job == nil {
		return time.Time{}
	}
	return c.Sent.Add(time.Duration(c.Definition.Job.Timeout))
}
