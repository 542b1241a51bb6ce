package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
}

func TestTheAPIPagesCommands(t *testing.T) {
	t.Parallel()
	commands := SamplesIn(t, "docs/api.md", "sh")
	run := func(t *testing.T, program, command string) []byte {
		g := Start(t, shop)
		g.Up.On("refunds", Reply(200, `{"refund_id": "r_1"}`))
		path := filepath.Dir(Program(t, program)) + string(os.PathListSeparator) + os.Getenv("PATH")
		cmd := exec.Command("sh", "-c", strings.NewReplacer("http://127.0.0.1:7420", g.URL, "127.0.0.1:7421", g.GRPC).Replace(command))
		cmd.Env = append(Environ(g.Dir), "TOOLGATE_TOKEN="+AgentToken, "PATH="+path)
		return Must(cmd.Output())(t)
	}
	t.Run("curl", func(t *testing.T) {
		var answer, shown map[string]any
		Check(t, json.Unmarshal(run(t, "curl", commands[0]), &answer))
		Check(t, json.Unmarshal([]byte(SamplesIn(t, "docs/api.md", "json")[0]), &shown))
		shown["id"] = answer["id"]
		Equal(t, answer, shown)
	})
	t.Run("grpcurl", func(t *testing.T) {
		Contains(t, string(run(t, filepath.Join(checkout.Root(), "bin", "grpcurl"), commands[1])), "STATUS_SUCCEEDED", "receipt")
	})
}
