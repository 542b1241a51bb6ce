package boltstore

import (
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
)

// erasure applies to some calls.
type erasure struct {
	idempotency.Erasure
	ids map[string]bool
}

func (e erasure) call(c *idempotency.Call) *idempotency.Call {
	if c == nil || !e.ids[c.ID] {
		return c
	}
	return e.Call(c)
}

// appendRewrite adds the edit that stores a record without the erased text, if it has any.
func (e erasure) appendRewrite(edits []boltfile.Edit, r *reader, rec *recordlog.Record) []boltfile.Edit {
	if rec == nil {
		return edits
	}
	entries, erased := r.Entries(rec), *rec
	erased.Call, erased.Previous = e.call(rec.Call), e.call(rec.Previous)
	changed := erased.Call != rec.Call || erased.Previous != rec.Previous
	for i := range entries {
		if e.ids[entries[i].Call] && e.Entry(&entries[i]) {
			changed = true
		}
	}
	if !changed {
		return edits
	}
	return append(edits, new(recordlog.Encoder).Edit(erased, entries))
}

// planErasure returns the edits that rewrite every record about the calls. The caller has called lockAll.
func (s *Store) planErasure(e erasure) (edits []boltfile.Edit, err error) {
	var terms []index.Term
	for id := range e.ids {
		terms = append(terms, callTerm(id))
	}
	snap, visited := s.snapshot(terms), map[uint64]bool{}
	err = snap.Run(func() {
		for id := range e.ids {
			edits = appendTextRemoval(edits, &snap.Tx, idKey(id))
			seek := snap.seekCall(id, boltfile.Forwards)
			for pos := seek(1); pos < snap.end; pos = seek(pos + 1) {
				if !visited[pos] {
					edits = e.appendRewrite(edits, &snap.reader, snap.At(pos))
				}
				visited[pos] = true
			}
		}
	})
	return edits, err
}

// updateErasing decides again under lockAll, since an erasure rewrites records that other changes build on.
func (s *Store) updateErasing(scope idempotency.Scope, decide idempotency.Decision) error {
	defer s.lockAll()()
	if s.unwritable != nil {
		return s.unwritable
	}
	var p preparedChange
	if _, err := s.withView(scope, func(v *view) { p.prepare(v, decide) }); err != nil {
		return err
	}
	e := erasure{ids: map[string]bool{}}
	for _, id := range p.Erase {
		e.ids[id] = true
	}
	edits, err := s.planErasure(e)
	if err != nil {
		return err
	}
	p.Calls = slices.Clone(p.Calls)
	for i := range p.Calls {
		p.Calls[i], p.priors[i].call = e.call(p.Calls[i]), e.call(p.priors[i].call)
	}
	s.add(&p)
	return s.retireRedo(edits) // the redo log may hold the text, even in frames of past epochs
}
