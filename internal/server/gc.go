package server

import (
	"os"
	"runtime"
)

// The live heap is a few megabytes, so under load the collector would run many times a second.
// Memory that is never touched makes it wait for this much garbage, without multiplying a large
// heap as a higher GOGC would.
const gcHeadroom = 64 << 20

// spareCollections lasts until its result is called. It defers to an operator's own setting.
func spareCollections() (release func()) {
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, gcHeadroom)
	}
	return func() { runtime.KeepAlive(ballast) }
}
