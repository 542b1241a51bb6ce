package boltstore

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/redo"
)

// Restore makes the store at path from a backup. Each prepare runs on the new store before it takes
// its place, so that no crash can leave it unprepared. A store that was there must not be in use, and
// is kept beside it as "<path>.replaced-<time>".
func Restore(backupPath, path string, prepare ...func(*Store) error) error {
	backup, err := os.Open(backupPath)
	if err != nil {
		return err
	}
	defer backup.Close()
	path = resolved(path)
	former, err := lockIfPresent(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer former.Close()
	if former != nil {
		prepare = append(slices.Clip(prepare), func(*Store) error { return keepReplaced(path) })
	}
	if err := rebuild(backup, path, nil, prepare); err != nil {
		return fmt.Errorf("restoring %s: %w", backupPath, err)
	}
	return nil
}

func keepReplaced(path string) error {
	kept := path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Link(path+redo.Suffix, kept+redo.Suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Link(path, kept)
}

// Compact rewrites a store that is not in use, without its free pages and with new indexes.
// It calls progress, if that is not nil, as it goes.
func Compact(path string, progress func(done, total int64)) error {
	path = resolved(path)
	s, err := open(path, boltfile.ToCopyLog)
	if err != nil {
		return err
	}
	defer s.Close() // its lock is held until the new file is in place
	backup, w := io.Pipe()
	defer backup.Close()
	go func() { w.CloseWithError(s.Backup(context.Background(), w)) }()
	return rebuild(backup, path, progress, nil)
}

// resolved follows links, so that it is the file which is replaced.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// lockIfPresent takes bbolt's lock on a file that may be too damaged to open as a store.
func lockIfPresent(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(ErrLocked, file.Close())
	}
	return file, err
}

// rebuild fills a draft from a backup, and only then moves it to path.
func rebuild(source io.Reader, path string, report func(done, total int64), prepare []func(*Store) error) error {
	backup, err := readBackup(source)
	if err != nil {
		return err
	}
	removeDrafts(path)
	draft, err := newDraft(path, backup.Head.Chain, backup.Floor)
	if err != nil {
		return err
	}
	defer removeDrafts(path)
	s, err := open(draft, boltfile.ToServe)
	if err != nil {
		return err
	}
	err = s.fill(backup, report)
	for _, step := range prepare {
		if err == nil {
			err = step(s)
		}
	}
	if err == nil { // the rename would leave a redo log behind
		release := s.lockAll()
		err = s.retireRedo(nil)
		release()
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	if err := sealedFolderOf(path).restore(backup.Sealed); err != nil {
		return err
	}
	return replaceWithDraft(path, draft)
}

// fill applies a backup's records to an empty store, which derives its indexes as it did the first time.
func (s *Store) fill(backup *backupReader, report func(done, total int64)) error {
	defer s.lockAll()()
	s.file.DB.NoSync = true // nothing relies on a draft until its last commit, which syncs it all
	for !backup.ended {
		var parts []boltfile.Edit
		_, err := s.withView(noScope, func(v *view) {
			for !backup.ended && v.Err == nil && s.pendingWork < 16*checkpointWork && len(parts) < 32*partsAtOnce {
				item, err := backup.next()
				v.Fail(err)
				s.applyStored(&v.reader, item.record)
				if item.tally != nil {
					s.applyTally(item.tally)
				}
				parts = append(parts, item.part...)
			}
		})
		if err == nil {
			err = s.commitNow(append(s.keptInTail(), parts...))
		}
		if err != nil {
			return err
		}
		if report != nil {
			report(int64(max(s.Next, backup.Floor)-backup.Floor), int64(backup.Next-backup.Floor))
		}
	}
	if s.Head != backup.Head {
		return boltfile.Damaged("the ledger does not end where the backup says")
	}
	s.file.DB.NoSync = false
	s.Next, s.Clock = backup.Next, max(s.Clock, backup.Clock)
	s.applyExtras(extras{backup.Settings, backup.Revision, backup.Delivered})
	return s.commitNow(nil)
}
