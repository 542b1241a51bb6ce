package boltstore

import (
	"iter"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/runs"
)

var noScope idempotency.Scope

// view is the idempotency.View of whoever holds the store's mutex. It wraps each read of the file in Try,
// so that damage is not reported as a panic in the decision.
type view struct {
	reader
	m           *memory
	earlierLife *earlierLife
	scope       idempotency.Scope
	now         time.Time
	seen        uint64 // the latest record that it depended on
	// lastRun caches the run that the decision read, which its change then needs.
	lastRun struct {
		id    runs.ID
		known bool
		runVersion
	}
}

// withView runs fn on a new view, and returns the latest position that fn saw. The caller holds mu.
func (s *Store) withView(scope idempotency.Scope, fn func(*view)) (seen uint64, err error) {
	if s.unreadable != nil {
		return 0, s.unreadable
	}
	v := &s.view
	*v = view{reader: s.newReader(s.file), m: s.memory, earlierLife: &s.earlierLife, scope: scope, now: s.tick()}
	err = v.Tx.Run(func() { fn(v) })
	seen, *v = v.seen, view{}
	return seen, err
}

func (v *view) see(pos uint64) { v.seen = max(v.seen, pos) }
func (v *view) seeAll()        { v.see(v.m.Next - 1) }

func (v *view) Now() time.Time { return v.now }

func (v *view) Call(id string) *idempotency.Call {
	found := v.current(id)
	v.see(found.pos)
	return found.call
}

func (v *view) current(id string) version {
	if found, ok := v.m.recent[id]; ok {
		return found
	}
	found, ok := v.m.cached.byID[id]
	if !ok {
		v.Try(func() { found = v.latest(id) })
		v.m.cached.add(found)
	}
	return found
}

// openCall returns a call that the index of open calls names, or fails the view.
func (v *view) openCall(id idempotency.RawID) *idempotency.Call {
	c := v.Call(id.String())
	if c == nil {
		v.Fail(boltfile.Damaged("open call %s is missing; `toolgate compact` rebuilds the index", id))
	}
	return c
}

func (v *view) Indexed(key idempotency.IndexKey) iter.Seq[*idempotency.Call] {
	return func(yield func(*idempotency.Call) bool) {
		yielded := map[string]bool{} // a call can lose a key and gain it again
		if id, ok := v.m.cached.lastIndexed[key]; ok {
			yielded[id] = true
			if c := v.indexedCall(id); c == nil || !yield(c) {
				return
			}
		}
		for pos := range v.positions(keyTerm(key)) {
			id, gained := v.gainerAt(pos, key)
			if !gained || yielded[id] {
				continue
			}
			if len(yielded) == 0 && v.Err == nil {
				v.m.cached.addKey(key, id)
			}
			yielded[id] = true
			if c := v.indexedCall(id); c == nil || !yield(c) {
				return
			}
		}
	}
}

// gainerAt returns the call that gained a key in the record at pos. There may be none, since terms can collide.
func (v *view) gainerAt(pos uint64, key idempotency.IndexKey) (id string, gained bool) {
	var rec *recordlog.Record
	v.Try(func() { rec = v.At(pos) })
	if rec == nil || rec.Call == nil {
		return "", false
	}
	var keys [8]idempotency.IndexKey
	return rec.Call.ID, slices.Contains(rec.Call.AppendIndexKeys(keys[:0], rec.Previous), key)
}

// indexedCall returns a call that the index names, or nil if the view has failed.
func (v *view) indexedCall(id string) *idempotency.Call {
	c := v.Call(id)
	if c == nil {
		v.Fail(boltfile.Damaged("call %s is missing from the index; `toolgate compact` rebuilds it", id))
	}
	if v.Err != nil {
		return nil
	}
	return c
}

// positions yields the records that may have a term of unitRecord, the latest first.
func (v *view) positions(t index.Term) iter.Seq[uint64] { return v.m.index.Latest(&v.Tx, t, v.m.Next) }

func (v *view) Open(key idempotency.IndexKey) iter.Seq[*idempotency.Call] {
	v.seeAll() // a twin that is not here may have only just ended
	ids := v.m.open.Twins(key)
	if len(ids) == 0 {
		return noCalls
	}
	return func(yield func(*idempotency.Call) bool) {
		for _, id := range ids {
			if c := v.openCall(id); c == nil || !yield(c) {
				return
			}
		}
	}
}

func noCalls(func(*idempotency.Call) bool) {}

func (v *view) Run() *runs.Run {
	if v.scope.Run.Name == "" {
		return nil
	}
	found := v.currentRun(v.scope.Run)
	v.see(found.pos)
	return found.run
}

func (v *view) currentRun(id runs.ID) runVersion {
	if found, ok := v.m.recentRuns[id]; ok {
		return found
	}
	if v.lastRun.id != id || !v.lastRun.known {
		v.Try(func() { v.lastRun.id, v.lastRun.known, v.lastRun.runVersion = id, true, v.storedRun(id) })
	}
	return v.lastRun.runVersion
}

func (v *view) storedRun(id runs.ID) runVersion {
	for pos := range v.positions(runTerm(id)) {
		if run := v.RunIn(v.Stored(pos)); run != nil && run.ID() == id {
			return runVersion{run, pos}
		}
	}
	return runVersion{}
}
