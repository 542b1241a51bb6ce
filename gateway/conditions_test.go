package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/ledger"
)

const notAllowed = "refused none stop not_allowed"

func TestDenyRefusesAndLeavesTheKeyFree(t *testing.T) {
	rule := `agent != 'billing' && args.amount > 100`
	with(t, map[string]string{"refund": `{"deny":"` + rule + `","approval":"args.amount > 1000"}`}, func(r *rig) {
		refusal := r.call(req("refund", `{"amount":5000}`, "key=k"), notAllowed)
		r.hides(refusal, rule)
		r.says(r.entries(ledger.Query{Call: refusal.ID})[0].Detail.Text, rule)
		r.call(req("refund", `{"Amount":5000}`, "key=k"), notAllowed)
		r.effects("refund", 0)
		r.call(req("refund", `{"amount":100}`, "key=k"), done)
		r.callAs(other, req("refund", `{"amount":500}`), done)
	})
}

func TestDenyStopsFallbacksApprovedCallsAndFunctions(t *testing.T) {
	listed := map[string]string{
		"refund": `{"fallback":[{"tool":"backup"}]}`, "backup": `{"deny":"user == 'u_1'"}`,
		"wire": `{"approval":"true"}`, "pay": `{"function":{},"deny":"run == 'test'"}`,
	}
	with(t, listed, func(r *rig) {
		r.on("refund", refused)
		r.callAs(agent.For("u_1"), req("refund", `{}`), unreachable)
		r.callAs(agent.For("u_2"), req("refund", `{}`), done)
		r.effects("backup", 1)

		r.function("pay", `{"deny":"false"}`).begin("a", order, notAllowed, "run=test")

		held := r.call(req("wire", `{}`), awaiting)
		listed["wire"] = `{"approval":"true","deny":"true"}`
		r.fails(r.reload(listed), nil)
		r.approve(held.ID)
		r.stands(held.ID, notAllowed)
		r.effects("wire", 0)
	})
}

func TestEveryConditionSeesTheCaller(t *testing.T) {
	const isCaller = `[agent, user, run] == ['support', 'u_1', 'r']`
	with(t, map[string]string{
		"wire":   `{"approval":"` + isCaller + `"}`,
		"email":  `{"errors":[{"when":"` + isCaller + `","side_effect":"done"}]}`,
		"refund": `{"verify":{"tool":"look","arguments":"{'of': user}","applied":"` + isCaller + `"}}`,
		"build":  `{"job":{"tool":"look","arguments":"{}","done":"` + isCaller + `","failed":"user != 'u_1'"}}`,
		"look":   `{"effect":"read","deny":"agent != 'billing'"}`, // which does not stop the gateway's own checks
	}, func(r *rig) {
		who := agent.For("u_1")
		r.callAs(who, req("wire", `{}`, "run=r"), awaiting)
		r.callAs(who, req("wire", `{"n":2}`), done)
		r.on("email", rejected)
		r.callAs(who, req("email", `{}`, "run=r"), done)
		r.callAs(who, req("email", `{"n":2}`), "failed none")
		r.on("refund", lost)
		id := r.callAs(who, req("refund", `{}`, "run=r"), unknown).ID
		time.Sleep(time.Minute)
		r.stands(id, done)
		r.says(r.effects("look", 1).bodies[0], `{"of":"u_1"}`)
		r.callAs(who, req("build", `{}`, "run=r"), done)
	})
}
