package cluster_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	"github.com/toolgate/toolgate/internal/pgtest"
)

func TestAnyNodeCancelsACall(t *testing.T) {
	t.Parallel()
	url, began := pgtest.Database(t), filepath.Join(t.TempDir(), "began")
	both := nodes(t, `
tools:
  build: {timeout: 5m, command: {argv: [sh, -c, 'touch "$0"; sleep 300', `+strconv.Quote(began)+`]}}
  refund: {http: {url: "<up>/refunds"}}`, url, url)
	owner, other := both[0], both[1]
	begin := func(tool string) string {
		reply := owner.HTTP(AgentToken, http.MethodPost, "/v1/calls", `{"tool":"`+tool+`","wait":"1ms"}`)
		return regexp.MustCompile(`c_\w+`).FindString(reply.Body)
	}

	id := begin("build")
	Eventually(t, "the command to begin", func() bool { _, err := os.Stat(began); return err == nil })
	other.HTTP(OtherToken, http.MethodPost, "/v1/calls/"+id+":cancel", `{}`).Is(t, 404)
	other.HTTP(AgentToken, http.MethodPost, "/v1/calls/"+id+":cancel", `{}`).Is(t, 200)
	awaitOutcome(t, owner, id, "failed possible replan cancelled")

	release := make(Gate)
	owner.Up.On("refunds", release.Then(OK))
	id = begin("refund")
	other.HTTP(AgentToken, http.MethodPost, "/v1/calls/"+id+":cancel", `{}`).Is(t, 409, "only an MCP server or a command")
	close(release)
	awaitOutcome(t, other, id, done)
}
