package storetest

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

func emptyStore(f *fixture) {
	f.ok(f.store.Ready(f.Context()))
	if f.store.Node() == "" {
		f.Error("the node has no name")
	}
	for _, id := range []string{idempotency.NewID(time.Now()), "", "c_", "not an id\x00"} {
		f.absent(id)
		equal(f, "an absent call", look(f, scope{Call: id}, func(v view) *call { return v.Call(id) }), nil)
	}
	equal(f, "a new run", look(f, runScope(agent, "r"), view.Run), nil)
	equal(f, "calls", f.calls(idempotency.Filter{}, 10), nil)
	equal(f, "runs", f.runs(idempotency.RunFilter{}, 10), nil)
	equal(f, "entries", f.ledger(), nil)
	equal(f, "marked", f.indexed(same("{}")), nil)
	f.pruneAll(idempotency.Retention{Before: f.now(), ReadsBefore: f.now()})
}

func everyFieldSurvives(f *fixture) {
	at := func(n int64) time.Time { return time.UnixMicro(1_800_000_000_000_000 + n) }
	other := idempotency.NewID(at(0))
	want := f.add("k", `{"amount":12345678901234567890.10}`, unknown, result(`{"ok":1}`), func(c *call) {
		c.Run, c.Inferred, c.ToolCallID, c.Batch, c.RepeatOf = "r", true, "call_9", "b", other
		c.User, c.Scrubbed, c.ReceivedKey, c.Destination = "ada", true, same("received"), same("destination")
		c.ShowTally(same("tally"))
		c.ModelKey = same("model")
		c.BareKey, c.SchemaKey, c.Twins.Similar = same("bare"), same("schema"), keys{same("similar")}
		c.Twins.Identity, c.Twins.Reworded, c.Window = keys{same("identity"), same("former")}, keys{same("run")}, time.Hour
		c.Held = idempotency.Held{Token: "t", Request: same("request"), Client: "c", Folder: "f", Continuation: "{}"}
		c.Held.Continues, c.HeardElsewhere, c.Fetched = true, keys{same("another run")}, at(2)
		c.IsMCPResult, c.Message, c.Warning, c.RetryAfter = true, ledger.NewPayload("STOP"), "careful", 1500*time.Millisecond
		c.ServedBy, c.Attempts, c.Twin, c.Bound = "replica", 3, other, true
		c.Effect, c.Node, c.Claims, c.StopClaim = errors.Keyed, "n", 2, 1
		c.ResumeUntil, c.Due, c.Loss, c.Warned = at(1), at(3), idempotency.HungUp, true
		c.Checks, c.DecidedBy, c.SettledBy, c.Watched, c.Rule = 4, "lead", "oncall", true, "r_1"
	})
	entry := ledger.Entry{
		Kind: ledger.Settled, Actor: "oncall", Agent: agent, User: "ada", Call: want.ID, Tool: "refund", Run: "r", Key: "k",
		ToolCallID: "call_9", Status: "succeeded", SideEffect: "done", Next: "continue", Code: "c", ServedBy: "replica",
		Attempts: 2, Count: 7, Action: "a", Reason: "seen at the bank",
		Arguments: ledger.NewPayload("{}"), Result: ledger.NewPayload("1"),
		Message: ledger.NewPayload("m"), Detail: ledger.NewPayload("d"),
	}
	run := &runs.Run{
		Agent: agent, User: "ada", Name: "r", Started: 1, Updated: runs.At(f.now()), Calls: 3,
		Resumed: 2, Failures: runs.Streak{Count: 2, Last: 9},
	}
	f.update(want.Scope(), func(view) change { return change{Run: run, Entries: []ledger.Entry{entry}} })
	f.acrossRestart(func() {
		equal(f, "the call", f.call(want.ID), want)
		equal(f, "the call in a view", look(f, scope{}, func(v view) *call { return v.Call(want.ID) }), want)
		equal(f, "the run", look(f, want.Scope(), view.Run), run)
		equal(f, "the entry", unsealed(f.ledger()[1]), entry)
	})
}

func unsealed(e ledger.Entry) ledger.Entry {
	e.Chain, e.Seq, e.Time, e.Prev, e.Hash = "", 0, time.Time{}, ledger.Digest{}, ledger.Digest{}
	return e
}

// Callers choose keys, runs and payloads, so none may upset the store or the changes committed beside it.
func anyTextSurvives(f *fixture) {
	var long strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&long, "%x", same(fmt.Sprint(i)))
	}
	texts := []string{"plain", "nul\x00byte", "nul", `'; --\"%_`, "naïve 😀\r\n", long.String()}
	huge := `"` + strings.Repeat(long.String(), 128) + `"`
	f.together(len(texts), func(i int) {
		c := draft(texts[i], texts[i])
		c.Agent, c.User, c.Tool, c.Run = texts[i], texts[i], texts[i], texts[i]
		if i == 0 {
			c.Result = ledger.NewPayload(huge)
		}
		f.update(admission(c), func(v view) change {
			claimed := claim(v, c)
			claimed.Run = step(v, c.Scope())
			claimed.Settings = []idempotency.Setting{{Kind: "tool", Name: texts[i], Value: texts[i]}}
			return claimed
		})
	})
	f.acrossRestart(func() {
		for _, text := range texts {
			found := f.calls(idempotency.Filter{Agent: text, User: &text, Tool: text, Run: text, Key: text}, 10)
			if len(found) != 1 || found[0].Arguments.Text != text || (text == "plain" && found[0].Result.Text != huge) {
				f.Errorf("%.20q: found %d calls, or one with altered payloads", text, len(found))
			}
			equal(f, "runs", len(f.runs(idempotency.RunFilter{Agent: text, User: &text, Name: text}, 10)), 1)
			equal(f, "entries", len(f.entries(ledger.Query{Actor: text, User: text, Tool: text, Run: text, Key: text}, 10)), 1)
		}
		stored, _ := f.settings(0)
		equal(f, "settings", len(stored), len(texts))
	})
}

