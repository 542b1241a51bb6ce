package boltstore

import (
	"bufio"
	"bytes"
	"io"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/redo"
)

// In the redo log, a batch is items as in a backup: its records, at position 0 any extras, and its tallies.

// extras is what a batch writes besides its records. The fields' names are part of the format.
type extras struct {
	Settings  []idempotency.Setting
	Revision  uint64 // of the settings, or 0 if they are unchanged
	Delivered *delivered
}

func (b *batch) appendForRedo(dst []byte) []byte {
	for _, rec := range b.records {
		dst = appendItem(dst, rec.Pos, rec.Raw)
	}
	if b.Revision != 0 || b.Delivered != nil {
		data, _ := boltfile.EncodeValue(&b.extras) // CBOR takes any value of these types
		dst = appendItem(dst, 0, data)
	}
	return dst
}

// replayRedo applies the batches that followed the last checkpoint, if the store was not closed.
func (m *memory) replayRedo(r *reader, path string, purpose boltfile.Purpose) {
	if m.RedoEpoch == 0 {
		return
	}
	batches, err := redo.Read(path, m.RedoEpoch)
	if purpose == boltfile.ToServe || !errors.Is(err, ErrDamaged) {
		r.Fail(err)
	}
	items := bufio.NewReader(bytes.NewReader(bytes.Join(batches, nil)))
	for r.Err == nil {
		if _, err := items.Peek(1); errors.Is(err, io.EOF) {
			return
		}
		r.Fail(m.applyItem(r, items))
	}
}

func (m *memory) applyItem(r *reader, items *bufio.Reader) error {
	pos, data, err := readItem(items)
	switch {
	case err != nil:
		return err
	case pos == 0:
		var e extras
		err := boltfile.DecodeValue(data, &e)
		m.applyExtras(e)
		return err
	case pos == tallyItem:
		t, err := decodeTally(data)
		if err == nil {
			m.applyTally(t)
		}
		return err
	case pos != m.Next:
		return boltfile.Damaged("the redo log has record %d in place of %d", pos, m.Next)
	}
	rec, err := recordlog.Parse(pos, data)
	m.applyStored(r, rec)
	return err
}

// retireRedo takes a checkpoint after which the store is whole in its file, and removes the redo log.
// The next commit makes a new one. The caller has called lockAll.
func (s *Store) retireRedo(edits []boltfile.Edit) error {
	s.redo.Close()
	return s.commitNow(edits)
}
