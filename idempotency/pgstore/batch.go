package pgstore

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// batchBytes ends a batch early, so that large payloads go in several transactions.
const batchBytes = 8 << 20

// batch is one transaction, and the updates that are decided in it.
type batch struct {
	*session
	loaded
	changes
	tallies     tallies
	rank        int64 // the next that a key gains
	departed    []idempotency.Departure
	hasDeparted bool // whether that is loaded

	decided, left []*update
	committing    bool // the outcome of an error is in doubt from here on
}

func newBatch(s *session, updates int) *batch {
	b := &batch{session: s, loaded: newLoaded(updates), decided: make([]*update, 0, updates)}
	b.changedCalls, b.entries = make([]*loadedCall, 0, updates), make([]ledger.Entry, 0, updates)
	return b
}

// run decides as many of the updates as fit, and commits.
func (b *batch) run(updates []*update) error {
	if len(updates) == 0 {
		var ping pgx.Batch
		ping.Queue(`SELECT`)
		return exchange(b.conn, &ping, 0)
	}
	// A decision that needs more than was loaded is stopped, and runs again after the others.
	for statements := b.begin(updates); len(updates) > 0; statements = new(pgx.Batch) {
		b.queueLoads(statements)
		b.tallies.queueLoad(statements)
		b.queueDepartures(statements)
		err := exchange(b.conn, statements, 0)
		if err == nil {
			updates, err = b.decideAll(updates)
		}
		if err != nil {
			return err
		}
	}
	return b.write()
}

// begin locks what the updates name. Every node locks in one order, so none can deadlock.
func (b *batch) begin(updates []*update) *pgx.Batch {
	locks := make([]int64, 0, 3*len(updates))
	for _, u := range updates {
		locks = appendLocks(append(locks, u.locks...), u.scope)
		b.expect(u.scope)
		b.tallies.want(u.scope.Tallies)
	}
	slices.Sort(locks)
	statements := new(pgx.Batch)
	statements.Queue(`BEGIN`)
	statements.Queue(`SELECT count(pg_advisory_xact_lock(key)) FROM unnest($1::bigint[]) key`,
		append(slices.Compact(locks), b.commitLockKey))
	// The reads are separate statements, so that they see what the locks' last holders committed.
	const readClock = `SELECT coalesce($1, clock_timestamp()), nextval('toolgate_ranks'), (` + newestPosition + `),
		coalesce((SELECT seq FROM toolgate_chains WHERE id = $2), -1)`
	statements.Queue(readClock, b.clock.reading(), b.chain).QueryRow(func(row pgx.Row) error {
		var clock time.Time
		var newest []byte
		var storedSeq int64
		err := row.Scan(&clock, &b.rank, &newest, &storedSeq)
		if err == nil && storedSeq != int64(b.head.Seq) {
			return errChainMoved
		}
		b.now = later(b.now, later(clock.UTC(), timeOf(newest)))
		return err
	})
	return statements
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func appendLocks(locks []int64, scope idempotency.Scope) []int64 {
	if !scope.Key.IsZero() {
		locks = append(locks, keyTerm(scope.Key))
	}
	for _, key := range scope.Twins {
		locks = append(locks, keyTerm(key))
	}
	for _, key := range scope.Tallies {
		locks = append(locks, keyTerm(key))
	}
	if scope.Run.Name != "" {
		key := runKey(scope.Run)
		locks = append(locks, lockOf(key[:]))
	}
	if scope.Call != "" {
		locks = append(locks, lockOf(callKey(scope.Call)))
	}
	for _, id := range scope.MoreCalls {
		locks = append(locks, lockOf(callKey(id)))
	}
	return locks
}

// decideAll returns the updates that wait for another load.
func (b *batch) decideAll(updates []*update) (waiting []*update, err error) {
	for _, u := range updates {
		if b.bytes >= batchBytes {
			b.left = append(b.left, u)
			continue
		}
		b.now = b.now.Add(time.Microsecond)
		v := view{batch: b, scope: u.scope}
		u.err = nil
		if u.maintenance == nil {
			u.err = v.decide(u)
		} else if err := u.maintenance(b); err != nil {
			return nil, err
		}
		if v.stopped {
			waiting = append(waiting, u)
		} else {
			b.decided = append(b.decided, u)
		}
	}
	return waiting, nil
}

func (b *batch) write() error {
	statements := new(pgx.Batch)
	if err := b.queueErasures(statements); err != nil {
		return err
	}
	r, err := b.queueChanges(statements)
	if err != nil {
		return err
	}
	b.tallies.written.queue(statements)
	b.queueDelivered(statements)
	statements.Queue(`COMMIT`)
	if b.ownDelivered != nil && !b.present {
		b.queuePresence(statements)
	}
	b.committing = true
	err = exchange(b.conn, statements, r.size+b.bytes)
	if err == nil && b.ownDelivered != nil {
		b.earlierLife, b.present = nil, true
	}
	return err
}

// finish releases the callers whose updates were committed, and returns the rest.
func (b *batch) finish() []*update {
	for _, u := range b.decided {
		u.finish(u.err)
	}
	return b.left
}

func (b *batch) record(e ledger.Entry) {
	b.entries = append(b.entries, e)
	b.head.Seal(&b.entries[len(b.entries)-1], b.now)
}
