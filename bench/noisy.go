package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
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

// trial is one row: some abuses at once.
type trial struct {
	name   string
	abuses []abuse.Abuse
}

func trials() (all []trial) {
	for _, a := range abuse.All {
		all = append(all, trial{a.Name, []abuse.Abuse{a}})
	}
	return append(all, trial{"all", abuse.All})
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
	table := report.Table{{"Abuse", "The other token's p99", "Its writes, all successful", "Peak memory"}}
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

func (n *noisyBench) try(ctx context.Context, t trial) (row []string, err error) {
	upstreams, err := abuse.StartUpstreams()
	if err != nil {
		return nil, err
	}
	defer upstreams.Close()
	err = n.With(ctx, configured(rig.OneTool+upstreams.Tools()), func(s *rig.System) error {
		target, err := abuse.Prepare(ctx, s)
		if err != nil {
			return err
		}
		quiet := newCalls(s, s.REST)
		calm, err := quiet.Warm(ctx, n.callers, n.duration/4)
		if err != nil {
			return err
		}
		var busy load.Sample
		memory, err := watchMemory(s, func() (err error) {
			busy, err = quiet.During(ctx, n.callers, func() error { return n.abuse(ctx, target, t) })
			return err
		})
		if err == nil {
			row = []string{t.name, slowdown(busy, calm), report.Number(len(busy.Latencies)), memory.peaks(1)}
		}
		return errors.Join(err, n.Upstream.Audit())
	})
	return row, err
}

func (n *noisyBench) abuse(ctx context.Context, target abuse.Target, t trial) error {
	ctx, stop := context.WithCancel(ctx) // no deadline, which gRPC would pass on to the gateway
	defer time.AfterFunc(n.duration, stop).Stop()
	failures := make([]error, len(t.abuses))
	var abusing sync.WaitGroup
	for i, a := range t.abuses {
		abusing.Go(func() { failures[i] = a.Run(ctx, target) })
	}
	abusing.Wait()
	return errors.Join(failures...)
}
