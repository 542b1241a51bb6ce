package boltstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
)

// stepWork bounds a step, during which decisions wait.
const stepWork = 1024

// Prune implements idempotency.Store. While a backup runs it removes no record.
func (s *Store) Prune(ctx context.Context, retention idempotency.Retention) (more bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	pruneTallies := func(work int) (bool, error) { return s.pruneTallies(retention, work) }
	prune := func(work int) (bool, error) { return s.pruneStep(retention, work) }
	trimReads := func(work int) (bool, error) { return s.trimStep(ctx, retention, true, work) }
	trimWrites := func(work int) (bool, error) { return s.trimStep(ctx, retention, false, work) }
	for _, step := range []func(work int) (bool, error){pruneTallies, prune, trimReads, trimWrites} {
		more, err = step(stepWork)
		// A step takes new pages before it frees any, so on a full disk only a small one may fit.
		for work := stepWork / 4; work > 0 && err != nil; work /= 4 {
			more, err = step(work)
		}
		if err != nil || more {
			return more, err
		}
	}
	return s.dropAbandonedTexts()
}

// pruneStep removes up to a number of records.
// It goes ahead even after a failed commit, since it may be what frees the disk.
func (s *Store) pruneStep(retention idempotency.Retention, records int) (more bool, err error) {
	defer s.lockAll()()
	if retention.Before.IsZero() || s.backups > 0 {
		return false, s.unreadable
	}
	p := pruning{retention: retention, floor: s.Floor, records: records}
	if _, err := s.withView(noScope, p.planLog); err != nil {
		return false, err
	}
	if p.onlyPruneMarker {
		p = pruning{retention: retention, floor: s.Floor, records: records}
	}
	if _, err := s.withView(noScope, p.planKept); err != nil {
		return false, err
	}
	if len(p.edits) == 0 {
		return s.cleanStep()
	}
	s.Floor = p.floor
	if p.last.Seq > 0 {
		s.add(&preparedChange{Change: idempotency.Change{Entries: []ledger.Entry{ledger.PrunedThrough(p.last)}}})
	}
	err = s.commitNow(p.edits)
	return err == nil, err
}

// pruning plans one step of retention.
type pruning struct {
	retention idempotency.Retention
	floor     uint64
	records   int         // the most that it takes from the log, and from the calls that were kept
	last      ledger.Head // the last entry that it removes
	edits     []boltfile.Edit
	encoder   recordlog.Encoder
	// onlyPruneMarker means that all it would remove is a Pruned entry. That would only make another, for ever.
	onlyPruneMarker bool
}

// planLog moves the floor past some records that are past the retention.
func (p *pruning) planLog(v *view) {
	for count := 0; v.Work < stepWork && count < p.records; count++ {
		pos := v.NearestRecord(p.floor, boltfile.Forwards)
		if pos == boltfile.Nowhere {
			return
		}
		rec := v.At(pos)
		if rec == nil || !rec.Time().Before(p.retention.Before) {
			return
		}
		entries := v.Entries(rec)
		if len(entries) > 0 {
			p.last = entries[len(entries)-1].Head()
		}
		isMarker := len(entries) == 1 && entries[0].Kind == ledger.Pruned && rec.Call == nil && !rec.HasRun()
		p.onlyPruneMarker = count == 0 && isMarker
		p.remove(v, rec)
		p.floor = pos + 1
	}
}

func (p *pruning) delete(b boltfile.Bucket, key []byte) {
	p.edits = append(p.edits, boltfile.Deletion(b, key))
}

// remove drops a record's entries and run. A version of a call stays until the call's last one
// goes, because later versions build on it, and the order in which calls gained a key must not change.
func (p *pruning) remove(v *view, rec *recordlog.Record) {
	if rec.HasRun() {
		p.delete(boltfile.Runs, boltfile.PositionKey(rec.Pos))
	}
	if rec.Call == nil {
		p.delete(boltfile.Log, boltfile.PositionKey(rec.Pos))
		return
	}
	if !rec.Call.Open() && v.current(rec.Call.ID).pos == rec.Pos {
		removed := p.removeOrKeep(v, version{rec.Call, rec.Pos})
		if removed {
			return
		}
	}
	callOnly := *rec
	callOnly.RunPrior, callOnly.RunData = 0, nil
	p.edits = append(p.edits, p.encoder.Edit(callOnly, nil))
}

