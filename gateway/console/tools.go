package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// A tool is failing if at least half of its calls in the last recentMinutes went wrong, and at least leastFailures did.
const (
	recentMinutes = 10
	leastFailures = 3
)

type toolRow struct {
	*tools.Tool
	Health admin.Health
	Summary
	// Recent is the last few minutes, by which it may be Failing.
	Recent  Summary
	Failing bool
	// Pause is the ledger's entry of its pause, if that has been looked up and found.
	Pause *ledger.Entry
}

func (r toolRow) isFine() bool {
	return !r.Health.Paused && r.Health.Breaker == admin.Closed && !r.Failing
}

// Settings is the tool's definition with its defaults, less its secrets and its schemas.
func (r toolRow) Settings() string {
	shown, _ := jsontree.Parse(string(r.Shown())) // it is valid
	return string(shown.Without("description", "input_schema", "output_schema").JSON())
}

// rowsOf puts the troubled tools first, then the busiest.
func (c *Console) rowsOf(all []*tools.Tool) []toolRow {
	var troubled, others []toolRow
	for _, tool := range all {
		hour := c.Activity.history(tool.Name)
		row := toolRow{Tool: tool, Health: c.Admin.Health(tool), Summary: hour.Summary()}
		row.Recent = hour[max(len(hour)-recentMinutes, 0):].Summary()
		row.Failing = row.Recent.Failures >= leastFailures && 2*row.Recent.Failures >= row.Recent.Calls
		if row.isFine() {
			others = append(others, row)
		} else {
			troubled = append(troubled, row)
		}
	}
	busiest := func(a, b toolRow) int { return b.Calls - a.Calls }
	slices.SortStableFunc(troubled, busiest)
	slices.SortStableFunc(others, busiest)
	return append(troubled, others...)
}

// withPauses looks up who paused each tool, and why.
func (c *Console) withPauses(v *visit, rows []toolRow) []toolRow {
	ofAll := c.Admin.PauseOf(v.Context(), v.who, settings.AllGuarded)
	for i, row := range rows {
		if row.Health.Paused {
			rows[i].Pause = cmp.Or(c.Admin.PauseOf(v.Context(), v.who, row.Name), ofAll)
		}
	}
	return rows
}

// wholeHistory is that of all the visitor's tools together.
func (c *Console) wholeHistory(v *visit) history {
	if !v.who.Bounded() {
		return c.Activity.history("")
	}
	sum := lastHour()
	for _, tool := range c.Gateway.AllTools(v.who) {
		for i, m := range c.Activity.history(tool.Name) {
			sum[i].add(&m)
		}
	}
	return sum
}

type toolList struct {
	Tools  listing[toolRow]
	Charts []chart
}

func (c *Console) tools(v *visit) (page, error) {
	words := strings.Fields(strings.ToLower(v.field("name")))
	unwanted := func(r toolRow) bool {
		text := strings.ToLower(r.Name + " " + r.Description)
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	rows := slices.DeleteFunc(c.rowsOf(c.Gateway.AllTools(v.who)), unwanted)
	found, err := list(v, "page", func(token string) (items []toolRow, next string, err error) {
		from, _ := strconv.Atoi(token) // anything else is the first page
		items = rows[min(max(from, 0), len(rows)):]
		if len(items) > pageSize {
			items, next = items[:pageSize], strconv.Itoa(len(rows)-len(items)+pageSize)
		}
		return c.withPauses(v, items), next, nil
	})
	return page{"tools", "tools", "Tools", toolList{found, c.wholeHistory(v).charts()}}, err
}

type toolDetail struct {
	Tool   toolRow
	Charts []chart
	Calls  listing[call]
}

func (c *Console) tool(v *visit) (page, error) {
	tool, err := c.Gateway.Tool(v.who, v.FormValue("name"))
	if err != nil {
		return page{}, err
	}
	calls, err := c.listCalls(v, "page", idempotency.Filter{Tool: tool.Name})
	row := c.withPauses(v, c.rowsOf([]*tools.Tool{tool}))[0]
	detail := toolDetail{row, c.Activity.history(tool.Name).charts(), calls}
	return page{"tool", "tools", tool.Name, detail}, err
}
