package boltstore

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
)

type call = idempotency.Call

const maxIDMicros = 1<<56 - 1

func idMicros(id idempotency.RawID) uint64 { return binary.BigEndian.Uint64(id[:]) >> 8 }

// lastIDAt returns the greatest id that a microsecond can have.
func lastIDAt(micros uint64) (id idempotency.RawID) {
	binary.BigEndian.PutUint64(id[:], min(micros, maxIDMicros)<<8)
	binary.BigEndian.PutUint64(id[7:], boltfile.Nowhere)
	return id
}

// Call implements idempotency.Store.
func (s *Store) Call(ctx context.Context, id string) (*idempotency.Call, error) {
	c, err := s.BriefCall(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.Whole(ctx, c)
}

// BriefCall implements idempotency.Store.
func (s *Store) BriefCall(ctx context.Context, id string) (c *idempotency.Call, err error) {
	if err := s.readView(ctx, func(v *view) { c = v.Call(id) }); err != nil {
		return nil, err
	}
	if c == nil {
		return nil, idempotency.ErrNotFound
	}
	return c, nil
}

// Calls implements idempotency.Store. Its token is the id below which the listing goes on.
func (s *Store) Calls(ctx context.Context, f idempotency.Filter) (page idempotency.Page[*idempotency.Call], err error) {
	below := lastIDAt(maxIDMicros)
	place, err := s.pageStart("calls", f.PageSize, f.PageToken, len(below))
	if err != nil {
		return page, err
	}
	copy(below[:], place)
	more := false
	if unsettled(f.Status) {
		page.Items, more, err = s.unsettledCalls(ctx, &f, &below)
	} else {
		terms := fields{
			agent: f.Agent, user: userField(f.User), tool: f.Tool, run: f.Run, key: f.Key,
			status: string(f.Status), code: string(f.Code),
		}.appendTerms(nil, unitSlot)
		start := below
		err = s.readSnapshot(ctx, terms, func(snap *snapshot) {
			below = start
			page.Items, more = snap.calls(&f, snap.seekTerms(terms, slotBits, boltfile.Backwards), &below)
		})
	}
	if more {
		page.Next = s.pageToken("calls", below[:])
	}
	if more && f.Sieve != nil {
		page.Reached = time.UnixMicro(int64(idMicros(below))).UTC()
	}
	if err == nil && !f.Brief {
		err = s.texts().Calls(page.Items)
	}
	return page, err
}

// callWork counts a listed call's bytes against its page, even if memory held them.
func callWork(c *call) int { return (c.Arguments.Size() + c.Result.Size()) >> 10 }

// calls lists from below downwards, and moves below past what it has dealt with.
func (s *snapshot) calls(f *idempotency.Filter, seekers []seeker, below *idempotency.RawID) (calls []*call, more bool) {
	lower := func(micros uint64) {
		if micros < idMicros(*below) {
			*below = lastIDAt(micros)
		}
	}
	if !f.Until.IsZero() {
		lower(uint64(max(f.Until.UnixMicro()+s.skew, 0)))
	}
	earliest, recent := uint64(max(f.Since.UnixMicro()-s.skew, 0)), s.recentIDs()
	var sifter *recordlog.Sifter
	if f.Sieve != nil {
		sifter = &recordlog.Sifter{Tx: &s.Tx, Sieve: f.Sieve}
	}
	for !s.overBudget() {
		micros := s.intersect(seekers, idMicros(*below))
		if micros == boltfile.Nowhere {
			return calls, false
		}
		lower(micros)
		id, ok := s.idBelow(*below, recent, sifter)
		if !ok || idMicros(id) < earliest {
			return calls, false
		}
		if c := s.latest(id.String()).call; c != nil && f.Matches(c) {
			if len(calls) == f.PageSize {
				break
			}
			calls, s.Work = append(calls, c), s.Work+callWork(c)
		}
		*below = id
	}
	return calls, true
}
