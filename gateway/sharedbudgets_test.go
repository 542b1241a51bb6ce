package gateway_test

import (
	"testing"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// readBy returns all that a principal can read about a call.
func (r *rig) readBy(who *auth.Principal, call gateway.Answer) string {
	ctx := r.t.Context()
	entries := must(r.Entries(ctx, who, ledger.Query{Call: call.ID}))(r.t).Entries
	return shown([]any{
		must(r.GetCall(ctx, who, gateway.Lookup{ID: call.ID}))(r.t),
		must(r.ListCalls(ctx, who, idempotency.Filter{}))(r.t),
		must(r.Overdrafts(ctx, who, []string{call.ID}))(r.t),
		must(r.Handover(ctx, who, agent.Run(call.Run)))(r.t),
		entries,
	})
}

func TestASharedBudgetIsNotShownToAReaderWithSomeOfItsTools(t *testing.T) {
	lead := &auth.Principal{Name: "lead", Role: auth.Approver, Tools: []string{"refund"}}
	const shared, noRoom = "payroll", "a shared budget has no room"
	for over, want := range map[string]string{"approve": awaiting, "refuse": overForLong} {
		with(t, shop, func(r *rig) {
			r.call(r.spend("email", 8765.5), done)
			short := r.call(r.spend("refund", 2000, "run=r"), want)
			r.says(r.readBy(operator, short), shared, "1234.5")
			r.says(r.readBy(lead, short), noRoom)
			r.hides(r.readBy(lead, short), shared, "1234.5")
			if want == awaiting {
				r.approve(short.ID)
				r.says(r.LatestEntry(r.t.Context(), lead, short.ID, ledger.Claimed).Detail.Text, "overdraws", noRoom)
			}
			r.hides(r.readBy(lead, r.call(r.spend("refund", 20000, "run=s"), overForLong)), shared, "allows")
			r.hides(r.readBy(lead, r.call(r.spend("refund", `"much"`, "run=s"), unmeasured)), shared)
		}, budget(shared, `{"tools":["refund","email"],"sum":"args.amount","max":10000,"per":"24h","over":"`+over+`"}`))
	}
}

func TestAReaderIsShownItsOwnBudgetBesideASharedOne(t *testing.T) {
	lead := &auth.Principal{Name: "lead", Role: auth.Approver, Tools: []string{"refund"}}
	const daily = `,"max":1,"per":"24h","over":"approve"}`
	with(t, shop, func(r *rig) {
		r.call(r.spend("refund", 1), done)
		held := r.LatestEntry(r.t.Context(), lead, r.call(r.spend("refund", 1), awaiting).ID, ledger.Held).Detail
		r.says(held.Text, `required: a shared budget has no room; "own" allows 1 calls per 24h, and none is left`)
		if held.Salted() {
			r.t.Error("the salt would confirm a guess at the stored text")
		}
	}, budget("all", `{"tools":["*"]`+daily), budget("both", `{"tools":["refund","email"]`+daily),
		budget("own", `{"tools":["refund"]`+daily))
}

func TestAModelIsToldWhatIsLeftOfASharedBudget(t *testing.T) {
	narrow := &auth.Principal{Name: agent.Name, Role: auth.Agent, Tools: []string{"refund"}}
	with(t, shop, func(r *rig) {
		r.call(r.spend("email", 8765.5), done)
		short := r.is(must(r.Call(t.Context(), narrow, r.spend("refund", 2000)))(t), overForLong)
		r.says(short.Message, "1234.5")
		r.says(must(r.GetCall(t.Context(), narrow, gateway.Lookup{ID: short.ID}))(t).Message, "1234.5")
	}, budget("payroll", `{"tools":["refund","email"],"sum":"args.amount","max":10000,"per":"24h"}`))
}
