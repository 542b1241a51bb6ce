package pgstore

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
)

// loadedTally is a tally as the batch now has it.
type loadedTally struct {
	tally *idempotency.Tally // nil if there is none
	err   error              // its record is damaged
}

// tallies is what a batch has read and written of them.
type tallies struct {
	loaded  map[idempotency.IndexKey]loadedTally
	wanted  pgtype.FlatArray[pgtype.UUID]
	written tallyRows
}

func (t *tallies) want(keys []idempotency.IndexKey) {
	for _, key := range keys {
		if _, known := t.loaded[key]; !known {
			t.set(key, loadedTally{})
			push(&t.wanted, uuidOf(key))
		}
	}
}

func (t *tallies) set(key idempotency.IndexKey, slot loadedTally) {
	if t.loaded == nil {
		t.loaded = map[idempotency.IndexKey]loadedTally{}
	}
	t.loaded[key] = slot
}

func (t *tallies) queueLoad(statements *pgx.Batch) {
	if len(t.wanted) == 0 {
		return
	}
	statements.Queue(`SELECT key, record FROM toolgate_tallies WHERE key = ANY($1)`, t.wanted).Query(func(rows pgx.Rows) error {
		var key pgtype.UUID
		var record pgtype.DriverBytes
		_, err := pgx.ForEachRow(rows, []any{&key, &record}, func() error {
			tally, err := codec.DecodeTally(record)
			t.set(key.Bytes, loadedTally{tally, err})
			return nil
		})
		return err
	})
	t.wanted = nil
}

func (t *tallies) put(changed []*idempotency.Tally) {
	for _, tally := range changed {
		t.set(tally.Key, loadedTally{tally: tally})
	}
	t.written.add(changed)
}

func (v *view) Tally(key idempotency.IndexKey) *idempotency.Tally {
	slot := v.batch.tallies.loaded[key]
	if slot.err != nil {
		panic(slot.err)
	}
	return slot.tally
}

// tallyRows has the last version of each tally that is to be written.
type tallyRows map[idempotency.IndexKey]*idempotency.Tally

func (r *tallyRows) add(versions []*idempotency.Tally) {
	for _, tally := range versions {
		if *r == nil {
			*r = tallyRows{}
		}
		(*r)[tally.Key] = tally
	}
}

var upsertTallies = insertArrays("toolgate_tallies", "key uuid, keep_until timestamptz, record bytea") +
	" ON CONFLICT (key) DO UPDATE SET keep_until = excluded.keep_until, record = excluded.record"

func (r tallyRows) queue(statements *pgx.Batch) {
	if len(r) == 0 {
		return
	}
	var keys pgtype.FlatArray[pgtype.UUID]
	var keepUntil pgtype.FlatArray[pgtype.Timestamptz]
	var records blobs
	for key, tally := range r {
		push(&keys, uuidOf(key))
		// A whole hour, so that most updates leave the column alone, and so touch no index.
		push(&keepUntil, timestamp(time.UnixMicro(tally.Until).Truncate(time.Hour).Add(time.Hour)))
		push(&records, codec.AppendTally(nil, tally))
	}
	statements.Queue(upsertTallies, keys, keepUntil, records)
}

// pruneTallies needs no lock: a batch that has read such a tally found nothing in it, and writes it whole.
// The time of the last charge has no column, so the budgets' window is counted from keep_until, which is later.
func (s *Store) pruneTallies(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	removed, err := collect(ctx, s, pgx.RowTo[bool], `
		DELETE FROM toolgate_tallies WHERE key = ANY(ARRAY(
			SELECT key FROM toolgate_tallies WHERE keep_until < coalesce($1, now()) - $2::interval
			LIMIT $3 FOR UPDATE SKIP LOCKED))
		RETURNING true`, s.clock.reading(), r.BudgetWindow, pruneStep)
	return len(removed) == pruneStep, err
}

func (c *copier) copyTallies(ctx context.Context) error {
	return c.source.EachTally(ctx, func(page []*idempotency.Tally) error {
		var rows tallyRows
		rows.add(page)
		var statements pgx.Batch
		rows.queue(&statements)
		return c.conn.SendBatch(ctx, &statements).Close()
	})
}
