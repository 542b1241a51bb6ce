package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/ledger"
)

const newestPosition = `SELECT position FROM toolgate_entries ORDER BY position DESC LIMIT 1`

func decodeEntry(record []byte) (ledger.Entry, error) { return codec.DecodeEntry(record, nil) }

// Entries implements idempotency.Store. The chains are merged in the order of their entries' times.
func (s *Store) Entries(ctx context.Context, q ledger.Query) (ledger.Page, error) {
	stablePosition, err := s.stablePosition(ctx)
	if err != nil {
		return ledger.Page{}, err
	}
	entries := &scan{
		table: "toolgate_entries", position: "position", positionSize: entryPositionSize, backwards: q.NewestFirst,
		since: q.Since, until: q.Until, through: stablePosition, size: q.PageSize, token: q.PageToken,
		call: callKey(q.Call),
		terms: []wantedTerm{
			{"run", term(q.Run)}, {"for_user", term(q.User)}, {"code", codeTerm(errors.Code(q.Code))},
			{"kind", kindTerm(q.Kind)}, {"status", statusTerm(errors.Status(q.Status))},
			{"tool", term(q.Tool)}, {"agent", term(q.Agent)},
		},
	}
	// A call, a key or a run finds so few entries that Matches can apply the other filters.
	switch {
	case q.Call != "":
	case q.Key != "":
		entries.useView("toolgate_entries_by_key", q.Key)
	case q.Actor != "" && q.Run == "" && q.User == "":
		entries.useView("toolgate_entries_by_actor", q.Actor)
	}
	unread := func(e ledger.Entry) int { return e.Arguments.Apart + e.Result.Apart }
	page, err := list(ctx, s, entries, decodeEntry, func(e ledger.Entry) bool { return q.Matches(&e) }, unread)
	if err == nil {
		err = s.texts(ctx).Entries(page.Items)
	}
	tail := page.Next
	if tail == "" || q.NewestFirst {
		tail = tokenOf(stablePosition)
	}
	return ledger.Page{Entries: page.Items, Next: page.Next, Tail: tail}, err
}

// stablePosition returns a position that covers every committed entry, and before which none can appear later.
//
// Once a batch holds its chain's commitLock, it stamps its entries later than all that it can see. So only the batches
// now in progress can still commit an entry before the newest, and taking each commitLock in turn waits for them.
func (s *Store) stablePosition(ctx context.Context) ([]byte, error) {
	var newest []byte
	err := s.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var statements pgx.Batch
		statements.Queue(`SELECT (` + newestPosition + `)`).QueryRow(func(row pgx.Row) error { return row.Scan(&newest) })
		statements.Queue(`SELECT count(pg_advisory_unlock_shared(key)) FROM (
			SELECT ` + commitLock + ` AS key, pg_advisory_lock_shared(` + commitLock + `)
			FROM toolgate_chains OFFSET 0) taken`)
		err := conn.SendBatch(ctx, &statements).Close()
		if err != nil {
			closeConn(conn) // It may hold a commitLock.
		}
		return err
	})
	if newest == nil {
		newest = make([]byte, entryPositionSize)
	}
	return newest, err
}

// Heads implements idempotency.Store.
func (s *Store) Heads(ctx context.Context) ([]ledger.Head, error) {
	return collect(ctx, s, scanHead, selectHeads)
}

const selectHeads = `SELECT name, seq, hash FROM toolgate_chains WHERE seq > 0 ORDER BY name`

func scanHead(row pgx.CollectableRow) (head ledger.Head, err error) {
	var hash []byte
	err = row.Scan(&head.Chain, &head.Seq, &hash)
	copy(head.Hash[:], hash)
	return head, err
}
