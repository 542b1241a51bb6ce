package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// These tests change the configuration under calls that were made before.

const moved = `"http":{"url":"http://moved.invalid"}`

func TestAChangedIdentityKeepsOldTwins(t *testing.T) {
	for name, after := range map[string]string{
		"narrowed": `{"identity":["order","line"]}`,
		"replaced": `{"identity":["invoice"]}`,
		"widened":  `{"identity":["order"],"identity_scope":"all"}`,
		"removed":  `{}`,
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				r.on("pay", ok, lost, ok)
				r.call(req("pay", `{"order":1,"line":1,"invoice":"a"}`), done)
				r.call(req("pay", `{"order":2,"line":1,"invoice":"b"}`), unknown)
				r.fails(r.reload(map[string]string{"pay": after}), nil)
				r.restart()
				time.Sleep(time.Hour)
				r.call(req("pay", `{"order":1,"line":2,"invoice":"c"}`, "run=b"), duplicate)
				r.call(req("pay", `{"order":2,"line":2,"invoice":"d"}`, "run=b"), twinUnknown)
				r.call(req("pay", `{"order":3,"line":2,"invoice":"e"}`, "run=b"), done)
			})
		})
	}
}

func TestARenameIsRefusedUntilItSaysWas(t *testing.T) {
	const rest = `"approval":"args.amount > 100","http":{"url":"http://shop.invalid/refund"}}`
	for name, c := range map[string]struct {
		leave func(r *rig) (id string)
		then  func(r *rig, id string)
	}{
		"unknown calls": {
			func(r *rig) string {
				r.on("refund", lost)
				return r.call(req("refund", `{"amount":5}`, "key=k", "run=a"), unknown).ID
			},
			func(r *rig, id string) {
				r.says(r.call(req("give_back", `{"amount":5}`), twinUnknown).Message, id)
				r.call(req("give_back", `{"amount":5}`, "key=k"), unknown)
				r.call(req("give_back", `{"amount":6}`, "run=a"), held)
				r.effects("give_back", 0)
			},
		},
		"approvals": {
			func(r *rig) string { return r.call(req("refund", `{"amount":500}`), awaiting).ID },
			func(r *rig, id string) {
				r.says(r.call(req("give_back", `{"amount":500}`), awaiting).ID, id)
				r.approve(id)
				r.call(req("give_back", `{"amount":500}`), duplicate)
				r.effects("give_back", 1)
			},
		},
		"a pause": {
			func(r *rig) string { r.fails(r.SetPaused(r.t.Context(), operator, "refund", true, ""), nil); return "" },
			func(r *rig, _ string) {
				r.call(req("give_back", `{"amount":5}`), "refused none stop paused")
				r.fails(r.SetPaused(r.t.Context(), operator, "give_back", false, ""), nil)
				r.call(req("give_back", `{"amount":5}`), done)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{"refund": "{" + rest}, func(r *rig) {
				id := c.leave(r)
				r.says(shown(r.reload(map[string]string{"give_back": "{" + rest})), name, "was: refund")
				r.fails(r.reload(map[string]string{"give_back": `{"was":"refund",` + rest}), nil)
				r.fails(r.reload(map[string]string{"give_back": "{" + rest}), nil) // once is enough
				r.restart()
				c.then(r, id)
			})
		})
	}
}

func TestWasFollowsAToolThatAlsoMoved(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(req("pay", `{"order":1,"why":"late"}`), done)
		r.fails(r.reload(map[string]string{"settle": `{"was":"pay","identity":["order"],` + moved + `}`}), nil)
		r.call(req("settle", `{"order":1,"why":"overdue"}`), duplicate)
	})
}

func TestResumingARenamedToolLeavesItsOldNamesNewToolPaused(t *testing.T) {
	const paused = "refused none stop paused"
	with(t, shop, func(r *rig) {
		r.fails(r.SetPaused(r.t.Context(), operator, "refund", true, ""), nil)
		r.fails(r.reload(map[string]string{"old_refund": `{"was":"refund"}`, "refund": "{" + moved + "}"}), nil)
		r.call(req("old_refund", `{}`), paused)
		r.fails(r.SetPaused(r.t.Context(), operator, "old_refund", false, ""), nil)
		r.call(req("old_refund", `{}`), done)
		r.call(req("refund", `{}`), paused)
	})
}

// A GraphQL or JSON-RPC API has one URL for all that it does.
func TestAnotherOperationAtTheSameURLIsNoRename(t *testing.T) {
	for name, operation := range map[string]func(name string) string{
		"by its content": func(name string) string {
			return `"http":{"url":"http://shop.invalid/rpc","content":"{'method':'` + name + `','params':args}"}`
		},
		"by a fixed argument": func(name string) string {
			return `"fixed":{"method":"` + name + `"},"http":{"url":"http://shop.invalid/rpc"}`
		},
	} {
		t.Run(name, func(t *testing.T) {
			keyed := func(name string) map[string]string {
				return map[string]string{name: `{"effect":"keyed","key_ttl":"1h","retry":{"retries":0},` + operation(name) + `}`}
			}
			with(t, keyed("charge"), func(r *rig) {
				r.on("charge", lost)
				id := r.call(req("charge", `{"order":1}`), resumable).ID
				r.fails(r.reload(keyed("refund")), nil)
				r.is(must(r.Reconcile(r.t.Context(), operator, id, ""))(r.t), unknown)
				r.effects("refund", 0)
			})
		})
	}
}

