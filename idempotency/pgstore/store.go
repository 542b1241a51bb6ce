// Package pgstore keeps the store in PostgreSQL, where any number of gateways share it.
//
// Each node has one writer, which takes whatever Updates are queued as a batch. One round trip
// locks their scopes and loads what those name; the decisions run in memory; a second round trip
// writes and commits. The locks are the transaction's own, so a node that dies holds nothing.
package pgstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/toolgate/toolgate/idempotency"
)

// Store is one node's connection to the shared store.
type Store struct {
	node    string
	pool    *pgxpool.Pool // for everything but Updates
	queue   queue
	changed chan string
	clock   clock
	// continuity is the writer's.
	continuity *continuity
	// prunedTo is the last call that the present pass of pruning has looked at.
	prunedTo atomic.Pointer[[]byte]

	stop    context.CancelFunc
	workers sync.WaitGroup
}

var _ idempotency.Store = (*Store)(nil)

// Open connects to the database at url, and creates or upgrades its tables. The node's name is kept
// in dataDir. Open refuses a name that a live process has, since starting ends the claims made under that name.
func Open(ctx context.Context, url, dataDir string) (*Store, error) {
	return OpenWithClock(ctx, url, dataDir, nil)
}

// clock replaces the database's own, unless it is nil.
type clock func() time.Time

// reading is a parameter for a statement's `coalesce($N, clock_timestamp())`.
func (c clock) reading() pgtype.Timestamptz {
	if c == nil {
		return pgtype.Timestamptz{}
	}
	return timestamp(c())
}

// OpenWithClock is Open for a simulation: the store takes the time from now, and not from the database.
// It does nothing while it is idle, so that a bubble of testing/synctest can move its clock.
// Changed therefore delivers nothing, and it ends no transaction of a frozen node.
func OpenWithClock(ctx context.Context, url, dataDir string, now func() time.Time) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	node, isNew, err := readNode(dataDir)
	if err != nil {
		return nil, err
	}
	if err := checkOwnSessions(ctx, config.ConnConfig); err != nil {
		return nil, wrapError(err)
	}
	w := newWriter(config.ConnConfig, node, now)
	if err := w.start(ctx); err != nil {
		return nil, wrapError(err)
	}
	s := &Store{node: node, clock: now, changed: make(chan string, 1024)}
	s.queue = queue{wake: make(chan struct{}, 1), writer: w}
	s.continuity = &w.continuity
	if isNew {
		err = writeNode(dataDir, node)
	}
	if err == nil {
		s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	}
	if err != nil {
		w.disconnect()
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.workers.Go(func() { w.serve(&s.queue) })
	if now == nil {
		s.workers.Go(func() { s.watch(background, config.ConnConfig) })
	}
	return s, nil
}

// Update implements idempotency.Store. It makes even a Lazy change durable, as other nodes must see it.
func (s *Store) Update(ctx context.Context, scope idempotency.Scope, decide idempotency.Decision) error {
	first := &update{scope: scope, decide: decide}
	if err := s.queue.submit(ctx, first); err != nil || len(first.large) == 0 {
		return err
	}
	for _, text := range first.large {
		if err := s.storeText(ctx, text); err != nil {
			return err
		}
	}
	return s.queue.submit(ctx, &update{scope: scope, decide: decide, stored: first.large})
}

// Space implements idempotency.Store. PostgreSQL does not tell how much room its disk has.
func (s *Store) Space(ctx context.Context) (space idempotency.Space, err error) {
	err = s.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint FROM pg_class
			WHERE relname LIKE 'toolgate\_%' AND relkind = 'r' AND pg_table_is_visible(oid)`).Scan(&space.Size)
	})
	return space, err
}

// Ready implements idempotency.Store.
func (s *Store) Ready(ctx context.Context) error {
	// An Update in progress cannot be given up, but a probe's deadline must hold.
	result := make(chan error, 1)
	go func() { result <- s.Update(ctx, idempotency.Scope{}, changeNothing) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return wrapError(ctx.Err())
	}
}

func changeNothing(idempotency.View) idempotency.Change { return idempotency.Change{} }

// Node implements idempotency.Store.
func (s *Store) Node() string { return s.node }

// Changed implements idempotency.Store.
func (s *Store) Changed() <-chan string { return s.changed }

// Close implements idempotency.Store.
func (s *Store) Close() error {
	s.queue.close()
	s.stop()
	s.workers.Wait()
	// Over a dead network pgx lingers on each connection, which must not delay a shutdown.
	go s.pool.Close()
	return nil
}
