package storetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func digestOf(p ledger.Payload) ledger.Payload { return ledger.Payload{Digest: p.Digest} }

func erase(f *fixture) {
	told := func(c *call) {
		c.Message, c.Headers = ledger.NewPayload("STOP: it quotes a name"), `{"location":"/A"}`
		c.Warning = "Its progress is at /A."
	}
	gone := f.edit(f.add("gone", `{"name":"A"}`), unknown, result(`"A"`), told)
	kept := f.edit(f.add("kept", `{"name":"B"}`), succeeded, result(`"B"`), told)
	detail := gone.Entry(ledger.Checked, agent)
	detail.Detail = ledger.NewPayload("the upstream's words")
	f.record(detail)
	want := f.ledger()

	receipt := gone.Entry(ledger.Erased, "oncall")
	receipt.Detail = ledger.NewPayload("written with the erasure, so not earlier")
	f.update(gone.Scope(), func(view) change { return change{Erase: []string{gone.ID}, Entries: []ledger.Entry{receipt}} })

	bare := *gone
	bare.Arguments, bare.Result, bare.Message = digestOf(bare.Arguments), digestOf(bare.Result), digestOf(bare.Message)
	bare.Headers, bare.Warning, bare.Erased = "", "", true
	for i := range want {
		if e := &want[i]; e.Call == gone.ID {
			for _, p := range e.Payloads() {
				*p = digestOf(*p)
			}
		}
	}
	f.acrossRestart(func() {
		equal(f, "calls", f.calls(idempotency.Filter{}, 10), []*call{kept, &bare})
		key := idempotency.ByKey(agent, "gone")
		equal(f, "the key", look(f, scope{Key: key}, func(v view) []*call { return slices.Collect(v.Indexed(key)) }), []*call{&bare})
		equal(f, "open calls", look(f, gone.Scope(), func(v view) []*call { return openIn(v, gone.Scope()) }), []*call{&bare})
		entries := f.intact(len(want) + 1)
		equal(f, "earlier entries", entries[:len(want)], want)
		equal(f, "the erasure's own entry", unsealed(entries[len(want)]), receipt)
	})
}

func erasureIsNoWrite(f *fixture) {
	c := f.edit(f.add("k", "1"), succeeded, func(c *call) { c.Held.Continuation = "what a person typed" })
	cutoff := f.now()
	f.update(c.Scope(), func(view) change { return change{Erase: []string{c.ID}} })
	equal(f, "what was held", f.call(c.ID).Held, idempotency.Held{})
	f.pruneAll(idempotency.Retention{Before: cutoff})
	f.absent(c.ID)
}

func erasureKeepsAChargeThatMayComeBack(f *fixture) {
	lasting := idempotency.Charge{Amount: 1, At: f.now().UnixMicro(), Window: time.Hour}
	lapsed := idempotency.Charge{Amount: 2, At: f.now().Add(-2 * time.Hour).UnixMicro(), Window: time.Hour}
	c := f.edit(f.add("k", "1"), succeeded, func(c *call) {
		c.Charges, c.GivenBack, c.SettledBy = []idempotency.Charge{lasting, lapsed}, true, "oncall"
	})
	f.update(c.Scope(), func(view) change { return change{Erase: []string{c.ID}} })
	f.acrossRestart(func() { equal(f, "its charges", f.call(c.ID).Charges, []idempotency.Charge{lasting}) })
}

func (f *fixture) pruneAll(retention idempotency.Retention) {
	f.Helper()
	for range 1000 {
		more, err := f.store.Prune(f.Context(), retention)
		f.ok(err)
		if !more {
			return
		}
	}
	f.Fatal("pruning does not end")
}

// unpruned checks what is left of the chain, and returns it without the entries about pruning.
func (f *fixture) unpruned() []ledger.Entry {
	f.Helper()
	entries := f.ledger()
	f.linked(ledger.Head{Chain: f.store.Node(), Seq: entries[0].Seq - 1, Hash: entries[0].Prev}, entries)
	return slices.DeleteFunc(entries, func(e ledger.Entry) bool { return e.Kind == ledger.Pruned })
}

