package gateway_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

const (
	mayRun     = "pending possible run"
	ready      = "pending none retry ready"
	ownFailure = "failed possible replan"
	order      = `{"order":"o_1"}`
)

// function is a program's side of one function tool.
type function struct {
	*rig
	who              *auth.Principal
	name, definition string
	process          string
}

func (r *rig) function(name, definition string) function {
	return function{r, agent, name, definition, ""}
}

func (f function) try(ctx context.Context, lease, arguments string, options ...string) (gateway.Answer, error) {
	begin := gateway.Begin{Request: req(f.name, arguments, options...), Lease: lease, Definition: f.definition, Process: f.process}
	for _, option := range options {
		if written, ok := strings.CutPrefix(option, "model="); ok {
			begin.ModelArguments = written
		}
	}
	return f.functions.Begin(ctx, f.who, begin)
}

func (f function) begin(lease, arguments, want string, options ...string) gateway.Answer {
	f.t.Helper()
	return f.is(must(f.try(f.t.Context(), lease, arguments, options...))(f.t), want)
}

// beginAsync returns once the begin waits.
func (f function) beginAsync(lease, arguments string, options ...string) func(want string) gateway.Answer {
	answers := make(chan gateway.Answer, 1)
	go func() {
		answer, _ := f.try(f.t.Context(), lease, arguments, options...)
		answers <- answer
	}()
	synctest.Wait()
	return func(want string) gateway.Answer { f.t.Helper(); return f.is(<-answers, want) }
}

func (f function) finish(granted gateway.Answer, lease string, how gateway.Finish, want string) gateway.Answer {
	f.t.Helper()
	how.ID, how.Lease, how.Attempt = granted.ID, lease, granted.Attempt
	return f.is(must(f.functions.Finish(f.t.Context(), f.who, how))(f.t), want)
}

func (f function) extend(id, lease, want string) {
	f.t.Helper()
	f.is(must(f.functions.Extend(f.t.Context(), f.who, id, lease, false))(f.t), want)
}

var (
	returns   = gateway.Finish{Result: `{"receipt":1}`}
	suspends  = gateway.Finish{Suspended: true}
	timesOut  = raises(gateway.FunctionError{Kind: gateway.TimedOut})
	doesNotDo = raises(gateway.FunctionError{Message: "no such order", NotApplied: true})
)

func raises(e gateway.FunctionError) gateway.Finish { return gateway.Finish{Error: &e} }

func TestBeginAndFinishAreSafeToSendAgain(t *testing.T) {
	for _, options := range [][]string{nil, {"key=k"}, {"run=r"}} {
		with(t, nil, func(r *rig) {
			f := r.function("refund", `{"input_schema":{"type":"object","properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer"}}}}`)
			first := f.begin("a", `{"n":"5","repeat_of":null}`, mayRun, options...)
			again := f.begin("a", `{"n":"5","repeat_of":null}`, mayRun, options...)
			if again.ID != first.ID || again.Arguments != `{"n":5}` || again.Attempt != 1 || again.Timeout != 30*time.Second {
				r.t.Fatalf("got %+v, and then %+v", first, again)
			}
			f.finish(first, "a", returns, done)
			if replay := f.finish(first, "a", doesNotDo, done); !replay.Replayed || replay.Result != returns.Result {
				r.t.Fatalf("got %+v", replay)
			}
			f.begin("a", `{"n":5}`, done, options...)
			r.story(first.ID, "claimed ended replayed replayed")
		})
	}
}

func TestAFunctionCostsTwoCommits(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{"identity":["order"]}`)
		f.finish(f.begin("warm", `{"order":"o_0"}`, mayRun), "warm", returns, done)
		before := r.store.updates.Load()
		f.finish(f.begin("a", order, mayRun, "key=k", "run=r"), "a", returns, done)
		if updates := r.store.updates.Load() - before; updates != 2 {
			r.t.Fatalf("it took %d updates", updates)
		}
	})
}

func TestAnotherLeaseJoinsTheCall(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{}`)
		granted := f.begin("a", order, mayRun, "key=k", "run=r")
		f.begin("b", order, running, "key=k", "run=r", "wait=1s")
		sameKey, newKey := f.beginAsync("b", order, "key=k", "run=r"), f.beginAsync("c", order, "key=k2", "run=r")
		otherRun := f.beginAsync("d", order, "run=other")
		f.finish(granted, "a", returns, done)
		sameKey(done)
		newKey(duplicate)
		otherRun(mayRun) // the first had its answer, so this is another job
	})
}

