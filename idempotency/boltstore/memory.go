package boltstore

import (
	"cmp"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/index"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/opencalls"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// progress is what a checkpoint saves. The fields' names are part of the format.
type progress struct {
	Next  uint64 // the position of the next record
	Clock int64  // in microseconds; it never goes back
	Head  ledger.Head
	// LastEntry is the time of Head, in microseconds.
	LastEntry int64
	// Skew is the most, in microseconds, by which any call's Created differs from the time in its id.
	Skew int64
	// OpenCalls is how many keys the bucket of open calls must have.
	OpenCalls int

	// RedoEpoch marks the redo log's frames that follow the checkpoint. It is 0 if the file needs no redo log.
	RedoEpoch uint64

	// Floor is the first position that retention has not dealt with; only calls that must stay lie before it.
	Floor uint64
	// Cleaned is the Floor when the last pass to remove dead postings began. Cleaning is its next key, until it ends.
	Cleaned  uint64
	Cleaning []byte
	// Before Trimmed, no read has a payload of over TrimmedTo bytes. TrimmedWrites says the same of other calls.
	Trimmed, TrimmedWrites uint64
	TrimmedTo              int
}

// memory is the store's state with every decided change applied, whether durable or not.
// A failed commit replaces it with what the file holds.
type memory struct {
	progress
	durable   uint64 // the first position that is not durable
	lastEager uint64 // the latest record that was not lazy
	origin    int64  // what Clock counts from; see tick

	// These hold what was written since the last checkpoint.
	tail            []*recordlog.Record
	recent          map[string]version
	recentRuns      map[runs.ID]runVersion
	unsavedTallies  map[idempotency.IndexKey]unsavedTally
	unsavedSettings []idempotency.Setting
	pendingWork     int // see checkpointWork
	redoCommits     int

	open   *opencalls.Index
	cached callCache // of calls that are not recent
	index  index.Index

	settings             []idempotency.Setting // sorted
	revision, settingsAt uint64
	delivered            *delivered
}

type runVersion struct {
	run *runs.Run
	pos uint64
}

// applyRecord applies the log's next record.
func (m *memory) applyRecord(r *recordlog.Record, entries []ledger.Entry, run *runs.Run) {
	m.tail = append(m.tail, r)
	m.Next, m.Clock = r.Pos+1, max(m.Clock, r.Micros)
	m.pendingWork += 1 + len(r.Raw)/bytesPerWork
	if r.Call != nil {
		m.recent[r.Call.ID] = version{r.Call, r.Pos}
		m.cached.remove(r.Call.ID)
		m.open.Replace(r.Previous, r.Call)
	}
	if run != nil {
		m.recentRuns[run.ID()] = runVersion{run, r.Pos}
	}
	if len(entries) > 0 {
		m.Head, m.LastEntry = entries[len(entries)-1].Head(), r.Micros
	}
	m.post(r, entries, run)
}

// applyExtras applies what goes with the latest record.
func (m *memory) applyExtras(e extras) {
	for _, setting := range e.Settings {
		m.set(setting)
	}
	if e.Revision != 0 {
		m.unsavedSettings = append(m.unsavedSettings, e.Settings...)
		m.revision, m.settingsAt = e.Revision, m.Next-1
	}
	m.delivered = cmp.Or(e.Delivered, m.delivered)
}

func (m *memory) set(setting idempotency.Setting) {
	i, found := slices.BinarySearchFunc(m.settings, setting, compareSettings)
	switch {
	case found && setting.Value == "":
		m.settings = slices.Delete(m.settings, i, i+1)
	case found:
		m.settings[i] = setting
	case setting.Value != "":
		m.settings = slices.Insert(m.settings, i, setting)
	}
}

func compareSettings(a, b idempotency.Setting) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
