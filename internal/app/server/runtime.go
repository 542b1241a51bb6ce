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

const (
	// gcHeadroom is the least by which the heap grows between the collector's runs. The live heap is often a few
	// megabytes, and were it only to double, the collector would run many times a second under load.
	gcHeadroom = 64 << 20
	// heapCeiling is the size past which the heap grows by only a quarter.
	heapCeiling = 700 << 20
)

// tuneCollector has its settings follow what is in use, until ctx is done. A fixed GOGC would multiply a large heap too,
// and a fixed limit would keep the collector running once that much was needed. It defers to an operator's own setting.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for tunedFor, running := int64(0), true; running; running = sleep.For(ctx, 100*time.Millisecond) {
		metrics.Read(inUse)
		needed := max(int64(inUse[0].Value.Uint64()+inUse[1].Value.Uint64()), gcHeadroom/8)
		if needed > tunedFor*17/16 || needed < tunedFor*7/8 { // each setting stops the world
			tunedFor = needed
			debug.SetGCPercent(int(max(100, 100*gcHeadroom/needed)))
			debug.SetMemoryLimit(max(heapCeiling, needed*5/4))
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
