package pgstore

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/runs"
)

// table says where a call's row is.
type table uint8

const (
	noTable table = iota
	openTable
	closedTable
)

// loadedCall is a call as the batch now has it.
type loadedCall struct {
	call              *idempotency.Call // nil if there is none
	err               error             // its record is damaged
	table             table
	indexKeys, gained rankedKeys
	storedKeys        []idempotency.IndexKey // the OpenKeys of its stored version
	detailSize        int                    // the largest in the batch's entries about it
	watched           bool
	written           time.Time // zero while it is unchanged
}

// read panics for a damaged record, which fails only the decision that reads it.
func (h *loadedCall) read() *idempotency.Call {
	if h.err != nil {
		panic(h.err)
	}
	return h.call
}

type loadedRun struct {
	run     *runs.Run
	err     error
	written time.Time
}

// history is the latest calls to have gained a key.
type history struct {
	calls []*loadedCall
	whole bool
}

// loaded is what a batch has read, and what it wants to read next.
type loaded struct {
	calls map[string]*loadedCall
	runs  map[pair]*loadedRun
	// indexed and open are as stored. gained and opened are what the batch has added to them.
	indexed      map[idempotency.IndexKey]history
	gained       map[idempotency.IndexKey][]*loadedCall
	open, opened map[idempotency.IndexKey][]*loadedCall

	wantedDeparted bool
	wantedCalls    []string
	wantedRuns     blobs
	wantedIndexed  map[idempotency.IndexKey]int32 // how far back
	wantedOpen     map[idempotency.IndexKey]bool
}

func newLoaded(updates int) loaded {
	type lists = map[idempotency.IndexKey][]*loadedCall
	return loaded{
		calls: make(map[string]*loadedCall, updates), runs: map[pair]*loadedRun{},
		indexed: make(map[idempotency.IndexKey]history, 2*updates), gained: make(lists, 2*updates),
		open: make(lists, updates), opened: make(lists, updates),
		wantedIndexed: make(map[idempotency.IndexKey]int32, 2*updates),
		wantedOpen:    make(map[idempotency.IndexKey]bool, updates),
	}
}

// expect asks for what a decision in the scope nearly always reads.
func (l *loaded) expect(scope idempotency.Scope) {
	if !scope.Key.IsZero() {
		l.wantIndexed(scope.Key)
	}
	for _, key := range scope.Expect {
		l.wantIndexed(key)
	}
	if scope.Call != "" {
		l.hasCall(scope.Call)
	}
	for _, id := range scope.MoreCalls {
		l.hasCall(id)
	}
	if scope.Call == "" || len(scope.Expect) > 0 { // a decision that only records an answer needs neither of these
		l.wantOpen(scope.Twins...)
		l.wantedDeparted = true
	}
	if scope.Run.Name == "" {
		return
	}
	if key := runKey(scope.Run); l.runs[key] == nil {
		l.runs[key] = new(loadedRun)
		push(&l.wantedRuns, key[:])
	}
}

// hasCall reports whether a call, or its absence, is loaded. If not, the next load brings it.
func (l *loaded) hasCall(id string) bool {
	if l.calls[id] == nil {
		push(&l.wantedCalls, id)
	}
	return l.calls[id] != nil
}

func (l *loaded) wantOpen(keys ...idempotency.IndexKey) {
	for _, key := range keys {
		if _, loaded := l.open[key]; !loaded {
			l.wantedOpen[key] = true
		}
	}
}

func (l *loaded) wantIndexed(key idempotency.IndexKey) {
	l.wantedIndexed[key] = int32(max(2, 8*len(l.indexed[key].calls)))
}

func (l *loaded) queueLoads(statements *pgx.Batch) {
	l.queueCalls(statements)
	l.queueIndexed(statements)
	l.queueOpen(statements)
	l.queueRuns(statements)
}

// callByID finds the call whose id is in the column `wanted`, and looks no further if it is open.
const callByID = `LATERAL (SELECT id, open, index_keys, record FROM toolgate_all_calls WHERE id = wanted LIMIT 1) call`

// readCalls reads rows of a number, id, open, keys and record, and gives each call to found with its number.
func (l *loaded) readCalls(found func(n int64, slot *loadedCall)) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var n int64
		var open bool
		var id, record pgtype.DriverBytes
		var indexKeys []byte
		_, err := pgx.ForEachRow(rows, []any{&n, &id, &open, &indexKeys, &record}, func() error {
			found(n, l.addCall(idempotency.RawID(id).String(), open, indexKeys, record))
			return nil
		})
		return err
	}
}