func TestALeaseThatRunsOutIsUnknownUntilItIsFinished(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{"timeout":"10s"}`)
		granted := f.begin("a", order, mayRun, "key=k", "run=r")
		for range 5 {
			time.Sleep(8 * time.Second)
			f.extend(granted.ID, "a", mayRun)
		}
		resumed, otherRun := f.beginAsync("b", order, "key=k", "run=r"), f.beginAsync("c", order, "run=other")
		resumed(unknown)
		otherRun(twinUnknown)
		f.extend(granted.ID, "a", unknown)
		f.begin("a", order, unknown, "key=k", "run=r")
		f.finish(granted, "a", returns, done)
		f.begin("b", order, done, "key=k", "run=r")
	})
}

func TestALeaseOutlivesTheGateway(t *testing.T) {
	for name, restart := range map[string]func(*rig){"crash": (*rig).crash, "stop": (*rig).restart} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				f, read := r.function("refund", `{}`), r.function("look", `{"effect":"read"}`)
				granted, reading := f.begin("a", order, mayRun), read.begin("b", order, "pending none run")
				restart(r)
				f.definition = "" // it is stored
				f.begin("a", order, mayRun)
				f.finish(granted, "a", returns, done)
				read.finish(reading, "b", returns, fetched)
				f.begin("c", order, duplicate)
			})
		})
	}
}

func TestOnlyItsHolderEndsALease(t *testing.T) {
	with(t, nil, func(r *rig) {
		id := r.function("refund", `{}`).begin("a", order, mayRun).ID
		for _, c := range []struct {
			who     *auth.Principal
			lease   string
			attempt int
			want    error
		}{
			{agent, "b", 1, errors.ErrConflict}, {other, "a", 1, errors.ErrNotFound}, {agent.For("u"), "b", 1, errors.ErrNotFound},
			{agent, "", 1, errors.ErrInvalid}, {agent, "a", 0, errors.ErrInvalid}, {agent, "a", 2, errors.ErrConflict},
		} {
			finish := gateway.Finish{ID: id, Lease: c.lease, Attempt: c.attempt, Result: "1"}
			r.fails(errorOf(r.functions.Finish(r.t.Context(), c.who, finish)), c.want)
			if c.attempt == 1 {
				r.fails(errorOf(r.functions.Extend(r.t.Context(), c.who, id, c.lease, false)), c.want)
			}
		}
		r.stands(id, running)
	})
}

func TestHowAFunctionEndsDecidesItsEffect(t *testing.T) {
	for name, c := range map[string]struct {
		how  gateway.Finish
		want string
	}{
		"null":                {gateway.Finish{Result: "null"}, done},
		"an exception":        {raises(gateway.FunctionError{Message: "KeyError: 'id'"}), ownFailure + " tool_error"},
		"a timeout":           {timesOut, unknown},
		"a timeout, in words": {raises(gateway.FunctionError{Message: "Request timed out"}), unknown},
		"a broken connection": {raises(gateway.FunctionError{Kind: gateway.ConnectionBroke}), unknown},
		"a 503":               {raises(gateway.FunctionError{Status: 503}), unknown},
		"a 422":               {raises(gateway.FunctionError{Status: 422, Body: `{"message":"bad colour"}`}), ownFailure + " bad_request"},
		"a 401":               {raises(gateway.FunctionError{Status: 401}), "failed possible stop"},
		"its own word":        {doesNotDo, "failed none replan"},
		"its word, and a 429": {raises(gateway.FunctionError{Status: 429, NotApplied: true}), "failed none retry rate_limited"},
		"a returned failure":  {gateway.Finish{Result: `{"ok":false,"error":"invalid_auth"}`}, "failed possible"},
		"a pause":             {suspends, ownFailure + " suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				f := r.function("refund", `{}`)
				ended := f.finish(f.begin("a", order, mayRun, "key=k"), "a", c.how, c.want)
				if ended.SideEffect == errors.None {
					f.begin("b", order, mayRun, "key=k")
					return
				}
				f.begin("b", order, c.want, "key=k")
				f.begin("c", order, "refused", "key=k2")
			})
		})
	}
}

func TestAFunctionThatPausesFirstRunsAgain(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{"pauses_first":true}`)
		for lease := range strings.FieldsSeq("a b c d e f") { // pauses are no loop, and no trouble for the breaker
			f.finish(f.begin(lease, order, mayRun, "key=k", "run=r"), lease, suspends, "failed none retry suspended")
		}
		f.finish(f.begin("g", order, mayRun, "key=k", "run=r"), "g", returns, done)
	})
}

func TestAFunctionIsRetriedWhereItsClassAllows(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("charge", `{"effect":"keyed","retry":{"retries":2}}`)
		limited := raises(gateway.FunctionError{Status: 429, Header: http.Header{"Retry-After": {"4"}}})
		first := f.begin("a", order, mayRun, "key=k")
		second := f.finish(first, "a", limited, mayRun)
		if again := f.finish(first, "a", limited, mayRun); again.Attempt != 2 || second.RetryAfter < 4*time.Second {
			r.t.Fatalf("got %+v, and then %+v", second, again)
		}
		f.finish(f.finish(second, "a", timesOut, mayRun), "a", doesNotDo, "unknown possible")

		resent := f.begin("b", order, mayRun, "key=k2")
		if resent.ID != first.ID || resent.Attempt != 1 {
			r.t.Fatalf("the resend is %+v, want the id %s, which is its upstream's key", resent, first.ID)
		}
		f.begin("b", order, mayRun, "key=k2")
		f.finish(first, "a", doesNotDo, running) // an earlier holder's failure says nothing of this try
		f.finish(resent, "b", returns, done)
	})
}

