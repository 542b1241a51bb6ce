package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/bench/scorecard"
)

// scored holds each system at its defaults, and then with each setting that bears on a fault.
var scored = []entrant{
	{name: "toolgate", recipe: toolgate},
	{name: "forwarder", recipe: forwarder},
	{name: "handwritten", recipe: handwritten},
	{name: "dbos", recipe: rig.DBOS("")},
	{name: "dbos-retries", recipe: rig.DBOS("retries")},
	{name: "dbos-reject", recipe: rig.DBOS("reject")},
	{name: "restate", recipe: rig.Restate("")},
	{name: "restate-once", recipe: rig.Restate("once")},
}

// card is one system's outcome of each fault.
type card struct {
	system   string
	outcomes []scorecard.Outcome
}

func (b *bench) scorecardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "scorecard", Short: "Count each system's effects under faults", Args: cobra.NoArgs}
	systems := cmd.Flags().StringSlice("systems", nil, "only the systems with these `names`")
	settle := cmd.Flags().Duration("duration", 2*time.Second, "how long to wait for late effects")
	cmd.RunE = b.inLab(func(ctx context.Context, _ []string) error {
		if err := checkNames(*systems, scored, entrant.String); err != nil {
			return err
		}
		b.TimeoutSeconds = scorecard.TimeoutSeconds
		var cards []card
		for _, e := range chosen(*systems, scored, entrant.String) {
			progress("%s", e)
			err := b.With(ctx, e.recipe, func(s *rig.System) error {
				outcomes, err := scorecard.Run(ctx, s, *settle)
				cards = append(cards, card{e.name, outcomes})
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", e, err)
			}
		}
		return errors.Join(b.publish("effects", effectsTable(cards)), b.publish("told", toldTable(cards)))
	})
	return cmd
}

func effectsTable(cards []card) report.Table {
	table := report.Table{{"Effects"}}
	for _, fault := range scorecard.Faults {
		table.Add(fault.Name)
	}
	for _, c := range cards {
		table[0] = append(table[0], c.system)
		for i, outcome := range c.outcomes {
			table[i+1] = append(table[i+1], effectsCell(outcome.Effects, 1))
		}
	}
	return table
}

// effectsCell shows a count in bold unless it is the intended one.
func effectsCell(effects, intended int) string {
	if effects != intended {
		return fmt.Sprintf("**%d**", effects)
	}
	return strconv.Itoa(effects)
}

// toldTable gives one row to the systems that said the same.
func toldTable(cards []card) report.Table {
	table := report.Table{{"Fault", "The caller was told", "By"}}
	for i, fault := range scorecard.Faults {
		var answers []string
		systems := map[string][]string{}
		for _, c := range cards {
			told := c.outcomes[i].Told
			if !slices.Contains(answers, told) {
				answers = append(answers, told)
			}
			systems[told] = append(systems[told], c.system)
		}
		name := fault.Name
		for _, told := range answers {
			table.Add(name, told, strings.Join(systems[told], ", "))
			name = ""
		}
	}
	return table
}
