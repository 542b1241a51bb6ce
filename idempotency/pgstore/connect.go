package pgstore

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/toolgate/toolgate/errors"
)

const (
	connectTimeout = 3 * time.Second
	// replyTimeout bounds one exchange. It outlasts lock_timeout, so that a silent network and a busy lock differ.
	replyTimeout = 6 * time.Second
	// retryPause keeps a database that is away from being dialled once for every call.
	retryPause = 200 * time.Millisecond
)

// sessionSettings hold for every connection. Each query is written for an index, so other plans are turned off:
// one that was cached while a table was empty would go on scanning it. The keepalives end the sessions of a dead host.
const sessionSettings = `
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SET default_transaction_isolation = 'read committed';
	SET statement_timeout = 0;
	SET lock_timeout = '5s';
	SET idle_in_transaction_session_timeout = '5s';
	SET tcp_keepalives_idle = 5;
	SET tcp_keepalives_interval = 2;
	SET tcp_keepalives_count = 3;
	SET tcp_user_timeout = '11s';
	SET enable_seqscan = off;
	SET enable_bitmapscan = off;
	SET enable_hashjoin = off;
	SET enable_mergejoin = off;
	SET max_parallel_workers_per_gather = 0;
	SET jit = off;
	SET plan_cache_mode = `

// The writer's statements have one good plan. A listing's best index depends on what it looks for.
const (
	planOnce     = "force_generic_plan"
	planEachTime = "force_custom_plan"
)

// errURL quotes nothing: where a URL is malformed, any part of it may be the password.
var errURL = errors.New("the store's URL is malformed: write postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=MODE, " +
	"and percent-encode any @ : / ? # % & or space in the password")

// errParameter quotes nothing either: a password with & or a space in it is read as several parameters.
var errParameter = errors.New("the server does not accept a parameter of the store's URL: check their names and values, " +
	"and percent-encode any & or space in the password, or put it in 'quotes' after password=")

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the store's URL names a file that cannot be read: %w", unreadable)
	}
	if err != nil || misreadsPassword(config.ConnConfig) {
		return nil, errURL
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	conn.RuntimeParams["application_name"] = "toolgate"
	config.PingTimeout = connectTimeout
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return configure(ctx, conn, planEachTime) }
	return config, nil
}

// misreadsPassword reports whether part of a password was taken for a name or an address, which errors show.
func misreadsPassword(config *pgx.ConnConfig) bool {
	names := config.Host + config.Database + strings.Join(slices.Collect(maps.Keys(config.RuntimeParams)), "")
	all := strings.ToLower(names + config.User + config.Password)
	return strings.Contains(names, "@") || strings.Contains(all, "password=") || strings.Contains(all, ";pwd=")
}

// refusesParameter holds the codes with which PostgreSQL turns down a parameter, and quotes it.
var refusesParameter = []string{"42704", "42602", "22023", "55P02"}

// dial opens a connection, and sets nothing on it.
func dial(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err == nil {
		return conn, nil
	}
	if slices.Contains(refusesParameter, sqlState(err)) || strings.Contains(err.Error(), "unsupported startup parameter") {
		return nil, errParameter
	}
	return nil, err
}

func configure(ctx context.Context, conn *pgx.Conn, planning string) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, sessionSettings+planning)
	return err
}

// connect opens a connection outside the pool, which pg_stat_activity shows under name.
func connect(ctx context.Context, config *pgx.ConnConfig, name string) (*pgx.Conn, error) {
	config = config.Copy()
	config.RuntimeParams["application_name"] = name
	conn, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := configure(ctx, conn, planOnce); err != nil {
		closeConn(conn)
		return nil, err
	}
	return conn, nil
}

func closeConn(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed whatever the error.
}

// exchange sends statements in one round trip, and allows a second more for each megabyte that they carry.
func exchange(conn *pgx.Conn, statements *pgx.Batch, size int) error {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout+time.Duration(size>>20)*time.Second)
	defer cancel()
	return conn.SendBatch(ctx, statements).Close()
}

// read runs queries that write nothing. It tries twice, since a pooled connection may have died while idle.
func (s *Store) read(ctx context.Context, queries func(context.Context, *pgx.Conn) error) (err error) {
	limited, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	for range 2 {
		err = s.pool.AcquireFunc(limited, func(conn *pgxpool.Conn) error { return queries(limited, conn.Conn()) })
		if err == nil || ctx.Err() != nil {
			break
		}
		s.pool.Reset()
		if limited.Err() != nil {
			break
		}
	}
	return wrapError(err)
}

// collect is read for one query.
func collect[T any](ctx context.Context, s *Store, read pgx.RowToFunc[T], sql string, arguments ...any) ([]T, error) {
	var items []T
	err := s.read(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		found, _ := conn.Query(ctx, sql, arguments...)
		items, err = pgx.CollectRows(found, read)
		return err
	})
	return items, err
}

func wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("PostgreSQL: %w", err)
}

// sqlState returns the code of an error that the server sent, or "".
func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}
