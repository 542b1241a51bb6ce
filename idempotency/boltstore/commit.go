package boltstore

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
)

const (
	lazyDelay = 20 * time.Millisecond
	// maxLazyWork makes lazy changes wait too when the disk falls behind, which bounds memory.
	maxLazyWork = 16 * checkpointWork
	// cancelGrace is how long a cancelled Update still waits, so that its outcome is unclear only if the disk is stuck.
	cancelGrace = time.Second
)

// batch is the changes that commit together.
type batch struct {
	done chan struct{}
	err  error // set before done is closed

	extras
	tallies []*idempotency.Tally
	timed   bool // the lazy timer runs for it

	// These are set by takeBatch.
	records []*recordlog.Record
	end     uint64
	// checkpoint commits it to the bbolt file. Without one, it goes to the redo log.
	checkpoint *checkpoint
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

func (b *batch) finish(err error) {
	b.err = err
	close(b.done)
}

// batchOf returns the batch that will make a position durable, or nil if it is. The caller holds mu.
func (s *Store) batchOf(pos uint64) *batch {
	switch {
	case pos < s.durable:
		return nil
	case s.inCommit != nil && pos < s.inCommit.end:
		return s.inCommit
	}
	s.wakeWriter()
	return s.queued
}

func (s *Store) await(ctx context.Context, b *batch) error {
	if b == nil {
		return nil
	}
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
	}
	select {
	case <-b.done:
		return b.err
	case <-time.After(cancelGrace):
		return ctx.Err()
	}
}

func (s *Store) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// write commits whatever is queued, while decisions go on filling the next batch.
func (s *Store) write() {
	defer close(s.stopped)
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		s.commitShared()
	}
}

// commitShared first lets the callers that are about to commit join the batch, and share its cost.
func (s *Store) commitShared() {
	runtime.Gosched()
	s.committing.Lock()
	defer s.committing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commitQueued()
}

// commitQueued lets decisions go on during the commit. The caller holds committing and mu.
func (s *Store) commitQueued() {
	if s.durable == s.Next || s.unreadable != nil {
		return
	}
	b := s.takeBatch()
	if !s.encodeForRedo(b) {
		// Without a redo log, as on a disk that is nearly full, every commit is a checkpoint.
		if s.file.Preallocate() {
			_ = s.redo.Open()
		}
		s.addCheckpoint(b, nil)
	} else {
		s.redoCommits++
	}
	s.mu.Unlock()
	var err error
	if b.checkpoint == nil {
		err = s.redo.Append(s.redoData)
	} else {
		err = s.commitCheckpoint(b.checkpoint, s.file.UpdateLeavingRoom)
	}
	s.mu.Lock()
	s.busy = len(b.records) > 1
	s.finishBatch(b, err)
}

// encodeForRedo fills redoData, and reports whether the batch can go to the redo log.
func (s *Store) encodeForRedo(b *batch) bool {
	if s.needsCheckpoint() {
		return false
	}
	s.redoData = b.appendForRedo(s.redoData[:0])
	s.redoData = s.appendTalliesForRedo(s.redoData, b.tallies)
	return s.redo.Fits(len(s.redoData))
}

// commitInline is batchOf, except that a lone caller commits on its own goroutine, which saves two switches.
func (s *Store) commitInline(pos uint64) *batch {
	if s.busy || pos < s.durable || !s.committing.TryLock() {
		return s.batchOf(pos)
	}
	defer s.committing.Unlock()
	b := s.queued
	s.commitQueued()
	return b
}

// lockAll stops decisions and commits until the function that it returns is called.
func (s *Store) lockAll() (release func()) {
	s.committing.Lock()
	s.mu.Lock()
	return func() {
		s.mu.Unlock()
		s.committing.Unlock()
	}
}

// commitNow commits what is queued with a checkpoint, and then edits. The caller has called lockAll,
// so no decision can build on a record that the edits change.
func (s *Store) commitNow(edits []boltfile.Edit) error {
	b := s.takeBatch()
	s.addCheckpoint(b, edits)
	s.finishBatch(b, s.commitCheckpoint(b.checkpoint, s.file.Update))
	return b.err
}

// takeBatch closes the queued batch to further changes, and starts the next.
func (s *Store) takeBatch() *batch {
	b := s.queued
	s.queued, s.inCommit = newBatch(), b
	first, _ := recordlog.Search(s.tail, s.durable)
	b.records, b.end = s.tail[first:], s.Next
	return b
}

func (s *Store) addCheckpoint(b *batch, edits []boltfile.Edit) {
	s.RedoEpoch = s.redo.NextEpoch()
	b.checkpoint = s.planCheckpoint()
	b.checkpoint.edits = edits
}

// commitCheckpoint writes to the bbolt file, and then starts the redo log afresh. The caller holds committing.
func (s *Store) commitCheckpoint(c *checkpoint, update func(func(*boltfile.Tx)) error) error {
	err := update(func(tx *boltfile.Tx) {
		c.write(tx)
		s.file.BalanceFreePages(tx)
	})
	if err != nil {
		return err
	}
	switch {
	case c.RedoEpoch == 0:
		_ = os.Remove(s.redo.Path) // if there is one, nothing will read it
	case s.file.Preallocate(): // otherwise a full disk could leave changes stuck in the redo log
		s.redo.Begin()
	}
	return nil
}

// finishBatch releases a batch's callers. If it failed, the queued batch fails too, since it builds on this one.
func (s *Store) finishBatch(b *batch, err error) {
	s.inCommit = nil
	if err == nil {
		s.durable = b.end
		if b.checkpoint != nil {
			s.dropCheckpointed(b.checkpoint)
		}
		b.finish(nil)
		return
	}
	s.unwritable, s.probed = fmt.Errorf("the store cannot write: %w", err), time.Now()
	b.finish(s.unwritable)
	s.queued.finish(s.unwritable)
	s.queued = newBatch()
	s.redo.Close()
	if s.earlierLife.clearedAt >= s.durable {
		s.earlierLife.clearedAt = 0
	}
	s.reload()
}
