package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway"
)

func TestAKeyReplaysAndRefusesOtherArguments(t *testing.T) {
	with(t, shop, func(r *rig) {
		first := r.call(req("refund", `{"order":7,"amount":5}`, "key=k"), done)
		r.crash()
		if again := r.call(req("refund", `{"amount":5.0,"order":7}`, "key=k"), done); !again.Replayed || again.ID != first.ID || again.Result != first.Result {
			r.t.Fatalf("got %+v, want a replay of %+v", again, first)
		}
		r.says(r.call(req("refund", `{"order":7,"amount":9}`, "key=k"), "refused none stop key_reused").Message, "amount")
		r.says(r.call(req("email", `{"order":7,"amount":5}`, "key=k"), "refused none stop key_reused").Message, "refund")
		r.is(must(r.Call(r.t.Context(), other, req("refund", `{"order":7,"amount":5}`, "key=k")))(r.t), done)
		r.effects("refund", 2)
		r.story(first.ID, "claimed ended replayed")
	})
}

func TestAnUnknownTwinRefusesAndBindsNewKeys(t *testing.T) {
	for _, applied := range []bool{true, false} {
		with(t, shop, func(r *rig) {
			r.on("refund", lost, ok)
			twin := r.call(req("refund", `{}`, "run=a"), unknown)
			time.Sleep(48 * time.Hour)
			r.says(r.call(req("refund", `{}`, "run=b", "key=second"), twinUnknown).Message, twin.ID)
			r.call(req("refund", `{}`, "repeat_of="+twin.ID), twinUnknown)
			r.call(req("refund", `{"reworded":true}`, "run=a"), "refused none stop outcome_unknown")
			r.effects("refund", 1)

			r.resolve(twin.ID, applied)
			if got := r.call(req("refund", `{}`, "run=b", "key=second"), done); (got.ID == twin.ID) != applied {
				r.t.Fatalf("with applied=%t, the bound key gave %+v", applied, got)
			}
			r.call(req("refund", `{"reworded":true}`, "run=a"), done)
		})
	}
}

func TestAnAbandonedTwinRefusesUntilItsAnswerIsHeard(t *testing.T) {
	for name, end := range map[string]func(r *rig, id string){
		"by its key":  func(r *rig, _ string) { r.call(req("refund", `{}`, "key=first"), done) },
		"by its id":   func(r *rig, id string) { must(r.GetCall(r.t.Context(), agent, gateway.Lookup{ID: id}))(r.t) },
		"on purpose":  func(r *rig, id string) { r.call(req("refund", `{}`, "repeat_of="+id), done) },
		"after a day": func(*rig, string) { time.Sleep(24 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				r.on("refund", ok.taking(time.Second))
				_, hangUp := r.begin(req("refund", `{}`, "key=first"))
				hangUp()
				id := r.call(req("refund", `{}`, "key=second"), duplicate).Twin
				r.call(req("email", `{}`), done)
				r.stands(id, done)
				r.crash()
				time.Sleep(time.Hour)
				r.call(req("refund", `{}`, "key=third"), duplicate)
				end(r, id)
				time.Sleep(2*time.Minute + time.Second)
				r.call(req("refund", `{}`, "key=third"), done)
			})
		})
	}
}

func TestACallerWhoWasToldPendingHasNotHadTheAnswer(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(10*time.Second))
		r.call(req("refund", `{}`, "key=first", "wait=1s"), running)
		_, hangUp := r.begin(req("refund", `{}`, "key=first"))
		hangUp()
		r.call(req("refund", `{}`, "key=second", "run=b"), duplicate)
		r.effects("refund", 1)
	})
}

func TestACallThatWaitedForItsTwinIsItsDuplicate(t *testing.T) {
	with(t, map[string]string{"refund": `{"repeat_window":"0s"}`}, func(r *rig) {
		r.on("refund", ok.taking(time.Second))
		first, _ := r.begin(req("refund", `{}`))
		if got := r.call(req("refund", `{}`, "wait=10ms"), running); got.ID == "" {
			r.t.Fatal("the twin's pending has no id")
		}
		r.call(req("refund", `{}`), duplicate)
		first(done)
		r.effects("refund", 1)
	})
}

