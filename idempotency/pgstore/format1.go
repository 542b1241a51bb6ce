package pgstore

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// format1Page is small because a record may hold megabytes.
const format1Page = 64

// reindexFormat1 gives calls the keys that format 1 did not have: the OpenKeys of open calls, and the identities of
// calls that may have taken effect without succeeding. All other keys are as they were. It also fills their nameRows.
func reindexFormat1(ctx context.Context, conn *pgx.Conn) error {
	err := nameClosedCalls(ctx, conn)
	if err == nil {
		err = reindexWhere(ctx, conn, `open`)
	}
	if err != nil {
		return err
	}
	return reindexWhere(ctx, conn, `NOT open AND status > 0 AND status = $3`, statusTerm(errors.Failed))
}

func reindexWhere(ctx context.Context, conn *pgx.Conn, condition string, arguments ...any) error {
	nextPage := `SELECT 0, id, open, index_keys, record FROM toolgate_all_calls
		WHERE id > $1 AND ` + condition + ` ORDER BY id LIMIT $2`
	for after := []byte{}; ; {
		var page []*loadedCall
		b := newBatch(&session{conn: conn}, format1Page)
		var load pgx.Batch
		load.Queue(nextPage, append([]any{after, format1Page}, arguments...)...).
			Query(b.readCalls(func(_ int64, slot *loadedCall) { page = append(page, slot) }))
		if err := conn.SendBatch(ctx, &load).Close(); err != nil || len(page) == 0 {
			return err
		}
		if err := b.reindex(ctx, page); err != nil {
			return err
		}
		after = callKey(page[len(page)-1].call.ID)
	}
}

func (b *batch) reindex(ctx context.Context, calls []*loadedCall) error {
	for _, slot := range calls {
		if slot.err != nil {
			return slot.err
		}
		if err := b.gainMissingKeys(ctx, slot); err != nil {
			return err
		}
		if slot.table == openTable || len(slot.gained) > 0 {
			slot.written = lastWritten(slot.call)
			b.changedCalls = append(b.changedCalls, slot)
		}
	}
	var statements pgx.Batch
	if _, err := b.queueChanges(&statements); err != nil {
		return err
	}
	return b.conn.SendBatch(ctx, &statements).Close()
}

// gainMissingKeys puts a call first under the keys that it lacks, except where that would hide a later call.
func (b *batch) gainMissingKeys(ctx context.Context, slot *loadedCall) error {
	if !slot.call.TookEffect() || len(slot.call.Twins.Identity) == 0 {
		return nil
	}
	var had indexRows
	had.add(nil, slot.indexKeys)
	for _, key := range slot.call.AppendIndexKeys(nil, nil) {
		if slices.Contains(had.key, uuidOf(key)) {
			continue
		}
		var isLatest bool
		var rank int64
		err := b.conn.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM toolgate_index WHERE index_key = $1 AND call > $2),
			nextval('toolgate_ranks')`, uuidOf(key), callKey(slot.call.ID)).Scan(&isLatest, &rank)
		if err != nil {
			return err
		}
		if isLatest {
			slot.gained = slot.gained.with(key, rank)
		}
	}
	return nil
}

// lastWritten stands in for when a call was last written, where that is not known.
func lastWritten(c *idempotency.Call) time.Time { return later(c.Created, later(c.Sent, c.Ended)) }
