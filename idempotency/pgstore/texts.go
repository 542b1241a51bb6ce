package pgstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// Large texts go through the pool, so that the writer's batches never wait for one.

// abandonedAfter is far longer than an Update can take from storing a text to committing its call.
const abandonedAfter = time.Hour

// Whole implements idempotency.Store.
func (s *Store) Whole(ctx context.Context, c *idempotency.Call) (*idempotency.Call, error) {
	return s.texts(ctx).Call(c)
}

func (s *Store) texts(ctx context.Context) idempotency.TextReader {
	return func(id idempotency.TextID, _ int) (string, error) {
		found, err := collect(ctx, s, scanText,
			`SELECT text FROM toolgate_texts WHERE call = $1 AND digest = $2`, id.Call[:], id.Digest[:])
		return strings.Join(found, ""), err
	}
}

func scanText(row pgx.CollectableRow) (string, error) {
	var text pgtype.DriverBytes
	err := row.Scan(&text)
	return string(text), err
}

func (s *Store) storeText(ctx context.Context, text idempotency.LargeText) error {
	_, err := s.findIDs(ctx, `
		INSERT INTO toolgate_texts VALUES ($1, $2, coalesce($3, now()), $4)
		ON CONFLICT (call, digest) DO UPDATE SET stored = excluded.stored`,
		text.Call[:], text.Digest[:], s.clock.reading(), []byte(text.Text))
	const diskFull = "53100"
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok && fault.Code == diskFull {
		return fmt.Errorf("%w of %d bytes: %w", idempotency.ErrNoRoom, len(text.Text), err)
	}
	return err
}

// dropAbandonedTexts removes some of the texts whose calls were never written, as after a crash.
func (s *Store) dropAbandonedTexts(ctx context.Context, _ idempotency.Retention) (more bool, err error) {
	checked, err := s.findIDs(ctx, `
		WITH checked AS (
			SELECT call, digest, EXISTS (SELECT FROM toolgate_all_calls WHERE id = call) AS written
			FROM toolgate_texts WHERE stored < coalesce($1, now()) - $2::interval LIMIT $3 FOR UPDATE SKIP LOCKED
		), kept AS (
			UPDATE toolgate_texts t SET stored = NULL FROM checked c
			WHERE (t.call, t.digest) = (c.call, c.digest) AND c.written
		), dropped AS (
			DELETE FROM toolgate_texts t USING checked c WHERE (t.call, t.digest) = (c.call, c.digest) AND NOT c.written
		)
		SELECT call FROM checked`, s.clock.reading(), abandonedAfter, pruneStep)
	return len(checked) == pruneStep, err
}
