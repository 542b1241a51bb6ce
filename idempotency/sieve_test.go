package idempotency

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

func TestASieveNeverStopsATextThatHoldsWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.StringMatching(`[a-cA-C0-2_ <"\\\né/-]{0,20}`)
		wanted := texts.Draw(t, "wanted")
		text := texts.Draw(t, "before") + strings.ToUpper(wanted) + texts.Draw(t, "after")
		stored, _ := json.Marshal(text, jsontext.EscapeForHTML(rapid.Bool().Draw(t, "escaped")))
		if sieve := NewSieve(wanted); sieve != nil && !sieve.Passes(stored) {
			t.Fatalf("the sieve for %q stops %s", wanted, stored)
		}
	})
	if NewSieve("ord_17").Passes([]byte(`{"order":"ord_18"}`)) {
		t.Error("a sieve lets everything through")
	}
}
