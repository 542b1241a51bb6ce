package boltfile

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAReadSeesEveryWriteThatEndedBeforeIt(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "file"), []byte("count")
	if err := Create(path, func(tx *Tx) { tx.Put(Meta, key, PositionKey(0)) }); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path, ToServe)
	if err != nil {
		t.Fatal(err)
	}
	file.DB.NoSync = true

	const writes = 2000
	var written atomic.Uint64
	check := func() {
		least, tx := written.Load(), file.Read()
		var seen uint64
		if err := tx.Run(func() { seen = Uint48(tx.Get(Meta, key)) }); err != nil || seen < least {
			t.Errorf("a read saw %d after %d was written: %v", seen, least, err)
		}
	}
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for written.Load() < writes && !t.Failed() {
				check()
			}
		})
	}
	for n := uint64(1); n <= writes; n++ {
		if err := file.Update(func(tx *Tx) { tx.Put(Meta, key, PositionKey(n)) }); err != nil {
			t.Error(err)
		}
		written.Store(n)
		check()
	}
	readers.Wait()
	if err := file.Close(); err != nil { // it would wait for ever for a transaction that was kept
		t.Fatal(err)
	}
}
