package gateway_test

import (
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

func refundsOver(over string) func(*settings.Config) {
	return budget("refunds", `{"tools":["refund"],"sum":"args.amount","max":1000,"per":"10m","over":"`+over+`"}`)
}

func (r *rig) holdRefunds(amounts ...int) (ids []string) {
	for _, amount := range amounts {
		ids = append(ids, r.call(r.spend("refund", amount), awaiting).ID)
		time.Sleep(time.Millisecond)
	}
	return ids
}

func (r *rig) overdraws(chosen []string, want ...string) {
	r.t.Helper()
	var got []string
	for _, overdraft := range must(r.Overdrafts(r.t.Context(), operator, chosen))(r.t) {
		got = append(got, overdraft.ID)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%v would overdraw, want %v", got, want)
	}
}

func TestASelectionIsWeighedAsAWhole(t *testing.T) {
	with(t, gated, func(r *rig) {
		ids := r.holdRefunds(600, 400, 200)
		r.overdraws([]string{ids[1], ids[0], ids[0], "c_none"})
		r.overdraws([]string{ids[2], ids[1], ids[0]}, ids[2])

		r.fails(r.SetPaused(r.t.Context(), operator, "refund", true, ""), nil)
		r.approve(ids[0]) // it is not charged yet, and counts all the same
		r.overdraws(ids[:2])
		r.overdraws(ids[1:], ids[2])
		r.used("", "0")
	}, refundsOver("approve"))
}

func TestAClaimThatOverdrawsSaysSo(t *testing.T) {
	with(t, gated, func(r *rig) {
		ids := r.holdRefunds(600, 600)
		r.approve(ids[0])
		r.approve(ids[1])
		r.used("", "1200")
		r.hides(r.entries(ledger.Query{Call: ids[0]}), "overdraws")
		claim := r.LatestEntry(r.t.Context(), operator, ids[1], ledger.Claimed)
		r.says(claim.Detail.Text, `overdraws a budget: "refunds" allows 1000 per 10m, and only 400 is left`)
	}, refundsOver("approve"))
}

func TestTheOldestApprovedCallGetsTheRoom(t *testing.T) {
	with(t, gated, func(r *rig) {
		ids := r.holdRefunds(600, 600, 600, 600, 600)
		for _, id := range ids {
			r.fails(errorOfDecision(r.Approve(r.t.Context(), operator, id, "")), nil)
		}
		for i, id := range ids {
			time.Sleep(time.Minute)
			r.stands(id, done)
			r.effects("refund", i+1)
			time.Sleep(9*time.Minute + time.Second)
		}
	}, refundsOver("wait"))
}
