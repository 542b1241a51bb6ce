package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

const email = "ada@example.com"

var slowRefund = map[string]string{"refund": `{"timeout":"1s","grace":"10m"}`}

func (r *rig) resolveAndErase(id string, applied bool) {
	r.t.Helper()
	r.resolve(id, applied)
	r.fails(r.Erase(r.t.Context(), operator, id, "asked"), nil)
}

// keepsNothing requires that the store has no payload or amount of a call.
func (r *rig) keepsNothing(id string) {
	r.t.Helper()
	call := must(r.store.Call(r.t.Context(), id))(r.t)
	if call.HasPayloads() || len(call.Charges) > 0 {
		r.t.Errorf("it still has something: %+v", call)
	}
	r.hides(r.entries(ledger.Query{}), email)
}

func TestALateReplyToAnErasedCallIsChargedAndNotStored(t *testing.T) {
	with(t, slowRefund, func(r *rig) {
		header := map[string][]string{"Location": {"/users/" + email}}
		r.on("refund", step{status: 202, body: `{"to":"` + email + `"}`, header: header, after: time.Minute})
		id := r.call(r.spend("refund", 100), unknown).ID
		r.resolveAndErase(id, false)
		r.used("", "0")
		time.Sleep(2 * time.Minute)
		r.stands(id, "succeeded")
		r.keepsNothing(id)
		r.call(r.spend("refund", 100), overForLong)
	}, dailyRefunds)
}

func TestALateFailureOfAnErasedCallIsNotStored(t *testing.T) {
	for _, applied := range []bool{true, false} {
		with(t, slowRefund, func(r *rig) {
			r.on("refund", step{status: 422, body: `{"message":"No user is ` + email + `."}`, after: time.Minute})
			id := r.call(req("refund", `{}`), unknown).ID
			r.resolveAndErase(id, applied)
			time.Sleep(2 * time.Minute)
			r.keepsNothing(id)
		})
	}
}

func TestALateFinishOfAnErasedCallIsChargedAndNotStored(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{"timeout":"1s"}`)
		granted := f.begin("a", `{"amount":100}`, mayRun)
		time.Sleep(time.Minute)
		f.extend(granted.ID, "a", unknown)
		r.resolveAndErase(granted.ID, false)
		r.restart()
		f.finish(granted, "a", gateway.Finish{Result: `"` + email + `"`}, done)
		r.keepsNothing(granted.ID)
		r.used("", "100")
	}, dailyRefunds)
}

func TestAnErasureKeepsNoAmountPastItsWindow(t *testing.T) {
	with(t, slowRefund, func(r *rig) {
		r.on("refund", lost)
		id := r.call(r.spend("refund", 100), unknown).ID
		r.resolveAndErase(id, false)
		time.Sleep(25 * time.Hour)
		r.fails(r.Erase(r.t.Context(), operator, id, "asked again"), nil)
		r.keepsNothing(id)
	}, dailyRefunds)
}

func TestAnErasedCallThatWasPrunedComesBackErased(t *testing.T) {
	with(t, slowRefund, func(r *rig) {
		r.on("refund", step{status: 200, body: `{"to":"` + email + `"}`, after: 9 * time.Minute})
		id := r.call(req("refund", `{"to":"`+email+`"}`), unknown).ID
		r.resolveAndErase(id, false)
		must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: id}))(r.t)
		time.Sleep(9 * time.Minute)
		r.stands(id, "succeeded")
		r.keepsNothing(id)
	}, func(c *settings.Config) { c.Retention = 20 * time.Second })
}
