package config

import (
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestBudgets(t *testing.T) {
	parse := func(budget string) (*File, error) { return Parse("toolgate.yaml", []byte("budgets:\n  b: "+budget)) }
	budget := e2e.Must(parse(`{tools: [x], sum: args.n, max: 1_000.50, per: 7d, over: Wait}`))(t).Gateway.Budgets[0]
	e2e.Equal(t, budget.Limit.String()+" "+budget.Per.String()+" "+string(budget.Over), "1000.5 7d wait")
	for text, want := range map[string]string{
		``:                                             "budgets.b.tools: is missing",
		`{tools: [x], per: 1h}`:                        "budgets.b.max: must be more than 0",
		`{tools: [x], max: nan, per: 1h}`:              "must be more than 0",
		`{tools: [x], max: 1e13, per: 1h}`:             "at most 1000000000000",
		`{tools: [x], max: 5k, per: 1h}`:               "must be a number",
		`{tools: [x], max: 0.5, per: 1s}`:              "counts calls",
		`{tools: [x], max: 5, per: 1M}`:                "budgets.b.per: a capital M could mean minutes or months: write 1m for minutes, or 30d",
		`{tools: [x], max: 5}`:                         "budgets.b.per: must be a time",
		`{tools: [x], max: 5, per: 1h, sum: "[user]"}`: "budgets.b.sum: must give a number",
		`{tools: [x], max: 5, per: 1h, sum: user}`:     "budgets.b.sum: must give a number",
		`{tools: [x], max: 5, per: 1h, by: usr}`:       "budgets.b.by: not valid CEL",
		`{tools: [x], max: 5, per: 1h, over: block}`:   "must be one of refuse, wait, approve",
	} {
		_, err := parse(text)
		e2e.Fails(t, err, want)
		e2e.Fails(t, err, "toolgate.yaml:2")
	}
}
