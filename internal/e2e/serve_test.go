package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestFirstStartMakesPrivateTokensThatLast(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	g.Write("toolgate.yaml", strings.ReplaceAll(shop, "<up>", g.Up.URL))
	g.Restart()
	secrets := map[string]string{}
	for _, role := range []string{"agent", "operator"} {
		path := filepath.Join(g.Data, role+".token")
		if mode := Must(os.Stat(path))(t).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		secrets[role] = strings.TrimSpace(string(Must(os.ReadFile(path))(t)))
	}
	g.Restart()
	Call(t, g.REST(secrets["agent"]), done, "refund", amount)
	g.HTTP(secrets["agent"], "GET", "/v1/tokens", "").Is(t, 403)
	g.HTTP(secrets["operator"], "GET", "/v1/tokens", "").Is(t, 200)
	if log := g.Log(); strings.Contains(log, secrets["agent"]) || strings.Contains(log, secrets["operator"]) {
		t.Error("a token is in the log")
	}

	g.Configure(shop) // configured tokens take their place
	g.Restart()
	g.HTTP(secrets["operator"], "GET", "/v1/tokens", "").Is(t, 401)
}

func TestServeRefusesToStartWithTheCause(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	for cause, flags := range map[string][]string{
		"another toolgate":          {"--data", g.Data},
		"address already in use":    {"--http", g.GRPC},
		"absent.yaml":               {"--config", "absent.yaml"},
		"both --tls-cert":           {"--tls-key", "key.pem"},
		"log level must be":         {"--log-level", "loud"},
		"--grpc must be an address": {"--grpc", "localhost"},
	} {
		_, stderr := g.CLI(1, append([]string{"serve", "--data", t.TempDir(), "--http", "0", "--grpc", "0"}, flags...)...)
		Contains(t, stderr, cause)
	}
	Call(t, g.Agent, done, "refund", amount)
}

func TestTheDemosTourRuns(t *testing.T) {
	t.Parallel()
	Program(t, "curl")
	folder := t.TempDir()
	demo := exec.CommandContext(t.Context(), Binary(t), "serve", "--demo", "--http", "0", "--grpc", "0")
	demo.Dir, demo.Env, demo.Stderr = folder, append(Environ(folder), "TMPDIR="+folder), os.Stderr
	tour := bufio.NewScanner(Must(demo.StdoutPipe())(t))
	Check(t, demo.Start())
	shell := func(line string) string {
		cmd := exec.Command("sh", "-c", line)
		cmd.Env = Environ(folder)
		return string(Must(cmd.Output())(t))
	}

	want := []string{
		`"replayed":false`, `"replayed":true`, `"code":"duplicate"`, `"count":1`,
		`"REPLAN:`,
		`lose-reply`, `"status":"unknown"`, `"code":"outcome_unknown"`, `"status":"refused"`, `"count":2`,
		`rate-limit`, `"retry_after":"30s"`, `down`, `"RETRY:`, `none`, `"status":"succeeded"`,
		`"code":"over_budget"`,
		`"next":"wait"`, `"count":3`,
	}
	for tour.Scan() && !strings.HasPrefix(tour.Text(), "export ") {
		if strings.HasPrefix(tour.Text(), "curl ") {
			Contains(t, shell(tour.Text()), want[0])
			want = want[1:]
		}
	}
	if len(want) > 0 {
		t.Fatalf("the tour never showed %q", want)
	}
	export := tour.Text() + "; "
	Contains(t, shell(export+"'"+Binary(t)+"' calls list --status unknown"), "o_2")
	for tour.Scan() && !strings.HasSuffix(tour.Text(), " console") {
		t.Log(tour.Text())
	}
	Contains(t, shell(export+tour.Text()), "/console/sign-in#")

	Check(t, demo.Process.Signal(syscall.SIGINT))
	Check(t, demo.Wait())
	if left := Must(os.ReadDir(folder))(t); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	g := Start(t, shop, "--pprof", "0")
	g.HTTP("", "GET", "/debug/pprof/heap", "").Is(t, 404)
	g.URL = regexp.MustCompile(`url=(\S+)/debug/pprof/`).FindStringSubmatch(g.Log())[1]
	g.HTTP("", "GET", "/debug/pprof/heap", "").Is(t, 200)
	g.HTTP("", "GET", "/debug/pprof/heap", "", "Host", "other.test").Is(t, 403)
}
