package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
)

func TestWhoIsHeldByAnUnknownCallAndForHowLong(t *testing.T) {
	overMCP := func(r *gateway.Request) { r.OverMCP = true }
	processes := 0
	newProcess := func(r *gateway.Request) {
		processes++
		r.Run, r.Inferred, r.Folder = gateway.ProcessRun+shown(processes), true, "/project"
	}
	for name, c := range map[string]struct {
		who         *auth.Principal
		shape       func(*gateway.Request)
		soon, later string
	}{
		"a named run":           {agent, func(r *gateway.Request) { r.Run = "a" }, held, held},
		"a user":                {ann, func(*gateway.Request) {}, held, checkFirst},
		"a folder's processes":  {agent, newProcess, held, checkFirst},
		"anybody over MCP":      {agent, overMCP, held, done},
		"anybody, as a program": {agent, func(*gateway.Request) {}, done, done},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				call := func(arguments, want string) {
					request := req("refund", arguments)
					c.shape(&request)
					r.callAs(c.who, request, want)
				}
				r.on("refund", lost, ok)
				call(`{"why":"late"}`, unknown)
				time.Sleep(4 * time.Minute)
				call(`{"why":"overdue"}`, c.soon)
				if problems := shown(must(r.Status(r.t.Context(), operator))(r.t).Problems); name == "anybody over MCP" {
					r.says(problems, "Toolgate-User")
				} else {
					r.hides(problems, "Toolgate-User")
				}
				time.Sleep(time.Minute)
				call(`{"why":"delayed"}`, c.later)
				if c.later == checkFirst {
					call(`{"why":"delayed"}`, done)
				}
				call(`{"why":"late"}`, twinUnknown)
			})
		})
	}
}

func TestEveryRewordedCallThatWaitedIsToldToCheckFirst(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(time.Second))
		_, hangUp := r.begin(req("refund", `{"why":"late"}`, "run=a"))
		hangUp()
		first, _ := r.begin(req("refund", `{"why":"overdue"}`, "run=a"))
		second, _ := r.begin(req("refund", `{"why":"delayed"}`, "run=a"))
		first(checkFirst)
		second(checkFirst)
		r.call(req("refund", `{"why":"delayed"}`, "run=a"), done)
	})
}

func TestWithNoRunOnlyAUsersOwnWriteEndsTheWindow(t *testing.T) {
	with(t, shop, func(r *rig) {
		refund, email := req("refund", `{}`), req("email", `{}`)
		r.callAs(ann, refund, done)
		r.call(refund, done)
		r.callAs(bob, email, done)
		r.call(email, done)
		r.callAs(ann, refund, duplicate)
		r.call(refund, duplicate)
		r.callAs(ann, email, done)
		r.callAs(ann, refund, done)
	})
}

func TestARewordedCallIsWarnedOfAnApprovalThatItsCallerMissed(t *testing.T) {
	large, small := req("refund", `{"amount":900}`, "run=a"), req("refund", `{"amount":450}`, "run=a")
	for name, c := range map[string]struct {
		ask  func(*rig)
		want string
	}{
		"it heard": {func(r *rig) { r.call(large, awaiting) }, done},
		"it hung up": {func(r *rig) {
			waiting := large
			waiting.Wait = new(time.Hour)
			_, hangUp := r.begin(waiting)
			hangUp()
		}, checkFirst},
		"a crash": {func(r *rig) {
			r.call(large, awaiting)
			r.crash()
		}, checkFirst},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{"refund": `{"approval":"args.amount > 500"}`}, func(r *rig) {
				c.ask(r)
				answer := r.call(small, c.want)
				if c.want == checkFirst {
					r.says(answer.Message, "will run if it is approved")
					r.call(small, done)
				}
				r.effects("refund", 1)
			})
		})
	}
}
