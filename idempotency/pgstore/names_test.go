package pgstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/pgtest"
)

// checkCallList compares the operators' view with the calls that the store lists.
func checkCallList(t *testing.T, s *Store) {
	t.Helper()
	type listed struct {
		ID, Tool, Agent, User, Status, Code string
		Created                             time.Time
	}
	page, err := s.Calls(t.Context(), idempotency.Filter{PageSize: 1000})
	must(t, err)
	var want []listed
	for _, c := range page.Items {
		want = append(want, listed{c.ID, asText(c.Tool), c.Agent, c.User, string(c.Status()), string(c.Code), c.Created})
	}
	got, err := collect(t.Context(), s, pgx.RowToStructByPos[listed],
		`SELECT id, tool, agent, for_user, status, code, created FROM toolgate_call_list ORDER BY id COLLATE "C" DESC`)
	if diff := cmp.Diff(want, got); err != nil || len(want) == 0 || diff != "" {
		t.Errorf("the view of %d calls (%v, -want +got):\n%s", len(want), err, diff)
	}
}

func TestOperatorsCanQueryCalls(t *testing.T) {
	t.Parallel()
	s := node(t, pgtest.Database(t))
	for i, failure := range []*errors.Failure{
		nil, errors.Fail(errors.BadRequest, errors.Rejected, ""), errors.Fail(errors.Timeout, errors.Unclear, ""),
	} {
		must(t, end(t, s, mustClaim(t, s, fmt.Sprint(i), func(c *idempotency.Call) { c.User = "לקוח'" }), failure))
	}
	mustClaim(t, s, "running", func(c *idempotency.Call) { c.Tool = "a\x00\xff" })
	checkCallList(t, s)
}

func TestOperatorsCanQueryTheCallsOfFormat1(t *testing.T) {
	t.Parallel()
	checkCallList(t, node(t, inFormat1(t)))
}
