package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/preload"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

// fullStore measures toolgate with many calls stored.
type fullStore struct {
	*bench
	calls, callers, rounds int
	duration               time.Duration
	keep                   string
	checks                 []string

	system *rig.System
	table  report.Table
}

type storeCheck struct {
	name string
	run  func(*fullStore, context.Context) error
}

func (c storeCheck) String() string { return c.name }

// storeChecks has those that add calls after those that count them, and pruning last.
var storeChecks = []storeCheck{
	{"disk", (*fullStore).disk}, {"pages", (*fullStore).firstPages}, {"console", (*fullStore).consolePages},
	{"search", (*fullStore).search}, {"verify", (*fullStore).verify}, {"export", (*fullStore).export}, {"rate", (*fullStore).rate},
	{"searching", (*fullStore).writesDuringSearch},
	{"crash", (*fullStore).crash}, {"upkeep", (*fullStore).upkeep}, {"prune", (*fullStore).prune},
}

func (b *bench) storedCommand() *cobra.Command {
	f := &fullStore{bench: b, table: report.Table{{"Measure", "Result"}}}
	cmd := &cobra.Command{
		Use: "stored", Short: "Measure toolgate with a full store", Args: cobra.NoArgs, RunE: b.inLab(f.run),
	}
	var names []string
	for _, check := range storeChecks {
		names = append(names, check.name)
	}
	flags := cmd.Flags()
	flags.IntVar(&f.calls, "calls", 1_000_000, "how many calls to store first")
	flags.StringVar(&f.keep, "keep", "", "keep the preloaded store in this `folder`, and copy it from there next time")
	flags.StringSliceVar(&f.checks, "checks", nil, "only these of "+strings.Join(names, ", "))
	flags.IntVar(&f.callers, "callers", 64, "how many live callers there are")
	flags.IntVar(&f.rounds, "rounds", 3, "how often rates, crashes and pages are measured")
	flags.DurationVar(&f.duration, "duration", 3*time.Second, "how long each stretch of load lasts")
	return cmd
}

func (f *fullStore) run(ctx context.Context, _ []string) error {
	if f.calls < preload.Least || f.callers < 1 || f.rounds < 1 {
		return fmt.Errorf("--calls must be at least %d, and --callers and --rounds at least 1", preload.Least)
	}
	if err := checkNames(f.checks, storeChecks, storeCheck.String); err != nil {
		return err
	}
	return f.With(ctx, f.lay, func(s *rig.System) error {
		f.system = s
		for _, check := range chosen(f.checks, storeChecks, storeCheck.String) {
			if err := check.run(f, ctx); err != nil {
				return fmt.Errorf("%s: %w", check, err)
			}
		}
		if err := f.Upstream.Audit(); err != nil {
			return err
		}
		return f.publish(fmt.Sprint("stored-", f.calls), f.table)
	})
}

func (f *fullStore) add(measure, format string, args ...any) {
	f.table.Add(measure, fmt.Sprintf(format, args...))
	progress("%s: %s", measure, fmt.Sprintf(format, args...))
}

func (f *fullStore) lay(ctx context.Context, s *rig.System) error {
	if err := errors.Join(toolgate(ctx, s), os.MkdirAll(string(s.Data()), 0o700)); err != nil {
		return err
	}
	if f.keep == "" {
		return f.fill(ctx, s.Data().Store())
	}
	kept := filepath.Join(f.keep, fmt.Sprintf("stored-%d.db", f.calls))
	if _, err := os.Stat(kept); errors.Is(err, fs.ErrNotExist) {
		if err := f.fillWhole(ctx, kept); err != nil {
			return err
		}
	}
	return copyFile(s.Data().Store(), kept)
}

// fillWhole leaves no half-filled store under the name.
func (f *fullStore) fillWhole(ctx context.Context, path string) error {
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	defer os.Remove(partial)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := f.fill(ctx, partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func (f *fullStore) fill(ctx context.Context, path string) error {
	began := time.Now()
	return preload.Fill(ctx, path, f.calls, func(n int) {
		progress("stored %s calls in %.0f s", report.Number(n), time.Since(began).Seconds())
	})
}

// copyFile syncs, so that the copy is not still being written while calls are timed.
func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return save(to, func(file *os.File) error {
		_, err := io.Copy(file, source)
		return errors.Join(err, file.Sync())
	})
}
