package privacy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestAnExpressionsErrorQuotesNoPartOfASensitiveValue(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `
tools:
  held: {sensitive: [note], approval: "{'a': true}[args.note]", http: {url: <up>/notes}}
  denied: {sensitive: [note], deny: "{'a': true}[args.note]", http: {url: <up>/notes}}
  shaped: {sensitive: [note], http: {url: <up>/notes, content: "{'a': 1}[args.note]"}}
  summed: {sensitive: [note], http: {url: <up>/notes}}
  split: {sensitive: [note], http: {url: <up>/notes}}
budgets:
  sum: {tools: [summed], sum: "{'a': 1}[args.note]", max: 9, per: 1h}
  by: {tools: [split], by: "{'a': 1}[args.note]", max: 9, per: 1h}
`)
	const invalid = "refused none replan invalid_arguments"
	arguments := fmt.Sprintf(`{"note":%q}`, strings.Repeat("her own words ", 100))
	for tool, want := range map[string]string{
		"held": awaiting, "denied": "refused none stop not_allowed", "shaped": invalid, "summed": invalid, "split": invalid,
	} {
		e2e.Lacks(t, fmt.Sprint(e2e.Call(t, g.Agent, want, tool, arguments)), "her own")
	}
	export, _ := g.CLI(0, "ledger", "export")
	e2e.Equal(t, strings.Count(export, "no such key: [redacted]"), 5)
	e2e.Lacks(t, export+g.Log()+stored(t, g), "her own")
}
