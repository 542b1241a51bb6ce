package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

var gated = map[string]string{"refund": `{"approval":"args.amount > 100","approval_ttl":"1h"}`, "email": `{}`}

func (r *rig) approve(id string) {
	r.t.Helper()
	r.fails(errorOfDecision(r.Approve(r.t.Context(), operator, id, "")), nil)
	time.Sleep(time.Second)
}

func (r *rig) deny(id, reason string) {
	r.t.Helper()
	r.fails(errorOfDecision(r.Deny(r.t.Context(), operator, id, reason)), nil)
}

func errorOfDecision(_ gateway.Answer, _ bool, err error) error { return err }

func TestAnApprovalSurvivesARestartAndRunsOnce(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.call(req("refund", `{"amount":100}`), done)
		r.call(req("refund", `{"no_amount":1}`), awaiting)
		id := r.call(req("refund", `{"amount":500}`, "key=k"), awaiting).ID
		r.crash()
		answer, _ := r.begin(req("refund", `{"amount":500}`, "key=k", "wait=1m"))
		r.approve(id)
		r.approve(id)
		answer(done)
		r.fails(errorOfDecision(r.Deny(r.t.Context(), operator, id, "")), errors.ErrConflict)
		r.effects("refund", 2)
	})
}

func TestHowAnApprovalEndsWithoutAnEffect(t *testing.T) {
	for name, c := range map[string]struct {
		end        func(r *rig, id string)
		want, says string
	}{
		"denied": {func(r *rig, id string) {
			r.deny(id, "Offer a voucher.")
		}, "refused none stop denied", "Offer a voucher"},
		"expired": {func(*rig, string) { time.Sleep(61 * time.Minute) }, "refused none stop approval_expired", "refund"},
		"its token was revoked": {func(r *rig, id string) {
			r.fails(r.RevokeToken(r.t.Context(), operator, agent.Name, "leaked"), nil)
			r.approve(id)
		}, "refused none stop denied", "revoked"},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, gated, func(r *rig) {
				id := r.call(req("refund", `{"amount":500}`), awaiting).ID
				c.end(r, id)
				r.says(r.stands(id, c.want).Message, c.says)
				r.fails(errorOfDecision(r.Approve(r.t.Context(), operator, id, "")), errors.ErrConflict)
				r.effects("refund", 0)
			})
		})
	}
}

func TestNoTokenApprovesItsOwnCall(t *testing.T) {
	with(t, gated, func(r *rig) {
		id := must(r.Call(r.t.Context(), operator, req("refund", `{"amount":500}`)))(r.t).ID
		r.fails(errorOfDecision(r.Approve(r.t.Context(), operator, id, "")), errors.ErrForbidden)
	})
}

func TestAnApprovedCallStillYieldsToPausesAndHolds(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.on("refund", lost)
		first := r.call(req("refund", `{"amount":500}`, "run=a"), awaiting).ID
		second := r.call(req("refund", `{"amount":600}`, "run=a"), awaiting).ID
		r.fails(r.SetPaused(r.t.Context(), operator, "refund", true, ""), nil)
		r.approve(first)
		r.effects("refund", 0)
		r.fails(r.SetPaused(r.t.Context(), operator, "refund", false, ""), nil)
		time.Sleep(5 * time.Second)
		r.stands(first, unknown)
		r.approve(second)
		r.stands(second, held)
		r.effects("refund", 1)
	})
}

func TestAnMCPCallerWhoAsksAgainHearsOfItsApprovedCall(t *testing.T) {
	with(t, gated, func(r *rig) {
		refund := req("refund", `{"amount":500}`, "inferred=conversation")
		id := r.call(refund, awaiting).ID
		if again := r.call(refund, awaiting); again.ID != id {
			r.t.Fatal("asking again made a second approval")
		}
		r.approve(id)
		time.Sleep(time.Hour)
		r.says(r.call(refund, duplicate).Message, `"receipt":1`)
	})
}

func TestAnMCPCallerWhoAsksAgainHearsOfADenial(t *testing.T) {
	with(t, gated, func(r *rig) {
		refund := req("refund", `{"amount":500}`, "inferred=conversation")
		deny := func() string {
			id := r.call(refund, awaiting).ID
			r.deny(id, "Offer a voucher.")
			return id
		}
		id := deny()
		r.crash()
		time.Sleep(2 * time.Hour)
		for _, again := range []gateway.Request{refund, refund, req("refund", `{"amount":500}`, "inferred=another")} {
			told := r.call(again, denied)
			if r.says(told.Message, "Offer a voucher"); told.Twin != id {
				r.t.Fatalf("it was told of %s, not %s", told.Twin, id)
			}
		}
		must(r.LiftDenial(r.t.Context(), operator, id, "a mistake"))(r.t)
		deny()
		time.Sleep(25 * time.Hour)
		r.call(refund, awaiting)
		r.effects("refund", 0)
	})
}

func TestPausingEveryGuardedTool(t *testing.T) {
	const paused = "refused none stop paused"
	with(t, shop, func(r *rig) {
		r.call(req("refund", `{}`, "key=k"), done)
		r.fails(errorOf(admin.PauseRestored(r.t.Context(), r.store, "")), nil)
		r.crash()
		r.call(req("refund", `{}`, "key=k"), done)
		r.call(req("look", `{}`), fetched)
		r.call(req("email", `{}`), paused)
		r.fails(r.SetPaused(r.t.Context(), operator, "email", false, ""), nil)
		r.call(req("email", `{}`), done)
		r.call(req("charge", `{}`), paused)
		r.fails(r.SetPaused(r.t.Context(), operator, settings.AllGuarded, false, ""), nil)
		r.call(req("charge", `{}`), done)
	})
}

