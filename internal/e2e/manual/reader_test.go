package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName    = regexp.MustCompile(`^# (\S+)\n`)
	prompt      = regexp.MustCompile(`(?m)^\$ `)
	exampleHost = regexp.MustCompile(`https://\w+\.example\.com`)
)

type block struct{ language, code string }

func blocksOf(t *testing.T, page string) (blocks []block) {
	text := string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), page)))(t))
	for _, match := range codeBlock.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	return blocks
}

// codeOf joins a page's blocks in one language, of which it must have some.
func codeOf(t *testing.T, page, language string) (code string) {
	for _, block := range blocksOf(t, page) {
		if block.language == language {
			code += block.code
		}
	}
	if code == "" {
		t.Fatalf("%s has no %s block", page, language)
	}
	return code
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
	r.env = append(e2e.Environ(r.home), "PATH="+path, "TOOLGATE_HTTP=0", "TOOLGATE_GRPC=0")
	r.env = append(r.env, env...)
	t.Cleanup(func() { _, _ = r.shell("toolgate stop") }) // The page may have stopped it.
	return r
}

// follow saves each block that opens with a file's name, serves any other configuration, and types each console block.
func (r *reader) follow(page string) {
	for _, block := range blocksOf(r.t, page) {
		language, code := block.language, exampleHost.ReplaceAllString(block.code, r.up.URL)
		switch name := fileName.FindStringSubmatch(code); {
		case name != nil:
			r.save(name[1], code)
		case language == "yaml":
			r.serve(code)
		case language == "console":
			for _, exchange := range prompt.Split(code, -1)[1:] {
				command, shown, _ := strings.Cut(exchange, "\n")
				r.enter(command, shown)
			}
		}
	}
}

func (r *reader) serve(config string) {
	r.save("toolgate.yaml", config)
	r.enter("toolgate stop; toolgate start --config toolgate.yaml", "")
}

func (r *reader) save(name, text string) {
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

// shows reports whether output has each line that is shown, in order. In those, "…" stands for any text.
func shows(output, shown string) bool {
	pattern := "(?m)"
	for line := range strings.Lines(shown) {
		line = regexp.QuoteMeta(strings.TrimSpace(line))
		pattern += "^" + strings.ReplaceAll(line, "…", ".*") + "$(?s:.*)"
	}
	return regexp.MustCompile(pattern).MatchString(output)
}
