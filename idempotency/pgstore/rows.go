package pgstore

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// rows gathers what is to be written as columns, so that each table takes one statement.
type rows struct {
	open      openRows
	closed    closedRows
	indexKeys indexRows
	moreTwins twinRows
	entries   entryRows
	runs      runRows
	settings  []idempotency.Setting
	sealed    sealedRows
	size      int // of the records
}

type termRows struct{ agent, user, tool, run, key, status, code []int32 }

func (t *termRows) addTerms(agent, user, tool, run string, key int32, status errors.Status, code errors.Code) {
	push(&t.agent, term(agent))
	push(&t.user, term(user))
	push(&t.tool, term(tool))
	push(&t.run, term(run))
	push(&t.key, key)
	push(&t.status, statusTerm(status))
	push(&t.code, codeTerm(code))
}

type callRows struct {
	termRows
	names                 nameRows
	id, indexKeys, record blobs
}

// and returns the arguments for callColumns, and then for the columns after them.
func (c *callRows) and(more ...any) []any {
	n := &c.names
	own := []any{n.tool, n.agent, n.user, n.status, n.code, c.id, c.indexKeys, c.record}
	return c.termRows.and(append(own, more...)...)
}

type openRows struct {
	callRows
	twin     []int64
	queue    []int32
	due      pgtype.FlatArray[pgtype.Timestamptz]
	awaiting pgtype.FlatArray[bool]
}

type closedRows struct {
	callRows
	readSize, writeSize       []int32
	ended, written, keepUntil pgtype.FlatArray[pgtype.Timestamptz]
}

type indexRows struct {
	key  pgtype.FlatArray[pgtype.UUID]
	rank []int64
	call blobs
}

type twinRows struct {
	twin []int64
	call blobs
}

// add lists a call's OpenKeys but the first, which has a column in the call's own row.
func (t *twinRows) add(call []byte, keys []idempotency.IndexKey) {
	for _, key := range keys[min(1, len(keys)):] {
		push(&t.twin, keyTerm(key))
		push(&t.call, call)
	}
}

func firstTwin(keys []idempotency.IndexKey) int64 {
	if len(keys) == 0 {
		return 0
	}
	return keyTerm(keys[0])
}

type entryRows struct {
	termRows
	position, call, record blobs
	kind, actor            []int32
}

type runRows struct {
	id, position, record blobs
	agent, user, name    []int32
}

// blobs is a column of bytea that pgx sends without reflection.
type blobs = pgtype.FlatArray[[]byte]

// usualRows spares a busy batch's columns from growing several times each.
const usualRows = 32

func push[S ~[]T, T any](column *S, value T) {
	if len(*column) == 1 { // a lone caller's never gets a second
		*column = slices.Grow(*column, usualRows-1)
	}
	*column = append(*column, value)
}

func timestamp(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}

func uuidOf(key idempotency.IndexKey) pgtype.UUID { return pgtype.UUID{Bytes: key, Valid: true} }

func (r *rows) counted(record []byte) []byte {
	r.size += len(record)
	return record
}

func (r *rows) addCall(c *idempotency.Call, indexKeys rankedKeys, written time.Time, detailSize int) {
	payloads := c.Payloads()
	id, shared := callKey(c.ID), &r.closed.callRows
	if c.Open() {
		shared = &r.open.callRows
		keys := c.OpenKeys()
		push(&r.open.twin, firstTwin(keys))
		r.moreTwins.add(id, keys)
		push(&r.open.queue, int32(c.DueQueue()))
		push(&r.open.due, timestamp(c.Due))
		push(&r.open.awaiting, c.State == idempotency.Awaiting)
	} else {
		readSize, writeSize := trimSizes(c, detailSize)
		push(&r.closed.readSize, readSize)
		push(&r.closed.writeSize, writeSize)
		push(&r.closed.ended, timestamp(c.Ended))
		push(&r.closed.written, timestamp(written))
		push(&r.closed.keepUntil, timestamp(later(written, c.WindowEnd())))
	}
	push(&shared.id, id)
	shared.names.add(c)
	shared.addTerms(c.Agent, c.User, c.Tool, c.Run, term(c.Key), c.Status(), c.Code)
	push(&shared.indexKeys, append([]byte{}, indexKeys...))
	push(&shared.record, r.counted(codec.AppendCall(make([]byte, 0, recordSize+textSize(payloads[:])), c, nil)))
}

// recordSize is room for a usual record, without the text of its payloads.
const recordSize = 384

func textSize(payloads []*ledger.Payload) (size int) {
	for _, p := range payloads {
		size += len(p.Text)
	}
	return size
}

// trimSizes are how trimming finds a call: by the size of its largest payload, or of the detail in its last entry.
func trimSizes(c *idempotency.Call, detailSize int) (readSize, writeSize int32) {
	size := int32(max(c.Arguments.Size(), c.Result.Size(), c.Message.Size(), detailSize))
	switch {
	case c.Effect == errors.Read:
		return size, 0
	case size > idempotency.LeastLargePayload:
		return 0, size
	}
	return 0, 0
}