func TestTheLateFailureOfAResendSaysNothingOfTheFirstTry(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("charge", `{"effect":"keyed","timeout":"10s","retry":{"retries":0}}`)
		f.finish(f.begin("a", order, mayRun, "key=k"), "a", timesOut, "unknown possible")
		resent := f.begin("b", order, mayRun, "key=k")
		time.Sleep(time.Minute)
		f.finish(resent, "b", doesNotDo, "unknown possible")
		if again := f.begin("c", order, mayRun, "key=k"); again.ID != resent.ID {
			r.t.Fatalf("the third try has the id %s, want %s, which is its upstream's key", again.ID, resent.ID)
		}
	})
}

func TestAnApprovedFunctionRunsOnceAsItWasApproved(t *testing.T) {
	for name, options := range map[string][]string{"its key": {"key=k"}, "a new key": {"key=k2"}, "no key": nil} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				f := r.function("wire", `{"identity":["order"],"approval":"true"}`)
				approved, arguments := `{"order":"o_1","amount":5}`, `{"order":"o_1","amount":5000}`
				if name == "its key" {
					arguments = approved
				}
				held := f.begin("a", approved, awaiting, "key=k")
				r.crash()
				f.begin("b", arguments, awaiting, options...)
				r.approve(held.ID)
				time.Sleep(time.Minute)
				f.begin("", arguments, ready, options...)
				taken := f.begin("c", arguments, mayRun, options...)
				again := f.begin("c", arguments, mayRun, options...)
				if taken.ID != held.ID || taken.Arguments != approved || again.Arguments != approved {
					r.t.Fatalf("got %+v, and then %+v", taken, again)
				}
				late := f.beginAsync("d", arguments, "key=k3")
				f.finish(taken, "c", returns, done)
				late(duplicate)
			})
		})
	}
}

func TestOfTheCallersWhoWaitForAnApprovalOneRuns(t *testing.T) {
	for _, effect := range []string{"write", "idempotent", "read"} {
		with(t, nil, func(r *rig) {
			f := r.function("wire", `{"approval":"true","effect":"`+effect+`"}`)
			held := f.begin("", order, awaiting)
			a, b := f.beginAsync("a", order, "wait=10s"), f.beginAsync("b", order, "wait=10s")
			r.approve(held.ID)
			if got := []errors.Verdict{a("pending").Next, b("pending").Next}; (got[0] == errors.Run) == (got[1] == errors.Run) {
				r.t.Fatalf("the callers of the %s were told %v", effect, got)
			}
		})
	}
}

func TestAnApprovalThatNobodyTakesExpires(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("wire", `{"approval":"true","approval_ttl":"1m"}`)
		held := f.begin("a", order, awaiting)
		r.approve(held.ID)
		time.Sleep(2 * time.Minute)
		r.says(r.stands(held.ID, "refused none stop approval_expired").Message, "did not run it in time")
		f.begin("b", order, awaiting)
	})
}

