package pgstore

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/toolgate/toolgate/idempotency"
)

// nameRows are the columns of a call's row that are there for operators to query. The gateway never reads them.
type nameRows struct{ tool, agent, user, status, code pgtype.FlatArray[string] }

const nameColumns = "tool_name text, agent_name text, user_name text, status_name text, code_name text, "

func (n *nameRows) add(c *idempotency.Call) {
	push(&n.tool, asText(c.Tool))
	push(&n.agent, asText(c.Agent))
	push(&n.user, asText(c.User))
	push(&n.status, string(c.Status()))
	push(&n.code, string(c.Code))
}

// asText replaces what PostgreSQL refuses in a text.
func asText(name string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(name, "\uFFFD"), "\x00", "\uFFFD")
}

// namingPage is large, since each record is dropped as soon as it is read.
const namingPage = 5000

// nameClosedCalls fills those columns for the closed calls of format 1.
func nameClosedCalls(ctx context.Context, conn *pgx.Conn) error {
	for after := []byte{}; ; {
		var ids blobs
		var names nameRows
		var id []byte
		var record pgtype.DriverBytes
		rows, _ := conn.Query(ctx, `SELECT id, record FROM toolgate_calls WHERE id > $1 ORDER BY id LIMIT $2`, after, namingPage)
		_, err := pgx.ForEachRow(rows, []any{&id, &record}, func() error {
			after = id
			if call, err := decodeCall(record); err == nil { // a damaged record fails only what needs it
				push(&ids, id)
				names.add(call)
			}
			return nil
		})
		if err != nil || rows.CommandTag().RowsAffected() == 0 {
			return err
		}
		_, err = conn.Exec(ctx, `UPDATE toolgate_calls
			SET (tool_name, agent_name, user_name, status_name, code_name) = (new_tool, new_agent, new_user, new_status, new_code)
			FROM unnest($1::bytea[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[])
				named (call, new_tool, new_agent, new_user, new_status, new_code)
			WHERE id = call`, ids, names.tool, names.agent, names.user, names.status, names.code)
		if err != nil {
			return err
		}
	}
}