func TestTokensAreMadeAndRevokedForGood(t *testing.T) {
	with(t, shop, func(r *rig) {
		holder := auth.Principal{Name: "reader", Role: auth.Agent, Tools: []string{"lo*"}}
		token, secret, err := r.CreateToken(r.t.Context(), operator, holder, "")
		r.fails(err, nil)
		r.crash()
		who := must(r.Authenticate(secret))(r.t)
		r.is(must(r.Call(r.t.Context(), who, req("look", `{}`)))(r.t), fetched)
		if got := r.is(must(r.Call(r.t.Context(), who, req("refund", `{}`)))(r.t), "refused none replan unknown_tool"); strings.Contains(got.Message, "mean") {
			r.t.Fatalf("a tool that the token lacks was suggested: %s", got.Message)
		}
		r.fails(r.RevokeToken(r.t.Context(), operator, token.TokenID, ""), nil)
		r.fails(r.RevokeToken(r.t.Context(), operator, agent.Name, ""), nil)
		r.fails(r.RevokeToken(r.t.Context(), operator, operator.Name, ""), errors.ErrConflict)
		r.crash()
		r.fails(errorOf(r.Authenticate(secret)), errors.ErrUnauthenticated)
		r.fails(errorOf(r.Authenticate(r.config.Tokens[0].Secret)), errors.ErrUnauthenticated)
	})
}

func TestErasingLeavesNoCopyAndStillBlocksTheKey(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", step{status: 200, body: `{"name":"personal"}`})
		refund := req("refund", `{"name":"personal"}`, "run=a")
		keyed := refund
		keyed.Key = "k"
		id := r.call(keyed, done).ID
		r.call(refund, duplicate)
		r.fails(r.Erase(r.t.Context(), operator, id, "on request"), nil)
		if seen := fmt.Sprint(r.call(keyed, done), r.call(refund, duplicate), r.entries(ledger.Query{})); strings.Contains(seen, "personal") {
			r.t.Fatalf("a payload is left in %s", seen)
		}
		r.effects("refund", 1)
	})
}

func TestAStoppedRunIsHandedOverAndItsRefusalsAreCounted(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(req("refund", `{}`, "run=a"), done)
		r.on("look", rejected)
		look := req("look", `{}`, "run=a")
		r.call(look, "failed none replan")
		r.call(look, "failed none replan")
		r.says(r.call(look, "failed none stop").Handover, "refund", "must be teal")
		var id string
		for range 500 {
			id = r.call(look, "refused none stop loop").ID
		}
		time.Sleep(5 * time.Second)
		if entries := r.entries(ledger.Query{Kind: ledger.Refused}); len(entries) != 2 || entries[1].Count != 499 || entries[1].Call != id {
			r.t.Fatalf("got %+v", entries)
		}
		r.says(r.effects("email", 1).bodies[0], `"stop"`, `"run":"a"`)
		must(r.ResumeRun(r.t.Context(), operator, "", "a", "fixed"))(r.t)
		r.call(look, "failed none replan")
	}, escalating)
}

func TestEscalationsOutliveARestartAndNeverEscalate(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("email", refused)
		r.on("refund", lost)
		id := r.call(req("refund", `{}`), unknown).ID
		time.Sleep(time.Second)
		r.crash()
		r.on("email", lost)
		time.Sleep(time.Hour)
		r.says(r.effects("email", 1).bodies[0], id)
	}, escalating)
}

func TestAnApprovedCallYieldsToItsRunsHold(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.on("refund", lost, ok)
		first := r.call(req("refund", `{"amount":500,"why":"late"}`, "run=a"), awaiting).ID
		second := r.call(req("refund", `{"amount":500,"why":"overdue"}`, "run=a"), awaiting).ID
		r.approve(first)
		r.approve(second)
		r.stands(second, "refused none stop outcome_unknown")
		r.effects("refund", 1)
	})
}

func TestABreakerThatIsHeldOpenOutlastsAChangeOfItsTool(t *testing.T) {
	with(t, shop, func(r *rig) {
		must(r.PutTool(r.t.Context(), operator, "ship", `{}`, ""))(r.t)
		r.fails(r.SetBreaker(r.t.Context(), operator, "ship", true, ""), nil)
		must(r.PutTool(r.t.Context(), operator, "ship", `{"concurrency":1}`, ""))(r.t)
		r.call(req("ship", `{}`), "refused none retry circuit_open")
	})
}

func TestAnApprovedCallYieldsToATwinThatTookEffectUnheard(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.on("refund", ok.taking(time.Minute))
		refund := req("refund", `{"amount":500}`, "run=a")
		first := r.call(refund, awaiting).ID
		r.approve(first)
		time.Sleep(40 * time.Second)
		r.resolve(first, false)
		second := r.call(refund, awaiting).ID
		time.Sleep(time.Minute) // the late reply shows that the first was applied after all
		r.approve(second)
		r.says(r.stands(second, duplicate).Message, first, `"receipt":1`)
		r.effects("refund", 1)
	})
}