func TestABeginWithNoLeaseLeavesNoTrace(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{"max_calls_per_run":2,"input_schema":{"required":["order"]}}`)
		f.finish(f.begin("a", order, mayRun, "run=r", "key=k"), "a", returns, done)
		before := len(r.entries(ledger.Query{}))
		for range 5 {
			f.begin("", order, done, "run=r", "key=k")
			f.begin("", order, duplicate, "run=r")
			f.begin("", `{}`, "refused none replan invalid_arguments", "run=r")
			f.begin("", `{"order":"o_2"}`, ready, "run=r", "key=k2")
		}
		if after := len(r.entries(ledger.Query{})); after != before {
			r.t.Fatalf("the ledger grew from %d entries to %d", before, after)
		}
		f.begin("b", `{"order":"o_2"}`, mayRun, "run=r", "key=k2")
	})
}

func TestABeginWithNoLeaseOpensTheApprovalOfAHostedTool(t *testing.T) {
	with(t, gated, func(r *rig) {
		f := r.function("refund", "")
		f.begin("", `{"amount":1}`, ready)
		r.fails(errorOf(f.try(r.t.Context(), "a", `{"amount":1}`)), errors.ErrConflict)
		held := f.begin("", `{"amount":500}`, awaiting, "run=r", "wait=1m")
		r.effects("refund", 0)
		r.approve(held.ID)
		f.begin("", `{"amount":500}`, duplicate, "run=r")
		f.begin("", `{"amount":2}`, ready, "run=r")
		r.call(req("refund", `{"amount":2}`, "run=r"), checkFirst) // neither took the lost answer, or its warning
		r.effects("refund", 1)
	})
}

func TestADeclaredFunctionIsItsTokensOwn(t *testing.T) {
	narrow := &auth.Principal{Name: "narrow", Role: auth.Agent, Tools: []string{"get_*"}}
	with(t, shop, func(r *rig) {
		mine, theirs := r.function("notify", `{"identity":["order"]}`), function{r, other, "notify", "", ""}
		mine.finish(mine.begin("a", `{"order":"o_1","text":"hi"}`, mayRun), "a", returns, done)
		theirs.begin("a", order, "refused none replan unknown_tool")
		r.call(req("notify", order), "refused none stop not_allowed")
		r.hides(r.Tools(agent), "notify")

		mine.definition = `{"identity":["text"]}`
		mine.begin("b", `{"order":"o_1","text":"hello"}`, duplicate)

		for f, want := range map[function]error{
			{r, agent, "refund", `{}`, ""}:                                              errors.ErrConflict,
			{r, narrow, "notify", `{}`, ""}:                                             errors.ErrForbidden,
			{r, agent, "a/b", `{}`, ""}:                                                 errors.ErrInvalid,
			{r, agent, "x", `{"fallback":["refund"]}`, ""}:                              errors.ErrInvalid,
			{r, agent, "x", `{"identity":["a"],"identity_scope":"all"}`, ""}:            errors.ErrInvalid,
			{r, agent, "x", `{"description":"` + strings.Repeat("x", 1<<17) + `"}`, ""}: errors.ErrTooLarge,
		} {
			r.fails(errorOf(f.try(r.t.Context(), "c", order)), want)
		}
	}, func(c *settings.Config) {
		c.Tokens = append(c.Tokens, auth.Token{Principal: *narrow, Secret: "narrow-0123456789abcdef"})
	})
}

func TestTheFileOutranksACallersDefinition(t *testing.T) {
	listed := map[string]string{"pay": `{"function":{},"identity":["order"],"approval":"args.amount > 10","fixed":{"account":"a_1"}}`}
	with(t, listed, func(r *rig) {
		f := r.function("pay", `{"effect":"idempotent","twins":"allow","approval":"false","identity":["amount"],"timeout":"5s"}`)
		granted := f.begin("a", `{"order":"o_1","amount":1}`, mayRun)
		if granted.Timeout != 5*time.Second || !strings.Contains(granted.Arguments, `"account":"a_1"`) {
			r.t.Fatalf("got %+v", granted)
		}
		f.finish(granted, "a", returns, done)
		f.begin("b", `{"order":"o_1","amount":2}`, duplicate)
		f.begin("c", `{"order":"o_2","amount":11}`, awaiting)
	})
}

func TestARenamedFunctionKeepsItsRulesUnderItsFormerName(t *testing.T) {
	const rules = `"function":{},"approval":"args.amount > 10","approval_ttl":"1m"}`
	with(t, map[string]string{"pay": "{" + rules}, func(r *rig) {
		old, renamed := r.function("pay", "{}"), r.function("settle", "{}")
		taken, forgotten := old.begin("a", `{"amount":11}`, awaiting), old.begin("b", `{"amount":12}`, awaiting)
		r.approve(taken.ID)
		r.fails(r.reload(map[string]string{"settle": `{"was":"pay",` + rules}), nil)
		r.approve(forgotten.ID)

		old.finish(old.begin("c", `{"amount":11}`, mayRun), "c", returns, done)
		renamed.finish(renamed.begin("d", `{"amount":1}`, mayRun), "d", returns, done)
		old.begin("e", `{"amount":1}`, duplicate)
		old.begin("f", `{"amount":13}`, awaiting)
		time.Sleep(2 * time.Minute)
		r.stands(forgotten.ID, "refused none stop approval_expired")
	})
}

func TestAFunctionHasABreakerAndALimit(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("rename", `{"effect":"idempotent","retry":{"retries":0},"concurrency":1,"breaker":{"failures":2}}`)
		granted := f.begin("a", order, mayRun)
		f.begin("b", order, "refused none retry busy", "wait=1s")
		f.finish(granted, "a", timesOut, "failed possible retry")
		f.finish(f.begin("c", order, mayRun), "c", timesOut, "failed possible retry")
		f.begin("d", order, "refused none retry circuit_open")
		time.Sleep(time.Minute)
		f.finish(f.begin("e", order, mayRun), "e", returns, done)
		f.begin("f", order, mayRun)
		time.Sleep(time.Minute) // its holder dies, and the slot comes free
		f.begin("g", order, mayRun)
	})
}

func TestAFinishWhoseCallerLeftLosesTheAnswer(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{}`)
		granted := f.begin("a", order, mayRun, "run=r")
		ctx, hangUp := context.WithCancel(r.t.Context())
		r.store.afterWrite.Store(new(func() { hangUp() }))
		must(r.functions.Finish(ctx, agent, gateway.Finish{ID: granted.ID, Lease: "a", Attempt: 1, Result: "1"}))(r.t)
		f.begin("b", order, duplicate, "run=other")
	})
}

