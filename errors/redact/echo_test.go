package redact_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/errors/redact"
)

func TestAnEchoThatIsCutAnywhereShowsNoPartOfASecret(t *testing.T) {
	const secret = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"
	var secrets redact.Secrets
	secrets.Add(secret)
	request := `{"tool": x` + secret + `}`
	for from := range len(request) {
		for to := from; to <= len(request); to++ {
			echo := secrets.ScrubEcho(fmt.Sprintf("expected a value at %q.", request[from:to]), request)
			for i := range len(secret) - redact.MinSecret + 1 {
				if strings.Contains(echo, secret[i:i+redact.MinSecret]) || !strings.HasPrefix(echo, "expected a value at") {
					t.Fatal(echo)
				}
			}
		}
	}
	if guess := secret[:20]; secrets.ScrubEcho(guess, guess) != guess {
		t.Fatal("a guess at a part was confirmed")
	}
}
