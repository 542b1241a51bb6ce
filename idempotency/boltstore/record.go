package boltstore

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/ledger"
)

// Records are numbered by position, from 1. Position 0 is no record.
const (
	positionSize = 6
	endOfLog     = 1<<(8*positionSize) - 3
)

func appendUint48(dst []byte, n uint64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(n>>32)), uint32(n))
}

func uint48(b []byte) uint64 {
	return uint64(binary.BigEndian.Uint16(b))<<32 | uint64(binary.BigEndian.Uint32(b[2:]))
}

func positionKey(pos uint64) []byte { return appendUint48(make([]byte, 0, positionSize), pos) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendChecksum ends a value with its checksum. The seed ties the value to its place.
func appendChecksum(value []byte, seed uint64) []byte {
	return binary.BigEndian.AppendUint32(value, crc32.Update(uint32(seed), castagnoli, value))
}

// checked returns a value without its checksum, and whether that was right.
func checked(value []byte, seed uint64) ([]byte, bool) {
	n := len(value) - crc32.Size
	if n < 0 {
		return nil, false
	}
	return value[:n], binary.BigEndian.Uint32(value[n:]) == crc32.Update(uint32(seed), castagnoli, value[:n])
}

// record is one item of the log: at most one version of a call, at most one of a run, and entries.
// A change with several calls takes several records, of which the last has the run and the entries.
type record struct {
	pos    uint64
	micros int64 // never less than an earlier record's
	// prior and runPrior are the positions of the call's and the run's previous versions.
	prior, runPrior uint64
	seq             uint64 // of the first entry

	raw                         []byte // the stored form, into which the next three point
	version, runData, entryData []byte

	call, previous *idempotency.Call
}

// encoder holds the buffers in which records are put together.
type encoder struct{ whole, part []byte }

// encode sets r.raw from r's numbers, call, previous and runData, and from entries that are sealed in a row.
func (e *encoder) encode(r *record, entries []ledger.Entry) {
	if r.seq = 0; len(entries) > 0 {
		r.seq = entries[0].Seq
	}
	b := e.whole[:0]
	for _, n := range [...]uint64{uint64(r.micros), r.distance(r.prior), r.distance(r.runPrior), r.seq} {
		b = protowire.AppendVarint(b, n)
	}
	if e.part = e.part[:0]; r.call != nil {
		e.part = codec.AppendCall(append(e.part, 1), r.call, r.previous) // the 1 tells no change from no call
	}
	b = protowire.AppendBytes(protowire.AppendBytes(b, e.part), r.runData)
	for i, entry := range entries {
		r.strip(&entry, i)
		e.part = codec.AppendEntry(e.part[:0], &entry, r.call)
		b = protowire.AppendBytes(b, e.part)
	}
	e.whole = appendChecksum(b, r.pos)
	r.raw = bytes.Clone(e.whole)
	r.split(r.raw[:len(b)])
	if cap(e.whole) > 64<<10 {
		*e = encoder{}
	}
}

// distance turns an earlier position into a small number, and back.
func (r *record) distance(n uint64) uint64 {
	if n == 0 {
		return 0
	}
	return r.pos - n
}

// strip blanks what the record implies of its entry number i. decodeEntries puts it back.
func (r *record) strip(e *ledger.Entry, i int) {
	e.Chain, e.Seq, e.Time = "", 0, time.Time{}
	if r.call != nil {
		e.Chain = r.call.Node // what the codec expects, and so leaves out
	}
	if i > 0 {
		e.Prev = ledger.Digest{}
	}
}

// parseRecord checks and splits a stored record, and leaves its call to be decoded.
func parseRecord(pos uint64, raw []byte) (*record, error) {
	r := &record{pos: pos, raw: raw}
	if body, ok := checked(raw, pos); !ok || !r.split(body) || r.prior >= pos {
		return nil, damaged("record %d fails its checksum", pos)
	}
	return r, nil
}

func (r *record) split(b []byte) bool {
	var numbers [4]uint64
	var n int
	for i := range numbers {
		if numbers[i], n = protowire.ConsumeVarint(b); n < 0 {
			return false
		}
		b = b[n:]
	}
	r.micros, r.prior, r.runPrior, r.seq = int64(numbers[0]), r.distance(numbers[1]), r.distance(numbers[2]), numbers[3]
	for _, part := range [...]*[]byte{&r.version, &r.runData} {
		if *part, n = protowire.ConsumeBytes(b); n < 0 {
			return false
		}
		b = b[n:]
	}
	r.entryData = b
	return true
}

func (r *record) hasCall() bool { return len(r.version) > 0 }
func (r *record) hasRun() bool  { return len(r.runData) > 0 }

func (r *record) decodeCall(previous *idempotency.Call) (err error) {
	r.previous = previous
	if r.call, err = codec.DecodeCall(r.version[1:], previous); err != nil {
		return damaged("record %d: %v", r.pos, err)
	}
	return nil
}

// decodeEntries fills an empty buffer. The record's call, if it has one, must be decoded.
func (r *record) decodeEntries(entries []ledger.Entry, chain string) ([]ledger.Entry, error) {
	for b := r.entryData; len(b) > 0; {
		data, n := protowire.ConsumeBytes(b)
		e, err := codec.DecodeEntry(data, r.call)
		if n < 0 || err != nil {
			return nil, damaged("record %d has a malformed entry", r.pos)
		}
		e.Chain, e.Seq, e.Time = chain, r.seq+uint64(len(entries)), time.UnixMicro(r.micros).UTC()
		if len(entries) > 0 {
			e.Prev = entries[len(entries)-1].Hash
		}
		entries, b = append(entries, e), b[n:]
	}
	return entries, nil
}
