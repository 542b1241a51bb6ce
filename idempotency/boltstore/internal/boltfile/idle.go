package boltfile

import (
	"sync"

	bolt "go.etcd.io/bbolt"
)

// opened is a bbolt transaction, with the cursor of each bucket that it has used.
type opened struct {
	tx      *bolt.Tx
	cursors [BucketCount]*bolt.Cursor
}

// idleRead keeps a finished read transaction for the next reader, since opening one costs as much as a lookup.
// It keeps one only while the file is as that transaction saw it, and is not being written.
type idleRead struct {
	mu sync.Mutex
	opened
	// edges counts the beginnings and the ends of writes, so it is odd during one.
	edges uint64
}

// take returns the idle transaction, which may be none, and the count to give to keep.
func (r *idleRead) take() (idle opened, edges uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle, r.opened = r.opened, opened{}
	return idle, r.edges
}

// keep reports whether it has taken the transaction.
func (r *idleRead) keep(finished *opened, edges uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tx != nil || edges != r.edges || edges%2 == 1 {
		return false
	}
	r.opened = *finished
	return true
}

// countEdge must come before a write, and again after it.
func (r *idleRead) countEdge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edges++
	if r.tx != nil {
		_ = r.tx.Rollback() // it fails only for one that has ended
		r.opened = opened{}
	}
}
