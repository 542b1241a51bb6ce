package storetest

import (
	"github.com/toolgate/toolgate/idempotency"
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
