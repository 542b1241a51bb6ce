package boltstore

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
)

// CheckBackup reads a backup to its end, and returns the head of its ledger if every record is there and sound.
func CheckBackup(backup io.Reader) (ledger.Head, error) {
	f := frames{bufio.NewReaderSize(backup, 256<<10)}
	header, err := f.header()
	for count, next := uint64(0), uint64(1); err == nil; count++ {
		var pos uint64
		var data []byte
		if pos, data, err = f.next(); err != nil {
			break
		}
		if stated, _ := binary.Uvarint(data); pos == endOfLog && stated == count {
			return header.Head, f.end()
		}
		if _, ok := checked(data, pos); !ok || pos < next {
			err = damaged("record %d of the backup is out of order or fails its checksum", pos)
		}
		next = pos + 1
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged("the backup is cut short")
	}
	return ledger.Head{}, err
}

func (f frames) end() error {
	switch _, err := f.ReadByte(); {
	case err == nil:
		return damaged("the backup goes on after its end")
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
