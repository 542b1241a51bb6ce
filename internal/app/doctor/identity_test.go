package doctor

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

func TestIdentityHints(t *testing.T) {
	for call, want := range map[string]string{
		`refund ["order_id","amount","reason"]`:            "order_id amount",
		`createRefund ["order_id","amount","description"]`: "order_id amount",
		`create_order ["orderId","idempotencyKey"]`:        "idempotencyKey",
		`close_issue ["issue_id","reason"]`:                "issue_id",
		`merge ["repo","pullNumber"]`:                      "repo pullNumber",
		`set_status ["ticket_id","status"]`:                "ticket_id status",
		`pay ["paid","grid","amount"]`:                     "",
		`open_ticket ["customer_id","title"]`:              "",
		`Desk_CreateTicket ["customerId"]`:                 "",
		`post_customers_by_id_notes ["id","note"]`:         "",
		`tell ["channel_id","messageText"]`:                "",
	} {
		name, required, _ := strings.Cut(call, " ")
		hint := HintFor(name, tools.Definition{InputSchema: jsontext.Value(`{"required":` + required + `}`)})
		if got := strings.Join(hint.Suggested, " "); got != want {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
	for _, def := range []tools.Definition{{Effect: errors.Read}, {Effect: errors.Idempotent}, {Identity: []string{"id"}}} {
		if hint := HintFor("t", def); hint != nil {
			t.Errorf("%+v has a hint", def)
		}
	}
}
