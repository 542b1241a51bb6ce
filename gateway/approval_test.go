package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
)

func TestADenialStandsUntilItIsLifted(t *testing.T) {
	for name, definition := range map[string]string{
		"a write":            `{"approval":"true"}`,
		"twins allowed":      `{"approval":"true","twins":"allow"}`,
		"an idempotent tool": `{"approval":"true","effect":"idempotent"}`,
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{"refund": definition}, func(r *rig) {
				keyed := req("refund", `{"amount":500}`, "key=k")
				id := r.call(keyed, awaiting).ID
				r.deny(id, "Offer a voucher.")
				r.restart()
				retold := r.call(req("refund", `{"amount":"500"}`, "key=new", "run=b", "repeat_of="+id), denied)
				r.says(retold.Message, "Offer a voucher")
				r.hides(r.call(req("refund", `{"amount":500}`), denied), "voucher") // it may be anybody
				r.fails(errorOf(r.LiftDenial(r.t.Context(), operator, retold.ID, "")), errors.ErrConflict)
				r.fails(errorOf(r.LiftDenial(r.t.Context(), agent, id, "")), errors.ErrForbidden)

				time.Sleep(25 * time.Hour)
				r.says(r.call(keyed, denied).Message, "Offer a voucher")
				must(r.LiftDenial(r.t.Context(), operator, id, "a mistake"))(r.t)
				r.approve(r.call(keyed, awaiting).ID)
				r.effects("refund", 1)
			})
		})
	}
}

func TestAnApprovedCallsFailureIsToldOnceToWhoeverCallsAgain(t *testing.T) {
	for name, run := range map[string]string{"in a run": "a", "to anybody": ""} {
		t.Run(name, func(t *testing.T) {
			with(t, gated, func(r *rig) {
				r.on("refund", rejected)
				refund := req("refund", `{"amount":500}`, "inferred="+run)
				r.approve(r.call(refund, awaiting).ID)
				r.restart()
				r.call(req("refund", `{"amount":5}`, "inferred="+run), "failed none replan") // no check_first
				told := r.call(refund, "failed none replan")
				if run == "" {
					r.hides(told, "teal")
				} else {
					r.says(told.Message, "teal")
				}
				r.call(refund, awaiting)
				r.effects("refund", 2)
			})
		})
	}
}

func TestReadResultTellsEveryEndOfAnApproval(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(r *rig, id string)
		says string
	}{
		"succeeded": {(*rig).approve, "receipt"},
		"failed":    {func(r *rig, id string) { r.on("refund", rejected); r.approve(id) }, "teal"},
		"denied":    {func(r *rig, id string) { r.deny(id, "No.") }, "No."},
		"expired":   {func(*rig, string) { time.Sleep(61 * time.Minute) }, "STOP"},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, gated, func(r *rig) {
				id := r.call(req("refund", `{"amount":500}`, "run=a"), awaiting).ID
				for range 60 { // more than the limit on one read with one result
					r.says(r.call(readResult(id, "run=a"), fetched).Result, "WAIT")
				}
				c.end(r, id)
				r.says(r.call(readResult(id, "run=a"), fetched).Result, c.says)
				r.on("refund", ok)
				r.call(req("refund", `{"amount":5}`, "run=a"), done) // its answer is no longer lost
			})
		})
	}
}
