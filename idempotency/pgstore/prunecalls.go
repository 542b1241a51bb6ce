package pgstore

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
)

// isExpired is true of a closed call that was written before $2, and that was to be kept until $3 at most.
// Format 1 stored no windows, and a day is the longest that it had by default.
const isExpired = `written < $2 AND coalesce(keep_until, written + interval '24 hours') <= coalesce($3, now())`

// expiredCalls is what one step of pruning has found.
type expiredCalls struct {
	calls []*idempotency.Call // without their payloads
	now   time.Time
	// next is the id after which the next step looks, or nil at the end of a pass.
	next []byte
}

// pruneCalls goes on from where its last step ended, so that one pass looks only once at each call that must stay.
func (s *Store) pruneCalls(ctx context.Context, r idempotency.Retention) (more bool, err error) {
	after := []byte{}
	if last := s.prunedTo.Swap(nil); last != nil {
		after = *last
	}
	found, err := s.findExpired(ctx, after, r.Before)
	if err == nil {
		err = s.removeOrKeep(ctx, found, r)
	}
	if err != nil || found.next == nil {
		return false, err
	}
	s.prunedTo.Store(&found.next)
	return true, nil
}

func (s *Store) findExpired(ctx context.Context, after []byte, before time.Time) (found expiredCalls, err error) {
	var scanned int
	readRow := func(row pgx.CollectableRow) (call *idempotency.Call, err error) {
		var record pgtype.DriverBytes
		err = row.Scan(&found.next, &scanned, &found.now, &record)
		if err != nil || record == nil {
			return nil, err
		}
		return decodeWithoutPayloads(record)
	}
	calls, err := collect(ctx, s, readRow, `
		SELECT id, n, coalesce($3, now()), CASE WHEN expired THEN record END FROM (
			SELECT id, record, `+isExpired+` AS expired, row_number() OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS n
			FROM toolgate_calls WHERE id > $1 AND id < $4 ORDER BY id LIMIT $5) scanned
		WHERE expired OR n = $5 ORDER BY id LIMIT $6`,
		after, before, s.clock.reading(), firstAt(before), scanWindow, pruneStep)
	if len(calls) < pruneStep && scanned < scanWindow {
		found.next = nil
	}
	found.calls = slices.DeleteFunc(calls, func(call *idempotency.Call) bool { return call == nil })
	return found, err
}

// removeOrKeep removes each call that no rule needs, and notes of the others when to look at them again.
func (s *Store) removeOrKeep(ctx context.Context, found expiredCalls, r idempotency.Retention) error {
	var removed, kept blobs
	var keptUntil []time.Time
	index := indexReader{store: s, found: map[idempotency.IndexKey][]*idempotency.Call{}}
	indexed := func(key idempotency.IndexKey) iter.Seq[*idempotency.Call] { return slices.Values(index.read(ctx, key)) }
	for _, call := range found.calls {
		until := r.KeepUntil(call, indexed, found.now)
		if until.After(found.now) {
			push(&kept, callKey(call.ID))
			push(&keptUntil, until)
		} else {
			push(&removed, callKey(call.ID))
		}
	}
	if index.err != nil {
		return index.err
	}
	return s.maintain(ctx, slices.Concat(removed, kept), func(b *batch) error {
		err := b.exec(`UPDATE toolgate_calls SET keep_until = until
			FROM unnest($1::bytea[], $2::timestamptz[]) kept (call, until) WHERE id = call`, kept, keptUntil)
		if err != nil {
			return err
		}
		return b.removeCalls(removed, r.Before)
	})
}

// indexReader reads the index outside the writer, once for each key. It keeps its first error.
type indexReader struct {
	store *Store
	found map[idempotency.IndexKey][]*idempotency.Call
	err   error
}

func (r *indexReader) read(ctx context.Context, key idempotency.IndexKey) []*idempotency.Call {
	calls, known := r.found[key]
	if known {
		return calls
	}
	calls, err := collect(ctx, r.store, decoding(decodeWithoutPayloads), `SELECT call.record
		FROM (SELECT call AS wanted FROM toolgate_index WHERE index_key = $1) gained, `+callByID, uuidOf(key))
	r.found[key], r.err = calls, cmp.Or(r.err, err)
	return calls
}

// decodeWithoutPayloads keeps a step's memory small.
func decodeWithoutPayloads(record []byte) (*idempotency.Call, error) {
	call, err := decodeCall(record)
	if err != nil {
		return nil, err
	}
	for _, payload := range call.Payloads() {
		payload.Text = ""
	}
	return call, nil
}

func (b *batch) removeCalls(ids blobs, before time.Time) error {
	// The batch may write back a call that it has loaded, which would then be missing from the index.
	isLoaded := func(id []byte) bool { return b.calls[idempotency.RawID(id).String()] != nil }
	removed, err := query(b, pgx.RowTo[[]byte],
		`WITH removed AS (DELETE FROM toolgate_calls WHERE id = ANY($1) AND `+isExpired+` RETURNING id, index_keys),
			texts AS (DELETE FROM toolgate_texts WHERE call = ANY(ARRAY(SELECT id FROM removed)))
		SELECT index_keys FROM removed`,
		slices.DeleteFunc(slices.Clone(ids), isLoaded), before, b.now)
	if err != nil {
		return err
	}
	var gone indexRows
	gone.add(nil, slices.Concat(removed...))
	return b.exec(`DELETE FROM toolgate_index USING unnest($1::uuid[], $2::bigint[]) gone (k, r)
		WHERE index_key = k AND rank = r`, gone.key, gone.rank)
}
