package boltstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/codec"
)

// Tallies are not in the log, which would keep every version for good. Nor are they updated in place, which with many
// users would rewrite a page for each call. Each checkpoint appends those that have changed to their own bucket, under
// its Next, and the index finds the latest version. Pruning removes the oldest, once they count for nothing.

// tallyItem is the position of a tally in the redo log and in a backup.
const tallyItem = boltfile.EndOfLog + 1

// unsavedTally is a tally that has changed since the last checkpoint, with the record that changed it.
type unsavedTally struct {
	tally *idempotency.Tally
	pos   uint64
}

func tallyTerm(key idempotency.IndexKey) index.Term {
	return newTerm(unitTally, binary.BigEndian.Uint64(key[:]))
}

func tallyKey(checkpoint uint64, key idempotency.IndexKey) []byte {
	return append(boltfile.AppendUint48(make([]byte, 0, boltfile.PositionSize+len(key)), checkpoint), key[:]...)
}

func encodeTally(t *idempotency.Tally) []byte {
	usualSize := 40 + 10*len(t.Parts)
	return boltfile.AppendChecksum(codec.AppendTally(make([]byte, 0, usualSize), t), 0)
}

func decodeTally(data []byte) (*idempotency.Tally, error) {
	body, sound := boltfile.Checked(data, 0)
	t, err := codec.DecodeTally(body)
	if !sound || err != nil {
		return nil, boltfile.Damaged("the tally of a budget fails its checksum")
	}
	return t, nil
}

func appendTallyItem(dst []byte, t *idempotency.Tally) []byte {
	return appendItem(dst, tallyItem, encodeTally(t))
}

func (v *view) Tally(key idempotency.IndexKey) (found *idempotency.Tally) {
	if unsaved, ok := v.m.unsavedTallies[key]; ok {
		v.see(unsaved.pos)
		return unsaved.tally
	}
	for checkpoint := range v.m.index.Latest(&v.Tx, tallyTerm(key), v.m.Next+1) {
		pruned := false
		v.Try(func() {
			var err error
			if data := v.Get(boltfile.Tallies, tallyKey(checkpoint, key)); data != nil {
				found, err = decodeTally(data)
			}
			v.Fail(err)
			pruned = found == nil && !v.hasTalliesThrough(checkpoint) // or else two terms collide
		})
		if found != nil || pruned {
			break
		}
	}
	return found
}

// hasTalliesThrough reports whether any tally is left from a checkpoint, or from one before it.
func (v *view) hasTalliesThrough(checkpoint uint64) bool {
	first, _ := v.AtOrAfter(boltfile.Tallies, nil)
	return first != nil && boltfile.Uint48(first) <= checkpoint
}

// applyTally applies a tally that goes with the latest record.
func (m *memory) applyTally(t *idempotency.Tally) {
	before := len(m.unsavedTallies)
	m.unsavedTallies[t.Key] = unsavedTally{t, m.Next - 1}
	m.pendingWork += len(m.unsavedTallies) - before
}

// appendTalliesForRedo appends the last version of each tally in the newest batch.
func (m *memory) appendTalliesForRedo(dst []byte, versions []*idempotency.Tally) []byte {
	for _, t := range versions {
		if m.unsavedTallies[t.Key].tally == t {
			dst = appendTallyItem(dst, t)
		}
	}
	return dst
}

func (m *memory) listUnsavedTallies() []*idempotency.Tally {
	tallies := make([]*idempotency.Tally, 0, len(m.unsavedTallies))
	for _, unsaved := range m.unsavedTallies {
		tallies = append(tallies, unsaved.tally)
	}
	return tallies
}

// postTally indexes a tally under the checkpoint that saves it.
func (m *memory) postTally(checkpoint uint64, key idempotency.IndexKey) {
	m.index.Add(checkpoint, index.Posting{Term: tallyTerm(key), Place: checkpoint})
}

// replayTallies indexes again the tallies whose postings may not have been flushed.
func (m *memory) replayTallies(r *reader) {
	if !r.Has(boltfile.Tallies) {
		return
	}
	for key := range r.From(boltfile.Tallies, boltfile.PositionKey(slices.Min(m.index.Unflushed[:]))) {
		m.postTally(boltfile.Uint48(key), idempotency.IndexKey(key[boltfile.PositionSize:]))
	}
}

func writeTallies(tx *boltfile.Tx, checkpoint uint64, tallies []*idempotency.Tally) {
	slices.SortFunc(tallies, func(a, b *idempotency.Tally) int { return bytes.Compare(a.Key[:], b.Key[:]) })
	for _, t := range tallies {
		tx.Put(boltfile.Tallies, tallyKey(checkpoint, t.Key), encodeTally(t))
	}
}

// pruneTallies removes up to a number of the oldest versions. It stops at one that still counts, so none is left
// without the later ones that replace it.
func (s *Store) pruneTallies(retention idempotency.Retention, most int) (more bool, err error) {
	defer s.lockAll()()
	var edits []boltfile.Edit
	_, err = s.withView(noScope, func(v *view) {
		for key, data := range v.From(boltfile.Tallies, nil) {
			t, err := decodeTally(data)
			if v.Fail(err) || retention.KeepsTally(t, v.now) || len(edits) == most {
				return
			}
			edits = append(edits, boltfile.Deletion(boltfile.Tallies, key))
		}
	})
	if err == nil && len(edits) > 0 {
		err = s.commitNow(edits)
	}
	return err == nil && len(edits) == most, err
}

// talliesAt is the store's tallies at one moment: those that the checkpoints up to next have saved, and the rest.
type talliesAt struct {
	next    uint64
	unsaved []*idempotency.Tally
}

func (m *memory) talliesNow() talliesAt { return talliesAt{m.Next, m.listUnsavedTallies()} }

// EachTally visits the tallies in pages. Of two versions of one, the later one stands.
func (s *Store) EachTally(ctx context.Context, visit func([]*idempotency.Tally) error) error {
	var at talliesAt
	err := s.readView(ctx, func(v *view) {
		v.seeAll()
		at = s.talliesNow()
	})
	if err != nil {
		return err
	}
	return s.eachTallyAt(ctx, at, visit)
}

func (s *Store) eachTallyAt(ctx context.Context, at talliesAt, visit func([]*idempotency.Tally) error) error {
	for from := []byte{}; from != nil; {
		var page []*idempotency.Tally
		tx := s.file.Read()
		err := tx.Run(func() { page, from = readTallies(&tx, from, at.next) })
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return visit(at.unsaved)
}

// readTallies reads a page of those up to a checkpoint, and returns the key of the next page, or nil.
func readTallies(tx *boltfile.Tx, from []byte, through uint64) (page []*idempotency.Tally, next []byte) {
	if !tx.Has(boltfile.Tallies) {
		return nil, nil
	}
	for key, data := range tx.From(boltfile.Tallies, from) {
		t, err := decodeTally(data)
		switch {
		case tx.Fail(err) || boltfile.Uint48(key) > through:
			return page, nil
		case len(page) == stepWork:
			return page, bytes.Clone(key)
		}
		page = append(page, t)
	}
	return page, nil
}

func (s *Store) backUpTallies(ctx context.Context, w io.Writer, at talliesAt) (count uint64, err error) {
	err = s.eachTallyAt(ctx, at, func(page []*idempotency.Tally) error {
		var items []byte
		for _, t := range page {
			items = appendTallyItem(items, t)
		}
		count += uint64(len(page))
		_, err := w.Write(items)
		return err
	})
	return count, err
}
