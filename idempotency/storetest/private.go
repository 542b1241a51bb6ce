package storetest

import (
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func firstSettings(f *fixture) {
	first := idempotency.Setting{Kind: "key", Value: "first"}
	for _, setting := range []idempotency.Setting{first, {Kind: "key", Value: "second"}} {
		f.update(scope{}, func(view) change { return change{FirstSettings: []idempotency.Setting{setting}} })
	}
	stored, _ := f.settings(0)
	equal(f, "settings", stored, []idempotency.Setting{first})
}

func sealedUntilSettled(f *fixture) {
	sealedOf := func(c *call) string {
		sealed, err := f.store.Sealed(f.Context(), c.ID)
		f.ok(err)
		return string(sealed)
	}
	masked := draft("k", `{"card":"[redacted]"}`)
	masked.Masked = true
	var c *call
	f.update(admission(masked), func(v view) change {
		claimed := claim(v, masked)
		c = claimed.Calls[0]
		claimed.Sealed = &idempotency.Sealed{Call: c.ID, Arguments: []byte("\x00sealed")}
		return claimed
	})
	equal(f, "another call's", sealedOf(f.add("other", "{}")), "")
	f.edit(c, unknown)
	f.acrossRestart(func() {
		equal(f, "while it is unknown", sealedOf(c), "\x00sealed")
		equal(f, "the mark", f.call(c.ID).Masked, true)
	})
	f.edit(c, succeeded, abandoned)
	f.acrossRestart(func() { equal(f, "once it is settled", sealedOf(c), "") })
}

func eraseManyAndTurns(f *fixture) {
	turnOf := func(user string) ledger.Entry {
		return ledger.Entry{Kind: ledger.Recovered, Agent: agent, User: user, Message: ledger.NewPayload("of " + user)}
	}
	first, second := f.edit(f.add("1", "1"), succeeded), f.edit(f.add("2", "2"), succeeded)
	for _, user := range []string{"ada", "bob", "", "ada"} {
		f.record(turnOf(user))
	}
	both := []string{first.ID, second.ID}
	f.update(scope{MoreCalls: both}, func(view) change { return change{Erase: both} })
	f.update(scope{}, func(view) change { return change{EraseTurnsOf: "ada"} })
	f.acrossRestart(func() {
		equal(f, "whether a call has payloads", f.call(first.ID).HasPayloads() || f.call(second.ID).HasPayloads(), false)
		var left []string
		for _, entry := range f.intact(len(f.ledger())) {
			if entry.Kind == ledger.Recovered {
				left = append(left, entry.Message.Text)
			}
		}
		equal(f, "the turns' messages", left, []string{"", "of bob", "of ", ""})
	})
}
