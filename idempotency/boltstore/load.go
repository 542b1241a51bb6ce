package boltstore

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/opencalls"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/runs"
)

// The keys of the store's own values in the Meta bucket.
var progressKey, deliveredKey = []byte("progress"), []byte("delivered")

// load builds memory from the last checkpoint, the log and the redo log.
func load(file *boltfile.File, redoPath string, purpose boltfile.Purpose) (*memory, error) {
	m := &memory{
		recent: map[string]version{}, recentRuns: map[runs.ID]runVersion{},
		unsavedTallies: map[idempotency.IndexKey]unsavedTally{}, open: opencalls.New(),
	}
	r := m.newReader(file)
	return m, r.Run(func() {
		var stored storedProgress
		r.Fail(boltfile.DecodeValue(r.Get(boltfile.Meta, progressKey), &stored))
		m.progress, m.index.Progress = stored.progress, stored.Progress
		r.Chain, r.Floor = m.Head.Chain, m.Floor
		m.loadSettings(&r)
		if purpose == boltfile.ToServe && r.Err == nil {
			r.Try(func() { m.loadOpen(&r) })
			if r.Err != nil {
				r.Err = fmt.Errorf("%w; if the log is whole, `toolgate compact` rebuilds the indexes", r.Err)
			}
		}
		m.replay(&r)
		m.replayTallies(&r)
		m.loadDelivered(&r, purpose)
		m.replayRedo(&r, redoPath, purpose)
		m.resumeClock(m.Clock)
		m.durable = m.Next
	})
}

func (m *memory) loadSettings(r *reader) {
	for _, value := range r.From(boltfile.Settings, nil) {
		var setting idempotency.Setting
		r.Fail(boltfile.DecodeValue(value, &setting))
		m.settings = append(m.settings, setting)
	}
	slices.SortFunc(m.settings, compareSettings)
	m.revision = r.Sequence(boltfile.Settings)
}

func (m *memory) loadDelivered(r *reader, purpose boltfile.Purpose) {
	stored := r.Get(boltfile.Meta, deliveredKey)
	if stored == nil && purpose == boltfile.ToCopyLog {
		m.delivered = deliveredInFormat1(m.Clock)
		return
	}
	m.delivered = new(delivered)
	r.Fail(boltfile.DecodeValue(stored, m.delivered))
}

func (m *memory) loadOpen(r *reader) {
	for b := range boltfile.BucketCount {
		r.AtOrAfter(b, nil) // a damaged bucket shows now, and not at the first call
	}
	for id, value := range r.From(boltfile.OpenCalls, nil) {
		var summary opencalls.Summary
		if r.Fail(boltfile.DecodeValue(value, &summary)) {
			return
		}
		if r.Get(boltfile.IDs, id) == nil {
			r.Fail(boltfile.Damaged("open call %s is missing", idempotency.RawID(id)))
		}
		m.open.Add(idempotency.RawID(id), summary)
	}
	if m.open.Len() < m.OpenCalls {
		r.Fail(boltfile.Damaged("only %d of its %d open calls are indexed", m.open.Len(), m.OpenCalls))
	}
}

// replay indexes again the records whose postings were not all flushed.
// In format 1 the log also went on after the checkpoint, and those records are applied.
func (m *memory) replay(r *reader) {
	checkpoint := m.Next
	for rec := range r.InFile(slices.Min(m.index.Unflushed[:])) {
		if rec.Pos >= checkpoint {
			own, _ := recordlog.Parse(rec.Pos, bytes.Clone(rec.Raw)) // it outlives the transaction
			m.applyStored(r, own)
		} else if r.Decode(rec) != nil {
			m.post(rec, r.Entries(rec), r.RunIn(rec))
			m.pendingWork = 0
		}
	}
}

// applyStored applies a record that is not decoded yet, unless it is nil.
func (m *memory) applyStored(r *reader, rec *recordlog.Record) {
	if r.Decode(rec) != nil {
		m.applyRecord(rec, r.Entries(rec), r.RunIn(rec))
		r.Tail = m.tail
	}
}
