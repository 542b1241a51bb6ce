package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/turns"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

var ann, bob = agent.For("ann"), agent.For("bob")

// strangers must see nothing of ann's.
var strangers = map[string]*auth.Principal{"another user": bob, "no user": agent, "another token": other.For("ann")}

// private is a reply that only its own user may see.
var private = step{status: 200, body: `{"card":"4242-private"}`}

func readResult(id string, options ...string) gateway.Request {
	return req(tools.ReadResult, `{"handle":"`+id+`"}`, options...)
}

func TestNoLookupCrossesUsers(t *testing.T) {
	const asking = `{"role":"assistant","tool_calls":[{"id":"call_0","function":{"name":"refund","arguments":"{}"}}]}`
	// Each lookup returns all that it finds, errors included.
	lookups := map[string]func(r *rig, who *auth.Principal, id string) any{
		"by id": func(r *rig, who *auth.Principal, id string) any {
			answer, _ := r.GetCall(r.t.Context(), who, gateway.Lookup{ID: id, Wait: time.Second})
			return answer
		},
		"by handle": func(r *rig, who *auth.Principal, id string) any { return r.callAs(who, readResult(id), "") },
		"by key": func(r *rig, who *auth.Principal, _ string) any {
			return r.callAs(who, req("refund", `{}`, "key=k/0"), "")
		},
		"by its batch's key": func(r *rig, who *auth.Principal, _ string) any {
			batch := gateway.Batch{Key: "k", Calls: []gateway.Request{req("refund", `{}`)}}
			return must(r.Batch(r.t.Context(), who, batch))(r.t)
		},
		"as a twin": func(r *rig, who *auth.Principal, _ string) any {
			return r.callAs(who, req("refund", `{}`, "run=a"), "")
		},
		"in a listing": func(r *rig, who *auth.Principal, _ string) any {
			return must(r.ListCalls(r.t.Context(), who, idempotency.Filter{User: &ann.User}))(r.t)
		},
		"in a handover": func(r *rig, who *auth.Principal, _ string) any {
			_, handover, _ := r.GetRun(r.t.Context(), who, "", "a")
			return handover
		},
		"in a stop's note": func(r *rig, who *auth.Principal, _ string) any {
			return r.callAs(who, req("email", `{}`, "run=a"), unknown)
		},
		"by a transcript": func(r *rig, who *auth.Principal, _ string) any {
			turn := turns.FailedTurn{Run: "a", Format: "openai", Messages: []string{theTask, asking}}
			return must(r.Recover(r.t.Context(), who, turn))(r.t)
		},
	}
	for name, lookUp := range lookups {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				r.on("refund", private, ok)
				r.on("email", lost)
				turn := turns.Turn{Format: "openai", Message: asking, Key: "k", Run: "a"}
				id := must(r.Execute(r.t.Context(), ann, turn))(r.t).Calls[0].ID
				for _, who := range strangers {
					r.hides(lookUp(r, who, id), "4242-private", id)
				}
				r.says(shown(lookUp(r, ann, id)), "4242-private")
			})
		})
	}
}

func TestNothingOfOneUserStopsAnother(t *testing.T) {
	refund := req("refund", `{"amount":500}`, "run=a")
	for name, before := range map[string]func(r *rig){
		"a success":       func(r *rig) { r.callAs(ann, refund, done) },
		"an unknown call": func(r *rig) { r.on("refund", lost, ok); r.callAs(ann, refund, unknown) },
		"a running call":  func(r *rig) { r.on("refund", hang, ok); r.beginAs(ann, refund) },
		"a lost answer": func(r *rig) {
			r.on("refund", ok.taking(time.Second), ok)
			_, hangUp := r.beginAs(ann, refund)
			hangUp()
			time.Sleep(2 * time.Second)
		},
		"a stopped run": func(r *rig) {
			r.on("refund", rejected)
			for r.callAs(ann, refund, "").Next != errors.Stop {
				time.Sleep(time.Second)
			}
			r.on("refund", ok)
		},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				before(r)
				for _, who := range strangers {
					if runs := must(r.ListRuns(r.t.Context(), who, idempotency.RunFilter{}))(r.t); len(runs.Items) > 0 {
						r.t.Fatalf("%+v sees the run %+v", who, runs.Items[0].Run)
					}
					r.callAs(who, refund, done)
					r.callAs(who, req("refund", `{"amount":7}`, "run=a"), done)
				}
			})
		})
	}
}

