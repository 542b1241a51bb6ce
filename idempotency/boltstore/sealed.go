package boltstore

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// sealedSuffix follows the store's path in the name of its sealedFolder.
const sealedSuffix = "-sensitive"

// sealedFolder has a file for each call's sealed arguments. In the log they could not be removed when the call
// is settled: its old versions, the redo log and bbolt's free pages would all keep a copy.
// The files are not synced, since a call that has lost its file is only not run.
type sealedFolder string

func sealedFolderOf(storePath string) sealedFolder { return sealedFolder(storePath + sealedSuffix) }

func (f sealedFolder) fileOf(id string) string { return filepath.Join(string(f), id) }

func (f sealedFolder) write(s idempotency.Sealed) error {
	if _, ok := idempotency.ParseID(s.Call); !ok {
		return errors.New("sealed arguments need the id of their call")
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return os.WriteFile(f.fileOf(s.Call), s.Arguments, 0o600)
}

// read returns nil if the call has no file.
func (f sealedFolder) read(id string) ([]byte, error) {
	if _, ok := idempotency.ParseID(id); !ok {
		return nil, nil
	}
	sealed, err := os.ReadFile(f.fileOf(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return sealed, err
}

// remove leaves a file that it can't remove to the next start.
func (f sealedFolder) remove(id string) { _ = os.Remove(f.fileOf(id)) }

func (f sealedFolder) calls() (ids []string, err error) {
	files, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		ids = append(ids, file.Name())
	}
	return ids, err
}

// all reads the folder for a backup.
func (f sealedFolder) all() (all []idempotency.Sealed, err error) {
	ids, err := f.calls()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		sealed, err := f.read(id)
		if err != nil {
			return nil, err
		}
		if sealed != nil { // else its call has just been settled
			all = append(all, idempotency.Sealed{Call: id, Arguments: sealed})
		}
	}
	return all, nil
}

// restore writes the files that the folder lacks.
func (f sealedFolder) restore(all []idempotency.Sealed) error {
	for _, s := range all {
		if present, _ := f.read(s.Call); present != nil { // if it can't be read, writing it says why
			continue
		}
		if err := f.write(s); err != nil {
			return err
		}
	}
	return nil
}

// Sealed implements idempotency.Store.
func (s *Store) Sealed(_ context.Context, id string) ([]byte, error) { return s.sealed.read(id) }

// RemoveSealed removes all the sealed arguments of the store at a path, which is no longer in use.
func RemoveSealed(path string) error { return os.RemoveAll(string(sealedFolderOf(resolved(path)))) }

// dropSealed removes the files of the calls that a durable change has settled.
func (s *Store) dropSealed(written []*idempotency.Call) {
	for _, c := range written {
		if c.DropsSealed() {
			s.sealed.remove(c.ID)
		}
	}
}

// dropStraySealed removes the files that a crash, a failed commit or a restore has left with no call to need them.
func (s *Store) dropStraySealed() error {
	ids, err := s.sealed.calls()
	if err != nil {
		return err
	}
	for _, id := range ids {
		c, err := s.BriefCall(context.Background(), id)
		switch {
		case errors.Is(err, idempotency.ErrNotFound), err == nil && c.Settled():
			s.sealed.remove(id)
		case err != nil:
			return err
		}
	}
	return nil
}
