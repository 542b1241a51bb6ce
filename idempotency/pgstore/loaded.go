package pgstore

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/runs"
)

// table says where a call's row is.
type table uint8

const (
	noTable table = iota
	openTable
	closedTable
)

// heldCall is a call as the batch now has it.
type heldCall struct {
	call          *idempotency.Call // nil if there is none
	err           error             // its record is damaged
	table         table
	marks, gained markKeys
	listed        bool // it is among the batch's open or opened calls
	watched       bool
	written       time.Time // zero while it is unchanged
}

// read fails the one decision that meets a damaged record.
func (h *heldCall) read() *idempotency.Call {
	if h.err != nil {
		panic(h.err)
	}
	return h.call
}

type heldRun struct {
	run     *runs.Run
	err     error
	written time.Time
}

// history is the latest calls to have gained a mark.
type history struct {
	calls []*heldCall
	whole bool
}

// loaded is what a batch has read, and what it wants to read next.
type loaded struct {
	calls map[string]*heldCall
	runs  map[pair]*heldRun
	// marked and open are as stored. gained and opened are what the batch has added to them.
	marked       map[idempotency.Mark]history
	gained       map[idempotency.Mark][]*heldCall
	open, opened map[twinKey][]*heldCall

	wantedCalls  []string
	wantedRuns   blobs
	wantedMarked map[idempotency.Mark]int32 // how far back
	wantedOpen   map[twinKey]bool
}

func newLoaded(updates int) loaded {
	type lists = map[twinKey][]*heldCall
	return loaded{
		calls: make(map[string]*heldCall, updates), runs: map[pair]*heldRun{}, marked: make(map[idempotency.Mark]history, updates),
		open: make(lists, updates), gained: make(map[idempotency.Mark][]*heldCall, 2*updates), opened: make(lists, updates),
		wantedMarked: make(map[idempotency.Mark]int32, updates), wantedOpen: make(map[twinKey]bool, updates),
	}
}

// expect asks for what a decision in the scope nearly always reads.
func (l *loaded) expect(scope idempotency.Scope) {
	if !scope.Key.IsZero() {
		l.wantMarked(scope.Key)
	}
	if scope.Call == "" {
		l.hasOpen(scope)
	} else {
		l.hasCall(scope.Call)
	}
	if scope.Run == "" {
		return
	}
	if key := pairKey(scope.Agent, scope.Run); l.runs[key] == nil {
		l.runs[key] = new(heldRun)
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

// hasOpen is to a scope's open calls as hasCall is to a call.
func (l *loaded) hasOpen(scope idempotency.Scope) bool {
	has := true
	for _, key := range twinKeys(scope) {
		if _, ok := l.open[key]; !ok {
			l.wantedOpen[key], has = true, false
		}
	}
	return has
}

func (l *loaded) wantMarked(mark idempotency.Mark) {
	l.wantedMarked[mark] = int32(max(2, 8*len(l.marked[mark].calls)))
}

func (l *loaded) queueLoads(statements *pgx.Batch) {
	l.queueCalls(statements)
	l.queueMarked(statements)
	l.queueOpen(statements)
	l.queueRuns(statements)
}

// callByID finds the call whose id is in the column `wanted`, and looks no further if it is open.
const callByID = `LATERAL (SELECT id, open, marks, record FROM toolgate_all_calls WHERE id = wanted LIMIT 1) call`

// holdRows reads rows of a number, id, open, marks and record, and gives each call to found with its number.
func (l *loaded) holdRows(found func(n int64, held *heldCall)) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var n int64
		var open bool
		var id, record pgtype.DriverBytes
		var marks []byte
		_, err := pgx.ForEachRow(rows, []any{&n, &id, &open, &marks, &record}, func() error {
			found(n, l.hold(idempotency.RawID(id).String(), open, marks, record))
			return nil
		})
		return err
	}
}

