package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
)

// Sealed implements idempotency.Store.
func (s *Store) Sealed(ctx context.Context, id string) ([]byte, error) {
	found, err := collect(ctx, s, pgx.RowTo[[]byte], `SELECT sealed FROM toolgate_sensitive WHERE call = $1`, callKey(id))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// sealedRows are the sealed arguments to keep, and the calls whose own must go.
type sealedRows struct{ call, sealed, dropped blobs }

func (r *sealedRows) add(s idempotency.Sealed) {
	push(&r.call, callKey(s.Call))
	push(&r.sealed, s.Arguments)
}

var insertSealed = insertArrays("toolgate_sensitive", "call bytea, sealed bytea") + " ON CONFLICT DO NOTHING"

func (r *sealedRows) queue(statements *pgx.Batch) {
	if len(r.call) > 0 {
		statements.Queue(insertSealed, r.call, r.sealed)
	}
	if len(r.dropped) > 0 {
		statements.Queue(`DELETE FROM toolgate_sensitive WHERE call = ANY($1)`, r.dropped)
	}
}
