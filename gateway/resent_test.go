package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
)

var withApproval = map[string]string{"refund": `{}`, "ship": `{"approval":"true","approval_ttl":"1h"}`}

// turnOf makes the batch of a model's turn in the run "a".
func turnOf(key string, calls ...gateway.Request) gateway.Batch {
	for i := range calls {
		calls[i].InTurn = true
	}
	return gateway.Batch{Key: key, Run: "a", Calls: calls}
}

func TestATurnThatMustWaitDoesNotUseUpACheckFirst(t *testing.T) {
	with(t, withApproval, func(r *rig) {
		r.loseAnswer(firstRefund)
		turn := turnOf("turn", rewordedRefund, req("ship", `{}`))
		r.approve(r.batch(turn, "wait", checkFirst, awaiting).Calls[1].ID)
		time.Sleep(time.Minute)
		r.batch(turn, "replan", checkFirst, done)
		r.effects("refund", 1)
		r.call(rewordedRefund, done)
	})
}

func TestADuplicateStaysOneWhenItsBatchIsSentAgain(t *testing.T) {
	for _, run := range []string{"a", ""} {
		with(t, withApproval, func(r *rig) {
			first := r.call(req("refund", `{}`, "run="+run), done)
			r.call(req("refund", `{}`, "run="+run), duplicate) // with no run, the next such refusal would only be counted
			batch := gateway.Batch{Key: "turn", Run: run, Calls: []gateway.Request{req("refund", `{}`), req("ship", `{}`)}}
			r.approve(r.batch(batch, "wait", duplicate, awaiting).Calls[1].ID)
			time.Sleep(30 * time.Minute)
			r.restart()
			r.batch(batch, "replan", duplicate, done)
			r.effects("refund", 1)

			batch.Calls[0].RepeatOf = first.ID
			r.batch(batch, "continue", done, done)
			r.effects("refund", 2)
		})
	}
}

func TestAResentTurnTellsWhatCameOfItsApproval(t *testing.T) {
	turn := turnOf("turn", req("ship", `{}`))
	t.Run("it failed", func(t *testing.T) {
		with(t, withApproval, func(r *rig) {
			r.on("ship", rejected)
			r.approve(r.batch(turn, "wait", awaiting).Calls[0].ID)
			time.Sleep(time.Minute)
			r.says(r.batch(turn, "replan", "failed none replan bad_request").Calls[0].Message, "teal")
			r.batch(turnOf("the next turn", req("ship", `{}`)), "wait", awaiting)
		})
	})
	t.Run("it expired", func(t *testing.T) {
		with(t, withApproval, func(r *rig) {
			r.batch(turn, "wait", awaiting)
			time.Sleep(2 * time.Hour)
			r.batch(turn, "stop", "refused none stop approval_expired")
		})
	})
}

func TestARunThatIsGivenAnotherRunsAnswerDoesNotRepeatTheCall(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("charge", lost, ok)
		r.call(req("charge", `{}`, "run=a"), resumable)
		resent := r.call(req("charge", `{}`, "run=b"), done)
		r.call(req("charge", `{}`, "run=b"), duplicate)
		r.effects("charge", 2)
		r.call(req("charge", `{}`, "run=b", "repeat_of="+resent.ID), done)
		r.call(req("charge", `{}`, "run=c"), done)
	})
}

func TestAFunctionThatAnotherRunResentIsThatRunsToo(t *testing.T) {
	with(t, shop, func(r *rig) {
		f := r.function("wire", `{"effect":"keyed","key_ttl":"1h","retry":{"retries":0}}`)
		f.finish(f.begin("first", `{}`, mayRun, "run=a"), "first", timesOut, resumable)
		f.finish(f.begin("again", `{}`, mayRun, "run=b"), "again", returns, done)
		f.begin("third", `{}`, duplicate, "run=b")
	})
}

func TestACallThatAnotherRunJoinedIsThatRunsToo(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(time.Second))
		_, hangUp := r.begin(req("refund", `{}`, "run=a", "key=k"))
		joined, _ := r.begin(req("refund", `{}`, "run=b", "key=k"))
		hangUp()
		joined(done)
		r.call(req("refund", `{}`, "run=b"), duplicate)
	})
}

func TestATransportCanTakeBackAWarningOrAFetch(t *testing.T) {
	with(t, shop, func(r *rig) {
		id := r.loseAnswer(firstRefund)
		r.LoseAnswer(t.Context(), agent, r.call(rewordedRefund, checkFirst).ID)
		r.call(rewordedRefund, checkFirst)
		r.LoseAnswer(t.Context(), agent, r.call(req("read_result", `{"handle":"`+id+`"}`), fetched).Delivers)
		r.call(refundAgain, duplicate)
	})
}

func TestReadingALostAnswerDeliversItOnlyWithItsBatch(t *testing.T) {
	with(t, shop, func(r *rig) {
		read := req("read_result", `{"handle":"`+r.loseAnswer(firstRefund)+`"}`)
		r.on("look", hang)
		r.hangUpOn(gateway.Batch{Run: "a", Calls: []gateway.Request{read, req("look", `{}`)}})
		r.call(refundAgain, duplicate)
		r.batch(gateway.Batch{Run: "a", Calls: []gateway.Request{read}}, "continue", fetched)
		r.call(refundAgain, done)
	})
}

func TestAKeyedCallIsResentOnlyAsItWasSent(t *testing.T) {
	charge := func(settings, headers string) map[string]string {
		return map[string]string{"charge": `{"effect":"keyed","key_ttl":"1h","retry":{"retries":0},` + settings +
			`"http":{"url":"http://bank.invalid","headers":{` + headers + `}}}`}
	}
	for name, change := range map[string]struct {
		to   map[string]string
		want string
	}{
		"a rotated credential": {charge(`"key_format":"id",`, `"x-account":"1","Authorization":"new"`), done},
		"another account":      {charge("", `"X-Account":"2","Authorization":"old"`), unknown},
		"another key format":   {charge(`"key_format":"uuid",`, `"X-Account":"1","Authorization":"old"`), unknown},
		"a key argument":       {charge(`"key_argument":"key",`, `"X-Account":"1","Authorization":"old"`), unknown},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, charge("", `"X-Account":"1","Authorization":"old"`), func(r *rig) {
				r.on("charge", lost, ok)
				r.call(req("charge", `{}`, "key=k"), resumable)
				r.fails(r.reload(change.to), nil)
				r.call(req("charge", `{}`, "key=k"), change.want)
			})
		})
	}
}

func TestANarrowerTokenOfTheSameNameIsShownNoOtherToolsAnswer(t *testing.T) {
	with(t, shop, func(r *rig) {
		refund := req("refund", `{}`, "key=k")
		read := req("read_result", `{"handle":"`+r.call(refund, done).ID+`"}`, "key=page")
		page := r.call(read, fetched)

		narrow := &auth.Principal{Name: agent.Name, Role: auth.Agent, Tools: []string{"email"}}
		r.callAs(narrow, refund, "refused none stop key_reused")
		r.callAs(narrow, read, "failed none replan not_found")
		r.fails(errorOf(r.GetCall(t.Context(), narrow, gateway.Lookup{ID: page.ID})), errors.ErrNotFound)
		r.effects("refund", 1)
	})
}

func TestADuplicateByIdentityIsNotCalledTheSameCall(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(req("pay", `{"order":1,"why":"late"}`), done)
		r.says(r.call(req("pay", `{"order":1,"why":"late"}`), duplicate).Message, "the same call")
		r.says(r.call(req("pay", `{"order":1,"why":"overdue"}`), duplicate).Message, "with other arguments")
	})
}