func prune(f *fixture) {
	pending := f.add("pending", "1")
	unsettled := f.edit(f.add("unknown", "2"), unknown, result("2"))
	unheard := f.edit(f.add("abandoned", "3"), succeeded, abandoned)
	slow := f.add("slow", "4")
	old := f.edit(f.add("old", "5"), succeeded)
	f.edit(f.add("reused", "6"), failed)
	f.stepRun(agent, "old")
	f.stepRun(agent, "long")
	f.update(scope{}, func(view) change {
		return change{Settings: []idempotency.Setting{{Kind: "pause", Name: "refund", Value: "on"}}}
	})
	oldEntries := len(f.ledger())
	cutoff := f.now()
	slow = f.edit(slow, succeeded)
	fresh := f.edit(f.add("reused", "7"), succeeded)
	f.stepRun(agent, "long")

	f.pruneAll(idempotency.Retention{})
	recent := f.intact(oldEntries + 3)[oldEntries:]
	f.call(old.ID)

	f.pruneAll(idempotency.Retention{Before: cutoff})
	f.acrossRestart(func() {
		f.absent(old.ID)
		equal(f, "calls", f.calls(idempotency.Filter{}, 2), []*call{fresh, slow, unheard, unsettled, pending})
		equal(f, "a pruned key", f.indexed(idempotency.ByKey(agent, "old")), nil)
		equal(f, "a reused key", f.indexed(idempotency.ByKey(agent, "reused")), []string{fresh.ID})
		equal(f, "an open call's key", f.indexed(idempotency.ByKey(agent, "unknown")), []string{unsettled.ID})
		equal(f, "a slow call's key", f.indexed(idempotency.ByKey(agent, "slow")), []string{slow.ID})
		equal(f, "open calls", f.openIDs(unsettled.Scope()), []string{unsettled.ID})
		equal(f, "runs", f.runs(idempotency.RunFilter{}, 10), []string{"support/long"})
		equal(f, "a pruned run", look(f, runScope(agent, "old"), view.Run), nil)
		equal(f, "entries", f.unpruned(), recent)
		stored, _ := f.settings(0)
		equal(f, "settings", len(stored), 1)
	})

	f.edit(unsettled, succeeded)
	f.pruneAll(idempotency.Retention{Before: f.now()})
	equal(f, "calls once more is settled", f.calls(idempotency.Filter{}, 2), []*call{unheard, pending})
}

func pruneKeepsAWindow(f *fixture) {
	const brief = 1500 * time.Millisecond
	window := func(d time.Duration) func(*call) { return func(c *call) { c.Window = d } }
	long := f.edit(f.add("long", "1", window(time.Hour)), succeeded)
	f.edit(f.add("no effect", "2", window(time.Hour)), failed)
	f.edit(f.add("no window", "3"), succeeded)
	short := f.edit(f.add("short", "4", window(brief)), succeeded)
	reopened := f.edit(f.add("reopened", "5", window(brief)), succeeded)
	retention := idempotency.Retention{Before: f.now()}

	f.pruneAll(retention)
	left := f.calls(idempotency.Filter{}, 10)
	equal(f, "entries", f.unpruned(), nil)
	want := []*call{long}
	if f.now().Before(short.WindowEnd()) { // a slow machine may have taken longer
		equal(f, "inside the windows", left, []*call{reopened, short, long})
		want = []*call{f.edit(reopened, abandoned), long}
	}

	f.restart()
	time.Sleep(reopened.WindowEnd().Sub(f.now()) + time.Millisecond)
	f.pruneAll(retention)
	f.acrossRestart(func() {
		equal(f, "after the short windows", f.calls(idempotency.Filter{}, 10), want)
		equal(f, "a kept call's key", f.indexed(idempotency.ByKey(agent, "long")), []string{long.ID})
		equal(f, "a removed call's key", f.indexed(idempotency.ByKey(agent, "short")), nil)
	})
}

