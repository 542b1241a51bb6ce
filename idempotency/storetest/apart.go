package storetest

import (
	"strings"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func largeText(letter string) string { return strings.Repeat(letter, 3*idempotency.MaxInline) }

func largeTexts(f *fixture) {
	arguments, first, second := largeText("a"), largeText("b"), largeText("c")
	c := f.edit(f.add("k", arguments), unknown, result(first))
	c = f.edit(c, succeeded, result(second)) // another text of the same length
	f.acrossRestart(func() {
		seen := look(f, c.Scope(), func(v view) *call { return v.Call(c.ID) })
		equal(f, "what a decision sees", seen, c.Brief())
		equal(f, "its unread bytes", seen.Unread(), len(arguments)+len(second))
		whole, err := f.store.Whole(f.Context(), seen)
		f.ok(err)
		equal(f, "its texts", []string{whole.Arguments.Text, whole.Result.Text}, []string{arguments, second})
		equal(f, "a lookup", f.call(c.ID), whole)
		equal(f, "a listing", f.calls(idempotency.Filter{}, 10), []*call{whole})
		equal(f, "a brief listing", f.calls(idempotency.Filter{Brief: true}, 10), []*call{seen})

		verifier, texts := ledger.NewVerifier(nil), []string(nil)
		for _, e := range f.ledger() {
			f.ok(verifier.Add(&e))
			texts = append(texts, e.Arguments.Text+e.Result.Text)
		}
		equal(f, "the ledger", texts, []string{arguments, first, second})
	})
}

func largeTextsGoWithTheirCall(f *fixture) {
	isGone := func(c *call) bool {
		whole, err := f.store.Whole(f.Context(), c.Brief())
		f.ok(err)
		return whole.Arguments.Erased() && whole.Result.Erased()
	}
	pruned := f.edit(f.add("a", largeText("a")), succeeded, result(largeText("b")))
	cutoff := f.now()
	erased := f.edit(f.add("b", largeText("c")), succeeded, result(largeText("d")))
	kept := f.edit(f.add("c", largeText("e")), succeeded, result(largeText("f")))

	f.update(erased.Scope(), func(view) change { return change{Erase: []string{erased.ID}} })
	f.pruneAll(idempotency.Retention{Before: cutoff})
	f.acrossRestart(func() {
		equal(f, "which are gone", []bool{isGone(pruned), isGone(erased), isGone(kept)}, []bool{true, true, false})
		equal(f, "the erased call's unread bytes", f.call(erased.ID).Unread(), 0)
	})
}

func pruneLargeWrites(f *fixture) {
	const limit = 2000
	large := strings.Repeat("9", limit+1)
	open := f.edit(f.add("open", large), unknown)
	inline := f.edit(f.add("inline", "1"), succeeded, result(large))
	apart := f.edit(f.add("apart", "2"), succeeded, result(largeText("a")))
	small := f.edit(f.add("small", "3"), succeeded, result(large[1:]))
	cutoff := f.now()
	recent := f.edit(f.add("recent", "4"), succeeded, result(large))

	f.pruneAll(idempotency.Retention{WritesBefore: cutoff, LargePayload: limit})
	trimmed := func(c *call) *call { return idempotency.Erasure{Keep: limit}.Call(c) }
	f.acrossRestart(func() {
		equal(f, "calls", f.calls(idempotency.Filter{}, 10), []*call{recent, small, trimmed(apart), trimmed(inline), open})
		equal(f, "a key", f.indexed(idempotency.ByKey(agent, "apart")), []string{apart.ID})
	})

	f.edit(open, succeeded)
	f.pruneAll(idempotency.Retention{WritesBefore: f.now(), LargePayload: limit})
	equal(f, "whether a call's arguments go once it is settled", f.call(open.ID).Arguments.Erased(), true)
}
