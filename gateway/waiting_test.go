package gateway_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

func TestACallerWhoJoinsGivesItsSlotBack(t *testing.T) {
	with(t, map[string]string{"refund": `{"concurrency":2}`}, func(r *rig) {
		r.on("refund", ok.taking(time.Second), ok.taking(2*time.Second), ok.taking(20*time.Second), ok)
		r.begin(req("refund", `{"n":1}`))
		r.begin(req("refund", `{"n":2}`))
		r.begin(req("refund", `{"n":3}`, "key=k"))
		r.begin(req("refund", `{"n":3}`, "key=k"))
		time.Sleep(3 * time.Second)
		r.call(req("refund", `{"n":4}`, "wait=1s"), done)
	})
}

func TestACallThatWaitedMeetsItsToolAsItNowIs(t *testing.T) {
	with(t, shop, func(r *rig) {
		must(r.PutTool(r.t.Context(), operator, "ship", `{"concurrency":1}`, ""))(r.t)
		r.on("ship", ok.taking(10*time.Second))
		first, _ := r.begin(req("ship", `{"n":1}`))
		second, _ := r.begin(req("ship", `{"n":2}`))
		must(r.PutTool(r.t.Context(), operator, "ship", `{"concurrency":1,"approval":"true"}`, ""))(r.t)
		first(done)
		second(awaiting)
	})
}

func TestWaitingCallersDoNotKeepAnApprovedCallFromRunning(t *testing.T) {
	with(t, gated, func(r *rig) {
		refund := req("refund", `{"amount":500}`, "key=k")
		id := r.call(refund, awaiting).ID
		refund.Wait = new(time.Minute)
		answer, _ := r.begin(refund)
		r.approve(id)
		answer(done)
	}, func(config *settings.Config) { config.MaxInFlight = 1 })
}

func TestAWaitEndsWithTheCallAsItNowIs(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.on("refund", ok.taking(10*time.Second))
		id := r.call(req("refund", `{"amount":500}`, "key=k"), awaiting).ID
		answer, _ := r.begin(req("refund", `{"amount":500}`, "key=k", "wait=400ms"))
		r.approve(id)
		answer(running)
	})
}

func TestACallerWhoWasToldOfTheApprovalHasNotHadTheAnswer(t *testing.T) {
	with(t, gated, func(r *rig) {
		id := r.call(req("refund", `{"amount":500}`, "key=k"), awaiting).ID
		_, hangUp := r.begin(req("refund", `{"amount":500}`, "key=k", "wait=1m"))
		hangUp()
		r.approve(id)
		time.Sleep(time.Hour)
		r.call(req("refund", `{"amount":500}`, "key=new"), duplicate)
		r.call(req("refund", `{"amount":500}`, "key=k"), done)
		time.Sleep(3 * time.Minute)
		r.call(req("refund", `{"amount":500}`, "key=new"), awaiting)
	})
}

func TestAReadIsNotCancelledForACallerOnAnotherNode(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("look", ok.taking(10*time.Second))
		here, there := r.Gateway, r.neighbour()
		defer there.Close()
		_, hangUp := r.begin(req("look", `{}`, "key=k"))
		r.Gateway = there
		answer, _ := r.begin(req("look", `{}`, "key=k"))
		r.Gateway = here
		hangUp()
		answer(fetched)
	})
}

// hangUpOn sends a batch whose caller leaves after a second.
func (r *rig) hangUpOn(batch gateway.Batch) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	r.fails(errorOf(r.Batch(ctx, agent, batch)), context.DeadlineExceeded)
}

func TestABatchThatIsNeverHeardAbandonsItsCalls(t *testing.T) {
	with(t, map[string]string{"refund": gated["refund"], "email": `{}`, "look": shop["look"]}, func(r *rig) {
		r.on("look", hang)
		batch := gateway.Batch{Key: "turn", Calls: []gateway.Request{req("email", `{}`), req("refund", `{"amount":500}`), req("look", `{}`)}}
		r.hangUpOn(batch)
		r.hangUpOn(batch) // its replays were not heard either
		r.call(req("email", `{}`, "key=new"), duplicate)
		r.call(req("refund", `{"amount":500}`, "key=newer"), awaiting)
		if held := r.entries(ledger.Query{Kind: ledger.Held}); len(held) != 1 {
			r.t.Fatalf("%d approvals were asked for", len(held))
		}
	})
}

func TestCallsThatQueueForASlotCountOnceInAStreak(t *testing.T) {
	with(t, map[string]string{"look": `{"effect":"read","concurrency":1,"retry":{"retries":0}}`}, func(r *rig) {
		r.on("look", limited("1"))
		batch, want := gateway.Batch{Run: "a"}, []string{}
		for n := range 8 {
			batch.Calls, want = append(batch.Calls, req("look", fmt.Sprintf(`{"n":%d}`, n))), append(want, "failed none retry")
		}
		r.batch(batch, "retry", want...)
	})
}

func TestACallerHearsAtItsTimeoutThoughAnotherNodeEndedTheCall(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", hang)
		began := time.Now()
		answer, _ := r.begin(req("refund", `{}`))
		r.neighbour().Close() // it takes the claim for one whose owner has stopped
		if answer(unknown); time.Since(began) > 30*time.Second {
			r.t.Fatalf("the caller heard after %v", time.Since(began))
		}
	})
}

// neighbour starts a second gateway on the same store.
func (r *rig) neighbour() *gateway.Gateway {
	return must(gateway.New(r.t.Context(), gateway.Options{Config: r.config, Store: r.store, Registry: r.registry}))(r.t)
}
