package boltstore

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/opencalls"
)

// This file answers queries from the index of open calls.

// readStep is how many open calls a query reads while it keeps decisions waiting.
const readStep = 16

// eachCall visits calls as they are by now, until visit returns false. One that has been removed is nil.
func (s *Store) eachCall(ctx context.Context, ids []idempotency.RawID, visit func(*call) bool) error {
	for step := range slices.Chunk(ids, readStep) {
		var calls [readStep]*call
		err := s.readView(ctx, func(v *view) {
			for i, id := range step {
				calls[i] = v.Call(id.String())
			}
		})
		if err != nil {
			return err
		}
		for _, c := range calls[:len(step)] {
			if !visit(c) {
				return nil
			}
		}
	}
	return nil
}

// Due implements idempotency.Store.
func (s *Store) Due(ctx context.Context, queue idempotency.Queue, limit int) (due []*idempotency.Call, err error) {
	var ids []idempotency.RawID
	var now int64
	err = s.readView(ctx, func(v *view) {
		now = v.now.UnixMicro()
		ids = s.open.Due(queue, now, limit)
	})
	if err != nil {
		return nil, err
	}
	err = s.eachCall(ctx, ids, func(c *call) bool {
		if c != nil && c.DueQueue() == queue && !c.Due.IsZero() && c.Due.UnixMicro() <= now {
			due = append(due, c)
		}
		return true
	})
	return due, err
}

// Backlog implements idempotency.Store.
func (s *Store) Backlog(ctx context.Context) (b idempotency.Backlog, err error) {
	err = s.readView(ctx, func(v *view) {
		v.seeAll()
		b.Pending = s.open.Count(opencalls.Pending)
		b.Awaiting, b.OldestAwaiting = v.countAndOldest(opencalls.Awaiting)
		b.Unknown, b.OldestUnknown = v.countAndOldest(opencalls.Unknown)
	})
	return b, err
}

func (v *view) countAndOldest(g opencalls.Group) (count int, created time.Time) {
	count = v.m.open.Count(g)
	if count == 0 {
		return 0, created
	}
	if oldest := v.openCall(v.m.open.Oldest(g)); oldest != nil {
		created = oldest.Created
	}
	return count, created
}

// Crowded implements idempotency.Store.
func (s *Store) Crowded(ctx context.Context, calls int) (agents []string, err error) {
	err = s.readView(ctx, func(*view) { agents = s.open.Crowded(calls) })
	return agents, err
}

// unsettledCalls lists from below downwards, and moves below past what it has dealt with.
func (s *Store) unsettledCalls(
	ctx context.Context, f *idempotency.Filter, below *idempotency.RawID,
) (calls []*call, more bool, err error) {
	var ids []idempotency.RawID
	limit := min(f.PageSize, pageWork) + 1 // one more shows that the listing goes on
	err = s.readView(ctx, func(v *view) {
		v.seeAll()
		if f.Status == errors.Unknown {
			ids = s.open.Below(opencalls.Unknown, *below, f, limit)
			return
		}
		ids = append(s.open.Below(opencalls.Pending, *below, f, limit), s.open.Below(opencalls.Awaiting, *below, f, limit)...)
	})
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(ids, func(a, b idempotency.RawID) int { return compareIDs(b, a) })
	visited, work := 0, 0
	err = s.eachCall(ctx, ids[:min(len(ids), limit-1)], func(c *call) bool {
		*below = ids[visited]
		visited++
		if c != nil && f.Matches(c) {
			calls, work = append(calls, c), work+callWork(c)
		}
		return work < pageWork
	})
	return calls, visited < len(ids), err
}