// removeOrKeep removes a closed call, or else notes when to look at it again.
func (p *pruning) removeOrKeep(v *view, latest version) (removed bool) {
	until := p.retention.KeepUntil(latest.call, v.Indexed, v.now)
	if until.After(v.now) {
		p.edits = append(p.edits, keptEdit(latest.call, until))
		return false
	}
	for _, pos := range v.History(latest.pos) {
		p.delete(boltfile.Log, boltfile.PositionKey(pos))
	}
	p.delete(boltfile.IDs, idKey(latest.call.ID))
	planned := len(p.edits)
	p.edits = appendTextRemoval(p.edits, &v.Tx, idKey(latest.call.ID))
	v.Work += len(p.edits) - planned
	return true
}

// keptEdit notes a closed call that the floor passes inside its window, so that planKept removes it afterwards.
func keptEdit(c *idempotency.Call, until time.Time) boltfile.Edit {
	return boltfile.Edit{Bucket: boltfile.Kept, Key: append(keptKeyAt(until), idKey(c.ID)...), Value: []byte{}}
}

func keptKeyAt(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(max(t.UnixMicro(), 0)))
}

// keptInTail returns the notes for the records that a rebuild has just applied.
func (m *memory) keptInTail() (edits []boltfile.Edit) {
	for _, rec := range m.tail {
		if rec.Pos < m.Floor && rec.Call != nil && !rec.Call.Open() {
			edits = append(edits, keptEdit(rec.Call, rec.Call.WindowEnd()))
		}
	}
	return edits
}

// planKept removes some of the calls before the floor whose windows have ended.
func (p *pruning) planKept(v *view) {
	now := keptKeyAt(v.now)
	count := 0
	for key := range v.From(boltfile.Kept, nil) {
		count++
		if v.Work >= stepWork || count > p.records || bytes.Compare(key[:len(now)], now) > 0 {
			return
		}
		p.delete(boltfile.Kept, key)
		// The call may have been written again since the note was made.
		found := v.current(idempotency.RawID(key[len(now):]).String())
		if found.call != nil && found.pos < v.m.Floor && !found.call.Open() {
			p.removeOrKeep(v, found)
		}
	}
}

// cleanStep drops dead postings from a few blocks. A pass over the index starts once a ninth of it may be dead.
func (s *Store) cleanStep() (more bool, err error) {
	if s.Cleaning == nil && 8*(s.Floor-s.Cleaned) <= s.Next-s.Floor {
		return false, nil
	}
	var edits []boltfile.Edit
	var next []byte
	_, err = s.withView(noScope, func(v *view) {
		recent := v.recentIDs()
		alive := func(p index.Posting) bool { return v.alive(p, recent) }
		edits, next = index.PlanCleaning(&v.Tx, s.Cleaning, 2*stepWork, alive)
	})
	if err != nil {
		return false, err
	}
	if s.Cleaning == nil {
		s.Cleaned = s.Floor
	}
	s.Cleaning = next
	if len(edits) > 0 {
		err = s.commitNow(edits)
	}
	return next != nil && err == nil, err
}

// alive reports whether anything is left at a posting's place.
func (v *view) alive(p index.Posting, recent []idempotency.RawID) bool {
	bits := 0
	switch unitOf(p.Term) {
	case unitSlot:
		id, ok := v.idBelow(lastIDAt((p.Place+1)<<slotBits-1), recent, nil)
		return ok && idMicros(id)>>slotBits == p.Place
	case unitTally:
		return v.hasTalliesThrough(p.Place)
	case unitGroup:
		bits = groupBits
	}
	return p.Place >= v.m.Floor>>bits || v.NearestRecord(p.Place<<bits, boltfile.Forwards)>>bits == p.Place
}
