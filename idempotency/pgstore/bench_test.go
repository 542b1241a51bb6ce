package pgstore

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolgate/toolgate/internal/pgtest"
)

// BenchmarkCall makes the two commits of a successful write, from 64 callers.
func BenchmarkCall(b *testing.B) {
	s := node(b, pgtest.Database(b))
	var made atomic.Int64
	var callers sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range 64 {
		callers.Go(func() {
			for made.Add(1) <= int64(b.N) {
				must(b, end(b, s, mustClaim(b, s, rand.Text()), nil))
			}
		})
	}
	callers.Wait()
	b.StopTimer()
}
