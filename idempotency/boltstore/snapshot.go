package boltstore

import (
	"context"
	"maps"
	"time"

	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
)

// pageWork bounds a page's time and bytes, and so the life of its read transaction.
const pageWork = 16 << 10

// snapshot is the store at one moment. It is read without the store's mutex.
type snapshot struct {
	reader
	end      uint64 // the first position that it lacks
	skew     int64
	searches map[index.Term]*index.Search
}

// readSnapshot runs fn on a snapshot that can search for terms, and returns once the snapshot is durable.
// fn may run twice.
func (s *Store) readSnapshot(ctx context.Context, terms []index.Term, fn func(*snapshot)) error {
	return s.readDurably(ctx, func() (*batch, error) {
		s.mu.Lock()
		snap := s.snapshot(terms)
		snap.recent = maps.Clone(s.recent)
		awaited := s.batchOf(s.Next - 1)
		ok := !snap.Fail(s.unreadable) && snap.Begin()
		s.mu.Unlock()
		if !ok {
			return nil, snap.Err
		}
		return awaited, snap.Run(func() { fn(snap) })
	})
}

// snapshot is valid while the caller holds mu. To use it longer, first copy its recent and call Begin.
func (s *Store) snapshot(terms []index.Term) *snapshot {
	snap := &snapshot{reader: s.newReader(s.file), end: s.Next, skew: s.Skew}
	snap.searches = map[index.Term]*index.Search{}
	for _, t := range terms {
		snap.searches[t] = s.index.Search(t)
	}
	return snap
}

// yieldToCalls pauses a long job, after a step that began at start, if small calls are being made.
// Large ones don't count, or they would wait for themselves.
func (s *Store) yieldToCalls(ctx context.Context, start time.Time) {
	const lately, factor, longest = 100 * time.Millisecond, 4, 20 * time.Millisecond
	s.mu.Lock()
	busy := start.Sub(s.lastSmallChange) < lately
	s.mu.Unlock()
	if busy {
		select {
		case <-time.After(min(factor*time.Since(start), longest)):
		case <-ctx.Done():
		}
	}
}

func (r *reader) overBudget() bool { return r.Work >= pageWork || r.Err != nil }

// seeker returns the nearest place, from the given one on, that may hold a match.
type seeker func(from uint64) uint64

// seekTerm searches for a term whose places are 1<<bits times as coarse as those that the seeker takes and returns.
func (s *snapshot) seekTerm(t index.Term, bits int, d boltfile.Direction) seeker {
	search, hit := s.searches[t], boltfile.Nowhere
	return func(from uint64) uint64 {
		if from>>bits != hit {
			hit = search.Nearest(&s.Tx, from>>bits, d)
		}
		switch {
		case hit == boltfile.Nowhere:
			return boltfile.Nowhere
		case d == boltfile.Backwards:
			return min(from, (hit+1)<<bits-1)
		}
		return max(from, hit<<bits)
	}
}

func (s *snapshot) seekTerms(terms []index.Term, bits int, d boltfile.Direction) (seekers []seeker) {
	for _, t := range terms {
		seekers = append(seekers, s.seekTerm(t, bits, d))
	}
	return seekers
}

// intersect moves on until all seekers name one place. If the page's work is spent first, it returns how far it came.
func (s *snapshot) intersect(seekers []seeker, from uint64) uint64 {
	for i, agreed := 0, 0; agreed < len(seekers) && from != boltfile.Nowhere && !s.overBudget(); i++ {
		if next := seekers[i%len(seekers)](from); next != from {
			from, agreed = next, 0
		}
		agreed++
	}
	return from
}
