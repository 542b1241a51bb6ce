package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/proto/restjson"
)

func TestTheAPIPageIsTrue(t *testing.T) {
	t.Parallel()
	page := string(Must(os.ReadFile(filepath.Join(checkout.Root(), "docs", "api.md")))(t))
	for _, route := range restjson.Routes() {
		Contains(t, page, fmt.Sprintf("| `%s %s` | `%s` |", route.Method, route.Path(), route.RPC.Name()))
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n((\\w+) .*?)```").FindAllStringSubmatch(page, -1) {
		t.Run(block[2], func(t *testing.T) {
			if _, err := exec.LookPath(block[2]); err != nil {
				t.Skip(err)
			}
			g := Start(t, shop)
			cmd := exec.Command("sh", "-c", strings.NewReplacer("http://127.0.0.1:7420", g.URL, "127.0.0.1:7421", g.GRPC).Replace(block[1]))
			cmd.Env = append(Environ(g.Dir), "TOOLGATE_TOKEN="+AgentToken)
			Contains(t, strings.ToLower(string(Must(cmd.Output())(t))), "succeeded", "receipt")
		})
	}
}
