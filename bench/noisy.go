package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/abuse"
	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

// noisyBench has one token do its worst, and measures another's writes.
type noisyBench struct {
	*bench
	callers  int
	duration time.Duration
	only     []string
}

// trial is one row.
type trial struct {
	name string
	// first are the abuses that have the gateway to themselves for a while. The others begin with the quiet token.
	first, others []string
}

func trials() (all []trial) {
	for _, name := range abuse.Names() {
		all = append(all, trial{name: name, others: []string{name}})
	}
	flood := []string{"flood"}
	rest := slices.DeleteFunc(abuse.Names(), func(name string) bool { return name == "flood" })
	return append(all, trial{"all", nil, abuse.Names()}, trial{"flood-first", flood, rest}, trial{"flood-last", rest, flood})
}

func (t trial) String() string { return t.name }

func (b *bench) noisyCommand() *cobra.Command {
	n := &noisyBench{bench: b}
	cmd := &cobra.Command{
		Use: "noisy", Short: "Measure one token's writes while another does its worst", Args: cobra.NoArgs,
		RunE: b.inLab(n.run),
	}
	cmd.Flags().IntVar(&n.callers, "callers", 16, "how many callers the quiet token has")
	cmd.Flags().DurationVar(&n.duration, "duration", 8*time.Second, "how long each abuse lasts")
	cmd.Flags().StringSliceVar(&n.only, "abuses", nil, "only these of "+strings.Trim(fmt.Sprint(trials()), "[]"))
	return cmd
}

func (n *noisyBench) run(ctx context.Context, _ []string) error {
	if n.callers < 1 {
		return errors.New("--callers must be at least 1")
	}
	if err := checkNames(n.only, trials(), trial.String); err != nil {
		return err
	}
	table := report.Table{
		{"Abuse", "Its requests, and those ended", "The other token's p99", "Its writes, all successful", "Peak memory"},
	}
	for _, t := range chosen(n.only, trials(), trial.String) {
		row, err := n.try(ctx, t)
		if err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
		progress("%s", strings.Join(row, "; "))
		table.Add(row...)
	}
	return n.publish("noisy", table)
}

// measureCalm has a gateway of its own, so that an abuse can find its gateway unused.
func (n *noisyBench) measureCalm(ctx context.Context) (calm load.Sample, err error) {
	err = n.With(ctx, toolgate, func(s *rig.System) error {
		calm, err = newCalls(s, s.REST).Warm(ctx, n.callers, n.duration/3)
		return errors.Join(err, n.Upstream.Audit())
	})
	return calm, err
}

func (n *noisyBench) try(ctx context.Context, t trial) (row []string, err error) {
	calm, err := n.measureCalm(ctx)
	if err != nil {
		return nil, err
	}
	abuser, err := abuse.Start(ctx)
	if err != nil {
		return nil, err
	}
	defer abuser.Close()
	err = n.With(ctx, configured(rig.OneTool+abuser.Tools), func(s *rig.System) error {
		if err := abuser.Aim(s); err != nil {
			return err
		}
		var busy load.Sample
		memory, err := watchMemory(s, func() (err error) {
			busy, err = n.measureBusy(ctx, s, abuser, t)
			return err
		})
		count, abuseErr := abuser.Stop()
		if err := errors.Join(err, abuseErr, n.Upstream.Audit()); err != nil {
			return err
		}
		requests := report.Number(count.Begun) + "; " + report.Number(count.Ended)
		row = []string{t.name, requests, slowdown(busy, calm), report.Number(len(busy.Latencies)), memory.peaks(1)}
		return nil
	})
	return row, err
}

func (n *noisyBench) measureBusy(ctx context.Context, s *rig.System, abuser *abuse.Abuser, t trial) (load.Sample, error) {
	if len(t.first) > 0 {
		if err := errors.Join(abuser.Begin(t.first), rig.Sleep(ctx, n.duration)); err != nil {
			return load.Sample{}, err
		}
	}
	if err := abuser.Begin(t.others); err != nil {
		return load.Sample{}, err
	}
	return newCalls(s, s.REST).For(ctx, n.callers, n.duration)
}