func TestAKeyIsNotSharedWithAnotherUser(t *testing.T) {
	const reused = "refused none stop key_reused"
	for name, c := range map[string]struct {
		tool string
		step step
	}{
		"while it runs":          {"refund", hang},
		"when it can be resent":  {"charge", lost},
		"when it asks for input": {"refund", asksForInput},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				r.on(c.tool, c.step, ok)
				first := r.callAs(ann, req(c.tool, `{"card":1}`, "key=k", "wait=1s"), "")
				for _, arguments := range []string{`{"card":1}`, `{}`} {
					again := req(c.tool, arguments, "key=k")
					r.hides(r.callAs(bob, again, reused), first.ID, "card")
					again.Continues = true
					r.hides(r.callAs(bob, again, reused), first.ID, "card")
				}
				r.effects(c.tool, 1)
			})
		})
	}
}

func TestTheAnswerToAQuestionGoesOnUnderItsKey(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", asksForInput, ok)
		refund := req("refund", `{}`, "key=k")
		r.call(refund, "failed possible")
		refund.Continues = true
		r.call(refund, done)
		r.call(refund, done)
		r.effects("refund", 2)
	})
}

func TestAWiderIdentityStopsOthersAndShowsThemNothing(t *testing.T) {
	for name, c := range map[string]struct {
		step step
		want string
	}{
		"a success":       {private, duplicate},
		"a slow success":  {private.taking(5 * time.Second), duplicate},
		"an unknown call": {lost, twinUnknown},
	} {
		for scope, otherToken := range map[string]string{"token": done, "all": c.want} {
			t.Run(name+"/"+scope, func(t *testing.T) {
				with(t, map[string]string{"pay": `{"identity":["order"],"identity_scope":"` + scope + `"}`}, func(r *rig) {
					r.on("pay", c.step, ok)
					id := r.callAs(ann, req("pay", `{"order":1,"note":"ann's"}`, "run=a", "wait=1s"), "").ID
					for _, option := range []string{"wait=0s", "key=k", "key=k", "repeat_of=" + id} {
						refusal := r.callAs(bob, req("pay", `{"order":1}`, "run=a", option), "refused")
						r.hides(refusal, id, "4242-private", "ann")
						r.hides(r.callAs(bob, readResult(refusal.ID), fetched), id, "4242-private")
					}
					r.hides(r.callAs(bob, req("pay", `{"order":"1"}`), c.want), id, "4242-private")
					r.effects("pay", 1)
					r.callAs(bob, req("pay", `{"order":2}`, "run=a"), done)
					r.hides(r.callAs(other, req("pay", `{"order":1}`), otherToken), id, "4242-private")
				})
			})
		}
	}
}

func TestAnotherUsersApprovalAndDenialAreTheirOwn(t *testing.T) {
	with(t, gated, func(r *rig) {
		refund := req("refund", `{"amount":500}`, "run=a")
		anns := r.callAs(ann, refund, awaiting).ID
		r.hides(r.callAs(bob, refund, awaiting), anns)
		r.deny(anns, "Not for Ann.")
		r.callAs(ann, refund, denied)
		r.callAs(bob, refund, awaiting)
		r.call(refund, awaiting)
	})
}

func TestAResendShowsNoOtherRunsHandover(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("look", private)
		r.on("charge", lost, step{status: 401})
		r.call(req("look", `{}`, "run=a"), fetched)
		r.call(req("charge", `{}`, "run=a"), resumable)
		r.hides(r.call(req("charge", `{}`), unknown), "4242-private")
	})
}
