package pgstore

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// A step of pruning shares the writer with live calls, so it is small.
const (
	pruneStep = 200
	trimStep  = 8
)

// Prune implements idempotency.Store.
func (s *Store) Prune(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	r.Before, err = s.spareWhatNodesNeed(ctx, r.Before)
	if err != nil {
		return false, err
	}
	steps := []func(context.Context, idempotency.Retention) (bool, error){s.dropAbandonedTexts, s.pruneTallies}
	if !r.Before.IsZero() {
		steps = append(steps, s.pruneCalls, s.pruneRuns, s.pruneEntries)
	}
	if !r.ReadsBefore.IsZero() || !r.WritesBefore.IsZero() {
		steps = append(steps, s.trim)
	}
	for _, step := range steps {
		full, err := step(ctx, r)
		if err != nil {
			return false, err
		}
		more = more || full
	}
	return more, nil
}

// findIDs runs a query outside the writer, so that live calls do not wait for the search.
func (s *Store) findIDs(ctx context.Context, sql string, arguments ...any) ([][]byte, error) {
	return collect(ctx, s, pgx.RowTo[[]byte], sql, arguments...)
}

// maintain runs work in the writer, under the locks of some ids. With no ids it does nothing.
func (s *Store) maintain(ctx context.Context, ids [][]byte, work func(*batch) error) error {
	if len(ids) == 0 {
		return nil
	}
	u := &update{maintenance: work}
	for _, id := range ids {
		push(&u.locks, lockOf(id))
	}
	return s.queue.submit(ctx, u)
}

func (s *Store) pruneRuns(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	bound := firstAt(r.Before)
	ids, err := s.findIDs(ctx, `SELECT id FROM toolgate_runs WHERE position < $1 ORDER BY position LIMIT $2`,
		bound, pruneStep)
	if err != nil {
		return false, err
	}
	return len(ids) == pruneStep, s.maintain(ctx, ids, func(b *batch) error {
		return b.exec(`DELETE FROM toolgate_runs WHERE id = ANY($1) AND position < $2`, ids, bound)
	})
}

func (s *Store) trim(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	ids, err := s.findIDs(ctx, `
		SELECT id FROM toolgate_calls WHERE read_size > 0 AND read_size > $1 AND ended < $2
		UNION ALL
		SELECT id FROM toolgate_calls WHERE $3::timestamptz IS NOT NULL AND write_size > 0 AND write_size > $1 AND ended < $3
		LIMIT $4`, r.LargePayload, timestamp(r.ReadsBefore), timestamp(r.WritesBefore), trimStep)
	if err != nil {
		return false, err
	}
	return len(ids) == trimStep, s.maintain(ctx, ids, func(b *batch) error {
		for _, id := range ids {
			b.hasCall(idempotency.RawID(id).String())
		}
		var statements pgx.Batch
		b.queueCalls(&statements)
		if err := exchange(b.conn, &statements, batchBytes); err != nil {
			return err
		}
		for _, id := range ids {
			if c := b.calls[idempotency.RawID(id).String()].call; c != nil && r.Trims(c) {
				b.erase(c.ID, r.Trimming())
			}
		}
		return nil
	})
}

// pruneEntries removes the oldest entries, which are the start of each chain that they touch.
func (s *Store) pruneEntries(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	// If there are any, this finds the name of one lock, under which the nodes that prune take turns.
	lock, err := s.findIDs(ctx, `SELECT 'ledger'::bytea FROM toolgate_entries WHERE position < $1 LIMIT 1`,
		firstAt(r.Before))
	if err != nil {
		return false, err
	}
	err = s.maintain(ctx, lock, func(b *batch) error {
		removed, err := query(b, decoding(decodeEntry), `
			DELETE FROM toolgate_entries WHERE position = ANY(ARRAY(
				SELECT position FROM (
					SELECT position, sum(octet_length(record)) OVER (ORDER BY position) - octet_length(record) AS before
					FROM toolgate_entries WHERE position < $1 ORDER BY position LIMIT $2) oldest
				WHERE before < $3))
			RETURNING record`, firstAt(r.Before), 2*pruneStep, batchBytes)
		if err != nil {
			return err
		}
		isNoMarker := func(e ledger.Entry) bool { return e.Kind != ledger.Pruned }
		more = slices.ContainsFunc(removed, isNoMarker) || len(removed) == 2*pruneStep
		return b.writePruneMarkers(removed)
	})
	return more, err
}

// writePruneMarkers records how far each chain is pruned.
// A marker that was itself removed, and is still the latest about its chain, is written again.
func (b *batch) writePruneMarkers(removed []ledger.Entry) error {
	last := map[string]ledger.Head{}
	var removedMarkers []string
	for _, e := range removed {
		if e.Seq > last[e.Chain].Seq {
			last[e.Chain] = e.Head()
		}
		if e.Kind == ledger.Pruned {
			push(&removedMarkers, e.Reason)
		}
	}
	var statements pgx.Batch
	for _, chain := range slices.Sorted(maps.Keys(last)) {
		marker := ledger.PrunedThrough(last[chain])
		b.record(marker)
		statements.Queue(`UPDATE toolgate_chains SET prune_marker = $2 WHERE name = $1`, chain, marker.Reason)
	}
	if err := exchange(b.conn, &statements, 0); err != nil {
		return err
	}
	stillLatest, err := query(b, pgx.RowTo[string],
		`SELECT prune_marker FROM toolgate_chains WHERE prune_marker = ANY($1)`, removedMarkers)
	for _, reason := range stillLatest {
		b.record(ledger.Entry{Kind: ledger.Pruned, Reason: reason})
	}
	return err
}

// query runs one statement of maintenance in the batch's transaction.
func query[T any](b *batch, read pgx.RowToFunc[T], sql string, arguments ...any) (items []T, err error) {
	var statements pgx.Batch
	statements.Queue(sql, arguments...).Query(func(found pgx.Rows) (err error) {
		items, err = pgx.CollectRows(found, read)
		return err
	})
	err = exchange(b.conn, &statements, batchBytes)
	return items, err
}

func (b *batch) exec(sql string, arguments ...any) error {
	_, err := query(b, pgx.RowTo[[]byte], sql, arguments...)
	return err
}
