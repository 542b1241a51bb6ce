package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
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

func TestAFallbackThatTheStoreFailsToAdmitEndsTheList(t *testing.T) {
	const email = `{"fallback":[{"tool":"courier"},{"tool":"post"}]}`
	with(t, map[string]string{"email": email, "courier": `{}`, "post": `{}`}, func(r *rig) {
		r.on("email", refused)
		r.store.atClaim.Store(&mishap{tool: "courier", committed: true})
		r.call(req("email", `{}`), unreachable)
		r.effects("courier", 0)
		r.effects("post", 0)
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

func TestANodeThatCannotRecordItsRecoveryStartsAndSendsNothing(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", hang)
		id := r.call(req("refund", `{}`, "key=k", "wait=0s"), running).ID
		for range 2 { // a start that recorded nothing must leave all of it to the next
			r.store.broken.Store(true)
			r.close()
			r.startOn(true)
			time.Sleep(1200 * time.Millisecond)
			r.fails(r.Ready(r.t.Context()), errors.ErrUnavailable)
		}

		r.store.full.Store(false) // the store is back, and the recovery has yet to notice
		for _, tool := range []string{"look", "rename", "email"} {
			r.fails(errorOf(r.Call(r.t.Context(), agent, req(tool, `{}`))), errors.ErrUnavailable)
		}
		r.effects("look", 0)

		time.Sleep(time.Second)
		r.fails(r.Ready(r.t.Context()), nil)
		r.stands(id, unknown)
		r.call(req("refund", `{}`, "key=again"), twinUnknown)
		r.call(req("look", `{}`), fetched)
		r.effects("refund", 1)
	})
}

func TestPruningBeforeARecoverySparesTheAnswersThatMayBeLost(t *testing.T) {
	with(t, shop, func(r *rig) {
		old := r.call(req("email", `{}`, "key=old"), done).ID
		time.Sleep(time.Minute)
		r.call(req("refund", `{}`, "key=last"), done)
		r.store.broken.Store(true)
		r.close()
		time.Sleep(2 * time.Hour)

		r.startOn(true)
		time.Sleep(10 * time.Minute)
		r.fails(errorOf(r.GetCall(r.t.Context(), operator, gateway.Lookup{ID: old})), errors.ErrNotFound)
		r.store.full.Store(false)
		time.Sleep(time.Hour)
		r.call(req("refund", `{}`, "key=last"), done)
		r.effects("refund", 1)
	}, func(config *settings.Config) { config.Retention = time.Hour })
}

func TestWithdrawingAResendLateLeavesItsCallUnknown(t *testing.T) {
	with(t, map[string]string{"charge": `{"effect":"keyed","timeout":"1s","retry":{"retries":0}}`}, func(r *rig) {
		r.on("charge", lost)
		charge := req("charge", `{}`, "key=k")
		id := r.call(charge, resumable).ID
		time.Sleep(100 * time.Millisecond)                                // so that no background work comes between
		r.store.afterWrite.Store(new(func() { time.Sleep(time.Minute) })) // the claim runs out meanwhile
		r.store.atClaim.Store(&mishap{tool: "charge", committed: true})
		_, _ = r.Call(r.t.Context(), agent, charge)
		r.stands(id, "unknown possible")
	})
}
