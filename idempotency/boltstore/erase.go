package boltstore

import (
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
)

// erasure applies to some calls, and to one user's turns.
type erasure struct {
	idempotency.Erasure
	ids     map[string]bool
	turnsOf string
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
		if e.ids[entries[i].Call] || idempotency.IsTurnOf(e.turnsOf, &entries[i]) {
			changed = e.Entry(&entries[i]) || changed
		}
	}
	if !changed {
		return edits
	}
	return append(edits, new(recordlog.Encoder).Edit(erased, entries))
}

// planErasure returns the edits that rewrite every record that it applies to. The caller has called lockAll.
func (s *Store) planErasure(e erasure) (edits []boltfile.Edit, err error) {
	turnTerms := fields{kind: string(ledger.Recovered), user: e.turnsOf}.appendTerms(nil, unitGroup)
	terms := slices.Clone(turnTerms)
	for id := range e.ids {
		terms = append(terms, callTerm(id))
	}
	snap, visited := s.snapshot(terms), map[uint64]bool{}
	rewriteAll := func(seek seeker) {
		for pos := seek(1); pos < snap.end; pos = seek(pos + 1) {
			if !visited[pos] {
				edits = e.appendRewrite(edits, &snap.reader, snap.At(pos))
			}
			visited[pos] = true
		}
	}
	err = snap.Run(func() {
		for id := range e.ids {
			edits = appendTextRemoval(edits, &snap.Tx, idKey(id))
			rewriteAll(snap.seekCall(id, boltfile.Forwards))
		}
		if e.turnsOf != "" {
			rewriteAll(snap.seekEntries(turnTerms))
		}
	})
	return edits, err
}

// seekEntries finds, oldest first, the records whose entries may have all the terms.
func (s *snapshot) seekEntries(terms []index.Term) seeker {
	exists := func(from uint64) uint64 { return s.NearestRecord(from, boltfile.Forwards) }
	seekers := append(s.seekTerms(terms, groupBits, boltfile.Forwards), exists)
	return func(from uint64) uint64 {
		for s.Err == nil {
			s.Work = 0 // it goes on where a page would end
			from = s.intersect(seekers, from)
			if !s.overBudget() {
				return from
			}
		}
		return boltfile.Nowhere
	}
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
	e := erasure{Erasure: idempotency.Erasure{Now: s.now()}, ids: map[string]bool{}, turnsOf: p.EraseTurnsOf}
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