func pruneKeepsAWindowThatGrew(f *fixture) {
	kept := f.edit(f.add("kept", "1"), succeeded)
	f.edit(f.add("no effect", "2"), failed)
	f.pruneAll(idempotency.Retention{Before: f.now(), Windows: map[string]time.Duration{kept.Tool: time.Hour}})
	f.acrossRestart(func() { equal(f, "calls", f.calls(idempotency.Filter{}, 10), []*call{kept}) })
}

func pruneKeepsABatchTogether(f *fixture) {
	const brief = 500 * time.Millisecond
	inBatch := func(c *call) { c.Batch, c.Window = "batch", brief }
	first := f.edit(f.add("first", "1", inBatch), succeeded)
	last := f.add("last", "2", inBatch)
	time.Sleep(brief + time.Millisecond)
	f.pruneAll(idempotency.Retention{Before: f.now()})
	equal(f, "while the batch runs", f.calls(idempotency.Filter{}, 10), []*call{last, first})

	f.edit(last, failed)
	time.Sleep(brief + time.Millisecond)
	f.pruneAll(idempotency.Retention{Before: f.now()})
	equal(f, "after its window", f.calls(idempotency.Filter{}, 10), nil)
}

// The chain goes on from its head even when every entry has gone.
func pruneEverything(f *fixture) {
	const n = 1200
	f.together(n, func(i int) {
		c := draft(fmt.Sprint(i), fmt.Sprint(i))
		succeeded(&c)
		f.update(admission(c), func(v view) change { return claim(v, c) })
	})
	f.pruneAll(idempotency.Retention{Before: f.now()})
	f.restart()
	f.record(note("after", 0))
	equal(f, "calls", f.calls(idempotency.Filter{}, 100), nil)
	if left := f.unpruned(); len(left) != 1 || left[0].Seq <= n {
		f.Errorf("%d entries are left, from number %d", len(left), left[0].Seq)
	}
}

func pruneLargeReads(f *fixture) {
	const limit = 2000
	large, small := strings.Repeat("9", limit+1), strings.Repeat("9", limit)
	read := func(c *call) { c.Effect, c.Twins = errors.Read, idempotency.TwinKeys{} }
	bulky := f.edit(f.add("a", "1", read), succeeded, result(large))
	slim := f.edit(f.add("b", "2", read), succeeded, result(small))
	write := f.edit(f.add("c", "3"), succeeded, result(large))
	want := f.ledger()
	cutoff := f.now()
	recent := f.edit(f.add("d", "4", read), succeeded, result(large))
	want = append(want, f.ledger()[len(want):]...)

	f.pruneAll(idempotency.Retention{ReadsBefore: cutoff, LargePayload: limit})
	trimmed := *bulky
	trimmed.Result, want[1].Result = digestOf(trimmed.Result), digestOf(want[1].Result)
	f.acrossRestart(func() {
		equal(f, "calls", f.calls(idempotency.Filter{}, 10), []*call{recent, write, slim, &trimmed})
		equal(f, "entries", f.unpruned(), want)
	})
}

func pruneLargeDetails(f *fixture) {
	read := draft("k", "1")
	read.Effect = errors.Read
	failed(&read)
	f.update(admission(read), func(v view) change {
		ended := claim(v, read)
		ended.Entries[0].Detail = ledger.NewPayload(strings.Repeat("<html>", 1000))
		return ended
	})
	f.pruneAll(idempotency.Retention{ReadsBefore: f.now(), LargePayload: 2000})
	e := f.ledger()[0]
	equal(f, "whether the detail and the arguments are erased", []bool{e.Detail.Erased(), e.Arguments.Erased()}, []bool{true, false})
}
