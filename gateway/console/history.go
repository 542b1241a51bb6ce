package console

import (
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

// setbackRows is the most entries in each table of the page of lost history.
const setbackRows = 10

// setbacks are the times that the store went back, by accident or through a restore.
type setbacks struct {
	// Reports are the entries by which the gateway paused all tools, newest first.
	Reports []ledger.Entry
	// Before are the entries that lead up to the newest report. The gap shows in their times.
	Before []ledger.Entry
	// StillPaused means that the pause of the newest report is the one that stands.
	StillPaused bool
}

func (c *Console) lostHistory(v *visit) (page, error) {
	ctx := v.Context()
	reports, err := c.Admin.Entries(ctx, v.who, ledger.Query{
		Kind: ledger.Configured, Actor: auth.Self.Name, Action: "tool.pause", Tool: settings.AllGuarded,
		NewestFirst: true, PageSize: setbackRows,
	})
	found := setbacks{Reports: reports.Entries}
	if err == nil && len(found.Reports) > 0 {
		var before ledger.Page
		upToReport := ledger.Query{Until: found.Reports[0].Time, NewestFirst: true, PageSize: setbackRows}
		before, err = c.Admin.Entries(ctx, v.who, upToReport)
		pause := c.Admin.PauseOf(ctx, v.who, settings.AllGuarded)
		found.Before, found.StillPaused = before.Entries, pause != nil && pause.Actor == auth.Self.Name
	}
	return page{"history", "tools", "Lost history", found}, err
}