func zeroChangeWritesNothing(f *fixture) {
	f.update(admission(draft("k", "{}")), func(view) change { return change{} })
	equal(f, "entries", f.ledger(), nil)
	_, revision := f.settings(0)
	equal(f, "revision", revision, 0)
}

func panicFailsOneUpdate(f *fixture) {
	f.together(20, func(i int) {
		c := draft(fmt.Sprint(i), "{}")
		err := f.store.Update(f.Context(), admission(c), func(v view) change {
			for range v.Open(c.ArgsKey) {
				if i%2 == 1 {
					panic("a fault while reading")
				}
			}
			if i%2 == 1 {
				panic("a fault in the rules")
			}
			return claim(v, c)
		})
		equal(f, fmt.Sprintf("update %d failed (%v)", i, err), err != nil, i%2 == 1)
	})
	equal(f, "calls", len(f.calls(idempotency.Filter{}, 100)), 10)
	f.intact(10)
}

// Whichever part of a change a reader sees first, the rest is there too.
func changeIsWhole(f *fixture) {
	const changes = 30
	c := draft("", "{}")
	c.Run = "r"
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range changes {
			f.update(admission(c), func(v view) change {
				claimed := claim(v, c)
				claimed.Run = step(v, c.Scope())
				return claimed
			})
		}
	}()
	defer func() { <-done }()
	for seen := 0; seen < changes && !f.Failed(); {
		before := len(f.ledger())
		seen = len(f.calls(idempotency.Filter{}, 100))
		page, err := f.store.Runs(f.Context(), idempotency.RunFilter{PageSize: 1})
		f.ok(err)
		counted := 0
		for _, run := range page.Items {
			counted = run.Calls
		}
		if after := len(f.ledger()); before > seen || seen > counted || counted > after {
			f.Errorf("read in this order: %d entries, %d calls, %d in the run, %d entries", before, seen, counted, after)
		}
	}
}

func decideNeverOutlivesUpdate(f *fixture) {
	var late atomic.Int32
	f.together(50, func(i int) {
		ctx, cancel := context.WithTimeout(f.Context(), time.Duration(i)*50*time.Microsecond)
		defer cancel()
		var returned atomic.Bool
		c := draft(fmt.Sprint(i), "{}")
		err := f.store.Update(ctx, admission(c), func(v view) change {
			time.Sleep(100 * time.Microsecond)
			if returned.Load() {
				late.Add(1)
			}
			return claim(v, c)
		})
		returned.Store(true)
		if err == nil {
			equal(f, "calls under an acknowledged key", len(f.indexed(admission(c).Key)), 1)
		}
	})
	f.restart()
	equal(f, "decisions that ran after Update returned", late.Load(), 0)
	f.intact(len(f.calls(idempotency.Filter{}, 100)))
}

func clockAdvances(f *fixture) {
	s := runScope(agent, "r")
	f.together(50, func(int) {
		f.update(s, func(v view) change {
			now := v.Now()
			if now.Nanosecond()%1000 != 0 || !now.Equal(v.Now()) || time.Since(now).Abs() > time.Hour {
				f.Errorf("Now is %v, then %v", now, v.Now())
			}
			if run := v.Run(); run != nil && runs.At(now) <= run.Updated {
				f.Errorf("Now is %v after a decision at %v", now, run.Updated.Time())
			}
			return change{Run: step(v, s)}
		})
	})
}

func lazyChange(f *fixture) {
	addLazily := func(key string) (id string) {
		c := draft(key, "{}")
		f.update(admission(c), func(v view) change {
			claimed := claim(v, c)
			claimed.Lazy, id = true, claimed.Calls[0].ID
			return claimed
		})
		return id
	}
	first := addLazily("first")
	equal(f, "what the next decision sees", f.indexed(idempotency.ByKey(agent, "first")), []string{first})
	f.call(first) // That decision saw it, so it is durable.
	last := addLazily("last")
	f.restart()
	f.call(last)
	f.intact(2)
}

func reopen(f *fixture) {
	node := f.store.Node()
	done := f.edit(f.add("done", "1"), succeeded, result("1"))
	running := f.add("running", "2")
	before := f.now()
	closed := f.store
	f.restart()
	if closed.Update(f.Context(), scope{}, func(view) change { return change{} }) == nil || closed.Ready(f.Context()) == nil {
		f.Error("a closed store takes updates, or says that it would")
	}
	equal(f, "the node", f.store.Node(), node)
	equal(f, "the clock moved on", f.now().After(before), true)
	equal(f, "the key", f.indexed(idempotency.ByKey(agent, "done")), []string{done.ID})
	equal(f, "open calls", f.openIDs(running.Scope()), []string{running.ID})
	f.edit(running, succeeded)
	f.intact(4)
}
