package signin_test

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestTheManualsSample(t *testing.T) {
	t.Parallel()
	idp := startProvider(t)
	sample := e2e.SamplesIn(t, "docs/access.md", "yaml")[1]
	g := e2e.New(t, shop+strings.ReplaceAll(sample, "https://id.example.com", idp.issuer))
	g.Env = []string{"OIDC_SECRET=the-secret-of-the-client"}
	g.Restart()
	staff := g.REST(idp.accessToken("u-sam", "https://gate.example.com", 600))
	e2e.Call(t, staff, done, "refund", `{"amount":1}`)
	e2e.Call(t, staff, "refused none replan unknown_tool", "deploy", `{}`)
}
