package pgstore

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Each file of the schema is one step, in the order of their names. A released step never changes.
//
//go:embed schema/*.sql
var schema embed.FS

const schemaLock = 0x746f6f6c67617465 // "toolgate"

// upgrade brings the tables to this release's format. Nodes that start together take turns.
func upgrade(ctx context.Context, conn *pgx.Conn) error {
	steps, err := schema.ReadDir("schema")
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		format, err := lockFormat(ctx, tx)
		switch {
		case err != nil || format == len(steps):
			return err
		case format > len(steps):
			return newerFormat(format, len(steps))
		}
		for _, step := range steps[format:] {
			sql, err := schema.ReadFile("schema/" + step.Name())
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, string(sql)); err != nil {
				return fmt.Errorf("applying %s: %w", step.Name(), err)
			}
		}
		_, err = tx.Exec(ctx, `INSERT INTO toolgate_format VALUES ($1)`, len(steps))
		return err
	})
}

func lockFormat(ctx context.Context, tx pgx.Tx) (format int, err error) {
	// Asking first lets a role that may not create tables use those that exist.
	_, err = tx.Exec(ctx, fmt.Sprintf(`
		SET LOCAL lock_timeout = 0;
		SELECT pg_advisory_xact_lock(%d);
		DO $$ BEGIN
			IF to_regclass('toolgate_format') IS NULL THEN
				CREATE TABLE toolgate_format (version integer PRIMARY KEY);
			END IF;
		END $$`, schemaLock))
	if err != nil {
		return 0, err
	}
	err = tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM toolgate_format`).Scan(&format)
	return format, err
}

func newerFormat(stored, known int) error {
	return fmt.Errorf("the database has format %d and this release knows only up to %d: upgrade toolgate", stored, known)
}
