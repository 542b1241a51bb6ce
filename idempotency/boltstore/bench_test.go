package boltstore_test

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/ledger"
)

var storedCalls = flag.Int("stored", 50_000, "calls in the store before BenchmarkFull measures")

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// live is a store and the number of its next call.
type live struct {
	*boltstore.Store
	next atomic.Int64
}

// measure makes calls while keepOn allows. With a pause, each caller rests that long between calls.
func (l *live) measure(b *testing.B, callers int, pause time.Duration, keepOn func() bool) {
	var all sync.WaitGroup
	times := make([][]time.Duration, callers)
	start, cpu := time.Now(), cpuTime()
	for i := range times {
		all.Go(func() {
			for keepOn() {
				began := time.Now()
				if err := makeCall(l.Store, int(l.next.Add(1))); err != nil {
					b.Error(err)
					return
				}
				times[i] = append(times[i], time.Since(began))
				time.Sleep(pause)
			}
		})
	}
	all.Wait()
	elapsed, cpu := time.Since(start), cpuTime()-cpu
	if sorted := slices.Sorted(slices.Values(slices.Concat(times...))); len(sorted) > 0 {
		b.ReportMetric(float64(len(sorted))/elapsed.Seconds(), "calls/s")
		b.ReportMetric(float64(cpu.Microseconds())/float64(len(sorted)), "cpu-µs/call")
		b.ReportMetric(milliseconds(sorted[len(sorted)*99/100]), "p99-ms")
		b.ReportMetric(milliseconds(sorted[len(sorted)-1]), "max-ms")
	}
}

func (l *live) calls(callers int) func(*testing.B) {
	return func(b *testing.B) {
		var made atomic.Int64
		l.measure(b, callers, 0, func() bool { return made.Add(1) <= int64(b.N) })
	}
}

// during measures 64 callers, at about the rate of a busy gateway, while upkeep runs again and again.
func (l *live) during(upkeep func(*testing.B)) func(*testing.B) {
	return func(b *testing.B) {
		var over atomic.Bool
		var callers sync.WaitGroup
		defer callers.Wait()
		defer over.Store(true)
		callers.Go(func() { l.measure(b, 64, 5*time.Millisecond, func() bool { return !over.Load() }) })
		for range b.N {
			upkeep(b)
		}
	}
}

// BenchmarkEmpty measures both Updates of a call, with their synced commits.
func BenchmarkEmpty(b *testing.B) {
	for _, callers := range []int{1, 64, 256} {
		b.Run(fmt.Sprint(callers, "callers"), func(b *testing.B) {
			(&live{Store: open(b, newPath(b))}).calls(callers)(b)
		})
	}
}

// BenchmarkFull measures a store that already holds -stored calls.
func BenchmarkFull(b *testing.B) {
	path, n := newPath(b), *storedCalls
	s, err := boltstore.Open(path)
	ok(b, err)
	l := &live{Store: s}
	defer func() { _ = l.Close() }()
	fill(b, l.Store, 0, n/2)
	middle := now(b, l.Store)
	fill(b, l.Store, n/2, n)
	l.next.Store(int64(n))

	b.Run("open", func(b *testing.B) { // closing takes no shortcut, so this is the work after a crash
		for b.Loop() {
			ok(b, l.Close())
			l.Store, err = boltstore.Open(path)
			ok(b, err)
		}
		var heap runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&heap)
		b.ReportMetric(float64(heap.HeapAlloc)/1e6, "heap-MB")
		b.ReportMetric(float64(fileSize(b, path))/float64(n), "disk-B/call")
	})
	firstPages(b, l.Store, n, middle)
	b.Run("verify", func(b *testing.B) {
		entries := 0
		for b.Loop() {
			entries += verify(b, l.Store).Entries
		}
		b.ReportMetric(float64(entries)/b.Elapsed().Seconds(), "entries/s")
	})
	b.Run("64callers", l.calls(64))
	b.Run("during/nothing", l.during(func(*testing.B) { time.Sleep(time.Second) }))
	b.Run("during/export", l.during(func(b *testing.B) {
		var line []byte
		ok(b, eachEntry(l.Store, ledger.Query{PageSize: 1000, Until: middle}, func(e *ledger.Entry) error {
			line = ledger.AppendJSON(line[:0], e)
			return nil
		}))
	}))
	b.Run("during/backup", l.during(func(b *testing.B) { ok(b, l.Backup(ctx, io.Discard)) }))
	b.Run("during/prune", l.during(func(b *testing.B) {
		start := time.Now()
		_, err := l.Prune(ctx, idempotency.Retention{Before: start})
		ok(b, err)
		time.Sleep(3 * time.Since(start)) // as the gateway does
	}))
}

func firstPages(b *testing.B, s *boltstore.Store, n int, middle time.Time) {
	for name, f := range map[string]idempotency.Filter{
		"all": {}, "key": {Key: keyOf(n / 3)}, "run": {Run: "ticket-9"}, "rare": {Agent: agent, Tool: "rare", Status: errors.Succeeded},
		"none": {Tool: "refund", Status: errors.Failed}, "until": {Until: middle},
	} {
		f.PageSize = 100
		b.Run("calls/"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Calls(ctx, f)
				ok(b, err)
			}
		})
		q := ledger.Query{Agent: f.Agent, Tool: f.Tool, Run: f.Run, Key: f.Key, Status: string(f.Status), Until: f.Until, NewestFirst: true, PageSize: 100}
		b.Run("entries/"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Entries(ctx, q)
				ok(b, err)
			}
		})
	}
}
