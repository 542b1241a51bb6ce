package gateway_test

import (
	"testing"
	"time"
)

func TestWithdrawingALostClaimSparesTheNextOne(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.on("refund", ok.taking(10*time.Second))
		refund := req("refund", `{"amount":500}`, "key=k")
		id := r.call(refund, awaiting).ID
		r.store.atClaim.Store(&mishap{tool: "refund"})
		r.approve(id)
		time.Sleep(700 * time.Millisecond) // so that the sweeper finds the store back before the withdrawal does
		r.store.broken.Store(false)
		time.Sleep(5 * time.Second)
		r.stands(id, running)
		r.call(refund, done)
		r.effects("refund", 1)
	})
}

func TestAFallbackWhoseClaimIsInDoubtIsPassedOver(t *testing.T) {
	with(t, map[string]string{"email": `{"fallback":[{"tool":"courier"}]}`, "courier": `{}`}, func(r *rig) {
		r.on("email", refused)
		r.store.atClaim.Store(&mishap{tool: "courier", committed: true})
		r.call(req("email", `{}`), unreachable)
		r.effects("courier", 0)
	})
}

func TestAHangUpDuringAnOutageIsRemembered(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(10*time.Second))
		_, hangUp := r.begin(req("refund", `{}`, "key=first"))
		r.store.broken.Store(true)
		hangUp()
		time.Sleep(time.Second)
		r.store.broken.Store(false)
		time.Sleep(time.Minute)
		r.call(req("refund", `{}`, "key=second"), duplicate)
	})
}

func TestASuccessThatWasAnsweredOutlastsALongOutage(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("rename", ok.taking(time.Second))
		answer, _ := r.begin(req("rename", `{}`, "key=k"))
		r.store.broken.Store(true)
		id := answer(done).ID
		time.Sleep(time.Hour + 700*time.Millisecond) // so that the sweeper finds the store back before the flight does
		r.store.broken.Store(false)
		time.Sleep(5 * time.Second)
		r.stands(id, done)
	})
}
