// Package redo is a small file that makes a batch durable with one write and one sync, where bbolt needs two syncs.
//
// It holds the batches since the last checkpoint, each in one frame. A checkpoint moves them to the bbolt file and
// stores a new epoch there, after which frames start again at the front. Only frames of the stored epoch count.
//
// A frame is its epoch, its length, its bytes and a checksum. It starts at a new block, so that a power cut in one
// write can't harm an earlier frame. A frame is written only once the one before it is synced, so only the last
// can be torn, and nobody was told that it was durable. The first block is an empty frame that is never overwritten.
// Its epoch is random, and the file's later ones count up from it, which tells this file from any other.
package redo

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
)

// Suffix follows the store's path in the name of its redo log.
const Suffix = "-redo"

const (
	fileSize   = 1 << 20
	blockSize  = 4096
	headerSize = 8 + 4
	maxEpochs  = 1 << 40 // of one file
)

// frameSize is the room that a frame of n bytes takes.
func frameSize(n int) int {
	return (headerSize + n + crc32.Size + blockSize - 1) / blockSize * blockSize
}

// Log writes a redo log. It starts closed, and takes no frames until Open, NextEpoch and Begin have been called.
type Log struct {
	Path string

	file   *os.File
	epoch  uint64
	free   int // bytes at the file's end that this epoch may still use
	buffer []byte
}

// Open makes a new file, unless one is open. The store must not need a file that is there.
// The file is written in full, so that no later write needs room on the disk, or changes its length.
func (l *Log) Open() error {
	if l.file != nil {
		return nil
	}
	file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	l.file, l.epoch = file, 1+rand.Uint64N(1<<63)
	l.free = fileSize
	_, err = file.Write(boltfile.Zeros[:fileSize])
	err = cmp.Or(err, l.Append(nil), file.Sync(), boltfile.SyncFolder(l.Path))
	l.free = 0
	if err != nil {
		l.Close()
	}
	return err
}

// Close leaves the file as it is.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close() // all that matters was synced
	}
	l.file, l.free = nil, 0
}

// NextEpoch ends the epoch, and returns the one for a checkpoint to store. It is 0 if the log is closed.
func (l *Log) NextEpoch() uint64 {
	if l.file == nil {
		return 0
	}
	l.epoch, l.free = l.epoch+1, 0
	return l.epoch
}

// Begin lets frames overwrite those of the last epoch. The checkpoint must be durable by then.
func (l *Log) Begin() { l.free = fileSize - blockSize }

// Fits reports whether Append can take n bytes.
func (l *Log) Fits(n int) bool { return frameSize(n) <= l.free }

// Append makes data durable. After an error, the log takes nothing more in this epoch.
func (l *Log) Append(data []byte) error {
	offset, size := fileSize-l.free, frameSize(len(data))
	frame := binary.BigEndian.AppendUint64(l.buffer[:0], l.epoch)
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(data)))
	frame = boltfile.AppendChecksum(append(frame, data...), uint64(offset))
	// Whole blocks, or the system might read one from the disk in order to change a part of it.
	l.buffer = append(frame, boltfile.Zeros[:size-len(frame)]...)
	l.free = 0
	if _, err := l.file.WriteAt(l.buffer, int64(offset)); err != nil {
		return err
	}
	if err := syncData(l.file); err != nil {
		return err
	}
	l.free = fileSize - offset - size
	return nil
}

// Read returns the data of an epoch's frames. If some are lost, it returns those before them and ErrDamaged.
func Read(path string, epoch uint64) (frames [][]byte, err error) {
	file, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, lost(path, "is missing")
	case err != nil:
		return nil, err
	}
	if _, first := frameAt(file, 0); first == 0 || epoch-first > maxEpochs {
		return nil, lost(path, "is damaged, or belongs to another file")
	}
	end := blockSize // of the last frame
	for offset := end; offset < len(file); offset += blockSize {
		data, found := frameAt(file, offset)
		switch {
		case found > epoch && found-epoch < 1<<24: // any further, and it is a caller's text inside an old frame
			return frames, lost(path, "is newer than the store's file")
		case found == epoch && offset != end:
			return frames, lost(path, "has a gap")
		case found == epoch:
			frames, end = append(frames, data), offset+frameSize(len(data))
		}
	}
	if len(file) != fileSize {
		return frames, lost(path, "has the wrong length")
	}
	return frames, nil
}

func lost(path, how string) error {
	return boltfile.Damaged("its redo log %s %s, so the latest changes may be lost; "+
		"put the right file there, or run `toolgate compact` to go on without them", path, how)
}

// frameAt returns epoch 0 if no sound frame starts at the offset.
func frameAt(file []byte, offset int) (data []byte, epoch uint64) {
	frame := file[offset:]
	if len(frame) < headerSize {
		return nil, 0
	}
	size := headerSize + int64(binary.BigEndian.Uint32(frame[8:])) + crc32.Size
	if size > int64(len(frame)) {
		return nil, 0
	}
	frame, ok := boltfile.Checked(frame[:size], uint64(offset))
	if !ok {
		return nil, 0
	}
	return frame[headerSize:], binary.BigEndian.Uint64(frame)
}
