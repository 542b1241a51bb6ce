package boltstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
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
func (s *Store) Call(ctx context.Context, id string) (c *idempotency.Call, err error) {
	if err := s.readView(ctx, func(v *view) { c = v.Call(id) }); err != nil {
		return nil, err
	}
	if c == nil {
		return nil, idempotency.ErrNotFound
	}
	return c, nil
}

// openCalls returns the open calls that keep accepts, given the store's time. keep runs under the store's mutex.
func (s *Store) openCalls(ctx context.Context, keep func(*call, time.Time) bool) (calls []*call, err error) {
	err = s.readView(ctx, func(v *view) {
		v.seeAll()
		calls = nil
		for _, open := range s.open {
			if keep(open.call, v.now) {
				calls = append(calls, open.call)
			}
		}
	})
	return calls, err
}

// Due implements idempotency.Store.
func (s *Store) Due(ctx context.Context, limit int) ([]*idempotency.Call, error) {
	due, err := s.openCalls(ctx, func(c *call, now time.Time) bool { return !c.Due.IsZero() && !c.Due.After(now) })
	slices.SortFunc(due, func(a, b *call) int { return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.ID, b.ID)) })
	return due[:min(len(due), max(limit, 0))], err
}

// Backlog implements idempotency.Store.
func (s *Store) Backlog(ctx context.Context) (b idempotency.Backlog, err error) {
	calls, err := s.openCalls(ctx, func(c *call, _ time.Time) bool { return !c.Settled() })
	for _, c := range calls {
		b.Add(c)
	}
	return b, err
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
	return page, err
}

func (s *Store) unsettledCalls(
	ctx context.Context, f *idempotency.Filter, below *idempotency.RawID,
) (calls []*call, more bool, err error) {
	bound := below.String()
	calls, err = s.openCalls(ctx, func(c *call, _ time.Time) bool { return c.ID < bound && f.Matches(c) })
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Compare(b.ID, a.ID) })
	work := 0
	for i, c := range calls {
		if i == f.PageSize || work >= pageWork {
			return calls[:i], true, err
		}
		work += callWork(c)
		*below, _ = idempotency.ParseID(c.ID)
	}
	return calls, false, err
}

// callWork counts a listed call's bytes against its page, even if memory held them.
func callWork(c *call) int { return (len(c.Arguments.Text) + len(c.Result.Text)) >> 10 }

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
	for !s.overBudget() {
		micros := s.intersect(seekers, idMicros(*below))
		if micros == boltfile.Nowhere {
			return calls, false
		}
		lower(micros)
		id, ok := s.idBelow(*below, recent)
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
