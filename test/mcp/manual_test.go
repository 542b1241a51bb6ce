package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// install puts a script on the desk, and returns a variable that has it and toolgate on the PATH.
func (d desk) install(name, script string) (path string) {
	d.write("bin/"+name, "#!/bin/sh -e\n"+script)
	e2e.Check(d.t, os.Chmod(filepath.Join(d.home, "bin", name), 0o700))
	return "PATH=" + filepath.Join(d.home, "bin") + ":" + filepath.Dir(e2e.Binary(d.t)) + ":" + os.Getenv("PATH")
}

// edit opens the bridge as an editor does that has these variables.
func (d desk) edit(args []string, env ...string) *mcp.ClientSession {
	cmd := exec.Command(e2e.Binary(d.t), args...)
	cmd.Dir, cmd.Env = d.home, slices.Concat([]string{"HOME=" + d.home}, anyPorts, env)
	return connect(d.t, route{command: cmd}, mcpwire.Legacy, nil)
}

func TestTheManualsEditorByHand(t *testing.T) {
	t.Parallel()
	up := e2e.NewUpstream(t)
	toy := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newToy(up.URL, nil) }, nil)
	tracker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-trackers-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		toy.ServeHTTP(w, r)
	}))
	t.Cleanup(tracker.Close)

	d := newDesk(t)
	d.write("list.txt", "tea")
	config := e2e.SamplesIn(t, "docs/mcp.md", "yaml")[0]
	d.write(".config/toolgate/toolgate.yaml", strings.ReplaceAll(config, "https://mcp.example.com", tracker.URL))
	// The package is installed already, so this npx only runs it.
	path := d.install("npx", fmt.Sprintf(`[ "$1 $2" = "-y @modelcontextprotocol/server-filesystem" ]; exec %q "$3"`,
		npm(t, "mcp-server-filesystem")))
	d.write("mcp.json", e2e.SamplesIn(t, "docs/mcp.md", "json")[0])
	entry := d.open("mcp.json", "files").command.Args
	e2e.Equal(t, entry[0], "toolgate")

	files := d.edit(entry[1:], path, "TRACKER_TOKEN=the-trackers-token")
	e2e.Equal(t, say(t, files, "read_text_file", `{"path":"list.txt"}`), "tea")
	e2e.Contains(t, say(t, files, "move_file", `{"source":"list.txt","destination":"moved.txt"}`), "WAIT: ")
	e2e.Contains(t, say(t, d.edit([]string{"mcp", "--server", "tracker"}), "save", `{}`), "save-1")
}

func TestTheManualsVariableFromAnEditor(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write(".config/toolgate/toolgate.yaml", e2e.SamplesIn(t, "docs/mcp.md", "yaml")[1])
	path := d.install("db-server", fmt.Sprintf(`DB=$2 exec %q toy none`, e2e.Must(os.Executable())(t)))
	e2e.Contains(t, say(t, d.edit([]string{"mcp", "--server", "db", "--env", "DB"}, path, "DB=blog"), "get_context", `{}`), "db=blog ")
	e2e.Contains(t, say(t, d.edit([]string{"mcp", "--server", "db"}, path), "get_context", `{"n":2}`), "db=shop ")
}