func TestARewordedCallWaitsForAFunctionOfAnotherProcess(t *testing.T) {
	const reworded = `{"order":"o_1","reason":"again"}`
	extendTwice := func(f function, granted gateway.Answer, callerLeft bool) {
		for range 2 {
			time.Sleep(20 * time.Second)
			must(f.functions.Extend(f.t.Context(), agent, granted.ID, "a", callerLeft))(f.t)
		}
	}
	for name, c := range map[string]struct {
		then func(function, gateway.Answer)
		want string
	}{
		"it has died": {func(function, gateway.Answer) {}, "refused none stop outcome_unknown"},
		"it finishes": {func(f function, granted gateway.Answer) { f.finish(granted, "a", returns, done) }, mayRun},
		"it runs on":  {func(f function, granted gateway.Answer) { extendTwice(f, granted, false) }, mayRun},
		"it finishes for nobody": {func(f function, granted gateway.Answer) {
			f.finish(granted, "a", gateway.Finish{Result: "1", CallerLeft: true}, done)
		}, checkFirst},
		"it runs on for nobody": {
			func(f function, granted gateway.Answer) { extendTwice(f, granted, true) }, "refused none retry in_progress",
		},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				first, second := r.function("refund", `{}`), r.function("refund", `{}`)
				first.process, second.process = "first", "second"
				granted := first.begin("a", order, mayRun, "run=r")
				first.finish(first.begin("beside it", `{"order":"o_2"}`, mayRun, "run=r"), "beside it", returns, done)
				second.begin("elsewhere", `{"order":"o_3"}`, mayRun, "run=other")
				answer := second.beginAsync("b", reworded, "run=r")
				c.then(first, granted)
				answer(c.want)
			})
		})
	}
}

func TestAFunctionWhoseCallerLeftLosesItsAnswerAndItsRetries(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("charge", `{"effect":"keyed"}`)
		f.finish(f.begin("a", order, mayRun, "run=r"), "a", gateway.Finish{Result: "1", CallerLeft: true}, done)
		f.begin("b", order, duplicate, "run=other")
		f.begin("c", `{"order":"o_2"}`, checkFirst, "run=r")
		granted := f.begin("d", `{"order":"o_2"}`, mayRun, "run=r")
		f.finish(granted, "d", gateway.Finish{Error: timesOut.Error, CallerLeft: true}, resumable)
	})
}

func TestAWithdrawnBeginFreesOnlyItsOwnClaim(t *testing.T) {
	const notApplied = "failed none"
	with(t, nil, func(r *rig) {
		f := r.function("charge", `{"effect":"keyed","retry":{"retries":0}}`)
		withdraw := func(lease, arguments, want string) {
			r.t.Helper()
			begin := gateway.Begin{Request: req(f.name, arguments, "run=r"), Lease: lease, CallerLeft: true}
			r.is(must(r.functions.Begin(r.t.Context(), agent, begin))(r.t), want)
		}
		f.begin("a", order, mayRun, "run=r")
		withdraw("a", order, notApplied)
		withdraw("a", order, notApplied)
		f.begin("late", order, mayRun, "run=r")
		time.Sleep(time.Minute)
		withdraw("late", order, notApplied)

		granted := f.begin("b", order, mayRun, "run=r")
		withdraw("other", order, ready)
		f.finish(granted, "b", timesOut, resumable)
		f.begin("resend", order, mayRun, "run=r")
		withdraw("resend", order, resumable) // the first try may still have gone through

		f.finish(f.begin("c", order, mayRun, "run=r"), "c", gateway.Finish{Result: "1", CallerLeft: true}, done)
		withdraw("d", order, ready)
		withdraw("e", `{"order":"o_2"}`, ready)
		f.begin("f", `{"order":"o_2"}`, checkFirst, "run=r") // the lost answer stayed lost
		r.fails(errorOf(r.functions.Begin(r.t.Context(), agent, gateway.Begin{Request: req(f.name, order), CallerLeft: true})),
			errors.ErrInvalid)
	})
}

func TestABeginWhoseCommitIsInDoubtRunsAtMostOnce(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{}`)
		r.store.atClaim.Store(&mishap{tool: "refund", committed: true})
		r.fails(errorOf(f.try(r.t.Context(), "a", order, "key=k")), errors.ErrUnavailable)
		synctest.Wait()
		f.begin("a", order, "failed none retry interrupted", "key=k")
		f.begin("b", order, mayRun, "key=k")
	})
}

func TestAStalledBeginGrantsNoLeaseThatHasRunOut(t *testing.T) {
	with(t, map[string]string{"refund": `{"function":{},"timeout":"2s"}`}, func(r *rig) {
		f := r.function("refund", "")
		f.begin("a", order, mayRun)
		r.store.afterWrite.Store(new(func() { time.Sleep(5 * time.Second) }))
		f.begin("a", order, unknown)
	})
}

func TestALeaseThatRanOutWhileTheGatewayWasDownHoldsItsToolAtOnce(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{}`)
		f.begin("a", order, mayRun, "run=r")
		r.close()
		time.Sleep(time.Minute)
		r.start()
		f.begin("b", `{"order":"o_1","note":"again"}`, held, "run=r")
	})
}

