package storetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/idempotency"
)

func sieve(f *fixture) {
	const others = 60
	holders := []*call{
		f.add("pending", `{"order":"ORD-20417"}`),
		f.edit(f.add("in-result", "{}"), succeeded, result(`{"of":"Ord-20417"}`)),
		f.edit(f.add("escaped", `{"order":"\u006frd-2\u00304\u00317"}`), succeeded),
		f.edit(f.add("apart", `"`+strings.Repeat(" ", idempotency.MaxInline)+`ord-20417"`), succeeded),
	}
	late := f.edit(f.add("late", "{}"), unknown)
	for n := range others {
		f.edit(f.add(fmt.Sprint("other-", n), fmt.Sprintf(`{"invoice":"inv-%d"}`, n)), succeeded)
	}
	holders = append(holders, f.edit(late, succeeded, result(`"ord-20417"`)))

	listed := func(text string) []*call {
		calls := f.calls(idempotency.Filter{Sieve: idempotency.NewSieve(text)}, 2)
		for _, holder := range holders {
			isHolder := func(c *call) bool { return c.ID == holder.ID }
			equal(f, "whether "+text+" lets through "+holder.Key, slices.ContainsFunc(calls, isHolder), true)
		}
		return calls
	}
	f.acrossRestart(func() {
		listed("ord-20417")
		listed("Ord")
	})
	// This comes after the restart, since a store need not sift what it has just written.
	equal(f, "whether it stops most others", len(listed("ord-20417")) < others/2, true)
}
