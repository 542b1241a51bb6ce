package pgstore

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Source is a store that Import can copy. Import reads its index through updates that change nothing.
type Source interface {
	idempotency.Reader
	idempotency.Updater
	// EachTally visits the tallies in pages. Of two versions of one, the later one stands.
	EachTally(ctx context.Context, visit func([]*idempotency.Tally) error) error
}

// Copied counts what Import has copied.
type Copied struct{ Calls, Runs, Settings, Entries int }

// ErrCopied means that Import had nothing to do.
var ErrCopied = errors.New("the database already holds all of this store")

var (
	errInUse   = errors.New("a gateway is running on the database: stop it first")
	errForeign = errors.New("the database holds records that are not from this store, " +
		"and two histories cannot be merged: use an empty database")
)

// Import copies a single node's store, which nobody is using, into the database at url. It is one
// transaction, so an interrupted import leaves nothing behind. It replaces an earlier copy of the
// same store, unless a gateway has written to the database since.
func Import(ctx context.Context, url string, source Source, progress func(Copied)) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	if err := checkOwnSessions(ctx, config.ConnConfig); err != nil {
		return wrapError(err)
	}
	conn, err := connect(ctx, config.ConnConfig, "toolgate migrate")
	if err != nil {
		return wrapError(err)
	}
	defer closeConn(conn)
	if err := upgrade(ctx, conn); err != nil {
		return wrapError(err)
	}
	heads, err := source.Heads(ctx)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		if err := clearForImport(ctx, conn, source.Node(), heads); err != nil {
			return err
		}
		c := &copier{conn: conn, source: source, progress: progress, ranks: map[idempotency.IndexKey]map[string]int64{}}
		return c.copyAll(ctx, heads)
	})
}

// clearForImport shuts gateways out, and empties the tables if all that they hold is an older copy of the node's store.
func clearForImport(ctx context.Context, conn *pgx.Conn, node string, heads []ledger.Head) error {
	found, _ := conn.Query(ctx, selectHeads)
	stored, err := pgx.CollectRows(found, scanHead)
	if err != nil {
		return err
	}
	if len(heads) > 0 && slices.Contains(stored, heads[0]) {
		return ErrCopied
	}
	_, err = conn.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0; LOCK toolgate_chains IN EXCLUSIVE MODE`)
	if err != nil {
		return err
	}
	var live, foreign bool
	err = conn.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE NOT pg_try_advisory_xact_lock(`+nameLock+`)) > 0,
			count(*) FILTER (WHERE name <> $1 AND seq > 0) > 0
		FROM toolgate_chains`, node).Scan(&live, &foreign)
	switch {
	case err != nil:
		return err
	case foreign:
		return errForeign
	case live:
		return errInUse
	}
	_, err = conn.Exec(ctx, `TRUNCATE toolgate_open_calls, toolgate_more_twins, toolgate_calls, toolgate_index,
		toolgate_runs, toolgate_entries, toolgate_settings, toolgate_sensitive, toolgate_texts, toolgate_tallies`)
	return err
}
