package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/ledger"
)

const withdrawn = "refused none stop cancelled"

var oneAMinute = budget("shop", `{"tools":["refund"],"max":1,"per":"1m","over":"wait"}`)

// queueBehindBudget has a call approved that oneAMinute has no room for.
func (r *rig) queueBehindBudget(request gateway.Request) (id string) {
	r.call(r.spend("refund", 1), done)
	id = r.call(request, awaiting).ID
	r.approve(id)
	return id
}

func TestAWithdrawnApprovalIsADenial(t *testing.T) {
	with(t, gated, func(r *rig) {
		id := r.queueBehindBudget(req("refund", `{"amount":500}`, "key=k"))
		r.says(r.stands(id, "pending").Warning, "It needs room", `"shop"`)
		waiting, _ := r.begin(req("refund", `{"amount":500}`, "key=k"))
		r.is(must(r.Cancel(r.t.Context(), operator, id, "the wrong order"))(r.t), denied)
		r.says(waiting(denied).Message, "its approval was withdrawn")
		r.says(shown(r.entries(ledger.Query{Call: id, Kind: ledger.Configured})), "call.cancel", "the wrong order")
		r.crash()
		time.Sleep(2 * time.Minute)
		r.call(req("refund", `{"amount":500}`, "key=k"), denied)
		r.call(req("refund", `{"amount":500}`), denied)
		r.effects("refund", 1)
	}, oneAMinute)
}

func TestAnAgentWithdrawsItsOwnApprovedCall(t *testing.T) {
	with(t, gated, func(r *rig) {
		request := req("refund", `{"amount":500}`, "key=k")
		id := r.queueBehindBudget(request)
		waiting, _ := r.begin(request)
		r.fails(errorOf(r.Cancel(r.t.Context(), other, id, "")), errors.ErrNotFound)
		r.is(must(r.Cancel(r.t.Context(), agent, id, ""))(r.t), withdrawn)
		waiting(withdrawn)
		time.Sleep(2 * time.Minute)
		r.effects("refund", 1)
		r.call(request, awaiting)
	}, oneAMinute)
}

func TestAFunctionWhoseApprovalIsWithdrawnDoesNotRun(t *testing.T) {
	with(t, map[string]string{"refund": `{"function":{},"approval":"true"}`}, func(r *rig) {
		f := r.function("refund", `{}`)
		id := f.begin("a", `{"amount":500}`, awaiting).ID
		r.approve(id)
		must(r.Withdraw(r.t.Context(), operator, id, ""))(r.t)
		f.begin("b", `{"amount":500}`, denied)
	})
}

func TestACallIsEitherWithdrawnOrSent(t *testing.T) {
	with(t, gated, func(r *rig) {
		sent := 0
		for range 40 {
			id := r.call(r.spend("refund", 500), awaiting).ID
			r.fails(errorOfDecision(r.Approve(r.t.Context(), operator, id, "")), nil)
			_, err := r.Withdraw(r.t.Context(), operator, id, "") // the approval has woken the sweeper
			time.Sleep(time.Second)
			if err == nil {
				r.stands(id, denied)
				continue
			}
			r.fails(err, errors.ErrConflict)
			r.stands(id, done)
			sent++
		}
		r.effects("refund", sent)
	})
}
