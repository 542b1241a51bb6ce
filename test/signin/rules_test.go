package signin_test

import (
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestAPersonsCallsFollowThemToAnotherRule(t *testing.T) {
	idp, g := start(t)
	staff, onCall := idp.tokenWith("u-sam", `{"groups":["staff"]}`), idp.tokenWith("u-sam", `{"groups":["oncall"]}`)
	g.Up.On("refunds", e2e.Drop)
	const unknown = "unknown possible stop outcome_unknown"
	first := e2e.Call(t, g.REST(staff), unknown, "refund", `{"amount":1}`, client.Key("k"))

	e2e.Call(t, g.REST(onCall), unknown+" replayed", "refund", `{"amount":1}`, client.Key("k"))
	twin := e2e.Call(t, g.REST(onCall), "refused possible stop outcome_unknown", "refund", `{"amount":1}`)
	g.HTTP(staff, "GET", "/v1/calls", "").Is(t, 200, first.Id, twin.Id)
	g.Up.Effects("refunds", 1)
}

func TestEachPersonHasTheirOwnKeys(t *testing.T) {
	idp, g := start(t)
	sam, sue := idp.accessToken("u-sam", "app", 600), idp.accessToken("u-sue", "app", 600)
	e2e.Call(t, g.REST(sam), done, "refund", `{"amount":1}`, client.Key("step-1"))
	e2e.Call(t, g.REST(sue), done, "refund", `{"amount":2}`, client.Key("step-1"))

	g.Restart()
	e2e.Call(t, g.REST(sam), done+" replayed", "refund", `{"amount":1}`, client.Key("step-1"))
	e2e.Call(t, g.REST(sue), done+" replayed", "refund", `{"amount":2}`, client.Key("step-1"))
	g.Up.Effects("refunds", 2)
}

func TestAnOperatorsResendIsJudgedByTheCallersOwnRule(t *testing.T) {
	t.Parallel()
	const (
		tools = shop + `  ship: {effect: keyed, key_argument: key, retry: {retries: 0}, http: {url: "<up>/shipments"}}` + "\n"
		// Each of these rules comes after another of the same role.
		depot    = roles + `    - {when: "'depot' in claims.groups", role: agent, tools: [ship]}` + "\n"
		narrowed = roles + `    - {when: "'depot' in claims.groups", role: agent, tools: [deploy]}` + "\n"
		removed  = "\n" + `    - {when: "'drivers' in claims.groups", role: agent}` + "\n"
	)
	idp := startProvider(t)
	g := e2e.Start(t, tools+idp.section(depot))
	g.Up.On("shipments", e2e.Drop, e2e.OK)
	packer := g.REST(idp.tokenWith("u-pat", `{"groups":["depot"]}`))
	call := e2e.Call(t, packer, "unknown possible retry outcome_unknown", "ship", `{}`)
	resendUnder := func(roles string) *client.Call {
		reload(t, g, tools+idp.section(roles))
		return e2e.Must(g.Operator.ReconcileCall(t.Context(), &v1.ReconcileCallRequest{Id: call.Id}))(t).Call
	}

	e2e.Contains(t, resendUnder(removed).Message, "not sent again", "changed or removed")
	e2e.Contains(t, resendUnder(narrowed).Message, "not sent again", "no longer among its caller's")
	g.Up.Effects("shipments", 1)
	e2e.Equal(t, e2e.Outcome(resendUnder(depot)), done)
	g.Up.Effects("shipments", 2)
}
