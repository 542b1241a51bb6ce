package pgstore

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
)

// A node's writer holds its presenceLock while it is connected, and the database drops that lock with the connection.
// So a node has departed if the lock is free and its row is not `cleared`, which a Delivered from another node sets.
// A node that holds the lock counts as departed too while its last Report is old.
//
// A node that restarts takes the lock only once its earlier life has been dealt with, so that the others go on seeing
// that departure until then. They never touch the nameLock, and so can't keep a node from starting.

// isAbsent holds the lock only within the expression. It is shared, so two nodes that ask at once don't see each other.
const isAbsent = `CASE WHEN pg_try_advisory_lock_shared(` + presenceLock + `)
	THEN pg_advisory_unlock_shared(` + presenceLock + `) ELSE false END`

// hasLeft is true of a node that is absent or silent. $1 is the test clock's reading, and $2 is SilentAfter.
const hasLeft = `(` + isAbsent + ` OR caught_up < coalesce($1, clock_timestamp()) - $2::interval)`

const selectDepartures = `SELECT name, delivered_through, undelivered, last_entry, NOT ` + isAbsent + ` FROM toolgate_chains `

func scanDeparture(row pgx.CollectableRow) (d idempotency.Departure, err error) {
	var through, lastEntry pgtype.Timestamptz
	err = row.Scan(&d.Node, &through, &d.Except, &lastEntry, &d.Silent)
	d.Through, d.LastEntry = through.Time.UTC(), lastEntry.Time.UTC()
	return d, err
}

func (s *session) loadEarlierLife(ctx context.Context) error {
	found, _ := s.conn.Query(ctx, selectDepartures+`WHERE id = $1`, s.chain)
	var err error
	s.earlierLife, err = pgx.CollectRows(found, scanDeparture)
	return err
}

// becomePresent takes the presenceLock on a new connection, unless the node's earlier life has yet to be dealt with.
func (s *session) becomePresent(ctx context.Context) error {
	var cleared bool
	err := s.conn.QueryRow(ctx, `SELECT cleared FROM toolgate_chains WHERE id = $1`, s.chain).Scan(&cleared)
	s.present = s.present || cleared
	if err != nil || !s.present {
		return err
	}
	var statements pgx.Batch
	s.queuePresence(&statements)
	return s.conn.SendBatch(ctx, &statements).Close()
}

func (s *session) queuePresence(statements *pgx.Batch) {
	statements.Queue(`SELECT pg_advisory_lock(`+presenceLock+`) FROM toolgate_chains WHERE id = $1`, s.chain)
	statements.Queue(`UPDATE toolgate_chains SET cleared = false WHERE id = $1`, s.chain)
}

// leave gives up the locks before it hangs up, so that the others see it gone by the time that Close returns.
func (w *writer) leave() {
	if w.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = w.conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`) // Otherwise they go with the connection.
	}
	w.disconnect()
}

func (b *batch) queueDepartures(statements *pgx.Batch) {
	if b.hasDeparted || !b.wantedDeparted {
		return
	}
	b.hasDeparted = true
	const others = selectDepartures + `WHERE NOT cleared AND CASE WHEN id <> $3 THEN ` + hasLeft + ` END`
	statements.Queue(others, b.clock.reading(), idempotency.SilentAfter, b.chain).
		Query(func(found pgx.Rows) (err error) {
			b.departed, err = pgx.AppendRows(slices.Clip(b.earlierLife), found, scanDeparture)
			return err
		})
}

// deliver ends the departure that d names, unless d was made for an earlier one of the same node.
func (b *batch) deliver(d *idempotency.Delivered) {
	isOwn := d.Node == b.head.Chain
	i := slices.IndexFunc(b.departed, func(departure idempotency.Departure) bool {
		return departure.Node == d.Node && (isOwn || !d.Through.Before(departure.LastEntry))
	})
	if i >= 0 {
		b.departed = slices.Concat(b.departed[:i], b.departed[i+1:]) // earlier decisions may still have the old list
	}
	switch {
	case isOwn:
		b.ownDelivered = d
	case i >= 0:
		b.othersDelivered = append(b.othersDelivered, d)
	}
}

func (b *batch) queueDelivered(statements *pgx.Batch) {
	if d := b.ownDelivered; d != nil {
		statements.Queue(`UPDATE toolgate_chains SET delivered_through = $2, undelivered = $3 WHERE id = $1`,
			b.chain, timestamp(d.Through), d.Except)
	}
	for _, d := range b.othersDelivered {
		// The node may have been back since the batch began.
		statements.Queue(`UPDATE toolgate_chains SET delivered_through = $4, undelivered = $5, cleared = true
			WHERE name = $3 AND CASE WHEN last_entry IS NULL OR last_entry <= $4 THEN `+hasLeft+` END`,
			b.clock.reading(), idempotency.SilentAfter, d.Node, timestamp(d.Through), d.Except)
	}
}

// Report implements idempotency.Store. It goes through the writer, so it is held up by whatever holds up a commit.
func (s *Store) Report(ctx context.Context, standing idempotency.Standing) error {
	return s.queue.submit(ctx, &update{maintenance: func(b *batch) error {
		onStoreClock := func(t time.Time) time.Time { return b.now.Add(-time.Since(t)) }
		return b.exec(`UPDATE toolgate_chains SET caught_up = $2, needs_since = $3 WHERE id = $1`,
			b.chain, onStoreClock(standing.CaughtUp), onStoreClock(standing.NeedsSince))
	}})
}

// spareWhatNodesNeed moves a retention's bound back to the earliest time that another node has reported to need.
func (s *Store) spareWhatNodesNeed(ctx context.Context, before time.Time) (time.Time, error) {
	if before.IsZero() {
		return before, nil
	}
	bounds, err := collect(ctx, s, pgx.RowTo[time.Time],
		`SELECT least($1, min(needs_since)) FROM toolgate_chains WHERE NOT cleared AND name <> $2`, before, s.node)
	if err != nil {
		return before, err
	}
	return bounds[0], nil
}
