package recordlog_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// written is all that a record was given, whole.
type written struct {
	call    *idempotency.Call
	history []uint64
	run     *runs.Run
	entries []ledger.Entry
}

// model is the log as a map. Its exported methods are rapid's actions.
type model struct {
	file        *boltfile.File
	tail        []*recordlog.Record
	floor, next uint64
	head        ledger.Head
	records     map[uint64]written
	latest      map[string]written
}

func TestAgainstAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		path := filepath.Join(t.TempDir(), "log.db")
		must(rt, boltfile.Create(path, recordlog.Initialize))
		file, err := boltfile.Open(path, boltfile.ToServe)
		must(rt, err)
		defer file.Close()
		file.DB.NoSync = true
		rt.Repeat(rapid.StateMachineActions(&model{
			file: file, floor: 1, next: 1, head: ledger.Head{Chain: "n"},
			records: map[uint64]written{}, latest: map[string]written{},
		}))
	})
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func timeAt(pos uint64) time.Time { return time.Unix(int64(pos), 0) }

func (m *model) Append(t *rapid.T) {
	rec, w := &recordlog.Record{Pos: m.next, Micros: timeAt(m.next).UnixMicro()}, written{}
	if id := pick(t, "", "a", "b", fmt.Sprint(m.next)); id != "" {
		w.call = &idempotency.Call{
			ID: id, Node: pick(t, "n", "other"), State: pick(t, idempotency.Running, idempotency.Succeeded),
			Result: ledger.NewPayload(pick(t, "", "1", "2")),
		}
		prior := m.latest[id]
		if prior.call != nil {
			rec.Prior = slices.Max(prior.history)
		}
		rec.Call, rec.Previous, w.history = w.call, prior.call, append(slices.Clip(prior.history), m.next)
		m.latest[id] = w
	}
	if pick(t, false, true) {
		w.run = &runs.Run{Name: "r", Calls: int(m.next)}
		rec.RunData, _ = w.run.Encode()
	}
	for range pick(t, 0, 1, 3) {
		e := ledger.Entry{Kind: ledger.Ended, Call: pick(t, "", "a"), Result: ledger.NewPayload(pick(t, "", "1"))}
		m.head.Seal(&e, timeAt(m.next))
		w.entries = append(w.entries, e)
	}
	new(recordlog.Encoder).Encode(rec, w.entries)
	m.tail, m.records[m.next] = append(m.tail, rec), w
	m.next++
}

func (m *model) Commit(t *rapid.T) {
	must(t, m.file.Update(func(tx *boltfile.Tx) { recordlog.Append(tx, m.tail) }))
	m.tail = m.tail[pick(t, 0, len(m.tail)):] // a record may be in both places
}

// Prune raises the floor, and leaves before it only the versions of calls.
func (m *model) Prune(t *rapid.T) {
	m.Commit(t)
	m.tail, m.floor = nil, rapid.Uint64Range(m.floor, m.next).Draw(t, "floor")
	must(t, m.file.Update(func(tx *boltfile.Tx) {
		for pos, w := range m.records {
			if pos < m.floor && w.call == nil {
				tx.Put(boltfile.Log, boltfile.PositionKey(pos), nil)
				delete(m.records, pos)
			}
		}
	}))
}

// LoseARecord checks, in a transaction that it rolls back, that a gap after the floor is taken for damage.
func (m *model) LoseARecord(t *rapid.T) {
	if m.floor == m.next {
		t.Skip("the log is empty")
	}
	m.Commit(t)
	pos := rapid.Uint64Range(m.floor, m.next-1).Draw(t, "lost")
	for _, read := range []func(*recordlog.Reader){
		func(r *recordlog.Reader) { r.At(pos) },
		func(r *recordlog.Reader) { _ = slices.Collect(r.InFile(0)) },
	} {
		err := m.file.Update(func(tx *boltfile.Tx) {
			tx.Put(boltfile.Log, boltfile.PositionKey(pos), nil)
			r := recordlog.Reader{Tx: *tx, Floor: m.floor}
			read(&r)
			tx.Fail(r.Err)
		})
		if !errors.Is(err, boltfile.ErrDamaged) {
			t.Fatalf("without record %d, got %v", pos, err)
		}
	}
}

func (m *model) Check(t *rapid.T) {
	positions, from := slices.Sorted(maps.Keys(m.records)), rapid.Uint64Range(1, m.next).Draw(t, "from")
	d := pick(t, boltfile.Forwards, boltfile.Backwards)
	got := map[uint64]written{}
	var inFile []uint64
	var nearest, fromTime uint64
	r := recordlog.Reader{Tx: m.file.Read(), Chain: "n", Floor: m.floor, Tail: m.tail}
	must(t, r.Run(func() {
		for pos := m.next - 1; pos > 0; pos-- {
			if rec := r.At(pos); rec != nil {
				w := written{call: rec.Call, run: r.RunIn(rec), entries: append([]ledger.Entry(nil), r.Entries(rec)...)}
				if w.call != nil {
					w.history = r.History(pos)
				}
				got[pos] = w
			}
		}
		for rec := range r.InFile(0) {
			inFile = append(inFile, rec.Pos)
		}
		nearest = r.NearestRecord(from, d)
		fromTime = r.NearestRecord(r.PositionAt(timeAt(from), m.next), boltfile.Forwards)
	}))
	switch {
	case !reflect.DeepEqual(got, m.records):
		t.Fatalf("got the records %+v, want %+v", got, m.records)
	case len(inFile) < len(positions)-len(m.tail) || !slices.Equal(inFile, positions[:len(inFile)]):
		t.Fatalf("the file has %v of %v", inFile, positions)
	case nearest != d.NearestOf(positions, from), fromTime != boltfile.Forwards.NearestOf(positions, from):
		t.Fatalf("from %d of %v, found %d (backwards: %v), and %d by time", from, positions, nearest, d, fromTime)
	}
}
