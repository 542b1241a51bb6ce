package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/frameworks"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

func (b *bench) frameworksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "frameworks", Short: "Count each agent framework's refunds under faults", Args: cobra.NoArgs,
	}
	systems := cmd.Flags().StringSlice("systems", nil, "only the frameworks with these `names`")
	cmd.RunE = b.inLab(func(ctx context.Context, _ []string) error {
		if err := checkNames(*systems, frameworks.Agents(), frameworks.Program.String); err != nil {
			return err
		}
		table := report.Table{{"Refunds: without → with"}}
		for _, scenario := range frameworks.Scenarios {
			table[0] = append(table[0], scenario.Name)
		}
		for _, agent := range chosen(*systems, frameworks.Agents(), frameworks.Program.String) {
			err := b.With(ctx, configured(frameworks.Config), func(system *rig.System) error {
				row, err := frameworkRow(ctx, system, agent)
				table.Add(row...)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", agent, err)
			}
		}
		return b.publish("frameworks", table)
	})
	return cmd
}

// frameworkRow plays the scenarios without toolgate and with it. It fails if toolgate breaks its promise.
func frameworkRow(ctx context.Context, system *rig.System, agent frameworks.Program) ([]string, error) {
	without, err := frameworks.Play(ctx, system, agent, false)
	if err != nil {
		return nil, fmt.Errorf("without toolgate: %w", err)
	}
	with, err := frameworks.Play(ctx, system, agent, true)
	if err != nil {
		return nil, err
	}
	row := []string{agent.Name}
	for i, scenario := range frameworks.Scenarios {
		progress("%s, %s: %.90v without, %v with", agent, scenario.Name, without[i].Ends, with[i].Ends)
		if without[i].Refunds == 0 {
			return nil, fmt.Errorf("%s: no refund reached the shop without toolgate", scenario.Name)
		}
		err = errors.Join(err, scenario.Check(with[i]))
		row = append(row, effectsCell(without[i].Refunds, scenario.Intended)+" → "+
			effectsCell(with[i].Refunds, scenario.Intended))
	}
	return row, err
}

// peersOfLoop names what each SDK's loop is compared with.
var peersOfLoop = map[string][]string{"python": {"dbos"}, "python-async": {"dbos-async"}}

func (b *bench) functionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "functions", Short: "Time an empty function that an SDK guards", Args: cobra.NoArgs}
	flags := cmd.Flags()
	systems := flags.StringSlice("systems", nil, "only the rows with these `names`")
	callers := flags.IntSlice("callers", []int{1, 16}, "the `numbers` of callers")
	rounds := flags.Uint("rounds", 3, "how often each cell is measured")
	duration := flags.Duration("duration", usualDuration, "how long a cell is measured in each round")
	cmd.RunE = b.inLab(func(ctx context.Context, _ []string) error {
		loops := slices.Concat(frameworks.Loops(), frameworks.DBOSLoops())
		if err := checkNames(*systems, loops, frameworks.Program.String); err != nil {
			return err
		}
		loops = chosen(*systems, loops, frameworks.Program.String)
		r := results{suite{callers: *callers}, map[cell][]reading{}}
		for _, loop := range loops {
			r.entrants = append(r.entrants, entrant{name: loop.Name, beside: peersOfLoop[loop.Name]})
		}
		for range max(*rounds, 1) {
			for _, loop := range loops {
				if err := b.timeLoop(ctx, r, loop, *duration); err != nil {
					return fmt.Errorf("%s: %w", loop, err)
				}
			}
			slices.Reverse(loops)
		}
		return b.publish("functions", r.table())
	})
	return cmd
}

// timeLoop adds a round of one loop to the results.
func (b *bench) timeLoop(ctx context.Context, r results, loop frameworks.Program, span time.Duration) error {
	recipe := toolgate
	if slices.ContainsFunc(frameworks.DBOSLoops(), func(p frameworks.Program) bool { return p.Name == loop.Name }) {
		recipe = rig.Database
	}
	for _, callers := range r.callers {
		err := b.With(ctx, recipe, func(system *rig.System) error {
			sample, cpu, err := frameworks.Time(ctx, system, loop, callers, span)
			if err != nil {
				return err
			}
			at, calls := cell{loop.Name, callers}, time.Duration(len(sample.Latencies))
			got := reading{sample.Rate(), sample.Percentile(50), sample.Percentile(99), cpu / calls}
			r.readings[at] = append(r.readings[at], got)
			progress("%-14s %3d callers %6.0f/s  p50 %v", loop, callers, got.rate, got.p50.Round(time.Microsecond))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
