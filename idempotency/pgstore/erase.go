package pgstore

import (
	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/ledger"
)

// erase applies an erasure to a loaded call and to the batch's entries so far. queueErasures does the stored rows.
func (b *batch) erase(id string, erasure idempotency.Erasure) {
	if slot := b.calls[id]; slot.call != nil {
		slot.call = erasure.Call(slot.call)
	}
	for i := range b.entries {
		if b.entries[i].Call == id {
			erasure.Entry(&b.entries[i])
		}
	}
	if b.erasures == nil {
		b.erasures = map[string]idempotency.Erasure{}
	}
	if earlier, ok := b.erasures[id]; !ok || erasure.Keep < earlier.Keep {
		b.erasures[id] = erasure
	}
}

// eraseTurns is erase for the entries about a user's turns.
func (b *batch) eraseTurns(user string) {
	for i := range b.entries {
		if idempotency.IsTurnOf(user, &b.entries[i]) {
			idempotency.Erasure{}.Entry(&b.entries[i])
		}
	}
	push(&b.erasedUsers, user)
}

// queueErasures rewrites the rows of the erased calls and of their entries in place, so they grow no younger.
func (b *batch) queueErasures(statements *pgx.Batch) error {
	if len(b.erasures)+len(b.erasedUsers) == 0 {
		return nil
	}
	var ids blobs
	for id := range b.erasures {
		push(&ids, callKey(id))
		switch slot := b.calls[id]; {
		case slot.call == nil || !slot.written.IsZero(): // queueChanges replaces its row
		case slot.table == openTable:
			statements.Queue(`UPDATE toolgate_open_calls SET record = $2 WHERE id = $1`,
				callKey(id), codec.AppendCall(nil, slot.call, nil))
		default:
			readSize, writeSize := trimSizes(slot.call, 0)
			statements.Queue(`UPDATE toolgate_calls SET record = $2, read_size = $3, write_size = $4 WHERE id = $1`,
				callKey(id), codec.AppendCall(nil, slot.call, nil), readSize, writeSize)
		}
	}
	statements.Queue(`DELETE FROM toolgate_texts WHERE call = ANY($1)`, ids)
	var load pgx.Batch
	load.Queue(`SELECT position, record FROM toolgate_entries WHERE call = ANY($1) FOR UPDATE`, ids).
		Query(rewriteEntries(statements, func(e *ledger.Entry) bool { return b.erasures[e.Call].Entry(e) }))
	for _, user := range b.erasedUsers {
		erase := func(e *ledger.Entry) bool { return idempotency.IsTurnOf(user, e) && idempotency.Erasure{}.Entry(e) }
		load.Queue(`SELECT position, record FROM toolgate_entries
			WHERE for_user = $1 AND for_user > 0 AND call IS NULL FOR UPDATE`, term(user)).
			Query(rewriteEntries(statements, erase))
	}
	return exchange(b.conn, &load, b.bytes)
}

// rewriteEntries reads rows of a position and a record, and queues an update for each entry that erase changes.
func rewriteEntries(statements *pgx.Batch, erase func(*ledger.Entry) bool) func(pgx.Rows) error {
	return func(found pgx.Rows) error {
		var position, record []byte
		_, err := pgx.ForEachRow(found, []any{&position, &record}, func() error {
			e, err := decodeEntry(record)
			if err == nil && erase(&e) {
				statements.Queue(`UPDATE toolgate_entries SET record = $2 WHERE position = $1`,
					position, codec.AppendEntry(nil, &e, nil))
			}
			return err
		})
		return err
	}
}