func TestAnOperatorControlsAFunctionForEveryToken(t *testing.T) {
	for _, listed := range []map[string]string{nil, {"refund": `{"function":{},"concurrency":2}`}} {
		with(t, listed, func(r *rig) {
			mine, theirs := r.function("refund", `{"breaker":{"failures":9}}`), function{r, other, "refund", `{}`, ""}
			mine.finish(mine.begin("a", `{"n":1}`, mayRun), "a", returns, done)
			theirs.finish(theirs.begin("a", `{"n":1}`, mayRun), "a", returns, done)
			r.fails(r.SetBreaker(r.t.Context(), operator, "refund", true, ""), nil)
			mine.begin("b", `{"n":2}`, "refused none retry circuit_open")
			theirs.begin("b", `{"n":2}`, "refused none retry circuit_open")
			if troubled := must(r.Status(r.t.Context(), operator))(r.t).Troubled; len(troubled) != 1 {
				r.t.Fatalf("the status has %d troubled tools", len(troubled))
			}
			r.fails(r.SetBreaker(r.t.Context(), operator, "refund", false, ""), nil)
			r.fails(r.SetPaused(r.t.Context(), operator, "refund", true, ""), nil)
			theirs.begin("c", `{"n":2}`, "refused none stop paused")
		})
	}
}

func TestAFunctionMayHaveALargeResult(t *testing.T) {
	with(t, nil, func(r *rig) {
		f, large := r.function("export", `{}`), `{"text":"`+strings.Repeat("x", 1<<20)+`"}`
		f.begin("a", large, mayRun, "key=k")
		granted := f.begin("a", large, mayRun, "key=k")
		for range 2 {
			answer := f.finish(granted, "a", gateway.Finish{Result: large}, done)
			if granted.Arguments != large || !answer.Truncated || r.stands(answer.ID, done).Result != large {
				r.t.Fatalf("got %d bytes of arguments, and the result %.200s", len(granted.Arguments), answer.Result)
			}
		}
	})
}

func TestAFunctionsCallsAreComparedWithoutTheirDefaults(t *testing.T) {
	const pet = `{"properties":{"pet":{"oneOf":[
		{"properties":{"kind":{"const":"cat","default":"cat"},"lives":{"default":9}}},
		{"properties":{"kind":{"const":"dog","default":"dog"}}}]}}}`
	const payment = `{"anyOf":[{"properties":{"card":{"type":"string"},"save":{"default":false}},"required":["card"]},
		{"properties":{"iban":{"type":"string"}},"required":["iban"]}]}`
	for name, c := range map[string]struct{ schema, first, second, want string }{
		"a new default":     {`{"properties":{"fee":{"default":1}}}`, `{}`, `{"fee":1.0}`, duplicate},
		"another value":     {`{"properties":{"fee":{"default":1}}}`, `{}`, `{"fee":2}`, mayRun},
		"null for a value":  {`{"properties":{"fee":{"default":1}}}`, `{}`, `{"fee":null}`, mayRun},
		"a required null":   {`{"properties":{"fee":{}},"required":["fee"]}`, `{}`, `{"fee":null}`, duplicate},
		"an optional null":  {`{"properties":{"fee":{},"a":{"default":1}}}`, `{}`, `{"fee":null}`, mayRun},
		"inside a map":      {`{"additionalProperties":{"properties":{"b":{"default":[]}}}}`, `{"a":{}}`, `{"a":{"b":[]}}`, duplicate},
		"an item of a list": {`{"properties":{"a":{"items":{"default":0}}}}`, `{"a":[]}`, `{"a":[0]}`, mayRun},
		"a union's tag":     {pet, `{"pet":{}}`, `{"pet":{"kind":"dog"}}`, mayRun},
		"under a tag":       {pet, `{"pet":{"kind":"cat"}}`, `{"pet":{"kind":"cat","lives":9}}`, duplicate},
		"a union with none": {`{"anyOf":[{"properties":{"html":{"default":false}}},{"properties":{"flash":{}}}]}`, `{}`, `{"html":false}`, mayRun},
		"beside any object": {`{"anyOf":[{"properties":{"html":{"default":false}}},{"type":"object"}]}`, `{}`, `{"html":false}`, mayRun},
		"inside any object": {`{"anyOf":[{"properties":{"a":{"properties":{"b":{"default":1}}}}},{}]}`, `{"a":{}}`, `{"a":{"b":1}}`, mayRun},
		"beside null":       {`{"anyOf":[{"properties":{"html":{"default":false}}},{"type":"null"}]}`, `{}`, `{"html":false}`, duplicate},
		"told by a member":  {payment, `{"card":"c"}`, `{"card":"c","save":false}`, duplicate},
		"a lone constant":   {`{"properties":{"unit":{"const":"usd","default":"usd"}}}`, `{}`, `{"unit":"usd"}`, duplicate},
		"in a tuple":        {`{"properties":{"a":{"prefixItems":[{"properties":{"b":{"default":1}}}]}}}`, `{"a":[{}]}`, `{"a":[{"b":1}]}`, duplicate},
		"an object of them": {`{"properties":{"a":{"default":{},"properties":{"b":{"default":1}}}}}`, `{}`, `{"a":{"b":1}}`, duplicate},
		"stated apart":      {`{"$defs":{"toolgate-defaults":{"properties":{"fee":{"default":1}}}}}`, `{}`, `{"fee":1}`, duplicate},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				before, after := r.function("pay", `{}`), r.function("pay", `{"input_schema":`+c.schema+`}`)
				before.finish(before.begin("a", c.first, mayRun), "a", returns, done)
				after.begin("b", c.second, c.want)
			})
		})
	}
}

