package boltfile

import (
	"bytes"
	"cmp"
	"iter"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"github.com/toolgate/toolgate/internal/panics"
)

// catchDamage turns what a damaged page causes, a panic in bbolt or a fault in the mapped file, into an error.
func catchDamage(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	if caught := panics.Catch(func() { err = fn() }); caught != nil {
		return Damaged("%s", caught.Cause)
	}
	return err
}

// Tx is a transaction. After its first failure, which stays in Err, it finds nothing and writes nothing.
type Tx struct {
	Err error
	// Work is about the microseconds spent. Long jobs add to it, and stop at a limit.
	Work int

	opened
	file  *File  // of a read transaction
	edges uint64 // see idleRead
}

// Read returns a read transaction, which begins at its first use. Use it only inside its Run.
func (f *File) Read() Tx { return Tx{file: f} }

// Update commits what fn writes, and syncs it.
func (f *File) Update(fn func(*Tx)) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.update(fn)
}

func (f *File) update(fn func(*Tx)) error {
	f.idle.countEdge()
	defer f.idle.countEdge()
	return catchDamage(func() error {
		return f.DB.Update(func(raw *bolt.Tx) error {
			forgetAllocations(f.DB)
			tx := Tx{opened: opened{tx: raw}}
			fn(&tx)
			return tx.Err
		})
	})
}

// Fail notes an error, and reports whether there was one.
func (t *Tx) Fail(err error) bool {
	t.Err = cmp.Or(t.Err, err)
	return err != nil
}

// Try calls fn, and takes a panic in it for damage to the file.
func (t *Tx) Try(fn func()) { t.Fail(catchDamage(func() error { fn(); return nil })) }

// Run tries fn, then ends the read transaction and returns the first failure.
func (t *Tx) Run(fn func()) error {
	t.Try(fn)
	if t.tx != nil && (t.Err != nil || !t.file.idle.keep(&t.opened, t.edges)) {
		t.Fail(t.tx.Rollback())
	}
	t.opened = opened{}
	return t.Err
}

// Begin fixes the moment that the transaction sees, if nothing has yet, and reports whether it is sound.
func (t *Tx) Begin() bool {
	if t.tx != nil || t.Err != nil {
		return t.Err == nil
	}
	t.opened, t.edges = t.file.idle.take()
	if t.tx == nil {
		t.tx, t.Err = t.file.DB.Begin(false)
	}
	return t.Err == nil
}

// Has reports whether the file has a bucket. One in an older format lacks some.
func (t *Tx) Has(b Bucket) bool { return t.Begin() && t.tx.Bucket(bucketNames[b]) != nil }

// cursor returns the bucket's one shared cursor, or nil after a failure.
func (t *Tx) cursor(b Bucket) *bolt.Cursor {
	if !t.Begin() {
		return nil
	}
	if t.cursors[b] == nil {
		t.cursors[b] = t.tx.Bucket(bucketNames[b]).Cursor()
	}
	return t.cursors[b]
}

var errDisorder = Damaged("its keys are out of order")

// AtOrAfter returns the first key that is not less than key.
func (t *Tx) AtOrAfter(b Bucket, key []byte) (k, v []byte) {
	if c := t.cursor(b); c != nil {
		t.Work++
		k, v = c.Seek(key)
	}
	if k != nil && bytes.Compare(k, key) < 0 {
		t.Fail(errDisorder)
		return nil, nil
	}
	return k, v
}

// AtOrBefore returns the last key that is not greater than key.
func (t *Tx) AtOrBefore(b Bucket, key []byte) (k, v []byte) {
	k, v = t.AtOrAfter(b, key)
	if bytes.Equal(k, key) {
		return k, v
	}
	return t.StepBack(b, k, key)
}

// StepBack returns the key before found, which AtOrAfter has just returned for key.
func (t *Tx) StepBack(b Bucket, found, key []byte) (k, v []byte) {
	switch {
	case t.Err != nil:
		return nil, nil
	case found == nil:
		k, v = t.cursors[b].Last()
	default:
		k, v = t.cursors[b].Prev()
	}
	if bytes.Compare(k, key) > 0 {
		t.Fail(errDisorder)
		return nil, nil
	}
	return k, v
}

// Get returns a key's value, or nil.
func (t *Tx) Get(b Bucket, key []byte) []byte {
	if k, v := t.AtOrAfter(b, key); bytes.Equal(k, key) {
		return v
	}
	return nil
}

// Nearest searches a bucket whose keys are positions.
func (t *Tx) Nearest(b Bucket, from uint64, d Direction) uint64 {
	search := t.AtOrAfter
	if d == Backwards {
		search = t.AtOrBefore
	}
	if key, _ := search(b, PositionKey(from)); key != nil && Uint48(key) < EndOfLog {
		return Uint48(key)
	}
	return Nowhere
}

// From yields the bucket's keys from key on. The loop's body may read, but not write, the bucket.
func (t *Tx) From(b Bucket, key []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		if t.cursor(b) == nil {
			return
		}
		c := t.cursors[b].Bucket().Cursor()
		for k, v := c.Seek(key); k != nil && t.Err == nil && yield(k, v); {
			k, v = c.Next()
		}
	}
}

// Below yields the bucket's keys that are less than key, greatest first. The loop's body may read only other buckets.
func (t *Tx) Below(b Bucket, key []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		k, _ := t.AtOrAfter(b, key)
		for k, v := t.StepBack(b, k, key); k != nil && yield(k, v); {
			k, v = t.StepBack(b, k, k)
		}
	}
}

// Sequence returns the number that bbolt keeps with a bucket.
func (t *Tx) Sequence(b Bucket) uint64 {
	if c := t.cursor(b); c != nil {
		return c.Bucket().Sequence()
	}
	return 0
}

// SetSequence sets what Sequence returns.
func (t *Tx) SetSequence(b Bucket, n uint64) {
	if c := t.cursor(b); c != nil {
		t.Fail(c.Bucket().SetSequence(n))
	}
}

// Put writes a value, which must not change before the commit. A nil value deletes the key.
func (t *Tx) Put(b Bucket, key, value []byte) {
	c := t.cursor(b)
	switch {
	case c == nil:
	case value == nil:
		t.Fail(c.Bucket().Delete(key))
	default:
		c.Bucket().FillPercent = 1
		t.Fail(c.Bucket().Put(key, value))
	}
}

// PutValue writes a value in the form of EncodeValue.
func (t *Tx) PutValue(b Bucket, key []byte, value any) {
	data, err := EncodeValue(value)
	t.Fail(err)
	t.Put(b, key, data)
}

// Edit is a Put that is planned in one transaction and made in another.
type Edit struct {
	Bucket     Bucket
	Key, Value []byte
}

// Deletion returns the Edit that deletes a key. The key may be from a transaction that ends first.
func Deletion(b Bucket, key []byte) Edit { return Edit{Bucket: b, Key: bytes.Clone(key)} }

// Apply makes the edits in order.
func (t *Tx) Apply(edits []Edit) {
	for _, e := range edits {
		t.Put(e.Bucket, e.Key, e.Value)
	}
}