// hold keeps the version that the batch already has, if any.
func (l *loaded) hold(id string, open bool, marks markKeys, record []byte) *heldCall {
	if held := l.calls[id]; held != nil && (held.call != nil || held.err != nil) {
		return held
	}
	held := &heldCall{table: closedTable, marks: marks, listed: open}
	if open {
		held.table = openTable
	}
	if held.call, held.err = codec.DecodeCall(record, nil); held.err != nil {
		held.err = fmt.Errorf("call %s: %w", id, held.err)
	} else {
		held.watched = held.call.Watched
	}
	l.calls[id] = held
	return held
}

func (l *loaded) queueCalls(statements *pgx.Batch) {
	var ids blobs
	for _, id := range l.wantedCalls {
		if l.calls[id] == nil {
			l.calls[id] = new(heldCall)
			push(&ids, callKey(id))
		}
	}
	if l.wantedCalls = nil; len(ids) > 0 {
		statements.Queue(`SELECT 0, call.* FROM unnest($1::bytea[]) wanted, `+callByID, ids).Query(l.holdRows(func(int64, *heldCall) {}))
	}
}

func (l *loaded) queueMarked(statements *pgx.Batch) {
	var marks pgtype.FlatArray[pgtype.UUID]
	var depths []int32
	for mark, depth := range l.wantedMarked {
		l.marked[mark] = history{whole: true}
		push(&marks, pgtype.UUID{Bytes: mark, Valid: true})
		push(&depths, depth)
	}
	if clear(l.wantedMarked); len(marks) == 0 {
		return
	}
	statements.Queue(`
		SELECT n, call.* FROM unnest($1::uuid[], $2::int[]) WITH ORDINALITY asked (mark, depth, n),
			LATERAL (SELECT call AS wanted, rank FROM toolgate_marks WHERE mark = asked.mark ORDER BY rank DESC LIMIT depth) gained,
			`+callByID+` ORDER BY n, rank DESC`, marks, depths,
	).Query(l.holdRows(func(n int64, held *heldCall) {
		mark := marks[n-1].Bytes
		calls := append(l.marked[mark].calls, held)
		l.marked[mark] = history{calls: calls, whole: len(calls) < int(depths[n-1])}
	}))
}

func (l *loaded) queueOpen(statements *pgx.Batch) {
	var same, identity []twinKey
	for key := range l.wantedOpen {
		if l.open[key] = nil; key.isIdentity {
			push(&identity, key)
		} else {
			push(&same, key)
		}
	}
	clear(l.wantedOpen)
	l.queueOpenBy(statements, openBySame, same)
	l.queueOpenBy(statements, openByIdentity, identity)
}

const (
	openBy         = `SELECT n, id, true, marks, record FROM unnest($1::bigint[]) WITH ORDINALITY asked (term, n), toolgate_open_calls WHERE `
	openBySame     = openBy + `same = term AND same > 0`
	openByIdentity = openBy + `identity = term AND identity > 0`
)

func (l *loaded) queueOpenBy(statements *pgx.Batch, query string, keys []twinKey) {
	if len(keys) == 0 {
		return
	}
	terms := make([]int64, len(keys))
	for i, key := range keys {
		terms[i] = markTerm(key.mark)
	}
	statements.Queue(query, terms).Query(l.holdRows(func(n int64, held *heldCall) {
		if key := keys[n-1]; held.err != nil || held.call.Same == key.mark || held.call.Identity == key.mark {
			l.open[key] = append(l.open[key], held)
		}
	}))
}

func (l *loaded) queueRuns(statements *pgx.Batch) {
	if len(l.wantedRuns) == 0 {
		return
	}
	statements.Queue(`SELECT id, record FROM toolgate_runs WHERE id = ANY($1)`, l.wantedRuns).Query(func(rows pgx.Rows) error {
		var id, record pgtype.DriverBytes
		_, err := pgx.ForEachRow(rows, []any{&id, &record}, func() error {
			held := l.runs[pair(id)]
			held.run, held.err = runs.Decode(record)
			return nil
		})
		return err
	})
	l.wantedRuns = nil
}
