package gateway_test

import (
	"context"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
)

// loseAnswer makes a call whose caller hangs up, and returns its id long after it has succeeded.
func (r *rig) loseAnswer(request gateway.Request) string {
	r.on(request.Tool, ok.taking(time.Second))
	_, hangUp := r.begin(request)
	hangUp()
	time.Sleep(time.Minute)
	return r.effects(request.Tool, 1).keys[0]
}

// leavingInACommit returns the context of a caller who hangs up during the next commit that changes a call.
func (r *rig) leavingInACommit() context.Context {
	ctx, hangUp := context.WithCancel(r.t.Context())
	r.store.afterWrite.Store(new(func() { hangUp() }))
	return ctx
}

var (
	firstRefund    = req("refund", `{"reason":"late"}`, "run=a", "key=k")
	refundAgain    = req("refund", `{"reason":"late"}`, "run=b")
	rewordedRefund = req("refund", `{"reason":"delayed"}`, "run=a")
)

func TestACallerWhoHangsUpWhileItsDeliveryIsRecordedHasHeardNothing(t *testing.T) {
	for name, ask := range map[string]func(ctx context.Context, r *rig, id string){
		"a replay":      func(ctx context.Context, r *rig, _ string) { _, _ = r.Call(ctx, agent, firstRefund) },
		"a fetch":       func(ctx context.Context, r *rig, id string) { _, _ = r.GetCall(ctx, agent, gateway.Lookup{ID: id}) },
		"a check_first": func(ctx context.Context, r *rig, _ string) { _, _ = r.Call(ctx, agent, rewordedRefund) },
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				id := r.loseAnswer(firstRefund)
				ask(r.leavingInACommit(), r, id)
				r.call(refundAgain, duplicate)
				r.call(rewordedRefund, checkFirst)
			})
		})
	}
}

func TestACrashLosesAnAnswerThatWasJustFetched(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.is(must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: r.loseAnswer(firstRefund)}))(r.t), done)
		r.crash()
		r.call(refundAgain, duplicate)
	})
}

func TestARetryWaitsForAnAnswerThatTheStoreHasYetToTake(t *testing.T) {
	for want, retry := range map[string]gateway.Request{duplicate: refundAgain, checkFirst: rewordedRefund} {
		with(t, shop, func(r *rig) {
			r.on("refund", ok.taking(time.Second))
			answer, _ := r.begin(firstRefund)
			r.store.broken.Store(true)
			answer(unknown)
			time.Sleep(5 * time.Second)
			r.store.broken.Store(false)
			r.call(retry, want)
			r.effects("refund", 1)
		})
	}
}

func TestAStallIsNoTimeToSendAnAnswerIn(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(firstRefund, done)
		r.store.stalls.Store(true)
		time.Sleep(4 * time.Second)
		r.crash()
		r.call(refundAgain, duplicate)
	})
}

func TestRetentionKeepsWhatACrashMayStillLose(t *testing.T) {
	with(t, map[string]string{"refund": `{"repeat_window":"1s"}`, "email": `{}`}, func(r *rig) {
		r.on("email", ok.taking(20*time.Second))
		batch := gateway.Batch{Run: "a", Calls: []gateway.Request{firstRefund, req("email", `{}`)}}
		must(r.Batch(r.t.Context(), agent, batch))(r.t)
		r.crash()
		r.call(refundAgain, duplicate)
	}, func(c *settings.Config) { c.Retention = time.Second })
}

func TestAFetchDoesNotFreeARetryThatIsStillOnItsWayIn(t *testing.T) {
	with(t, shop, func(r *rig) {
		id := r.loseAnswer(firstRefund)
		time.Sleep(100 * time.Millisecond) // so that no background work takes the stall
		r.store.stalls.Store(true)
		ctx, hangUp := context.WithCancel(r.t.Context())
		go func() { _, _ = r.Call(ctx, agent, refundAgain) }()
		time.Sleep(time.Millisecond)
		hangUp()
		r.is(must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: id}))(r.t), done)
		time.Sleep(time.Minute)
		r.effects("refund", 1)
	})
}

func TestARetryOnTheFallbackWaitsForAHangUpToBeRecorded(t *testing.T) {
	with(t, map[string]string{"email": `{"fallback":[{"tool":"courier"}]}`, "courier": `{}`}, func(r *rig) {
		r.on("email", refused)
		r.on("courier", ok.taking(10*time.Second))
		_, hangUp := r.begin(req("email", `{}`, "run=a"))
		r.store.broken.Store(true)
		hangUp()
		time.Sleep(time.Second)
		r.store.broken.Store(false)
		r.call(req("courier", `{}`, "run=b"), duplicate)
	})
}

func TestTheWindowBeginsWhenALostAnswerIsFetched(t *testing.T) {
	fetches := map[string]func(r *rig, id, run string){
		"by its key": func(r *rig, _, run string) { r.call(req("refund", `{"order":1}`, "key=k", "run="+run), done) },
		"by its id": func(r *rig, id, run string) {
			must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: id, Run: run}))(r.t)
		},
		"by read_result": func(r *rig, id, run string) {
			r.call(req("read_result", `{"handle":"`+id+`"}`, "run="+run), fetched)
		},
	}
	keepsLittle := func(c *settings.Config) { c.Retention = time.Second }
	for name, fetch := range fetches {
		for _, run := range []string{"a", "b", ""} {
			for _, refund := range []string{`{}`, `{"identity":["order"],"repeat_window":"2m"}`} {
				t.Run(name+" in run "+run+" of "+refund, func(t *testing.T) {
					with(t, map[string]string{"refund": refund, "email": `{}`}, func(r *rig) {
						id := r.loseAnswer(req("refund", `{"order":1}`, "key=k", "run=a"))
						r.call(req("email", `{}`, "run="+run), done)
						time.Sleep(time.Hour)
						fetch(r, id, run)
						time.Sleep(110 * time.Second)
						r.call(req("refund", `{"order":1}`, "run="+run), duplicate)
						time.Sleep(11 * time.Second)
						r.call(req("refund", `{"order":1}`, "run="+run), done)
						r.effects("refund", 2)
					}, keepsLittle)
				})
			}
		}
	}
}

func TestAWriteAfterAFetchFreesTheCall(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.loseAnswer(firstRefund)
		r.call(firstRefund, done)
		r.call(req("email", `{}`, "run=a"), done)
		r.call(req("refund", `{"reason":"late"}`, "run=a"), done)
		r.effects("refund", 2)
	})
}
