package mcp_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// desk is a fresh home with a terminal, and editors that have none of the terminal's environment.
type desk struct {
	t    *testing.T
	home string
}

var anyPorts = []string{"TOOLGATE_HTTP=127.0.0.1:0", "TOOLGATE_GRPC=127.0.0.1:0"}

func newDesk(t *testing.T) desk {
	d := desk{t, t.TempDir()}
	t.Cleanup(func() { d.run("toolgate stop") })
	return d
}

// run runs a script in the terminal, and returns all that it printed.
func (d desk) run(script string) string {
	d.t.Helper()
	shell := exec.Command("/bin/sh", "-ec", script)
	shell.Dir, shell.Env = d.home, append(e2e.Environ(d.home), "CLAUDE_CONFIG_DIR=", "COPILOT_HOME=", "CODEX_HOME=", "GEMINI_CLI_HOME=", "PATH="+filepath.Dir(e2e.Binary(d.t))+":"+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (d desk) write(name, text string) {
	path := filepath.Join(d.home, name)
	e2e.Check(d.t, os.MkdirAll(filepath.Dir(path), 0o700))
	e2e.Check(d.t, os.WriteFile(path, []byte(text), 0o600))
}

func (d desk) read(name string) string {
	return string(e2e.Must(os.ReadFile(filepath.Join(d.home, name)))(d.t))
}

// open starts a server as its editor's file says to.
func (d desk) open(file, server string) route {
	entry := mcpwire.Decode[struct {
		Servers map[string]struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"mcpServers"`
	}]([]byte(d.read(file))).Servers[server]
	cmd := exec.Command(entry.Command, entry.Args...)
	cmd.Dir, cmd.Env = d.home, append([]string{"HOME=" + d.home, "PATH=/nowhere"}, anyPorts...)
	return route{command: cmd}
}

func TestTheReadmesWayInForEditors(t *testing.T) {
	t.Parallel()
	readme := string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), "README.md")))(t))
	_, section, _ := strings.Cut(readme, "\n## Protect an editor's MCP servers\n")
	section, _, _ = strings.Cut(section, "\n## ")
	scripts := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(scripts) != 2 {
		t.Fatalf("want the commands before and after the editor is used, and found %d blocks", len(scripts))
	}
	d := newDesk(t)
	d.write("notes/list.txt", "tea\n")
	original := fmt.Sprintf(`{
  "numStartups": 3,
  "mcpServers": {
    "files": {
      "type": "stdio",
      "command": %q,
      "args": ["${HOME}/notes"],
      "env": {}
    }
  }
}
`, npm(t, "mcp-server-filesystem"))
	d.write(".claude.json", original)

	e2e.Contains(t, d.run(scripts[0][1]), "Run again with --apply", "mcp --server files", "1 of the 1 upstreams")
	e2e.Contains(t, d.read(".config/toolgate/toolgate.yaml"), "read_text_file: {effect: read}", "edit_file: {effect: write}")

	editor := connect(t, d.open(".claude.json", "files"), mcpwire.Legacy, nil)
	edit := fmt.Sprintf(`{"path":%q,"edits":[{"oldText":"tea","newText":"tea, milk"}]}`, d.home+"/notes/list.txt")
	e2e.Contains(t, say(t, editor, "edit_file", edit), "+tea, milk")
	e2e.Contains(t, say(t, editor, "edit_file", edit), "+tea, milk, milk") // The first was answered, so this one is meant.
	if list := d.read("notes/list.txt"); list != "tea, milk, milk\n" {
		t.Fatalf("the list is %q", list)
	}
	e2e.Check(t, editor.Close())

	used := strings.NewReplacer(`"numStartups": 3`, `"numStartups": 4`)
	d.write(".claude.json", used.Replace(d.read(".claude.json")))
	e2e.Contains(t, d.run(scripts[1][1]), "edit_file", "files is direct again", "has stopped")
	if now := d.read(".claude.json"); now != used.Replace(original) {
		t.Fatalf("the file is now:\n%s", now)
	}
}
