package console

import (
	"slices"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
)

func (c *Console) runs(v *visit) (page, error) {
	found, err := list(v, "page", func(token string) ([]admin.Run, string, error) {
		filter := idempotency.RunFilter{Agent: v.field("agent"), Name: v.field("name"), PageSize: pageSize, PageToken: token}
		filter.Stopped = v.field("state") == "stopped"
		found, err := c.Admin.ListRuns(v.Context(), v.who.For(v.field("user")), filter)
		if filter.Stopped {
			found.Items = slices.DeleteFunc(found.Items, isOpen)
		}
		return found.Items, found.Next, err
	})
	return page{"runs", "runs", "Runs", found}, err
}

func isOpen(run admin.Run) bool { return len(run.Stops) == 0 }

type handover struct {
	runs.Handover
	Run admin.Run
}

type handoverSection struct {
	Title string
	Items []runs.Item
}

// Sections puts first what may have taken effect.
func (h handover) Sections() []handoverSection {
	return []handoverSection{
		{"May have taken effect", h.Unknown}, {"Still pending", h.Pending}, {"Failed", h.Failed},
		{"Done", h.Done}, {"Skipped", h.Skipped},
	}
}

func (c *Console) run(v *visit) (page, error) {
	run, summary, err := c.Admin.GetRun(v.Context(), v.who.For(v.FormValue("user")), v.FormValue("agent"), v.FormValue("name"))
	return page{"run", "runs", summary.Run, handover{summary, run}}, err
}
