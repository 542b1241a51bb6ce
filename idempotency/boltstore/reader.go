package boltstore

import (
	"bytes"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
)

// reader reads the log, and finds calls in it by their ids.
type reader struct {
	recordlog.Reader
	recent map[string]version // the calls in the log's tail
}

// version is a call as the record at pos left it.
type version struct {
	call *idempotency.Call
	pos  uint64
}

// newReader shares memory's tail, so the caller must hold mu while it reads.
func (m *memory) newReader(file *boltfile.File) reader {
	return reader{recordlog.Reader{Tx: file.Read(), Chain: m.Head.Chain, Floor: m.Floor, Tail: m.tail}, m.recent}
}

// latest returns a call as it now is, or the zero version.
func (r *reader) latest(id string) version {
	if v, ok := r.recent[id]; ok {
		return v
	}
	raw, ok := idempotency.ParseID(id)
	if !ok {
		return version{}
	}
	value := r.Get(boltfile.IDs, raw[:])
	if value == nil {
		return version{}
	}
	pos := boltfile.Uint48(value)
	if c := r.CallAt(pos); c != nil && c.ID == id {
		return version{c, pos}
	}
	r.Fail(boltfile.Damaged("record %d is not call %s", pos, id))
	return version{}
}

// idKey is the key of a call whose id is known to be well formed.
func idKey(id string) []byte {
	raw, _ := idempotency.ParseID(id)
	return raw[:]
}

// recentIDs returns, in order, the ids that the file may lack.
func (r *reader) recentIDs() (ids []idempotency.RawID) {
	for text := range r.recent {
		ids = append(ids, idempotency.RawID(idKey(text)))
	}
	slices.SortFunc(ids, compareIDs)
	return ids
}

// maxSifted is how many calls are passed over in a row, before the index may show a longer way to go.
const maxSifted = 512

// idBelow returns the greatest id that is less than bound. With a sifter, it may pass over calls that its sieve stops.
func (r *reader) idBelow(
	bound idempotency.RawID, recent []idempotency.RawID, sifter *recordlog.Sifter,
) (id idempotency.RawID, ok bool) {
	if i, _ := slices.BinarySearchFunc(recent, bound, compareIDs); i > 0 {
		id, ok = recent[i-1], true
	}
	sifted := 0
	for key, latest := range r.Below(boltfile.IDs, bound[:]) {
		if ok && bytes.Compare(key, id[:]) <= 0 {
			break
		}
		if sifter == nil || sifted == maxSifted || r.overBudget() || sifter.Passes(boltfile.Uint48(latest)) {
			return idempotency.RawID(key), true
		}
		sifted++
	}
	return id, ok
}

func compareIDs(a, b idempotency.RawID) int { return bytes.Compare(a[:], b[:]) }
