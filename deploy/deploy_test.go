package deploy_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestTheFilesSetOnlyRealVariables(t *testing.T) {
	help, _ := e2e.New(t, "").CLI(0, "serve", "--help")
	for _, file := range []string{"Dockerfile", "compose.yaml", "toolgate.service", "../docs/deploying.md"} {
		names := regexp.MustCompile(`TOOLGATE_\w+`).FindAll(e2e.Must(os.ReadFile(file))(t), -1)
		if len(names) == 0 {
			t.Errorf("%s sets no variable", file)
		}
		for _, name := range names {
			e2e.Contains(t, help, "[$"+string(name)+"]")
		}
	}
}

func TestTheConfigurationServes(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.New(t, "", flags...)
		g.Write("toolgate.yaml", string(e2e.Must(os.ReadFile("toolgate.yaml"))(t)))
		g.Env = []string{"AGENT_TOKEN=" + e2e.AgentToken, "OPERATOR_TOKEN=" + e2e.OperatorToken, "TOOLGATE_ALLOWED_HOSTS=localhost"}
		g.Restart()
		g.HTTP("", "GET", "/readyz", "").Is(t, 200)
		g.CLI(0, "calls", "list")
	})
}