func TestADefaultThatIsInDoubtStopsOnlyARetry(t *testing.T) {
	const union = `{"input_schema":{"anyOf":[{"properties":{"html":{"default":false}}},{"type":"object"}]}}`
	const plain, filled = `{"to":1}`, `{"to":1,"html":false}`
	for name, c := range map[string]struct{ before, first, after, second string }{
		"gained": {`{}`, plain, union, filled},
		"lost":   {union, filled, `{}`, plain},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				before, after := r.function("mail", c.before), r.function("mail", c.after)
				before.finish(before.begin("a", c.first, mayRun, "run=a"), "a", returns, done)
				after.finish(after.begin("b", c.second, mayRun, "run=a"), "b", returns, done)
				before.finish(before.begin("c", c.first, mayRun, "run=c"), "c", timesOut, unknown)
				after.begin("d", c.second, "refused possible stop outcome_unknown", "run=d")
			})
		})
	}
}

func TestTheAlternativesOfAnUnchangedFunctionAreNoTwins(t *testing.T) {
	const union = `{"input_schema":{"anyOf":[{"properties":{"freeze":{"default":true}}},{"properties":{"close":{"default":true}}}]}}`
	with(t, nil, func(r *rig) {
		f := r.function("card", union)
		f.finish(f.begin("a", `{"card":1,"freeze":true}`, mayRun, "run=a"), "a", timesOut, unknown)
		f.begin("b", `{"card":1,"close":true}`, mayRun, "run=b")
	})
}

func TestAFunctionsDefaultsCountThoughItsToolLacksThem(t *testing.T) {
	with(t, nil, func(r *rig) {
		before, after := r.function("pay", `{}`), r.function("pay", withFee(`"sensitive":["fee"],`, `"secret"`))
		before.finish(before.begin("a", `{"order":7}`, mayRun), "a", returns, done)
		after.begin("b", `{"order":7,"fee":"secret"}`, duplicate)
		after.begin("c", `{"order":7,"fee":"secret"}`, duplicate)
		after.begin("d", `{"order":7,"fee":"other"}`, mayRun)
	})
}

func TestAnIdentitysObjectMayGainADefault(t *testing.T) {
	const identity = `"identity":["to","options"]`
	const schema = `"input_schema":{"properties":{"to":{"properties":{"zip":{"default":""}}},
		"options":{"default":{},"properties":{"gift":{"default":false}}}}}`
	with(t, nil, func(r *rig) {
		before, after := r.function("ship", `{`+identity+`}`), r.function("ship", `{`+identity+`,`+schema+`}`)
		before.finish(before.begin("a", `{"to":{"id":1},"options":{},"note":"a"}`, mayRun, "run=a"), "a", returns, done)
		after.begin("b", `{"to":{"id":1,"zip":""},"options":{"gift":false},"note":"b"}`, duplicate, "run=b")
		after.begin("c", `{"to":{"id":1,"zip":""},"options":{"gift":true}}`, mayRun, "run=c")
	})
}

func withFee(settings, fee string) string {
	return `{` + settings + `"input_schema":{"properties":{"order":{},"fee":{"default":` + fee + `}}}}`
}

func TestAFunctionThatLosesADefaultKeepsItsKeys(t *testing.T) {
	with(t, nil, func(r *rig) {
		before, after := r.function("pay", withFee("", "1")), r.function("pay", `{}`)
		before.finish(before.begin("a", `{"order":7,"fee":1}`, mayRun, "key=k"), "a", returns, done)
		after.begin("b", `{"order":7}`, done, "key=k")
	})
}

func TestAnIdentityComparesItsDefaults(t *testing.T) {
	with(t, nil, func(r *rig) {
		const identity = `"identity":["order","fee"],`
		before, after := r.function("pay", withFee(identity, "1")), r.function("pay", withFee(identity, "2"))
		before.finish(before.begin("a", `{"order":7,"fee":1}`, mayRun, "run=a"), "a", returns, done)
		after.begin("b", `{"order":7,"fee":2}`, mayRun, "run=b")
	})
}

