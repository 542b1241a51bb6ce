package boltstore

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/opencalls"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/runs"
)

// pendingWork counts one for each record, posting and changed tally, and for each bytesPerWork of the log. A checkpoint is taken
// at every checkpointWork, and flushes one shard of the index for each flushWork. That bounds the length of a commit,
// memory, and how much of the log is replayed at start.
const (
	bytesPerWork   = 256
	flushWork      = 768
	checkpointWork = 4 * flushWork
)

// Large batches would make nearly every commit a checkpoint. So one also waits for some commits, up to a limit of work.
const (
	commitsPerCheckpoint = 16
	maxCheckpointWork    = 4 * checkpointWork
)

func (m *memory) needsCheckpoint() bool {
	isDue := m.pendingWork >= checkpointWork && m.redoCommits >= commitsPerCheckpoint
	return isDue || m.pendingWork >= maxCheckpointWork
}

// storedProgress is the value under progressKey.
type storedProgress struct {
	progress
	index.Progress
}

// checkpoint moves the latest records, and what is derived from them, from memory to the file.
type checkpoint struct {
	storedProgress
	extras
	records []*recordlog.Record // those since the last one
	tallies []*idempotency.Tally
	flushes []index.Flush
	edits   []boltfile.Edit
}

func (m *memory) planCheckpoint() *checkpoint {
	tallies := m.listUnsavedTallies()
	for _, t := range tallies {
		m.postTally(m.Next, t.Key)
	}
	flushes := m.index.PlanFlushes(m.pendingWork/flushWork, m.Next)
	m.pendingWork %= flushWork
	m.redoCommits = 0
	m.OpenCalls = m.open.Len()
	c := &checkpoint{
		storedProgress: storedProgress{m.progress, m.index.Progress},
		extras:         extras{m.unsavedSettings, m.revision, m.delivered},
		records:        m.tail,
		tallies:        tallies,
		flushes:        flushes,
	}
	m.unsavedSettings = nil
	return c
}

func (c *checkpoint) write(tx *boltfile.Tx) {
	recordlog.Append(tx, c.records)
	writeCallIndex(tx, c.records)
	writeRunIndex(tx, c.records)
	writeTallies(tx, c.Next, c.tallies)
	tx.Apply(c.edits)
	index.Write(tx, c.flushes)
	writeSettings(tx, c.Settings, c.Revision)
	tx.PutValue(boltfile.Meta, deliveredKey, c.Delivered)
	tx.PutValue(boltfile.Meta, progressKey, &c.storedProgress)
}

func writeSettings(tx *boltfile.Tx, settings []idempotency.Setting, revision uint64) {
	for _, s := range settings {
		key := sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(s.Kind), s.Kind, s.Name))
		if s.Value == "" {
			tx.Put(boltfile.Settings, key[:], nil)
		} else {
			tx.PutValue(boltfile.Settings, key[:], s)
		}
	}
	if revision != tx.Sequence(boltfile.Settings) { // setting it would rewrite a page
		tx.SetSequence(boltfile.Settings, revision)
	}
}

func writeCallIndex(tx *boltfile.Tx, records []*recordlog.Record) {
	// storedBefore has, for each call's latest record so far, whether the file has an earlier version of that call.
	storedBefore := make(map[uint64]bool, len(records))
	for _, r := range records {
		isStored, isRecent := storedBefore[r.Prior]
		delete(storedBefore, r.Prior)
		if r.Call != nil {
			storedBefore[r.Pos] = isStored || !isRecent && r.Prior != 0
		}
	}
	for _, r := range records {
		isStored, isLatest := storedBefore[r.Pos]
		if !isLatest {
			continue
		}
		id := idKey(r.Call.ID)
		tx.Put(boltfile.IDs, id, boltfile.PositionKey(r.Pos))
		if r.Call.Open() {
			tx.PutValue(boltfile.OpenCalls, id, opencalls.Summarize(r.Call))
		} else if isStored {
			tx.Put(boltfile.OpenCalls, id, nil)
		}
	}
}

func writeRunIndex(tx *boltfile.Tx, records []*recordlog.Record) {
	latest, superseded := runChanges(records)
	for pos := range superseded {
		if pos != 0 && pos < records[0].Pos {
			tx.Put(boltfile.Runs, boltfile.PositionKey(pos), nil)
		}
	}
	for _, pos := range latest {
		tx.Put(boltfile.Runs, boltfile.PositionKey(pos), []byte{})
	}
}

// runChanges returns the positions of the runs' latest versions among the records, and of those that they replace.
func runChanges(records []*recordlog.Record) (latest []uint64, superseded map[uint64]bool) {
	superseded = map[uint64]bool{}
	for _, r := range records {
		if r.HasRun() {
			latest = append(latest, r.Pos)
			superseded[r.RunPrior] = true
		}
	}
	return slices.DeleteFunc(latest, func(pos uint64) bool { return superseded[pos] }), superseded
}

// dropCheckpointed drops from memory what a checkpoint has stored.
func (m *memory) dropCheckpointed(c *checkpoint) {
	m.tail = append(make([]*recordlog.Record, 0, min(len(m.tail), checkpointWork)), m.tail[len(c.records):]...)
	for id, v := range m.recent {
		if v.pos >= c.Next {
			continue
		}
		delete(m.recent, id)
		if v.call.Open() { // it is sure to be read again
			m.cached.add(v)
		}
	}
	maps.DeleteFunc(m.recentRuns, func(_ runs.ID, v runVersion) bool { return v.pos < c.Next })
	maps.DeleteFunc(m.unsavedTallies, func(_ idempotency.IndexKey, t unsavedTally) bool { return t.pos < c.Next })
	m.index.Drop(c.flushes)
	if len(c.edits) > 0 {
		m.index.Cleaned()
		m.cached = callCache{} // the edits may have erased or removed its calls
	}
}
