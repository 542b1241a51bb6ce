package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

type toolRow struct {
	*tools.Tool
	Health admin.Health
	Summary
}

func (r toolRow) trouble() int {
	if r.Health.Paused || r.Health.Breaker != admin.Closed {
		return 1
	}
	return 0
}

// rowsOf puts the troubled tools first, then the busiest.
func (c *Console) rowsOf(all []*tools.Tool) []toolRow {
	rows := make([]toolRow, len(all))
	for i, tool := range all {
		rows[i] = toolRow{tool, c.Admin.Health(tool), c.Activity.history(tool.Name).Summary()}
	}
	slices.SortStableFunc(rows, func(a, b toolRow) int { return cmp.Or(b.trouble()-a.trouble(), b.Calls-a.Calls) })
	return rows
}

// wholeHistory is that of all the visitor's tools together.
func (c *Console) wholeHistory(v *visit) history {
	if !v.who.Bounded() {
		return c.Activity.history("")
	}
	sum := lastHour()
	for _, tool := range c.Gateway.Tools(v.who) {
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
	wanted := strings.ToLower(v.field("name"))
	unwanted := func(r toolRow) bool { return !strings.Contains(strings.ToLower(r.Name), wanted) }
	rows := slices.DeleteFunc(c.rowsOf(c.Gateway.AllTools(v.who)), unwanted)
	found, err := list(v, "page", func(token string) (items []toolRow, next string, err error) {
		from, _ := strconv.Atoi(token) // anything else is the first page
		items = rows[min(max(from, 0), len(rows)):]
		if len(items) > pageSize {
			items, next = items[:pageSize], strconv.Itoa(len(rows)-len(items)+pageSize)
		}
		return items, next, nil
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
	detail := toolDetail{c.rowsOf([]*tools.Tool{tool})[0], c.Activity.history(tool.Name).charts(), calls}
	return page{"tool", "tools", tool.Name, detail}, err
}
