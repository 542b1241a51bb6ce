package pgstore

import (
	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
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

// queueErasures rewrites the rows of the erased calls and of their entries in place, so they grow no younger.
func (b *batch) queueErasures(statements *pgx.Batch) error {
	if len(b.erasures) == 0 {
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
		Query(func(found pgx.Rows) error {
			var position, record []byte
			_, err := pgx.ForEachRow(found, []any{&position, &record}, func() error {
				e, err := decodeEntry(record)
				if err == nil && b.erasures[e.Call].Entry(&e) {
					statements.Queue(`UPDATE toolgate_entries SET record = $2 WHERE position = $1`,
						position, codec.AppendEntry(nil, &e, nil))
				}
				return err
			})
			return err
		})
	return exchange(b.conn, &load, b.bytes)
}
