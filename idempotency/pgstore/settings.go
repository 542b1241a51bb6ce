package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
)

// Settings implements idempotency.Store.
func (s *Store) Settings(ctx context.Context, known uint64) (settings []idempotency.Setting, revision uint64, err error) {
	err = s.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		settings = nil
		var kind, name, value []byte
		found, _ := conn.Query(ctx, `SELECT settings, kind, name, value
			FROM toolgate_revision LEFT JOIN toolgate_settings ON settings <> $1`, known)
		_, err := pgx.ForEachRow(found, []any{&revision, &kind, &name, &value}, func() error {
			if value != nil {
				push(&settings, idempotency.Setting{Kind: string(kind), Name: string(name), Value: string(value)})
			}
			return nil
		})
		return err
	})
	return settings, revision, err
}

// raiseRevision comes before any change to the settings, which makes the nodes that write them take turns.
const raiseRevision = `UPDATE toolgate_revision SET settings = settings + 1`

func queueSettings(statements *pgx.Batch, settings []idempotency.Setting) {
	if len(settings) > 0 {
		statements.Queue(raiseRevision)
	}
	for _, s := range settings {
		key := pairKey(s.Kind, s.Name)
		statements.Queue(`DELETE FROM toolgate_settings WHERE id = $1`, key[:])
		if s.Value != "" {
			statements.Queue(`INSERT INTO toolgate_settings VALUES ($1, $2, $3, $4)`,
				key[:], []byte(s.Kind), []byte(s.Name), []byte(s.Value))
		}
	}
}

func queueFirstSettings(statements *pgx.Batch, settings []idempotency.Setting) {
	for _, s := range settings {
		key := pairKey(s.Kind, s.Name)
		statements.Queue(raiseRevision)
		statements.Queue(`INSERT INTO toolgate_settings VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			key[:], []byte(s.Kind), []byte(s.Name), []byte(s.Value))
	}
}
