package boltfile

import (
	"os"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/toolgate/toolgate/errors"
)

const (
	// headroom is room for a checkpoint with all that the redo log holds.
	headroom        = 2 << 20
	preallocateStep = 1 << 20
	// keptForPruning is the end of the headroom. Removing records takes new pages before it frees the old ones.
	keptForPruning = 512 << 10
)

// Zeros is for writing zeros from. It must not be changed.
var Zeros [headroom + preallocateStep]byte

// preallocator keeps written zeros after bbolt's last page. bbolt grows its file sparsely, so its next commit
// could find the disk full, and its sync takes twice as long when it must also allocate blocks.
type preallocator struct {
	file *os.File
	end  int64 // of the zeros
	err  error // why the file lacks its headroom
}

// Preallocate reports whether the disk has given the file its headroom.
func (f *File) Preallocate() bool {
	f.writing.Lock() // it overwrites whatever lies past the pages in use
	defer f.writing.Unlock()
	var used int64
	err := f.DB.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	})
	if err != nil {
		return false
	}
	p := &f.preallocator
	p.end = max(p.end, used)
	if p.end-used < headroom {
		p.err = p.extend(Zeros[p.end-used:])
	}
	if p.end-used >= headroom {
		p.err = nil
	}
	return p.err == nil
}

func (p *preallocator) extend(zeros []byte) error {
	n, err := p.file.WriteAt(zeros, p.end)
	if err := p.file.Sync(); err != nil { // bbolt assumes that the length which it finds is durable
		return err
	}
	p.end += int64(n)
	return err
}

// UpdateLeavingRoom is Update, except that on a full disk it fails before it uses the room that pruning needs.
func (f *File) UpdateLeavingRoom(fn func(*Tx)) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	if p := &f.preallocator; p.err != nil {
		f.DB.MaxSize = int(max(p.end-keptForPruning, 1))
		defer func() { f.DB.MaxSize = 0 }()
	}
	err := f.update(fn)
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		return f.preallocator.err
	}
	return err
}
