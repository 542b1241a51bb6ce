// Package boltfile is the store's bbolt file: its buckets, the checks before it is used, and transactions
// that turn damage into errors.
package boltfile

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/toolgate/toolgate/errors"
)

// Format is the version of the file and of a backup.
const Format = 2

const (
	pageSize = 4096
	// mapHeadroom is address space, not memory. Growing past it makes bbolt remap, which stalls every call.
	mapHeadroom = 64 << 30
	lockWait    = time.Second
)

// Why a file is refused.
var (
	ErrLocked  = errors.New("the store is in use by another process")
	ErrDamaged = errors.New("the store is damaged")
	ErrNewer   = errors.New("it was written by a newer release of toolgate")
	ErrOlder   = errors.New("it is in an older format")
)

// Damaged returns ErrDamaged with its cause.
func Damaged(cause string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(cause, args...))
}

// Bucket is one of the file's buckets.
type Bucket int

// The buckets, and what they map.
const (
	Meta      Bucket = iota // a name → the format, or one of the store's own values
	Log                     // position → record; its sequence is the last position written
	IDs                     // call → the position of its latest version
	OpenCalls               // open call → its summary
	Runs                    // position of a run's latest version → nothing
	Postings                // level and last posting → block
	Settings                // digest of kind and name → setting; its sequence is their revision
	Spare                   // number → zeros
	Kept                    // end of a window and call → nothing, for calls that only their window keeps
	Texts                   // call, digest and number → a part of a text that is stored apart
	NewTexts                // call → nothing, from when a text of it is stored until the call is known to have been written
	Tallies                 // a checkpoint's next position and a key → a version of that tally
	BucketCount
)

var (
	bucketNames = [BucketCount][]byte{
		[]byte("meta"), []byte("log"), []byte("ids"), []byte("open"), []byte("runs"),
		[]byte("postings"), []byte("settings"), []byte("spare"), []byte("kept"), []byte("texts"), []byte("new texts"),
		[]byte("tallies"),
	}
	formatKey = []byte("format")
)

// File is an open file. Any number of goroutines may read it, and those that write take turns.
type File struct {
	DB   *bolt.DB
	idle idleRead

	writing      sync.Mutex // guards the rest
	spares       spares
	preallocator preallocator
}

// Close waits for the reads that are under way.
func (f *File) Close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.idle.countEdge() // as for a write that never ends
	return f.DB.Close()
}

// Create makes a file with empty buckets, and whatever fill writes to them.
func Create(path string, fill func(*Tx)) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: pageSize})
	if err != nil {
		return err
	}
	err = db.Update(func(raw *bolt.Tx) error {
		tx := Tx{opened: opened{tx: raw}}
		for _, name := range bucketNames {
			_, err := raw.CreateBucket(name)
			tx.Fail(err)
		}
		tx.Put(Meta, formatKey, strconv.AppendInt(nil, Format, 10))
		fill(&tx)
		return tx.Err
	})
	return errors.Join(err, db.Close())
}

// SyncFolder makes the name of a file durable.
func SyncFolder(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Purpose says how much of a file must be sound.
type Purpose int

// The purposes.
const (
	ToServe   Purpose = iota
	ToCopyLog         // the indexes, one meta page and the redo log may be damaged, and the format may be older
)

// Open locks and opens a file. It writes nothing to one that it refuses.
func Open(path string, purpose Purpose) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() == 0: // bbolt would start afresh
		return nil, Damaged("the file is empty")
	}
	// bbolt follows pointers in a file that it opens for writing, so check it read-only first.
	db, file, err := openBolt(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	err = catchDamage(func() error { return db.View(func(tx *bolt.Tx) error { return check(file, tx, purpose) }) })
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	db, file, err = openBolt(path, bolt.Options{InitialMmapSize: int(info.Size()) + mapHeadroom})
	if errors.Is(err, syscall.ENOMEM) { // the address space is limited
		db, file, err = openBolt(path, bolt.Options{})
	}
	if err != nil {
		return nil, err
	}
	return &File{DB: db, preallocator: preallocator{file: file}}, nil
}

func openBolt(path string, options bolt.Options) (db *bolt.DB, file *os.File, err error) {
	options.Timeout = lockWait
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
		return file, err
	}
	err = catchDamage(func() (err error) {
		db, err = bolt.Open(path, 0o600, &options)
		return err
	})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, ErrDamaged): // bbolt panicked, and its map of the file would keep the lock
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	case errors.Is(err, bolterrors.ErrTimeout):
		err = ErrLocked
	case err != nil && !fromSystem:
		err = Damaged("%v", err)
	case err == nil && !isAt(file, path): // it was compacted or restored while we waited for the lock
		err = errors.Join(ErrLocked, db.Close())
	case err == nil:
		db.AllocSize = 0 // Preallocate grows the file
	}
	return db, file, err
}

func isAt(file *os.File, path string) bool {
	opened, err1 := file.Stat()
	named, err2 := os.Stat(path)
	return err1 == nil && err2 == nil && os.SameFile(opened, named)
}

func check(file *os.File, tx *bolt.Tx, purpose Purpose) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return Damaged("the file is cut short, at %d of %d bytes", info.Size(), tx.Size())
	}
	meta := tx.Bucket(bucketNames[Meta])
	if meta == nil {
		return Damaged("it is a bbolt file, but not toolgate's")
	}
	version, err := ParseFormat(string(meta.Get(formatKey)))
	if err != nil || purpose == ToCopyLog {
		return err
	}
	if err := checkMetaPages(file); err != nil || version == Format {
		return err
	}
	return ErrOlder
}

// ParseFormat reads a format's version, and refuses one that is newer than Format.
func ParseFormat(text string) (int, error) {
	version, err := strconv.Atoi(text)
	switch {
	case err != nil || version < 1:
		return 0, Damaged("it has no format version")
	case version > Format:
		return 0, fmt.Errorf("%w (format %d; this release reads up to %d)", ErrNewer, version, Format)
	}
	return version, nil
}

// checkMetaPages refuses what bbolt accepts in silence: with one of its two meta pages damaged, it
// uses the other, which may be one commit old and so lack a claim.
func checkMetaPages(file *os.File) error {
	const header, summed = 16, 56
	for page := range int64(2) {
		var meta [summed + 8]byte
		if _, err := file.ReadAt(meta[:], page*pageSize+header); err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[:summed])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[summed:]) {
			return Damaged("meta page %d fails its checksum, so the last commit may be lost; "+
				"`toolgate compact` keeps the rest", page)
		}
	}
	return nil
}
