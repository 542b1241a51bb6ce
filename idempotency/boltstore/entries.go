package boltstore

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
)

// entryCursor lies just before the entry with this index in the record at pos.
type entryCursor struct {
	pos   uint64
	index int
}

// afterEntries is the index of the cursor that follows all of a record's entries.
const afterEntries = 1<<31 - 1

// bulkPage is the page size from which a query is taken for an export, whose later pages yield to calls.
const bulkPage = 200

func (s *Store) cursorToken(g entryCursor) string {
	return s.pageToken("entries", boltfile.AppendUint48(boltfile.PositionKey(g.pos), uint64(g.index)))
}

// Entries implements idempotency.Store.
func (s *Store) Entries(ctx context.Context, q ledger.Query) (page ledger.Page, err error) {
	place, err := s.pageStart("entries", q.PageSize, q.PageToken, 2*boltfile.PositionSize)
	if err != nil {
		return page, err
	}
	if place != nil && q.PageSize >= bulkPage {
		defer func(start time.Time) {
			if page.Next != "" {
				s.yieldToCalls(ctx, start)
			}
		}(time.Now())
	}
	d := boltfile.Direction(q.NewestFirst)
	wanted := fields{q.Agent, q.Tool, q.Run, q.Key, q.Status, q.Code, string(q.Kind), q.Actor, "", q.User}
	terms := wanted.appendTerms(nil, unitGroup)
	err = s.readSnapshot(ctx, append(terms, callTerm(q.Call)), func(snap *snapshot) {
		scan := entryScan{snapshot: snap, query: &q, d: d, seekers: snap.seekTerms(terms, groupBits, d)}
		scan.start(place)
		more := scan.run()
		page = ledger.Page{Entries: scan.found, Tail: s.cursorToken(entryCursor{pos: snap.end})}
		if more {
			page.Next = s.cursorToken(scan.at)
		}
		if d == boltfile.Forwards {
			page.Tail = s.cursorToken(scan.at)
		}
	})
	if err != nil {
		return page, err
	}
	return page, s.texts().Entries(page.Entries)
}

func callTerm(id string) index.Term {
	if terms := (fields{call: id}).appendTerms(nil, unitGroup); len(terms) > 0 {
		return terms[0]
	}
	return 0
}

// seekCall finds the records that hold a version of a call, or an entry about it.
func (s *snapshot) seekCall(id string, d boltfile.Direction) seeker {
	versions, elsewhere := s.History(s.latest(id).pos), s.seekTerm(callTerm(id), groupBits, d)
	return func(from uint64) uint64 { return d.Nearer(d.NearestOf(versions, from), elsewhere(from)) }
}

// entryScan reads one page of entries from the positions in [low, high).
type entryScan struct {
	*snapshot
	query     *ledger.Query
	d         boltfile.Direction
	seekers   []seeker
	low, high uint64
	at        entryCursor
	found     []ledger.Entry
}

func (s *entryScan) start(place []byte) {
	s.high = s.end
	if !s.query.Until.IsZero() {
		s.high = s.PositionAt(s.query.Until, s.end)
	}
	if !s.query.Since.IsZero() {
		s.low = s.PositionAt(s.query.Since, s.end)
	}
	if s.query.Call != "" {
		s.seekers = append(s.seekers, s.seekCall(s.query.Call, s.d))
	}
	s.seekers = append(s.seekers, func(from uint64) uint64 { return s.NearestRecord(from, s.d) })
	s.at = entryCursor{pos: s.low}
	if s.d == boltfile.Backwards {
		s.at = entryCursor{pos: s.high}
	}
	if place != nil && s.d.Nearer(s.at.pos, boltfile.Uint48(place)) == s.at.pos {
		s.at = entryCursor{boltfile.Uint48(place), int(boltfile.Uint48(place[boltfile.PositionSize:]))}
	}
	s.Work = 0 // the searches above must not use up the page's budget
}

// run reports whether it stopped before the end.
func (s *entryScan) run() (more bool) {
	for {
		pos := s.intersect(s.seekers, s.at.pos)
		pastEnd := s.d == boltfile.Forwards && pos >= s.high || s.d == boltfile.Backwards && pos < s.low
		if pos == boltfile.Nowhere || pastEnd {
			s.moveTo(max(s.high, s.at.pos))
			return false
		}
		s.moveTo(pos)
		if s.overBudget() || !s.take(s.At(pos)) {
			return true
		}
		s.moveTo(s.d.Step(pos))
	}
}

func (s *entryScan) moveTo(pos uint64) {
	switch {
	case pos == s.at.pos:
	case s.d == boltfile.Backwards:
		s.at = entryCursor{pos, afterEntries}
	default:
		s.at = entryCursor{pos, 0}
	}
}

// take adds a record's matches, and reports whether the page had room for them.
func (s *entryScan) take(rec *recordlog.Record) bool {
	entries := s.Entries(rec)
	s.at.index = min(s.at.index, len(entries))
	for {
		i, next := s.at.index, s.at.index+1
		if s.d == boltfile.Backwards {
			i, next = i-1, i-1
		}
		if i < 0 || i == len(entries) {
			return true
		}
		if e := &entries[i]; s.query.Matches(e) {
			if len(s.found) == s.query.PageSize {
				return false
			}
			if len(s.found) == cap(s.found) && len(s.found) >= 16 { // entries are large, so grow in one step
				s.found = slices.Grow(s.found, min(s.query.PageSize-len(s.found), max(len(s.found), 1024)))
			}
			s.found = append(s.found, *e)
			s.Work += (e.Arguments.Size() + e.Result.Size()) >> 10
		}
		s.at.index = next
	}
}
