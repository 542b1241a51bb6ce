package console

import (
	"cmp"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
)

const (
	// latestCalls is how many calls the pages of users read. The store has no list of users.
	latestCalls = 500
	// userRows is the most rows in each table of a user's page.
	userRows = 20
)

// userRow sums up a user's part of the latest calls.
type userRow struct {
	Latest gateway.Answer
	Calls  int
}

func (c *Console) users(v *visit) (page, error) {
	if name := v.field("name"); name != "" {
		return c.user(v, name)
	}
	calls, err := c.latestByAgents(v, "")
	var rows []*userRow
	byName := map[string]*userRow{}
	for _, call := range calls {
		if call.User == "" {
			continue
		}
		if byName[call.User] == nil {
			byName[call.User] = &userRow{Latest: call}
			rows = append(rows, byName[call.User])
		}
		byName[call.User].Calls++
	}
	return page{"users", "users", "Users", rows}, err
}

// latestByAgents leaves out the gateway's own checks and polls, which would crowd out the rest.
func (c *Console) latestByAgents(v *visit, user string) ([]gateway.Answer, error) {
	read, err := c.Admin.ListCalls(v.Context(), v.who.For(user), idempotency.Filter{PageSize: latestCalls, Brief: true})
	return slices.DeleteFunc(read.Items, func(call gateway.Answer) bool { return call.Agent == auth.Self.Name }), err
}

type userDetail struct {
	Name string
	// Unsettled has the unknown calls, and then the pending ones, however old they are.
	Unsettled, Latest listing[call]
	Budgets           []admin.Budget
	Runs              []admin.Run
}

func (c *Console) user(v *visit, name string) (page, error) {
	ctx, who, detail := v.Context(), v.who.For(name), userDetail{Name: name}
	for _, status := range []errors.Status{errors.Unknown, errors.Pending} {
		read, err := c.Admin.ListCalls(ctx, who, idempotency.Filter{Status: status, PageSize: userRows, Brief: true})
		if err != nil {
			return page{}, err
		}
		detail.Unsettled.Items = append(detail.Unsettled.Items, c.withTools(v, read.Items)...)
	}
	latest, callsErr := c.latestByAgents(v, name)
	detail.Latest.Items = c.withTools(v, latest[:min(len(latest), userRows)])
	budgets, budgetsErr := c.Admin.BudgetsOfUser(v.who, name)
	detail.Budgets = budgets
	runs, runsErr := c.Admin.ListRuns(ctx, who, idempotency.RunFilter{PageSize: userRows})
	detail.Runs = runs.Items
	return page{"user", "users", name, detail}, cmp.Or(callsErr, budgetsErr, runsErr)
}
