// Package boltstore is the Store of a single gateway, in one bbolt file.
//
// Every change is a record in a log (package recordlog). All that finds things in the log is derived from it: ids,
// open calls, runs, and the terms of package index. The newest part of all this is kept in memory, and goes to the
// file in small checkpoints. Between those, a commit only appends its records to a second file (package redo).
//
// Decisions run under one mutex and see changes that are not durable yet. Whoever has seen such a
// change waits for its commit before returning, so nobody acts on what a crash could take back.
package boltstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/redo"
	"github.com/toolgate/toolgate/ledger"
)

// Why a file is refused.
var (
	ErrLocked  = boltfile.ErrLocked
	ErrDamaged = boltfile.ErrDamaged
	ErrNewer   = boltfile.ErrNewer
)

var errClosed = errors.New("the store is closed")

// Store is an idempotency.Store.
type Store struct {
	file    *boltfile.File
	sealed  sealedFolder
	node    string
	purpose boltfile.Purpose

	wake    chan struct{} // tells the writer that a batch is wanted
	lazy    *time.Timer   // does so for changes that nobody waits for
	stop    chan struct{}
	stopped chan struct{}
	close   func() error

	textTurn chan struct{} // is filled while a part of a text is stored

	// committing is held for the length of a commit. It is taken before mu.
	committing sync.Mutex
	redo       redo.Log
	redoData   []byte // the batch that is on its way there

	mu sync.Mutex
	*memory
	queued, inCommit *batch
	unreadable       error // why memory cannot be trusted
	unwritable       error // why the last commit failed
	probed           time.Time
	lastSmallChange  time.Time                  // see yieldToCalls
	busy             bool                       // the last commit had several records; set under committing too
	backups          int                        // how many are running
	storing          map[idempotency.TextID]int // how many changes are storing each text apart
	earlierLife      earlierLife
	view             view
	encoder          recordlog.Encoder
}

var _ idempotency.Store = (*Store)(nil)

// Open opens the store at path, and creates it if there is no such file.
// It upgrades a file from an older release, and refuses one that is in use, damaged, or from a newer release.
func Open(path string) (*Store, error) {
	if err := createIfMissing(path); err != nil {
		return nil, fmt.Errorf("creating the store %s: %w", path, err)
	}
	s, err := open(path, boltfile.ToServe)
	if !errors.Is(err, boltfile.ErrOlder) {
		return s, err
	}
	// Old records stay readable, but their indexes differ. Compact builds new ones, and is whole or not at all.
	if err := Compact(path, nil); err != nil {
		return nil, fmt.Errorf("upgrading the store %s, which needs room for a copy: %w", path, err)
	}
	return open(path, boltfile.ToServe)
}

func open(path string, purpose boltfile.Purpose) (*Store, error) {
	if IsBackup(path) {
		return nil, fmt.Errorf("%s: it is a backup; `toolgate restore` makes a store from it", path)
	}
	file, err := boltfile.Open(path, purpose)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	redoPath := resolved(path) + redo.Suffix
	m, err := load(file, redoPath, purpose)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	s := &Store{
		file: file, node: m.Head.Chain, purpose: purpose, redo: redo.Log{Path: redoPath}, memory: m, queued: newBatch(),
		sealed: sealedFolderOf(resolved(path)),
		wake:   make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
		storing: map[idempotency.TextID]int{}, textTurn: make(chan struct{}, 1),
	}
	s.earlierLife.departures = []idempotency.Departure{m.departure()}
	s.lazy = time.AfterFunc(lazyDelay, s.wakeWriter)
	s.close = sync.OnceValue(s.shutDown)
	if s.RedoEpoch != 0 && purpose == boltfile.ToServe {
		_ = s.retireRedo(nil) // if it fails, the store starts as not ready, and can be read and pruned
	}
	go s.write()
	if purpose == boltfile.ToServe {
		if err := s.dropStraySealed(); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", s.sealed, err), s.Close())
		}
	}
	return s, nil
}

// Close implements idempotency.Store.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	close(s.stop)
	<-s.stopped
	defer s.lockAll()()
	s.lazy.Stop()
	var err error
	if s.purpose == boltfile.ToServe && s.unreadable == nil {
		err = s.saveAll()
	}
	s.unreadable, s.unwritable = errClosed, errClosed
	return errors.Join(err, s.file.Close())
}

// saveAll leaves the store whole in its file. It returns an error only if that loses a change.
func (s *Store) saveAll() error {
	allDurable := s.durable == s.Next
	if allDurable && s.RedoEpoch == 0 {
		return nil
	}
	if err := s.retireRedo(nil); err != nil && !allDurable {
		return err
	}
	// bbolt's other meta page is one commit old. After this, damage to either loses nothing.
	_ = s.file.Update(func(*boltfile.Tx) {})
	return nil
}

// Node implements idempotency.Store.
func (s *Store) Node() string { return s.node }

// Changed implements idempotency.Store. No other node writes to the file, so it delivers nothing.
func (s *Store) Changed() <-chan string { return nil }

// Continuity implements idempotency.Store. The file stays open, so it counts nothing.
func (s *Store) Continuity() idempotency.Continuity { return idempotency.Continuity{} }

// Report implements idempotency.Store. There is no other node to tell.
func (s *Store) Report(context.Context, idempotency.Standing) error { return nil }

// Ready implements idempotency.Store.
func (s *Store) Ready(context.Context) error {
	s.lockRecovered()
	defer s.mu.Unlock()
	return s.unwritable
}

// Space implements idempotency.Store.
func (s *Store) Space(context.Context) (idempotency.Space, error) {
	size, free, err := s.file.Space()
	return idempotency.Space{Size: uint64(size), Free: new(uint64(free))}, err
}

// Heads implements idempotency.Store.
func (s *Store) Heads(ctx context.Context) (heads []ledger.Head, err error) {
	err = s.readView(ctx, func(v *view) {
		v.seeAll()
		heads = nil
		if s.Head.Seq > 0 {
			heads = []ledger.Head{s.Head}
		}
	})
	return heads, err
}

// Settings implements idempotency.Store.
func (s *Store) Settings(ctx context.Context, known uint64) ([]idempotency.Setting, uint64, error) {
	var settings []idempotency.Setting
	var revision uint64
	err := s.readView(ctx, func(v *view) {
		v.see(s.settingsAt)
		settings, revision = nil, s.revision
		if revision != known {
			settings = slices.Clone(s.settings)
		}
	})
	return settings, revision, err
}