// rankedKeys lists the rows that a call has in toolgate_index, each as a key and its rank.
type rankedKeys []byte

const rankedKeySize = len(idempotency.IndexKey{}) + 8

func (keys rankedKeys) with(key idempotency.IndexKey, rank int64) rankedKeys {
	return binary.BigEndian.AppendUint64(append(keys, key[:]...), uint64(rank))
}

func (m *indexRows) add(call []byte, keys rankedKeys) {
	for key := range slices.Chunk(keys, rankedKeySize) {
		push(&m.key, uuidOf(idempotency.IndexKey(key)))
		push(&m.rank, int64(binary.BigEndian.Uint64(key[16:])))
		push(&m.call, call)
	}
}

// addEntry takes the key of the call that is written with the entry, if any.
// If the entry has that key too, it is found through the call, and so needs no place in the index of keys.
func (r *rows) addEntry(e *ledger.Entry, chain int32, callsKey string) {
	payloads := e.Payloads()
	push(&r.entries.position, entryPosition(e.Time, chain, e.Seq))
	push(&r.entries.call, callKey(e.Call))
	push(&r.entries.kind, kindTerm(e.Kind))
	push(&r.entries.actor, term(e.Actor, e.Agent))
	r.entries.addTerms(e.Agent, e.User, e.Tool, e.Run, term(e.Key, callsKey),
		errors.Status(e.Status), errors.Code(e.Code))
	push(&r.entries.record, r.counted(codec.AppendEntry(make([]byte, 0, recordSize+textSize(payloads[:])), e, nil)))
}

func (r *rows) addRun(run *runs.Run, written time.Time) error {
	record, err := run.Encode()
	key := runKey(run.ID())
	push(&r.runs.id, key[:])
	push(&r.runs.agent, term(run.Agent))
	push(&r.runs.user, term(run.User))
	push(&r.runs.name, term(run.Name))
	push(&r.runs.position, runPosition(written, key))
	push(&r.runs.record, r.counted(record))
	return err
}

// insertArrays returns a statement that takes one array for each of the columns, which are "name type, name type".
func insertArrays(table, columns string) string {
	var names, arrays []string
	for i, column := range strings.Split(columns, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		names, arrays = append(names, name), append(arrays, fmt.Sprintf("unnest($%d::%s[])", i+1, kind))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s", table, strings.Join(names, ", "), strings.Join(arrays, ", "))
}

const (
	termColumns = "agent int, for_user int, tool int, run int, key int, status int, code int, "
	callColumns = termColumns + nameColumns + "id bytea, index_keys bytea, record bytea, "
)

var (
	insertOpen   = insertArrays("toolgate_open_calls", callColumns+"twin bigint, queue int, due timestamptz, awaiting boolean")
	insertClosed = insertArrays("toolgate_calls",
		callColumns+"read_size int, write_size int, ended timestamptz, written timestamptz, keep_until timestamptz")
	insertTwins   = insertArrays("toolgate_more_twins", "twin bigint, call bytea")
	insertIndex   = insertArrays("toolgate_index", "index_key uuid, rank bigint, call bytea")
	insertEntries = insertArrays("toolgate_entries",
		termColumns+"position bytea, call bytea, record bytea, kind int, actor int")
	insertRuns = insertArrays("toolgate_runs",
		"id bytea, position bytea, record bytea, agent int, for_user int, name int") +
		" ON CONFLICT (id) DO UPDATE SET position = excluded.position, record = excluded.record"
)

// and returns the arguments for termColumns, and then for the columns after them.
func (t *termRows) and(more ...any) []any {
	return slices.Concat([]any{t.agent, t.user, t.tool, t.run, t.key, t.status, t.code}, more)
}

func (r *rows) queue(statements *pgx.Batch) {
	if c := &r.open; len(c.id) > 0 {
		statements.Queue(insertOpen, c.and(c.twin, c.queue, c.due, c.awaiting)...)
	}
	if c := &r.closed; len(c.id) > 0 {
		statements.Queue(insertClosed, c.and(c.readSize, c.writeSize, c.ended, c.written, c.keepUntil)...)
	}
	if t := &r.moreTwins; len(t.twin) > 0 {
		statements.Queue(insertTwins, t.twin, t.call)
	}
	if x := &r.indexKeys; len(x.key) > 0 {
		statements.Queue(insertIndex, x.key, x.rank, x.call)
	}
	if e := &r.entries; len(e.position) > 0 {
		statements.Queue(insertEntries, e.and(e.position, e.call, e.record, e.kind, e.actor)...)
	}
	if u := &r.runs; len(u.id) > 0 {
		statements.Queue(insertRuns, u.id, u.position, u.record, u.agent, u.user, u.name)
	}
	r.sealed.queue(statements)
	queueSettings(statements, r.settings)
}