func TestOnlyAWriteThatWasSentEndsTheRepeatWindow(t *testing.T) {
	with(t, shop, func(r *rig) {
		refund := req("refund", `{}`, "run=a")
		r.call(refund, done)
		r.on("email", refused, rejected)
		r.call(req("look", `{}`, "run=a"), fetched)
		r.call(req("email", `{}`, "run=a"), unreachable)
		r.says(r.call(refund, duplicate).Result, `"receipt":1`)
		r.call(req("email", `{}`, "run=a"), "failed none replan")
		r.call(refund, done)
		time.Sleep(2 * time.Minute)
		r.call(refund, done)
	})
}

func TestRepeatOfLiftsADuplicateOnce(t *testing.T) {
	with(t, shop, func(r *rig) {
		first := r.call(req("refund", `{}`), done)
		r.call(req("refund", `{}`, "repeat_of=c_madeup"), duplicate)
		second := r.call(req("refund", `{"repeat_of":"`+first.ID+`"}`), done)
		r.call(req("email", `{}`), done)
		if got := r.call(req("refund", `{}`, "repeat_of="+first.ID, "key=new"), duplicate); got.Twin != second.ID || got.Result != "" {
			r.t.Fatalf("got %+v, want a duplicate of the repeat that quotes nothing", got)
		}
		if sent := r.effects("refund", 2).bodies[1]; sent != `{}` {
			r.t.Fatalf("the upstream received %s", sent)
		}
	})
}

func TestIdentityIgnoresWordingKeysAndRuns(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(req("pay", `{"order":1,"why":"late"}`, "run=a", "key=1"), done)
		r.call(req("email", `{}`, "run=a"), done)
		time.Sleep(23 * time.Hour)
		r.call(req("pay", `{"order":1,"why":"overdue"}`, "run=b", "key=2"), duplicate)
		time.Sleep(time.Hour)
		r.call(req("pay", `{"order":1,"why":"overdue"}`, "run=b", "key=2"), done)
	})
}

func TestAnUnknownTwinIsStillFoundAfterIdentityIsAdded(t *testing.T) {
	with(t, shop, func(r *rig) {
		must(r.PutTool(r.t.Context(), operator, "ship", `{}`, ""))(r.t)
		r.on("ship", lost, ok)
		r.call(req("ship", `{"order":1,"by":"air"}`), unknown)
		must(r.PutTool(r.t.Context(), operator, "ship", `{"identity":["order"]}`, ""))(r.t)
		r.call(req("ship", `{"order":1,"by":"air"}`), twinUnknown)
	})
}

func (r *rig) batch(batch gateway.Batch, next string, want ...string) gateway.BatchAnswer {
	r.t.Helper()
	got := must(r.Batch(r.t.Context(), agent, batch))(r.t)
	for i, a := range got.Calls {
		r.is(a, want[i])
	}
	if string(got.Next) != next || len(got.Calls) != len(want) {
		r.t.Fatalf("got %+v, want %s", got, next)
	}
	return got
}

func TestResendingABatchRunsOnlyWhatHadNoEffect(t *testing.T) {
	for key, again := range map[string]string{"": duplicate, "turn-1": done} {
		with(t, shop, func(r *rig) {
			r.on("email", refused, ok)
			batch := gateway.Batch{Key: key, Run: "a", Calls: []gateway.Request{req("email", `{}`), req("refund", `{}`)}}
			r.batch(batch, "retry", unreachable, done)
			must(r.Batch(r.t.Context(), agent, batch))(r.t)
			last := must(r.Batch(r.t.Context(), agent, batch))(r.t)
			r.is(last.Calls[0], again)
			r.is(last.Calls[1], again)
			r.effects("email", 1)
			r.effects("refund", 1)
		})
	}
}

func TestABatchSkipsWritesAfterARequiredStop(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", lost)
		r.on("pay", lost)
		optional := req("pay", `{"order":1}`)
		optional.Optional = true
		calls := []gateway.Request{optional, req("email", `{"n":1}`), req("refund", `{}`), req("look", `{}`), req("email", `{"n":2}`)}
		got := r.batch(gateway.Batch{Calls: calls}, "stop", unknown, done, unknown, fetched, "refused none stop skipped")
		r.says(got.Summary, "2 of 5", `"email", was skipped because "refund" ended in a stop`, "(optional)")
		r.effects("email", 1)
	})
}

