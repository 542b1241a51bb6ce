package boltstore

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
)

// A backup is a title line and then items, each a position, a length and that many bytes: the
// backupHeader at position 0, every record of the log, every tally at tallyItem, every part of a text at position 0
// again, and the number of all these at EndOfLog. The parts come last, so that a text which is erased meanwhile is
// never left behind.
const backupTitle = "toolgate backup, format "

// backupStep is about how many bytes of the log are copied in one transaction.
const backupStep = 256 << 10

// backupHeader is what the log does not say. The fields' names are part of the format.
type backupHeader struct {
	Next, Floor uint64
	Clock       int64
	Head        ledger.Head
	Settings    []idempotency.Setting
	Revision    uint64
	Delivered   *delivered
	Sealed      []idempotency.Sealed
}

// IsBackup reports whether a file starts as a backup does.
func IsBackup(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe would wait for its writer
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(backupTitle))))
	return string(start) == backupTitle
}

func appendItem(dst []byte, pos uint64, data []byte) []byte {
	return protowire.AppendBytes(binary.AppendUvarint(dst, pos), data)
}

// Backup writes the store as it is now, in the form that Restore reads. It copies the log in short
// transactions and holds none while it writes, so a slow w delays nothing but pruning.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	s.countBackups(+1)
	defer s.countBackups(-1)
	var header backupHeader
	var tail []*recordlog.Record // the records that the file may lack
	var tallies talliesAt
	err := s.readView(ctx, func(v *view) {
		v.seeAll()
		header = backupHeader{s.Next, s.Floor, s.Clock, s.Head, slices.Clone(s.settings), s.revision, s.delivered, nil}
		tail, tallies = s.tail, s.talliesNow()
	})
	if err != nil {
		return err
	}
	header.Sealed, err = s.sealed.all()
	if err != nil {
		return err
	}
	data, err := boltfile.EncodeValue(&header)
	if err != nil {
		return err
	}
	items := appendItem(fmt.Appendf(nil, "%s%d\n", backupTitle, boltfile.Format), 0, data)
	count := uint64(0)
	end := header.Next
	if len(tail) > 0 {
		end = tail[0].Pos
	}
	for next := uint64(1); next < end; items = items[:0] {
		r, start := recordlog.Reader{Tx: s.file.Read(), Floor: header.Floor}, time.Now()
		err := r.Run(func() {
			for rec := range r.InFile(next) {
				if rec.Pos >= end || len(items) >= backupStep {
					next = rec.Pos
					return
				}
				items = appendItem(items, rec.Pos, rec.Raw)
				count++
			}
			next = end
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if _, err := w.Write(items); err != nil {
			return err
		}
		s.yieldToCalls(ctx, start)
	}
	for _, rec := range tail {
		items = appendItem(items, rec.Pos, rec.Raw)
	}
	if _, err := w.Write(items); err != nil {
		return err
	}
	tallyCount, err := s.backUpTallies(ctx, w, tallies)
	if err != nil {
		return err
	}
	parts, err := s.backUpTexts(ctx, w)
	if err != nil {
		return err
	}
	_, err = w.Write(appendItem(nil, boltfile.EndOfLog, binary.AppendUvarint(nil, count+uint64(len(tail))+tallyCount+parts)))
	return err
}

// backUpTexts writes each part as its key and then its value.
// It leaves out the calls that are made after it began, which could keep it from ending.
func (s *Store) backUpTexts(ctx context.Context, w io.Writer) (parts uint64, err error) {
	s.mu.Lock()
	last := lastIDAt(uint64(s.Clock + s.Skew))
	s.mu.Unlock()
	for next := []byte{}; next != nil && err == nil; {
		var items []byte
		tx, start, from := s.file.Read(), time.Now(), next
		next = nil
		err = tx.Run(func() {
			if !tx.Has(boltfile.Texts) {
				return
			}
			for key, value := range tx.From(boltfile.Texts, from) {
				if compareIDs(idempotency.RawID(key), last) > 0 {
					return
				}
				if len(items) >= backupStep {
					next = bytes.Clone(key)
					return
				}
				items = appendItem(items, 0, slices.Concat(key, value))
				parts++
			}
		})
		if err = cmp.Or(ctx.Err(), err); err == nil {
			_, err = w.Write(items)
		}
		s.yieldToCalls(ctx, start)
	}
	return parts, err
}

func (s *Store) countBackups(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backups += n
}

// CheckBackup reads a backup to its end, and returns the head of its ledger if every record is there and sound.
func CheckBackup(source io.Reader) (ledger.Head, error) {
	backup, err := readBackup(source)
	for err == nil && !backup.ended {
		_, err = backup.next()
	}
	if err != nil {
		return ledger.Head{}, err
	}
	_, err = backup.source.ReadByte()
	if errors.Is(err, io.EOF) {
		return backup.Head, nil
	}
	return ledger.Head{}, cmp.Or(err, boltfile.Damaged("the backup goes on after its end"))
}

type backupReader struct {
	backupHeader
	source      *bufio.Reader
	count, last uint64 // of the records so far
	ended       bool
}

// readBackup reads a backup up to its first record.
func readBackup(source io.Reader) (*backupReader, error) {
	b := &backupReader{source: bufio.NewReaderSize(source, backupStep)}
	line, err := b.source.ReadSlice('\n')
	if errors.Is(err, ErrDamaged) { // from the store that is being compacted
		return nil, err
	}
	version, ok := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), backupTitle)
	if !ok {
		return nil, errors.New("it is not a toolgate backup")
	}
	if _, err := boltfile.ParseFormat(version); err != nil {
		return nil, err
	}
	_, data, err := readItem(b.source)
	if err == nil {
		err = boltfile.DecodeValue(data, &b.backupHeader)
	}
	b.Delivered = cmp.Or(b.Delivered, deliveredInFormat1(b.Clock))
	return b, err
}

// backupItem has one of its fields set, or none once the backup has ended.
type backupItem struct {
	record *recordlog.Record
	tally  *idempotency.Tally
	part   []boltfile.Edit // that store a part of a text
}

func (b *backupReader) next() (item backupItem, err error) {
	pos, data, err := readItem(b.source)
	statedCount, _ := binary.Uvarint(data)
	switch {
	case err != nil:
	case pos == boltfile.EndOfLog && statedCount == b.count:
		b.ended = true
	case pos == 0:
		item.part, err = parsePart(data)
	case pos == tallyItem:
		item.tally, err = decodeTally(data)
	case pos <= b.last || pos >= boltfile.EndOfLog:
		err = boltfile.Damaged("the backup lacks records, or has them out of order")
	default:
		b.last = pos
		item.record, err = recordlog.Parse(pos, data)
	}
	b.count++
	return item, err
}

func parsePart(data []byte) ([]boltfile.Edit, error) {
	keySize := min(len(partKey(idempotency.TextID{}, 0)), len(data))
	key, value := data[:keySize], data[keySize:]
	if _, ok := checkedPart(key, value); !ok {
		return nil, boltfile.Damaged("a payload in the backup fails its checksum")
	}
	return partEdits(key, value), nil
}

func readItem(source *bufio.Reader) (pos uint64, data []byte, err error) {
	pos, err = binary.ReadUvarint(source)
	var size uint64
	if err == nil {
		size, err = binary.ReadUvarint(source)
	}
	for err == nil && uint64(len(data)) < size { // a damaged size must not be allocated at once
		n := int(min(size-uint64(len(data)), 1<<20))
		data = append(data, make([]byte, n)...)
		_, err = io.ReadFull(source, data[len(data)-n:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = boltfile.Damaged("the backup is cut short")
	}
	return pos, data, err
}
