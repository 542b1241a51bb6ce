package index_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
)

// Three of these share a shard, and the last is in the last shard.
var terms = []index.Term{4, 8, 1 << 30, 1 << 40, 1<<48 - 1}

// model is the index as a list. Its exported methods are rapid's actions.
type model struct {
	file   *boltfile.File
	index  *index.Index
	stored index.Progress
	// log has the posting of each position, whose place is that position. Those before the floor are dead.
	log   []index.Posting
	floor uint64
}

func TestAgainstAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		path := filepath.Join(t.TempDir(), "index.db")
		must(rt, boltfile.Create(path, func(*boltfile.Tx) {}))
		file, err := boltfile.Open(path, boltfile.ToServe)
		must(rt, err)
		defer file.Close()
		file.DB.NoSync = true
		rt.Repeat(rapid.StateMachineActions(&model{file: file, index: new(index.Index), log: []index.Posting{{}}, floor: 1}))
	})
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func (m *model) end() uint64 { return uint64(len(m.log)) }

// Add sometimes adds enough to fill several blocks, and to make a term skip the young level.
func (m *model) Add(t *rapid.T) {
	both := [...]index.Term{pick(t, terms...), pick(t, terms...)}
	for i := range pick(t, 1, 7, 400) {
		p := index.Posting{Term: both[i%2], Place: m.end()}
		m.index.Add(p.Place, p)
		m.log = append(m.log, p)
	}
}

// Flush adds postings while its commit is under way, as decisions do.
func (m *model) Flush(t *rapid.T) {
	for range pick(t, 1, 1, 8) {
		flushes := m.index.PlanFlushes(pick(t, 1, 300, index.ShardCount), m.end())
		m.stored = m.index.Progress
		if pick(t, false, false, true) {
			m.Add(t)
		}
		must(t, m.file.Update(func(tx *boltfile.Tx) { index.Write(tx, flushes) }))
		m.index.Drop(flushes)
	}
}

func (m *model) Restart(*rapid.T) {
	m.index = &index.Index{Progress: m.stored}
	for _, p := range m.log[m.floor:] {
		m.index.Add(p.Place, p)
	}
}

func (m *model) Clean(t *rapid.T) {
	m.floor = rapid.Uint64Range(m.floor, m.end()).Draw(t, "floor")
	alive := func(p index.Posting) bool { return p.Place >= m.floor }
	for key, more := []byte(nil), true; more; more = key != nil {
		must(t, m.file.Update(func(tx *boltfile.Tx) {
			var edits []boltfile.Edit
			edits, key = index.PlanCleaning(tx, key, 8, alive)
			tx.Apply(edits)
		}))
	}
	m.index.Cleaned()
	tx := m.file.Read()
	must(t, tx.Run(func() {
		for _, term := range terms {
			if first := new(index.Index).Search(term).Nearest(&tx, 0, boltfile.Forwards); first < m.floor {
				tx.Fail(boltfile.Damaged("dead place %d is left in the file", first))
			}
		}
	}))
}

func (m *model) Check(t *rapid.T) {
	term, from := pick(t, terms...), rapid.Uint64Range(m.floor, m.end()).Draw(t, "from")
	var want, latest []uint64
	for _, p := range m.log[m.floor:] {
		if p.Term == term {
			want = append(want, p.Place)
		}
	}
	nearest := map[boltfile.Direction]uint64{boltfile.Forwards: 0, boltfile.Backwards: 0}
	tx := m.file.Read()
	must(t, tx.Run(func() {
		latest = slices.Collect(m.index.Latest(&tx, term, m.end()))
		for d := range maps.Clone(nearest) {
			nearest[d] = m.index.Search(term).Nearest(&tx, from, d)
		}
	}))
	latest = slices.DeleteFunc(latest, func(place uint64) bool { return place < m.floor })
	slices.Reverse(latest)
	if !slices.Equal(latest, want) {
		t.Fatalf("term %d has the places %v, want %v", term, latest, want)
	}
	for d, got := range nearest {
		if got < m.floor { // a dead posting may linger in memory
			got = boltfile.Nowhere
		}
		if got != d.NearestOf(want, from) {
			t.Fatalf("from %d (backwards: %v), term %d is at %d; its places are %v", from, d, term, got, want)
		}
	}
}
