// Package manual_test follows the pages that teach, with the real binary.
package manual_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.follow("docs/tutorial.md")
	e2e.Equal(t, string(e2e.Must(os.ReadFile(filepath.Join(r.home, "paid.txt")))(t)), "o_1\no_2\no_3\n")
}

func TestTheReadmesWayInForAnAPI(t *testing.T) {
	t.Parallel()
	r := newReader(t, "SHOP_KEY=the-shops-key")
	r.follow("README.md")
	e2e.Equal(t, r.up.Effects("refunds", 1)[0].Header.Get("Authorization"), "Bearer the-shops-key")
}

func TestTheRecipes(t *testing.T) {
	t.Parallel()
	r := newReader(t, "PAY_KEY=the-providers-key", "ANA_TOKEN=token-of-ana", "BEN_TOKEN=token-of-ben")
	r.env = append(r.env, "CHAT_WEBHOOK="+r.up.URL+"/chat")
	r.up.On("refunds", e2e.Drop, e2e.OK)
	r.follow("docs/recipes.md")

	refunds := r.up.Effects("refunds", 3) // The keyed one is sent twice, and the approved one once.
	e2e.Contains(t, refunds[0].Header.Get("Idempotency-Key"), "c_")
	e2e.Equal(t, refunds[1].Header.Get("Idempotency-Key"), refunds[0].Header.Get("Idempotency-Key"))
	r.up.Effects("payments", 1)
	invite := r.up.Effects("invites", 2)[1]
	e2e.Equal(t, invite.Header.Get("Authorization"), "Bearer token-of-ben")
	e2e.Equal(t, invite.Header.Get("X-On-Behalf-Of"), "ben")
}

func TestOtherOutputIsNoticed(t *testing.T) {
	for output, want := range map[string]bool{
		"c_1 failed\nnote\n1\n": true, "c_1 failed\n11\n": false, "1\nc_1 failed\n": false, "c_1 done\n1\n": false,
	} {
		e2e.Equal(t, shows(output, "c_… failed\n1\n"), want)
	}
}
