package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/rig"
)

// contest runs suites in alternating rounds.
type contest struct {
	*bench
	systems          []string
	callers          []int
	rounds           int
	duration, warmUp time.Duration
	profiles         string
}

// cell is one entrant at one number of callers.
type cell struct {
	entrant string
	callers int
}

// reading is one round of a cell.
type reading struct {
	rate     float64
	p50, p99 time.Duration
	cpu      time.Duration // a call
}

func (b *bench) rateCommand() *cobra.Command {
	c, names := &contest{bench: b}, slices.Sorted(maps.Keys(suites))
	cmd := &cobra.Command{
		Use: "rate [SUITE...]", Short: "Compare calls a second and latency",
		Long:      "Suites: " + strings.Join(names, ", ") + ".\nWith none: " + strings.Join(usualSuites, ", ") + ".",
		ValidArgs: names, Args: cobra.OnlyValidArgs, RunE: b.inLab(c.run),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.systems, "systems", nil, "only the rows with these `names`")
	flags.IntSliceVar(&c.callers, "callers", nil, "the `numbers` of callers (default: each suite's own)")
	flags.IntVar(&c.rounds, "rounds", 3, "how often each cell is measured")
	flags.DurationVar(&c.duration, "duration", 0, "how long a cell is measured in each round (default: each suite's own)")
	flags.DurationVar(&c.warmUp, "warm-up", 0, "the load before that (default: a quarter of the duration)")
	flags.StringVar(&c.profiles, "profile", "",
		"save toolgate's CPU and allocation profiles in this `folder`, from an extra stretch of the last round")
	return cmd
}

func (c *contest) run(ctx context.Context, names []string) error {
	if c.rounds < 1 || slices.ContainsFunc(c.callers, func(n int) bool { return n < 1 }) {
		return errors.New("--rounds and --callers must be at least 1")
	}
	if len(names) == 0 {
		names = usualSuites
	}
	var all []entrant
	for _, name := range names {
		all = append(all, suites[name].entrants...)
	}
	if err := checkNames(c.systems, all, entrant.String); err != nil {
		return err
	}
	for _, name := range names {
		s := suites[name]
		s.name, s.duration = name, cmp.Or(c.duration, s.duration, usualDuration)
		s.entrants = chosen(c.systems, s.entrants, entrant.String)
		if c.callers != nil {
			s.callers = c.callers
		}
		if err := c.runSuite(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// runSuite starts each system afresh in each round, so that none works in the background of another.
func (c *contest) runSuite(ctx context.Context, s suite) error {
	if len(s.entrants) == 0 {
		return nil
	}
	if s.check != nil {
		if err := s.check(); err != nil {
			return err
		}
	}
	results, order := results{s, map[cell][]reading{}}, slices.Clone(s.entrants)
	for round := 1; round <= c.rounds; round++ {
		for _, e := range order {
			err := c.With(ctx, e.recipe, func(system *rig.System) error {
				return c.runEntrant(ctx, results, e, system, round)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", e, err)
			}
		}
		slices.Reverse(order)
	}
	if c.write && s.chart != "" {
		if err := results.drawChart(); err != nil {
			return err
		}
	}
	return c.publish(s.name, results.table())
}

func (c *contest) runEntrant(ctx context.Context, r results, e entrant, system *rig.System, round int) error {
	for _, callers := range r.callers {
		work, err := e.workload(ctx, system, callers)
		if err != nil {
			return err
		}
		if _, err := work.For(ctx, callers, cmp.Or(c.warmUp, r.duration/4)); err != nil {
			return err
		}
		before := system.CPU()
		sample, err := work.For(ctx, callers, r.duration)
		if err != nil {
			return err
		}
		calls := max(e.calls, 1)
		cpu := (system.CPU() - before) / time.Duration(len(sample.Latencies)*calls)
		at, got := cell{e.name, callers}, reading{
			sample.Rate() * float64(calls), sample.Percentile(50), sample.Percentile(99), cpu,
		}
		r.readings[at] = append(r.readings[at], got)
		progress("round %d  %-20s %4d callers %8.0f/s  p50 %-9v CPU %v",
			round, e, callers, got.rate, got.p50.Round(time.Microsecond), cpu.Round(time.Microsecond))
		if c.profiles != "" && system.Profiles != "" && round == c.rounds {
			prefix := filepath.Join(c.profiles, fmt.Sprintf("%s-%s-%d", r.name, e, callers))
			if err := profile(ctx, system, work, callers, r.duration, prefix); err != nil {
				return err
			}
		}
	}
	if e.collect != nil {
		if err := e.collect(ctx, system); err != nil {
			return err
		}
	}
	return c.Upstream.Audit()
}

// profile takes a stretch of its own, since profiling costs time.
func profile(
	ctx context.Context, system *rig.System, work load.Work, callers int, span time.Duration, prefix string,
) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	sample, err := work.During(ctx, callers, func() error {
		var group errgroup.Group
		for suffix, route := range map[string]string{".cpu.pprof": "profile", ".allocs.pprof": "allocs"} {
			url := fmt.Sprintf("%s%s?seconds=%.0f", system.Profiles, route, max(1, span.Seconds()))
			group.Go(func() error {
				return save(prefix+suffix, func(file *os.File) error {
					return system.Fetch(ctx, http.MethodGet, url, file)
				})
			})
		}
		return group.Wait()
	})
	progress("%s.{cpu,allocs}.pprof cover about %d requests", prefix, len(sample.Latencies))
	return err
}

func save(path string, write func(*os.File) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
