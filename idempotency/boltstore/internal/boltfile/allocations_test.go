package boltfile

import (
	"path/filepath"
	"runtime"
	"testing"
)

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties bbolt's pool of pages
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	const pagesPerCommit, commits = 100, 200
	path := filepath.Join(t.TempDir(), "toolgate.db")
	if err := Create(path, func(*Tx) {}); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path, ToServe)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.DB.NoSync = true
	var before int64
	for commit := range uint64(commits) {
		if commit == commits/10 {
			before = liveHeap()
		}
		// As in a busy store, the log's new pages are those that an earlier commit has freed.
		for _, write := range []func(*Tx){
			func(tx *Tx) { tx.reserve(pagesPerCommit) },
			func(tx *Tx) { tx.release(pagesPerCommit) },
			func(tx *Tx) {
				for i := range uint64(2 * pagesPerCommit) {
					tx.Put(Log, PositionKey(commit*2*pagesPerCommit+i), halfPage)
				}
			},
		} {
			if err := file.Update(write); err != nil {
				t.Fatal(err)
			}
		}
	}
	if grown := liveHeap() - before; grown > 4*pagesPerCommit*commits {
		t.Errorf("the heap grew by %d bytes, for %d pages", grown, pagesPerCommit*commits)
	}
}
