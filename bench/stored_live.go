package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

// live warms a system up, and measures its writes.
func (f *fullStore) live(ctx context.Context, s *rig.System) (load.Sample, error) {
	return newCalls(s, s.REST).Warm(ctx, f.callers, f.duration)
}

func (f *fullStore) rate(ctx context.Context) error {
	var rates, ratios []float64
	var stall, emptyStall time.Duration
	for range f.rounds {
		var empty load.Sample
		if err := f.With(ctx, toolgate, func(s *rig.System) (err error) {
			empty, err = f.live(ctx, s)
			return err
		}); err != nil {
			return err
		}
		full, err := f.live(ctx, f.system)
		if err != nil {
			return err
		}
		rates, ratios = append(rates, full.Rate()), append(ratios, full.Rate()/empty.Rate())
		stall, emptyStall = max(stall, full.Percentile(100)), max(emptyStall, empty.Percentile(100))
	}
	f.add("writes a second", "%s, %s an empty store's",
		report.Number(report.Median(rates)), report.Ratio(report.Median(ratios)))
	f.add("longest call", "%s; with an empty store %s", report.Millis(stall), report.Millis(emptyStall))
	return nil
}

// crash kills straight after a stretch of load, so that the indexes have to catch up.
func (f *fullStore) crash(ctx context.Context) error {
	var times []time.Duration
	for range f.rounds {
		if _, err := newCalls(f.system, f.system.REST).For(ctx, f.callers, f.duration/2); err != nil {
			return err
		}
		began := time.Now()
		f.system.Kill()
		if err := f.system.Start(ctx); err != nil {
			return err
		}
		if err := f.system.REST.Confirm(ctx, fresh(f.system)); err != nil {
			return err
		}
		times = append(times, time.Since(began))
	}
	f.add("from kill -9 to a write's answer: median and longest",
		"%s; %s", report.Millis(report.Median(times)), report.Millis(slices.Max(times)))
	return nil
}

func (f *fullStore) upkeep(ctx context.Context) error {
	if err := f.duringDownload(ctx, "an export", http.MethodGet, exportPath); err != nil {
		return err
	}
	return f.duringDownload(ctx, "a backup", http.MethodPost, "/v1/backup")
}

// duringDownload keeps a download going for one stretch of load, and then breaks it off.
func (f *fullStore) duringDownload(ctx context.Context, what, method, path string) error {
	calm, err := f.live(ctx, f.system)
	if err != nil {
		return err
	}
	busy, err := f.liveDuring(ctx, func(ctx context.Context) error {
		return f.system.Fetch(ctx, method, f.system.URL+path, io.Discard)
	})
	if err == nil {
		f.add("p99 of writes during "+what, "%s", slowdown(busy, calm))
	}
	return err
}

// liveDuring measures writes for one stretch of load, while a job is done over and over.
func (f *fullStore) liveDuring(ctx context.Context, job func(context.Context) error) (load.Sample, error) {
	return newCalls(f.system, f.system.REST).During(ctx, f.callers, func() error {
		ctx, cancel := context.WithTimeout(ctx, f.duration)
		defer cancel()
		for ctx.Err() == nil {
			if err := job(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
		return nil
	})
}

func slowdown(busy, calm load.Sample) string {
	p99 := busy.Percentile(99)
	return report.Millis(p99) + ", " + report.Ratio(float64(p99)/float64(calm.Percentile(99))) + " that before"
}

// prune restarts with a retention that makes the whole store due.
func (f *fullStore) prune(ctx context.Context) error {
	calm, err := f.live(ctx, f.system)
	if err != nil {
		return err
	}
	f.system.Kill()
	if err := errors.Join(f.system.Configure(rig.OneTool+"retention: 1s"), f.system.Start(ctx)); err != nil {
		return err
	}
	var before int
	if err := rig.Await(ctx, 100*time.Millisecond, func(ctx context.Context) (err error) {
		before, err = f.firstEntry(ctx)
		if err == nil && before == 1 {
			return errors.New("pruning has not begun")
		}
		return err
	}); err != nil {
		return err
	}
	busy, err := f.live(ctx, f.system)
	if err != nil {
		return err
	}
	after, err := f.firstEntry(ctx)
	if err == nil {
		f.add("p99 of writes during pruning", "%s; %s entries went", slowdown(busy, calm), report.Number(after-before))
	}
	return err
}

func (f *fullStore) firstEntry(ctx context.Context) (seq int, err error) {
	var ledger struct {
		Entries []struct {
			Seq int `json:"seq"`
		} `json:"entries"`
	}
	err = f.system.FetchJSON(ctx, http.MethodGet, "/v1/ledger?page_size=1", &ledger)
	if err != nil || len(ledger.Entries) == 0 {
		return 0, errors.Join(err, errors.New("found no first entry"))
	}
	return ledger.Entries[0].Seq, nil
}