// addCall keeps the version that the batch already has, if any.
func (l *loaded) addCall(id string, open bool, indexKeys rankedKeys, record []byte) *loadedCall {
	if slot := l.calls[id]; slot != nil && (slot.call != nil || slot.err != nil) {
		return slot
	}
	slot := &loadedCall{table: closedTable, indexKeys: indexKeys}
	if open {
		slot.table = openTable
	}
	slot.call, slot.err = decodeCall(record)
	if slot.err != nil {
		slot.err = fmt.Errorf("call %s: %w", id, slot.err)
	} else {
		slot.watched, slot.storedKeys = slot.call.Watched, slot.call.OpenKeys()
	}
	l.calls[id] = slot
	return slot
}

func (l *loaded) queueCalls(statements *pgx.Batch) {
	var ids blobs
	for _, id := range l.wantedCalls {
		if l.calls[id] == nil {
			l.calls[id] = new(loadedCall)
			push(&ids, callKey(id))
		}
	}
	l.wantedCalls = nil
	if len(ids) > 0 {
		statements.Queue(`SELECT 0, call.* FROM unnest($1::bytea[]) wanted, `+callByID, ids).
			Query(l.readCalls(func(int64, *loadedCall) {}))
	}
}

func (l *loaded) queueIndexed(statements *pgx.Batch) {
	var indexKeys pgtype.FlatArray[pgtype.UUID]
	var depths []int32
	for key, depth := range l.wantedIndexed {
		l.indexed[key] = history{whole: true}
		push(&indexKeys, uuidOf(key))
		push(&depths, depth)
	}
	clear(l.wantedIndexed)
	if len(indexKeys) == 0 {
		return
	}
	statements.Queue(`
		SELECT n, call.* FROM unnest($1::uuid[], $2::int[]) WITH ORDINALITY asked (index_key, depth, n),
			LATERAL (SELECT call AS wanted, rank FROM toolgate_index
				WHERE index_key = asked.index_key ORDER BY rank DESC LIMIT depth) gained,
			`+callByID+` ORDER BY n, rank DESC`, indexKeys, depths,
	).Query(l.readCalls(func(n int64, slot *loadedCall) {
		key := indexKeys[n-1].Bytes
		calls := append(l.indexed[key].calls, slot)
		l.indexed[key] = history{calls: calls, whole: len(calls) < int(depths[n-1])}
	}))
}

func (l *loaded) queueOpen(statements *pgx.Batch) {
	if len(l.wantedOpen) == 0 {
		return
	}
	keys, terms := make([]idempotency.IndexKey, 0, len(l.wantedOpen)), make([]int64, 0, len(l.wantedOpen))
	for key := range l.wantedOpen {
		l.open[key] = nil
		keys, terms = append(keys, key), append(terms, keyTerm(key))
	}
	clear(l.wantedOpen)
	statements.Queue(`
		SELECT n, id, true, index_keys, record FROM unnest($1::bigint[]) WITH ORDINALITY asked (term, n), LATERAL (
			SELECT id, index_keys, record FROM toolgate_open_calls WHERE twin = term AND twin > 0
			UNION ALL
			SELECT call.* FROM toolgate_more_twins more,
				LATERAL (SELECT id, index_keys, record FROM toolgate_open_calls WHERE id = more.call LIMIT 1) call
			WHERE more.twin = term) found`, terms,
	).Query(l.readCalls(func(n int64, slot *loadedCall) {
		key := keys[n-1]
		l.open[key] = append(l.open[key], slot)
	}))
}

func (l *loaded) queueRuns(statements *pgx.Batch) {
	if len(l.wantedRuns) == 0 {
		return
	}
	const byID = `SELECT id, record FROM toolgate_runs WHERE id = ANY($1)`
	statements.Queue(byID, l.wantedRuns).Query(func(rows pgx.Rows) error {
		var id, record pgtype.DriverBytes
		_, err := pgx.ForEachRow(rows, []any{&id, &record}, func() error {
			slot := l.runs[pair(id)]
			slot.run, slot.err = runs.Decode(record)
			return nil
		})
		return err
	})
	l.wantedRuns = nil
}
