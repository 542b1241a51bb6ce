package boltstore

import (
	"bytes"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/toolgate/toolgate/idempotency"
)

// load builds memory from the last checkpoint and the log.
func load(db *bolt.DB) (*memory, error) {
	m := &memory{
		recent: map[string]version{}, recentRuns: map[runID]runVersion{},
		open: map[string]version{}, twins: map[idempotency.Mark][]*idempotency.Call{},
	}
	r := &reader{db: db}
	return m, r.run(func() {
		for b := range bucketCount {
			r.atOrAfter(b, nil) // a damaged root shows now, not at the first call
		}
		if r.fail(decodeValue(r.get(metaBucket, progressKey), &m.progress)) {
			return
		}
		r.chain, r.floor = m.Head.Chain, m.Floor
		m.loadSettings(r)
		m.loadOpen(r)
		m.replay(r)
		m.durable = m.Next
	})
}

func (m *memory) loadSettings(r *reader) {
	for _, value := range r.from(settingsBucket, nil) {
		var setting idempotency.Setting
		r.fail(decodeValue(value, &setting))
		m.settings = append(m.settings, setting)
	}
	slices.SortFunc(m.settings, compareSettings)
	m.revision = r.tx.Bucket(bucketNames[settingsBucket]).Sequence()
}

func (m *memory) loadOpen(r *reader) {
	for id := range r.from(openBucket, nil) {
		if v := r.latest(idempotency.RawID(id).String()); v.call != nil {
			m.track(v)
		} else {
			r.fail(damaged("open call %s is missing", idempotency.RawID(id)))
		}
	}
}

// replay posts again what no sweep has stored, and absorbs the records after the checkpoint.
func (m *memory) replay(r *reader) {
	checkpoint := m.Next
	for key, raw := range r.from(logBucket, positionKey(slices.Min(m.Swept[:]))) {
		pos := uint48(key)
		switch {
		case pos > m.Next && (pos < endOfLog || pos > endOfLog+2):
			r.fail(damaged("record %d is missing", m.Next))
		case pos >= endOfLog:
		case pos < checkpoint:
			if rec := r.withCall(r.parse(pos, raw)); rec != nil {
				m.post(rec, r.entries(rec), r.runIn(rec))
				m.debt = 0
			}
		default:
			m.absorbStored(r, pos, bytes.Clone(raw))
		}
	}
}

// absorbStored absorbs a record in its stored form.
func (m *memory) absorbStored(r *reader, pos uint64, raw []byte) {
	if rec := r.withCall(r.parse(pos, raw)); rec != nil {
		m.absorb(rec, r.entries(rec), r.runIn(rec))
	}
}
