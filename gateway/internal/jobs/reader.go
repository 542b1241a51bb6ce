package jobs

import (
	"fmt"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Pruning waits for a reader of the ledger until it has stood still for readerStall, or read for longestReading.
const (
	readerStall    = 10 * time.Second
	longestReading = time.Hour
)

var errOvertaken = fmt.Errorf("%w: the ledger was read so slowly that the retention may have overtaken the reading",
	errors.ErrConflict)

// Reader is a reading of the whole ledger, in which pruning would leave a gap.
type Reader struct {
	pruner *Pruner
	began  time.Time

	mu        sync.Mutex
	moved     time.Time
	fetched   time.Time // the time of the last entry that it has been given by the store
	overtaken bool
}

// NewReader has pruning wait, until the reader is closed or is too slow.
func (p *Pruner) NewReader() *Reader {
	r := &Reader{pruner: p, began: time.Now(), moved: time.Now()}
	p.stepping.Lock()
	defer p.stepping.Unlock()
	if p.readers == nil {
		p.readers = map[*Reader]bool{}
	}
	p.readers[r] = true
	return r
}

// Fetched notes that a page has been read, which ends at a time. It fails if that page may have a gap before it.
func (r *Reader) Fetched(through time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moved, r.fetched = time.Now(), latest(r.fetched, through)
	if r.overtaken {
		return errOvertaken
	}
	return nil
}

// Moved notes that an entry has been passed on.
func (r *Reader) Moved() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moved = time.Now()
}

// Close ends the reading.
func (r *Reader) Close() {
	r.pruner.stepping.Lock()
	defer r.pruner.stepping.Unlock()
	delete(r.pruner.readers, r)
}

// overrideReaders reports whether pruning may go on, and if so tells the readers that it will overtake.
func (p *Pruner) overrideReaders(before time.Time) bool {
	for r := range p.readers {
		if r.isWaitedFor() {
			return false
		}
	}
	for r := range p.readers {
		r.mu.Lock()
		r.overtaken = r.overtaken || before.After(r.fetched)
		r.mu.Unlock()
	}
	return true
}

func (r *Reader) isWaitedFor() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.moved) < readerStall && time.Since(r.began) < longestReading
}