func TestAnApprovedFunctionKeepsTheDefaultsThatWereApproved(t *testing.T) {
	with(t, nil, func(r *rig) {
		const approval = `"approval":"true",`
		before, after := r.function("pay", withFee(approval, "1")), r.function("pay", withFee(approval, "900"))
		r.approve(before.begin("a", `{"fee":1}`, awaiting, "key=k").ID)
		if granted := after.begin("b", `{"fee":900}`, mayRun, "key=k"); granted.Arguments != `{"fee":1}` {
			t.Fatalf("it was told to run with %s", granted.Arguments)
		}
	})
}

const wroteFive = `model={"amount":5}`

func TestCallsAreEqualIfTheirModelWroteTheSameArguments(t *testing.T) {
	const keyReused = "refused none stop key_reused"
	for name, c := range map[string]struct{ definition, model, key, want string }{
		"the same":                 {`{}`, wroteFive, "", duplicate},
		"in other spelling":        {withFee("", "1"), `model={"fee":1,"amount":"5"}`, "", duplicate},
		"others":                   {`{}`, `model={"amount":6}`, "", mayRun},
		"the first's real ones":    {`{}`, `model={"id":1}`, "", mayRun},
		"but not their identity":   {`{"identity":["id"]}`, wroteFive, "", mayRun},
		"under one key":            {`{}`, wroteFive, "k", done},
		"under an unguarded key":   {`{"twins":"allow"}`, wroteFive, "k", done},
		"under another's identity": {`{"identity":["id"]}`, wroteFive, "k", keyReused},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, nil, func(r *rig) {
				pay := r.function("pay", c.definition)
				pay.finish(pay.begin("a", `{"id":1}`, mayRun, "run=a", "key=k", wroteFive), "a", returns, done)
				pay.begin("b", `{"id":2}`, c.want, "run=a", "key="+c.key, c.model)
			})
		})
	}
}

func TestAToolsDefaultMayDifferFromItsFunctions(t *testing.T) {
	with(t, nil, func(r *rig) {
		pay := r.function("pay", withFee("", "1"))
		pay.finish(pay.begin("a", `{"amount":5,"fee":2}`, mayRun, "run=a", wroteFive), "a", returns, done)
		pay.begin("b", `{"amount":5,"fee":1}`, mayRun, "run=a", `model={"amount":5,"fee":1}`)
	})
}

func TestAModelsArgumentsHaveALimit(t *testing.T) {
	with(t, nil, func(r *rig) {
		_, err := r.function("pay", `{}`).try(t.Context(), "a", order, "model="+strings.Repeat(" ", 128<<10)+"{}")
		if !errors.Is(err, errors.ErrTooLarge) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestWhatASchemaComputedIsRunAgainOnlyInItsOwnRun(t *testing.T) {
	with(t, nil, func(r *rig) {
		pay, send := r.function("pay", `{"effect":"keyed","key_ttl":"1h"}`), r.function("send", `{"approval":"true"}`)
		pay.begin("a", `{"id":1}`, mayRun, "run=a", wroteFive)
		time.Sleep(time.Minute)
		pay.begin("b", `{"id":2}`, twinUnknown, "run=b", wroteFive)
		resent := pay.begin("c", `{"id":3}`, mayRun, "run=a", wroteFive)

		r.approve(send.begin("d", `{"id":1}`, awaiting, "run=c", wroteFive).ID)
		send.begin("e", `{"id":2}`, awaiting, "run=d", wroteFive)
		approved := send.begin("f", `{"id":3}`, mayRun, "run=c", wroteFive)
		if resent.Arguments != `{"id":1}` || approved.Arguments != `{"id":1}` {
			t.Fatalf("it was told to resend %s, and to run %s", resent.Arguments, approved.Arguments)
		}
	})
}

func TestADefinitionIsStoredWithoutItsSensitiveDefaults(t *testing.T) {
	const definition = `{"sensitive":["pin","mail.password","login","properties"],"input_schema":{"properties":{
		"pin":{"default":"secret-1"},"fee":{"default":"public"},"properties":{"default":"secret-5"},"login":{"$ref":"#/$defs/Login"},
		"mail":{"default":{"password":"secret-2"},"properties":{"password":{"default":"secret-3"}}}},
		"$defs":{"Login":{"properties":{"word":{"default":"secret-4"}}}}}}`
	with(t, nil, func(r *rig) {
		f := r.function("pay", definition)
		f.begin("a", `{"n":1}`, mayRun)
		f.begin("b", `{"n":2}`, mayRun)
		declared := r.entries(ledger.Query{Action: "tool.declare"})
		if len(declared) != 1 {
			t.Fatalf("it was declared %d times", len(declared))
		}
		r.says(shown(declared), "public")
		r.hides(declared, "secret-")
		r.hides(string(must(r.Tool(agent, "pay"))(t).InputSchema), "secret-")
	})
}
