package boltstore

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
)

// trimStep erases the large payloads of a few old reads, or of other calls.
// It looks for them without holding up decisions.
func (s *Store) trimStep(ctx context.Context, retention idempotency.Retention, reads bool, work int) (more bool, err error) {
	start := trimming{Retention: retention, reads: reads, before: retention.WritesBefore}
	if reads {
		start.before = retention.ReadsBefore
	}
	if start.before.IsZero() {
		return false, nil
	}
	s.mu.Lock()
	if retention.LargePayload < s.TrimmedTo {
		s.Trimmed, s.TrimmedWrites = 0, 0
	}
	start.pos, s.TrimmedTo = *s.trimmed(reads), retention.LargePayload
	s.mu.Unlock()
	var t trimming
	err = s.readSnapshot(ctx, nil, func(snap *snapshot) {
		t = start
		t.erasure = erasure{Erasure: retention.Trimming(), ids: map[string]bool{}}
		more = t.search(snap, work)
	})
	if err == nil && len(t.ids) > 0 {
		err = s.erase(t.erasure)
	}
	if err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.trimmed(reads) = t.pos
	return more, nil
}

func (p *progress) trimmed(reads bool) *uint64 {
	if reads {
		return &p.Trimmed
	}
	return &p.TrimmedWrites
}

// erase goes ahead even after a failed commit, since it may be what frees the disk.
func (s *Store) erase(e erasure) error {
	defer s.lockAll()()
	if s.unreadable != nil {
		return s.unreadable
	}
	edits, err := s.planErasure(e)
	if err != nil || len(edits) == 0 {
		return err
	}
	return s.commitNow(edits)
}

type trimming struct {
	idempotency.Retention
	erasure
	reads  bool
	before time.Time
	pos    uint64
}

// search moves along the log, up to the first record or large call that is too young.
// It passes over an open call, which will have a later record.
func (t *trimming) search(s *snapshot, maxWork int) (more bool) {
	for work := 0; !s.overBudget() && work < maxWork; t.pos++ {
		next := s.NearestRecord(t.pos, boltfile.Forwards)
		if next == boltfile.Nowhere {
			return false
		}
		t.pos = next
		rec := s.Stored(next)
		if rec == nil || !rec.Time().Before(t.before) {
			return false
		}
		for _, id := range t.largeIn(s, s.Decode(rec)) {
			switch c := s.latest(id).call; {
			case c == nil || (c.Effect == errors.Read) != t.reads:
			case t.Trims(c):
				t.ids[id], work = true, work+16+callWork(c)
			case !c.Open():
				return false
			}
		}
	}
	return true
}

// largeIn returns the calls of which a record holds a large payload.
func (t *trimming) largeIn(s *snapshot, rec *recordlog.Record) (ids []string) {
	if rec == nil {
		return nil
	}
	if c := rec.Call; c != nil && t.Call(c) != c {
		ids = append(ids, c.ID)
	}
	for _, e := range s.Entries(rec) {
		if t.Entry(&e) {
			ids = append(ids, e.Call)
		}
	}
	return ids
}
