package pgstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Three advisory locks belong to each row of toolgate_chains. The table's oid keeps schemas apart.
const (
	// commitLock is held by the chain's writer from before it reads the clock until it commits.
	commitLock = `(tableoid::bigint << 32 | id)`
	// nameLock is held by the chain's writer for as long as it is connected.
	nameLock = `(tableoid::bigint << 32 | 2147483648 | id)`
	// presenceLock tells the other nodes that the chain's writer has not departed.
	presenceLock = `(tableoid::bigint << 32 | 1073741824 | id)`
)

// nameWait outlasts the keepalives that end the session of a host which lost power.
const nameWait = 12 * time.Second

// session is the writer's connection, and where the node's chain and clock stand.
type session struct {
	conn          *pgx.Conn
	chain         int32
	commitLockKey int64
	head          ledger.Head
	now           time.Time
	clock         clock

	// earlierLife is the node's own departure, until this process has written a Delivered for it.
	earlierLife []idempotency.Departure
	// present means that it holds the presenceLock whenever it is connected.
	present bool
}

type writer struct {
	// turn is held by whoever commits, and guards the rest.
	turn sync.Mutex
	busy bool // the last batch had several updates

	session
	config *pgx.ConnConfig
	// name is unique to this process, so that it ends its own stale sessions and never those of a second process.
	name       string
	continuity continuity
	failure    error
	failedAt   time.Time
}

func newWriter(config *pgx.ConnConfig, node string, clock clock) *writer {
	s := session{head: ledger.Head{Chain: node}, clock: clock}
	return &writer{session: s, config: config, name: "toolgate writer " + rand.Text()}
}

func (w *writer) start(ctx context.Context) error {
	return w.connect(ctx, func(ctx context.Context) error {
		if err := upgrade(ctx, w.conn); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, nameWait)
		defer cancel()
		if err := w.takeChain(ctx); err != nil {
			return err
		}
		return w.loadEarlierLife(ctx)
	})
}

func (w *writer) connect(ctx context.Context, prepare func(context.Context) error) (err error) {
	w.conn, err = connect(ctx, w.config, w.name)
	if err != nil {
		return err
	}
	err = prepare(ctx)
	if err != nil {
		w.disconnect()
	}
	return err
}

func (w *writer) disconnect() {
	if w.conn != nil {
		closeConn(w.conn)
		w.conn = nil
	}
}

// takeChain takes the node's name and loads its chain's head. Whoever held the name before is gone by
// then, with its last commit made or rolled back, so the head is final.
func (w *writer) takeChain(ctx context.Context) error {
	var statements pgx.Batch
	statements.Queue(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = $1 AND pid <> pg_backend_pid()`, w.name)
	statements.Queue(`INSERT INTO toolgate_chains (name) SELECT $1::text
		WHERE NOT EXISTS (SELECT FROM toolgate_chains WHERE name = $1) ON CONFLICT DO NOTHING`, w.head.Chain)
	if err := w.conn.SendBatch(ctx, &statements).Close(); err != nil {
		return err
	}
	if err := w.takeName(ctx); err != nil {
		return err
	}
	var hash []byte
	var at place
	stored := ledger.Head{Chain: w.head.Chain}
	err := w.conn.QueryRow(ctx, `SELECT id, `+commitLock+`, seq, hash, pg_postmaster_start_time(), tableoid
		FROM toolgate_chains WHERE name = $1`, stored.Chain).
		Scan(&w.chain, &w.commitLockKey, &stored.Seq, &hash, &at.serverStarted, &at.tables)
	if err != nil {
		return err
	}
	copy(stored.Hash[:], hash)
	w.continuity.connected(at, stored, w.head)
	w.head = stored
	return w.becomePresent(ctx)
}

func (w *writer) takeName(ctx context.Context) error {
	for refused := false; ; refused = true {
		var taken bool
		err := w.conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(`+nameLock+`) FROM toolgate_chains WHERE name = $1`,
			w.head.Chain).Scan(&taken)
		switch {
		case refused && ctx.Err() != nil:
			return fmt.Errorf("another gateway is running as node %s: "+
				"if its data folder was copied, remove %s from the copy", w.head.Chain, NodeFile)
		case taken || err != nil:
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
