package manual_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

var (
	fileName         = regexp.MustCompile(`^# (\S+)\n`)
	prompt           = regexp.MustCompile(`(?m)^\$ `)
	commandAndOutput = regexp.MustCompile(`(?s)^((?:'[^']*'|[^'\n])*)\n?(.*)`)
	exampleHost      = regexp.MustCompile(`https://\w+\.example\.com`)
)

// codeOf joins a page's blocks in one language.
func codeOf(t *testing.T, page, language string) string {
	return strings.Join(e2e.SamplesIn(t, page, language), "")
}

// reader does what a page says, in an empty home folder, with up in place of every host under example.com.
type reader struct {
	t       *testing.T
	up      *e2e.Upstream
	home    string
	env     []string
	exports string // the page's export commands so far
}

func newReader(t *testing.T, env ...string) *reader {
	r := &reader{t: t, up: e2e.NewUpstream(t), home: t.TempDir()}
	path := filepath.Dir(e2e.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	r.env = append(e2e.Environ(r.home), "PATH="+path, "TOOLGATE_HTTP=0", "TOOLGATE_GRPC=0", "TOOLGATE_DATA="+filepath.Join(r.home, "data"))
	r.env = append(r.env, env...)
	t.Cleanup(func() { _, _ = r.shell("toolgate stop") }) // The page may have stopped it.
	return r
}

// follow saves each block that opens with a file's name, serves any other configuration, and types each console block.
func (r *reader) follow(page string) {
	for _, sample := range e2e.Samples(r.t, page) {
		language, code := sample.Language, sample.Code
		switch name := fileName.FindStringSubmatch(code); {
		case name != nil:
			r.save(name[1], code)
		case language == "yaml":
			r.serve(code)
		case language == "console":
			r.replay(code)
		}
	}
}

// replay types each command of a console block. One goes on to the next line while a quote is open.
func (r *reader) replay(console string) {
	r.t.Helper()
	for _, exchange := range prompt.Split(console, -1)[1:] {
		parts := commandAndOutput.FindStringSubmatch(exchange)
		r.enter(parts[1], parts[2])
	}
}

// local puts the running gateway in place of the default address, and exports its agent's token.
func (r *reader) local(text string) string {
	data := filepath.Join(r.home, "data")
	var server struct{ URL string }
	e2e.Check(r.t, json.Unmarshal(e2e.Must(os.ReadFile(filepath.Join(data, "server.json")))(r.t), &server))
	r.exports += "export TOOLGATE_TOKEN=$(cat data/agent.token)\n"
	return strings.ReplaceAll(text, "http://127.0.0.1:7420", server.URL)
}

func (r *reader) serve(config string) {
	r.save("toolgate.yaml", config)
	r.enter("toolgate stop; toolgate start --config toolgate.yaml", "")
}

func (r *reader) save(name, text string) {
	text = exampleHost.ReplaceAllString(text, r.up.URL)
	e2e.Check(r.t, os.WriteFile(filepath.Join(r.home, name), []byte(text), 0o600))
}

// enter runs a command, which must print the lines shown. It must succeed, unless it is a call that shows its verdict.
func (r *reader) enter(command, shown string) {
	r.t.Helper()
	if strings.HasPrefix(command, "export ") {
		r.exports += command + "\n"
	}
	if strings.HasSuffix(command, "# a moment later") {
		e2e.Eventually(r.t, command, func() bool {
			output, _ := r.shell(command)
			return shows(output, shown)
		})
		return
	}
	output, status := r.shell(command)
	const leastVerdict = 10
	if (status != 0 && status < leastVerdict) || !shows(output, shown) {
		r.t.Fatalf("$ %s\nended with status %d, and printed\n%s\nThe page shows\n%s", command, status, output, shown)
	}
}

func (r *reader) shell(command string) (output string, status int) {
	cmd := exec.Command("sh", "-c", r.exports+command)
	cmd.Dir, cmd.Env = r.home, r.env
	printed, _ := cmd.CombinedOutput()
	return string(printed), cmd.ProcessState.ExitCode()
}

// background starts a script whose last command has no end, and returns a way to read what it has printed.
func (r *reader) background(script string) (output func() string) {
	log := e2e.Must(os.CreateTemp(r.t.TempDir(), "output"))(r.t)
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.home, r.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	e2e.Check(r.t, cmd.Start())
	output = func() string { return string(e2e.Must(os.ReadFile(log.Name()))(r.t)) }
	r.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // Ctrl-C, unless it has ended
		_ = cmd.Wait()
		r.t.Logf("$ %s%s", script, output())
		e2e.Check(r.t, log.Close())
	})
	return output
}

// shows reports whether output has each line that is shown, in order. In those, "…" stands for any text.
func shows(output, shown string) bool {
	pattern := "(?m)"
	for line := range strings.Lines(shown) {
		line = regexp.QuoteMeta(strings.TrimSpace(line))
		pattern += "^" + strings.ReplaceAll(line, "…", ".*") + "$(?s:.*)"
	}
	return regexp.MustCompile(pattern).MatchString(output)
}