func TestABatchAnswersEveryCallWhenTheStoreFailsHalfWay(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("look", ok.taking(time.Second))
		time.AfterFunc(500*time.Millisecond, func() { r.store.broken.Store(true) })
		calls := []gateway.Request{req("refund", `{}`), req("look", `{}`), req("email", `{}`)}
		r.batch(gateway.Batch{Calls: calls}, "retry", done, fetched, "refused possible retry interrupted")
		r.effects("email", 0)
	})
}

func TestARepeatOfThatIsNoIDMeansNothing(t *testing.T) {
	with(t, shop, func(r *rig) {
		for _, state := range []string{"on", "off", "on"} {
			r.call(req("email", `{"state":"`+state+`","repeat_of":"none"}`, "run=a"), done)
		}
	})
}

func TestAFallbackKeepsToItsOwnTwinsHoldsAndBudget(t *testing.T) {
	for name, c := range map[string]struct {
		courier string
		before  step
		ended   string
	}{
		"an unknown twin by identity": {`{"identity":["to"]}`, lost, unknown},
		"a success by identity":       {`{"identity":["to"]}`, ok, done},
		"a hold":                      {`{}`, lost, unknown},
		"its budget":                  {`{"max_calls_per_run":1}`, ok, done},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, map[string]string{"email": `{"fallback":[{"tool":"courier"}]}`, "courier": c.courier}, func(r *rig) {
				r.on("email", refused)
				r.on("courier", c.before, ok)
				r.call(req("courier", `{"to":1,"text":"Hello"}`, "run=a"), c.ended)
				r.call(req("email", `{"to":1,"text":"Hi"}`, "run=a"), unreachable)
				r.call(req("email", `{"to":2}`, "run=b"), done)
			})
		})
	}
}

func TestNoLaterFallbackDoesWhatAnEarlierOneMayHaveDone(t *testing.T) {
	with(t, map[string]string{
		"pay_a": `{"fallback":[{"tool":"pay_b"},{"tool":"pay_c"}]}`, "pay_b": `{"identity":["order"]}`, "pay_c": `{}`,
	}, func(r *rig) {
		r.on("pay_a", refused)
		r.on("pay_b", lost)
		r.on("pay_c", ok)
		r.call(req("pay_b", `{"order":1}`, "run=a"), unknown)
		r.call(req("pay_a", `{"order":1}`, "run=b"), unreachable)
		r.effects("pay_c", 0)
	})
}

func TestAnAnswerThatATransportCouldNotPassOnIsLost(t *testing.T) {
	with(t, map[string]string{"email": `{"repeat_window":"0s"}`}, func(r *rig) {
		r.on("email", ok)
		r.LoseAnswer(r.t.Context(), agent, r.call(req("email", `{"to":1}`, "run=a"), done).ID)
		r.call(req("email", `{"to":1}`, "run=b"), duplicate)
		r.effects("email", 1)
	})
}

func TestAnUnknownCallHoldsTheFallbackThatWasSentIt(t *testing.T) {
	with(t, map[string]string{"email": `{"fallback":[{"tool":"courier"}]}`, "courier": `{}`}, func(r *rig) {
		r.on("email", refused)
		r.on("courier", lost, ok)
		id := r.call(req("email", `{}`, "run=a"), unknown).ID
		r.call(req("courier", `{}`, "run=b"), twinUnknown)
		r.call(req("courier", `{"reworded":true}`, "run=a"), held)
		r.resolve(id, false)
		r.call(req("courier", `{}`, "run=a"), done)
	})
}

func TestAnIdempotentFallbackDoesNotMakeAWriteSafeToRepeat(t *testing.T) {
	with(t, map[string]string{"email": `{"fallback":[{"tool":"outbox"}]}`, "outbox": shop["rename"]}, func(r *rig) {
		r.on("email", refused, ok)
		r.on("outbox", lost)
		r.call(req("email", `{}`, "key=k"), unknown)
		r.call(req("email", `{}`, "key=k"), unknown)
		r.effects("email", 0)
	})
}
