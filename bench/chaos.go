package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/chaos"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

func (b *bench) chaosCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "chaos", Short: "Check the guarantee under kills and upstream faults", Args: cobra.NoArgs}
	var plan chaos.Plan
	flags := cmd.Flags()
	flags.Uint64Var(&plan.Seed, "seed", 1, "chooses the kills, the faults and what callers do")
	flags.IntVar(&plan.Writes, "writes", 100_000, "how many effects are intended")
	flags.IntVar(&plan.Kills, "kills", 100, "how often toolgate gets kill -9")
	flags.IntVar(&plan.Callers, "callers", 64, "how many callers there are")
	postgres := flags.Bool("postgres", false, "keep the calls in PostgreSQL; needs dev/with-postgres")
	cmd.RunE = b.inLab(func(ctx context.Context, _ []string) error {
		return b.With(ctx, rig.Toolgate{Config: chaos.Config, Postgres: *postgres}.Lay, func(s *rig.System) error {
			tally, err := chaos.Run(ctx, s, plan)
			if err != nil {
				return err
			}
			table := report.Table{{"With no breach", "Count"}}
			for _, what := range slices.Sorted(maps.Keys(tally)) {
				table.Add(what, report.Number(tally[what]))
			}
			return b.publish("chaos", table)
		})
	})
	return cmd
}
