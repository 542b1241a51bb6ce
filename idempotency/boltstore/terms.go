package boltstore

import (
	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/boltfile"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// This file says by which terms a record is indexed, so all of it is part of the format.

// unit says what a posting's place counts. It is a term's two lowest bits.
type unit uint64

const (
	unitRecord unit = iota // one record, for decisions
	unitGroup              // 1<<groupBits records in a row, for queries of entries and runs
	unitSlot               // the calls whose ids are from the same 1<<slotBits microseconds, for listings of calls
	unitTally              // the checkpoint that saved a version of a tally
)

const (
	groupBits = 4
	slotBits  = 11
)

func newTerm(u unit, hash uint64) index.Term { return index.Term(hash>>18<<2 | uint64(u)) }
func unitOf(t index.Term) unit               { return unit(t & 3) }

func keyTerm(key idempotency.IndexKey) index.Term {
	return newTerm(unitRecord, boltfile.Uint48(key[:])<<16)
}

// mix folds text into a hash.
func mix(hash uint64, text string) uint64 {
	return (hash ^ xxhash.Sum64String(text)) * 0x9e3779b97f4a7c15
}

func runTerm(id runs.ID) index.Term {
	hash := mix(mix(0, id.Agent), id.Name)
	if id.User != "" {
		hash = mix(hash, id.User)
	}
	return newTerm(unitRecord, hash)
}

// fields are what a query can name. The order is part of the format.
type fields struct{ agent, tool, run, key, status, code, kind, actor, call, user string }

func (f fields) appendTerms(terms []index.Term, u unit) []index.Term {
	for i, value := range [...]string{f.agent, f.tool, f.run, f.key, f.status, f.code, f.kind, f.actor, f.call, f.user} {
		if value != "" {
			terms = append(terms, newTerm(u, mix(uint64(i+1)<<32, value)))
		}
	}
	return terms
}

// gainedFields are those that the record's call did not have before. Package opencalls lists unsettled calls.
func gainedFields(r *recordlog.Record) (f fields) {
	c, was := r.Call, r.Previous
	if was == nil {
		f = fields{agent: c.Agent, tool: c.Tool, run: c.Run, key: c.Key, user: c.User}
	}
	if !unsettled(c.Status()) && (was == nil || was.Status() != c.Status()) {
		f.status = string(c.Status())
	}
	if was == nil || was.Code != c.Code {
		f.code = string(c.Code)
	}
	return f
}

// userField is the user that a filter can look up. Calls with none are not indexed, and are found by Matches.
func userField(user *string) string {
	if user == nil {
		return ""
	}
	return *user
}

func unsettled(s errors.Status) bool { return s == errors.Pending || s == errors.Unknown }

// entryFields leave out the record's own call, since such an entry is found through the call's versions.
func entryFields(r *recordlog.Record, e *ledger.Entry) fields {
	f := fields{e.Agent, e.Tool, e.Run, e.Key, e.Status, e.Code, string(e.Kind), e.Actor, e.Call, e.User}
	if r.Call != nil && r.Call.ID == e.Call {
		f.call = ""
	}
	return f
}

// post adds a record to the index.
func (m *memory) post(r *recordlog.Record, entries []ledger.Entry, run *runs.Run) {
	var terms [16]index.Term
	if r.Call != nil {
		var keys [8]idempotency.IndexKey
		for _, key := range r.Call.AppendIndexKeys(keys[:0], r.Previous) {
			m.postAt(r, r.Pos, keyTerm(key))
			delete(m.cached.lastIndexed, key)
		}
		id, _ := idempotency.ParseID(r.Call.ID)
		m.postAt(r, idMicros(id)>>slotBits, gainedFields(r).appendTerms(terms[:0], unitSlot)...)
		skew := r.Call.Created.UnixMicro() - int64(idMicros(id))
		m.Skew = max(m.Skew, skew, -skew)
	}
	for i := range entries {
		m.postAt(r, r.Pos>>groupBits, entryFields(r, &entries[i]).appendTerms(terms[:0], unitGroup)...)
	}
	if run != nil {
		m.postAt(r, r.Pos, runTerm(run.ID()))
		runFields := fields{agent: run.Agent, run: run.Name, user: run.User}
		m.postAt(r, r.Pos>>groupBits, runFields.appendTerms(terms[:0], unitGroup)...)
	}
}

func (m *memory) postAt(r *recordlog.Record, place uint64, terms ...index.Term) {
	for _, t := range terms {
		if m.index.Add(r.Pos, index.Posting{Term: t, Place: place}) {
			m.pendingWork++
		}
	}
}
