package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const (
	// inboxSize is the most cards of one kind on a page, and so the most that one form decides on.
	inboxSize = 100
	// shownContradictions is the most that the inbox reads. The others follow as those are acknowledged.
	shownContradictions = 20
)

type inbox struct {
	Contradicted      []call
	Unknown, Awaiting listing[call]
	Query             url.Values
	// Filtered means that the lists leave out what does not match the query.
	Filtered bool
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
	in := inbox{Query: v.URL.Query(), Totals: c.wholeHistory(v).Summary(), Problems: status.Problems}
	in.Filtered = v.field("tool")+v.field("user")+v.field("text") != ""
	in.Troubled = c.withPauses(v, slices.DeleteFunc(c.rowsOf(c.Gateway.AllTools(v.who)), toolRow.isFine))
	for _, id := range status.Contradicted[:min(len(status.Contradicted), shownContradictions)] {
		in.Contradicted = append(in.Contradicted, c.contradictedCall(v, id))
	}
	unknown := idempotency.Filter{Status: errors.Unknown, Tool: v.field("tool"), PageSize: inboxSize}
	if in.Unknown, err = c.listCalls(v, "unknown", unknown); err != nil {
		return page{}, err
	}
	awaiting := unknown
	awaiting.Status, awaiting.Code = errors.Pending, errors.AwaitingApproval
	if in.Awaiting, err = c.listCalls(v, "awaiting", awaiting); err != nil {
		return page{}, err
	}
	for i, held := range in.Awaiting.Items {
		in.Awaiting.Items[i].Warning = c.Gateway.BudgetWarning(v.Context(), v.who, held.ID)
		if entry := c.Admin.LatestEntry(v.Context(), v.who, held.ID, ledger.Held); entry != nil {
			in.Awaiting.Items[i].HeldBecause = strings.TrimPrefix(entry.Detail.Text, "approval is required: ")
		}
	}
	latest, err := c.Admin.ListRuns(v.Context(), v.who, idempotency.RunFilter{})
	in.Stopped = slices.DeleteFunc(latest.Items, isOpen)
	return page{"inbox", "inbox", "Inbox", in}, err
}

// contradictedCall has only its id if the call has since been removed.
func (c *Console) contradictedCall(v *visit, id string) call {
	found := call{Answer: gateway.Answer{ID: id}}
	if stored, err := c.Gateway.Find(v.Context(), v.who, id); err == nil {
		found = c.withTool(v, c.Gateway.RecordFor(v.who, stored))
	}
	found.Contradiction = c.contradictionOf(v, id)
	return found
}

// contradictionOf sets how a call was settled against what its late reply said.
func (c *Console) contradictionOf(v *visit, id string) string {
	settled := c.Admin.LatestEntry(v.Context(), v.who, id, ledger.Settled)
	if settled == nil {
		return "A late reply contradicts how it was settled."
	}
	consequence := "that it did take effect. If it was sent again since, it has been done twice"
	if settled.Status == string(errors.Succeeded) {
		consequence = "that it failed. Its key still replays a success, so it may never be done"
	}
	return fmt.Sprintf("It was %s. A late reply then showed %s.", admin.Decision(settled), consequence)
}

// IsEmpty reports whether the inbox has no card, on this page or another.
func (in inbox) IsEmpty() bool {
	return len(in.Contradicted) == 0 && !in.Unknown.Exists() && !in.Awaiting.Exists()
}

// RestVersion changes when what is below the cards does, but not when only its figures and times do.
func (in inbox) RestVersion() string {
	parts := slices.Clone(in.Problems)
	for _, run := range in.Stopped {
		parts = append(parts, run.Version())
	}
	for _, tool := range in.Troubled {
		parts = append(parts, fmt.Sprint(tool.Name, tool.Health.Paused, tool.Health.Breaker, tool.Failing))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
