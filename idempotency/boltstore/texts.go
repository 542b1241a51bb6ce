package boltstore

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
)

// A large text is stored in parts, by transactions of its own, before the change that names it is decided for good.
// Meanwhile other changes go to the redo log, and a checkpoint waits for one of those transactions at most.

const (
	partSize = 32<<10 - 256
	// partsAtOnce fit in the file's headroom together with all that the redo log holds.
	partsAtOnce = 16
)

func textKey(id idempotency.TextID) []byte { return slices.Concat(id.Call[:], id.Digest[:]) }

func partKey(id idempotency.TextID, part int) []byte {
	return boltfile.AppendUint48(textKey(id), uint64(part))
}

func partsOf(size int) int { return (size + partSize - 1) / partSize }

func checkedPart(key, value []byte) ([]byte, bool) { return boltfile.Checked(value, xxhash.Sum64(key)) }

// withPrefix yields the parts whose keys start with a call's id, or with a textKey.
func withPrefix(tx *boltfile.Tx, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for key, value := range tx.From(boltfile.Texts, prefix) {
			if !bytes.HasPrefix(key, prefix) || !yield(key, value) {
				return
			}
		}
	}
}

func appendTextRemoval(edits []boltfile.Edit, tx *boltfile.Tx, prefix []byte) []boltfile.Edit {
	for key := range withPrefix(tx, prefix) {
		edits = append(edits, boltfile.Deletion(boltfile.Texts, key))
	}
	return edits
}

// Whole implements idempotency.Store.
func (s *Store) Whole(_ context.Context, c *idempotency.Call) (*idempotency.Call, error) {
	return s.texts().Call(c)
}

func (s *Store) texts() idempotency.TextReader { return s.readText }

func (s *Store) readText(id idempotency.TextID, size int) (string, error) {
	var text strings.Builder
	text.Grow(size)
	tx := s.file.Read()
	err := tx.Run(func() {
		for key, value := range withPrefix(&tx, textKey(id)) {
			part, ok := checkedPart(key, value)
			if !ok {
				tx.Fail(boltfile.Damaged("a payload of call %s fails its checksum", id.Call))
			}
			text.Write(part)
		}
	})
	return text.String(), err
}

// markStoring keeps the texts from being taken for abandoned, until done is called.
func (s *Store) markStoring(texts []idempotency.LargeText) (done func()) {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, text := range texts {
			s.storing[text.TextID] += n
			if s.storing[text.TextID] == 0 {
				delete(s.storing, text.TextID)
			}
		}
	}
	count(+1)
	return func() { count(-1) }
}

// storeText does nothing if the text is there. One that does not fit fails alone, and gives its room back.
func (s *Store) storeText(ctx context.Context, text idempotency.LargeText) error {
	isThere, err := s.hasText(text)
	if err != nil || isThere {
		return err
	}
	_, free, err := s.file.Space()
	if err == nil && free < int64(len(text.Text)) {
		err = errDiskFull
	}
	parts := partsOf(len(text.Text))
	for first := 0; first < parts && err == nil; first += partsAtOnce {
		err = s.storeParts(ctx, text, first, min(first+partsAtOnce, parts))
	}
	if err != nil {
		s.dropParts(text)
		return fmt.Errorf("%w of %d bytes: %w", idempotency.ErrNoRoom, len(text.Text), err)
	}
	return nil
}

// hasText looks for the last part, which is stored after all the others.
func (s *Store) hasText(text idempotency.LargeText) (isThere bool, err error) {
	tx := s.file.Read()
	err = tx.Run(func() { isThere = tx.Get(boltfile.Texts, partKey(text.TextID, partsOf(len(text.Text))-1)) != nil })
	return isThere, err
}

// dropParts removes what was stored of a text, unless another change has use for it.
// If it fails, the parts go with their call, or when that is found not to exist.
func (s *Store) dropParts(text idempotency.LargeText) {
	defer s.lockAll()()
	isThere, err := s.hasText(text)
	if err == nil && !isThere && s.storing[text.TextID] == 1 {
		_ = s.file.Update(func(tx *boltfile.Tx) { tx.Apply(appendTextRemoval(nil, tx, textKey(text.TextID))) })
	}
}

var errDiskFull = errors.New("its disk is full")

// storeParts takes turns with other texts, and rests afterwards if small calls are being made.
func (s *Store) storeParts(ctx context.Context, text idempotency.LargeText, from, to int) error {
	s.textTurn <- struct{}{}
	defer func() { <-s.textTurn }()
	defer s.yieldToCalls(ctx, time.Now())
	if !s.file.Preallocate() && !s.file.HasRoom(probePages) {
		return errDiskFull
	}
	return s.file.UpdateLeavingRoom(func(tx *boltfile.Tx) {
		for part := from; part < to; part++ {
			key, data := partKey(text.TextID, part), text.Text[part*partSize:min((part+1)*partSize, len(text.Text))]
			value := append(make([]byte, 0, len(data)+crc32.Size), data...)
			tx.Apply(partEdits(key, boltfile.AppendChecksum(value, xxhash.Sum64(key))))
		}
		s.file.BalanceFreePages(tx)
	})
}

// partEdits stores a part, and notes that its call may never be written.
func partEdits(key, value []byte) []boltfile.Edit {
	return []boltfile.Edit{
		{Bucket: boltfile.Texts, Key: key, Value: value},
		{Bucket: boltfile.NewTexts, Key: key[:len(idempotency.RawID{})], Value: []byte{}},
	}
}

// dropAbandonedTexts removes some of the texts whose calls were never written, as after a crash.
func (s *Store) dropAbandonedTexts() (more bool, err error) {
	defer s.lockAll()()
	inUse := map[idempotency.RawID]bool{}
	for text := range s.storing {
		inUse[text.Call] = true
	}
	var edits []boltfile.Edit
	_, err = s.withView(noScope, func(v *view) {
		for key := range v.From(boltfile.NewTexts, nil) {
			id := idempotency.RawID(key)
			more = len(edits) >= stepWork/4
			if more {
				return
			}
			if inUse[id] {
				continue
			}
			edits = append(edits, boltfile.Deletion(boltfile.NewTexts, key))
			if v.current(id.String()).call == nil {
				edits = appendTextRemoval(edits, &v.Tx, key)
			}
		}
	})
	if err != nil || len(edits) == 0 {
		return false, err
	}
	return more, s.commitNow(edits)
}
