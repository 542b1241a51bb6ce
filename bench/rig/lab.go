// Package rig starts each system as a process of its own, on loopback, and watches what it uses.
package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/bench/upstream"
	"github.com/toolgate/toolgate/internal/pgtest"
)

// Lab is what the systems of one run share.
type Lab struct {
	Upstream *upstream.Upstream
	// Binary is the path of toolgate.
	Binary string
	// TimeoutSeconds is how long each system gives one attempt at the upstream.
	TimeoutSeconds int

	dir string
}

// Open starts the upstream, and makes a scratch folder under the system's temporary one.
func Open(binary string) (*Lab, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "toolgate-bench.")
	if err != nil {
		return nil, err
	}
	up, err := upstream.Start()
	return &Lab{Upstream: up, Binary: binary, TimeoutSeconds: 30, dir: dir}, err
}

// Close stops the upstream, and removes the scratch folder.
func (l *Lab) Close() error {
	l.Upstream.Close()
	return os.RemoveAll(l.dir)
}

// Database is the Recipe of a system that is only a database, for a program that brings the rest.
func Database(ctx context.Context, s *System) (err error) {
	s.DatabaseURL, err = s.giveDatabase(ctx)
	return err
}

// giveDatabase makes an empty database that lasts as long as the system, and counts its server's CPU as the system's.
func (s *System) giveDatabase(ctx context.Context) (string, error) {
	server, err := url.Parse(os.Getenv(pgtest.Variable))
	if err != nil || server.Host == "" {
		return "", errors.New("this system needs PostgreSQL: run the command through make, or dev/with-postgres")
	}
	conn, err := pgx.Connect(ctx, server.String())
	if err != nil {
		return "", err
	}
	s.atClose(func() error { return conn.Close(context.Background()) })
	var synced bool
	if err := conn.QueryRow(ctx, `SELECT current_setting('fsync') = 'on' AND `+
		`current_setting('synchronous_commit') = 'on'`).Scan(&synced); err != nil || !synced {
		return "", errors.Join(errors.New("PostgreSQL must have fsync and synchronous_commit on"), err)
	}
	server.Path = "bench_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(ctx, "CREATE DATABASE "+server.Path); err != nil {
		return "", err
	}
	s.atClose(func() error {
		_, err := conn.Exec(context.Background(), fmt.Sprintf("DROP DATABASE %s WITH (FORCE)", server.Path))
		return err
	})
	s.database = parentOf(int(conn.PgConn().PID()))
	return server.String(), nil
}