func TestAFallbacksCallIsATwinOnBothTools(t *testing.T) {
	for name, c := range map[string]struct {
		step        step
		first, then string
	}{
		"a success":       {ok, done, duplicate},
		"an unknown call": {lost, unknown, twinUnknown},
		"a running call":  {ok.taking(5 * time.Second), running, duplicate},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{
				"pay_a": `{"identity":["order"],"fallback":[{"tool":"pay_b","arguments":"{'ref':args.order}"}]}`,
				"pay_b": `{"identity":["ref"]}`,
			}, func(r *rig) {
				r.on("pay_a", refused, ok)
				r.on("pay_b", c.step, ok)
				r.call(req("pay_a", `{"order":1}`, "run=a", "wait=1s"), c.first)
				r.call(req("pay_b", `{"ref":1,"why":"again"}`, "run=b"), c.then)
				r.crash()
				r.call(req("pay_a", `{"order":1,"why":"again"}`, "run=c"), c.then)
				r.call(req("pay_b", `{"ref":"1"}`), c.then)
				r.effects("pay_a", 0)
				r.effects("pay_b", 1)
			})
		})
	}
}

func TestRetentionKeepsACallInsideItsWindow(t *testing.T) {
	for name, c := range map[string]struct {
		request gateway.Request
		step    step
		window  time.Duration
	}{
		"repeat_window": {req("refund", `{}`), ok, 2 * time.Minute},
		"an identity":   {req("pay", `{"order":1}`), ok, 24 * time.Hour},
		"a lost answer": {req("refund", `{}`, "wait=1ms"), ok.taking(time.Second), 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				r.on(c.request.Tool, c.step, ok)
				id, again := r.call(c.request, "").ID, req(c.request.Tool, c.request.Arguments)
				time.Sleep(c.window - time.Second)
				r.call(again, duplicate)
				time.Sleep(5 * time.Minute)
				r.fails(errorOf(r.GetCall(r.t.Context(), operator, gateway.Lookup{ID: id})), errors.ErrNotFound)
				r.call(again, done)
			}, func(c *settings.Config) { c.Retention = 20 * time.Second })
		})
	}
}

func TestAnApprovalIsForTheRequestThatWasHeld(t *testing.T) {
	const rule, expired = `{"approval":"true"`, "refused none stop approval_expired"
	for name, c := range map[string]struct{ after, want string }{
		"another URL":            {rule + "," + moved + "}", expired},
		"another fixed argument": {rule + `,"fixed":{"account":"live"}}`, expired},
		"another timeout":        {rule + `,"timeout":"5s"}`, done},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{"refund": rule + "}"}, func(r *rig) {
				id := r.call(req("refund", `{}`), awaiting).ID
				r.fails(r.reload(map[string]string{"refund": c.after}), nil)
				r.approve(id)
				if r.stands(id, c.want).Status != errors.Succeeded {
					r.approve(r.call(req("refund", `{}`), awaiting).ID)
				}
				r.effects("refund", 1)
			})
		})
	}
}

func TestAnApprovalDoesNotPassToAnotherTokenOfTheSameName(t *testing.T) {
	with(t, gated, func(r *rig) {
		leaked := must(r.Authenticate(r.config.Tokens[0].Secret))(r.t)
		id := r.callAs(leaked, req("refund", `{"amount":500}`), awaiting).ID
		_, _, err := r.CreateToken(r.t.Context(), operator, *agent, "")
		r.fails(err, nil)
		r.fails(r.RevokeToken(r.t.Context(), operator, leaked.TokenID, ""), nil)
		r.approve(id)
		r.says(r.stands(id, denied).Message, "revoked")
		r.effects("refund", 0)
	})
}

func TestARevokedTokensBatchStops(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(2*time.Second))
		time.AfterFunc(time.Second, func() { _ = r.RevokeToken(r.t.Context(), operator, agent.Name, "") })
		optional := req("email", `{}`)
		optional.Optional = true
		calls := []gateway.Request{req("refund", `{}`), optional, req("look", `{}`), req("email", `{}`)}
		r.batch(gateway.Batch{Calls: calls}, "stop", done, denied, denied, denied)
		r.effects("email", 0)
		r.effects("look", 0)
	})
}

func TestAPrunedCallDoesNotComeBackWhenItsGraceEnds(t *testing.T) {
	with(t, map[string]string{"refund": `{"timeout":"1s","grace":"10m"}`}, func(r *rig) {
		r.on("refund", hang, ok)
		id := r.call(req("refund", `{}`), unknown).ID
		r.resolve(id, false)
		r.stands(id, "failed none")
		must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: id}))(r.t)
		time.Sleep(11 * time.Minute)
		r.fails(errorOf(r.GetCall(r.t.Context(), operator, gateway.Lookup{ID: id})), errors.ErrNotFound)
		r.call(req("refund", `{}`), done)
	}, func(c *settings.Config) { c.Retention = 20 * time.Second })
}

func TestAToolRegisteredWithACapitalMKeepsItsMinutes(t *testing.T) {
	with(t, shop, func(r *rig) {
		const definition = `{"timeout":"2M"}`
		r.fails(errorOf(r.PutTool(t.Context(), operator, "old", definition, "")), errors.ErrInvalid)
		r.fails(r.Parts().Records.Set(t.Context(), []idempotency.Setting{{Kind: settings.ToolSetting, Name: "old", Value: definition}}), nil)
		r.restart()
		if timeout := must(r.Tool(agent, "old"))(t).Timeout; time.Duration(timeout) != 2*time.Minute {
			t.Errorf("the timeout is %v", timeout)
		}
	})
}
