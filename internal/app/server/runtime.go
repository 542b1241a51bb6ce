package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/toolgate/toolgate/internal/sleep"
)

// gcHeadroom is the size of a ballast that is allocated and never touched. The live heap is a few megabytes, so
// without it the collector would run many times a second under load. A higher GOGC would multiply a large heap too.
const gcHeadroom = 48 << 20

// holdGCBallast lasts until its result is called. It defers to an operator's own setting.
func holdGCBallast() (release func()) {
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, gcHeadroom)
	}
	return func() { runtime.KeepAlive(ballast) }
}

// The collector lets the heap double between its runs, but past heapCeiling only grow by a quarter.
const heapCeiling = 800 << 20

// limitHeap keeps a soft limit on memory above what is in use, until ctx is done. A fixed one would keep the collector
// running without end once that much was needed. It defers to an operator's own setting.
func limitHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for limit := int64(0); sleep.For(ctx, 200*time.Millisecond); {
		metrics.Read(inUse)
		needed := int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64())
		if wanted := max(heapCeiling, needed*5/4); wanted != limit { // setting it stops the world
			limit = wanted
			debug.SetMemoryLimit(limit)
		}
	}
}

// extraProcs is for a small machine. A goroutine that waits for the disk keeps its Go processor until the
// runtime takes it away, and must then queue for one, so without spares every commit is late.
const extraProcs = 3

// addSpareProcs defers to an operator's own setting, and to a container's CPU limit.
func addSpareProcs() {
	if procs := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && procs == runtime.NumCPU() && procs <= 4 {
		runtime.GOMAXPROCS(procs + extraProcs)
	}
}
