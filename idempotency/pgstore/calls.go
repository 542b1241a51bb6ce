package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/runs"
)

func decodeCall(record []byte) (*idempotency.Call, error) { return codec.DecodeCall(record, nil) }

// decoding reads rows that hold one record each.
func decoding[T any](decode func([]byte) (T, error)) pgx.RowToFunc[T] {
	return func(row pgx.CollectableRow) (item T, err error) {
		record, err := pgx.RowTo[[]byte](row)
		if err != nil {
			return item, err
		}
		return decode(record)
	}
}

// Call implements idempotency.Store.
func (s *Store) Call(ctx context.Context, id string) (*idempotency.Call, error) {
	c, err := s.BriefCall(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.Whole(ctx, c)
}

// BriefCall implements idempotency.Store.
func (s *Store) BriefCall(ctx context.Context, id string) (*idempotency.Call, error) {
	calls, err := collect(ctx, s, decoding(decodeCall),
		`SELECT record FROM toolgate_all_calls WHERE id = $1`, callKey(id))
	switch {
	case err != nil:
		return nil, err
	case len(calls) == 0:
		return nil, idempotency.ErrNotFound
	}
	return calls[0], nil
}

// Due implements idempotency.Store. It hops through the index from each tool to the next.
func (s *Store) Due(ctx context.Context, queue idempotency.Queue, limit int) ([]*idempotency.Call, error) {
	const queued = `FROM toolgate_open_calls WHERE queue = $1 AND due IS NOT NULL`
	return collect(ctx, s, decoding(decodeCall), `
		WITH RECURSIVE tools (term) AS (
			SELECT min(tool) `+queued+`
			UNION ALL
			SELECT (SELECT min(tool) `+queued+` AND tool > term) FROM tools WHERE term IS NOT NULL)
		SELECT record FROM tools, LATERAL (
			SELECT record, due `+queued+` AND tool = term AND due <= coalesce($3, now()) ORDER BY due LIMIT $2) found
		ORDER BY due`, int32(queue), limit, s.clock.reading())
}

// Crowded implements idempotency.Store. A row has only a term for its agent, so it reads one call of each.
func (s *Store) Crowded(ctx context.Context, calls int) ([]string, error) {
	agentOf := func(record []byte) (string, error) {
		c, err := decodeCall(record)
		if err != nil {
			return "", err
		}
		return c.Agent, nil
	}
	return collect(ctx, s, decoding(agentOf), `
		SELECT (SELECT record FROM toolgate_open_calls WHERE agent = crowded.agent AND id > '' LIMIT 1)
		FROM (SELECT agent FROM toolgate_open_calls WHERE id > '' AND status IN ($1, $2)
			GROUP BY agent HAVING count(*) >= $3) crowded`, statusTerm(errors.Pending), statusTerm(errors.Unknown), calls)
}

// Backlog implements idempotency.Store.
func (s *Store) Backlog(ctx context.Context) (b idempotency.Backlog, err error) {
	err = s.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var oldest, oldestAwaiting []byte
		err := conn.QueryRow(ctx, `
			SELECT count(*) FILTER (WHERE status = $1 AND NOT awaiting), count(*) FILTER (WHERE status = $1 AND awaiting),
				count(*) FILTER (WHERE status = $2),
				(SELECT id FROM toolgate_open_calls WHERE status = $2 ORDER BY id LIMIT 1),
				(SELECT id FROM toolgate_open_calls WHERE status = $1 AND awaiting ORDER BY id LIMIT 1)
			FROM toolgate_open_calls WHERE id > ''`, statusTerm(errors.Pending), statusTerm(errors.Unknown),
		).Scan(&b.Pending, &b.Awaiting, &b.Unknown, &oldest, &oldestAwaiting)
		if oldestAwaiting != nil {
			b.OldestAwaiting = timeOf(oldestAwaiting)
		}
		if oldest != nil {
			b.OldestUnknown = timeOf(oldest)
		}
		return err
	})
	return b, err
}

// Calls implements idempotency.Store.
func (s *Store) Calls(ctx context.Context, f idempotency.Filter) (idempotency.Page[*idempotency.Call], error) {
	table := "toolgate_all_calls"
	if f.Status == errors.Pending || f.Status == errors.Unknown {
		table = "toolgate_open_calls"
	}
	page, err := list(ctx, s, &scan{
		table: table, position: "id", positionSize: callPositionSize, backwards: true,
		since: f.Since, until: f.Until, size: f.PageSize, token: f.PageToken, noUser: isNone(f.User), digits: digitsOf(f.Sieve),
		terms: []wantedTerm{
			{"key", term(f.Key)}, {"run", term(f.Run)}, {"for_user", userTerm(f.User)}, {"code", codeTerm(f.Code)},
			{"status", statusTerm(f.Status)}, {"tool", term(f.Tool)}, {"agent", term(f.Agent)},
		},
	}, decodeCall, f.Matches, (*idempotency.Call).Unread)
	if err != nil || f.Brief {
		return page, err
	}
	return page, s.texts(ctx).Calls(page.Items)
}

// Runs implements idempotency.Store.
func (s *Store) Runs(ctx context.Context, f idempotency.RunFilter) (idempotency.Page[*runs.Run], error) {
	return list(ctx, s, &scan{
		table: "toolgate_runs", position: "position", positionSize: runPositionSize, backwards: true,
		size: f.PageSize, token: f.PageToken, noUser: isNone(f.User),
		terms: []wantedTerm{{"name", term(f.Name)}, {"for_user", userTerm(f.User)}, {"agent", term(f.Agent)}},
	}, runs.Decode, f.Matches, func(*runs.Run) int { return 0 })
}

func isNone(user *string) bool { return user != nil && *user == "" }

func userTerm(user *string) int32 {
	if user == nil {
		return 0
	}
	return term(*user)
}
