package recordlog

import (
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/codec"
)

const (
	blockSize  = 128 // records
	blocksKept = 64  // enough for the calls that ran at one time
)

// Sifter puts calls in the file through a sieve, as they are stored.
// It sifts a block of the log at a time: a search asks for neighbours, and they are far quicker to read in order.
type Sifter struct {
	Tx    *boltfile.Tx
	Sieve *idempotency.Sieve

	blocks [blocksKept]*block
}

type block struct {
	first   uint64
	records [blockSize]sifted
}

// sifted is what a record's version of a call came to. It is zero if that passes, or can't be read.
type sifted struct {
	stopped bool
	prior   uint64
}

// Passes reports whether any version of a call passes, given the position of its latest.
// It skips the checksums, and passes whatever it can't read, for the decoder to report.
func (s *Sifter) Passes(pos uint64) bool {
	for pos != 0 {
		version := s.at(pos)
		if !version.stopped {
			return true
		}
		pos = version.prior
	}
	return false
}

func (s *Sifter) at(pos uint64) sifted {
	first, slot := pos-pos%blockSize, pos/blockSize%blocksKept
	if s.blocks[slot] == nil {
		s.blocks[slot] = &block{first: boltfile.Nowhere}
	}
	b := s.blocks[slot]
	if b.first != first {
		*b = block{first: first}
		s.sift(b)
	}
	return b.records[pos-first]
}

func (s *Sifter) sift(b *block) {
	bytes := 0
	for key, raw := range s.Tx.From(boltfile.Log, boltfile.PositionKey(b.first)) {
		record := Record{Pos: boltfile.Uint48(key)}
		if record.Pos-b.first >= blockSize {
			break
		}
		if record.split(raw) && len(record.callData) > 0 && record.Prior < record.Pos {
			b.records[record.Pos-b.first] = sifted{!codec.Passes(record.callData[1:], s.Sieve), record.Prior}
			bytes += len(record.callData)
		}
	}
	s.Tx.Work += 1 + bytes>>10
}
