package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// toyEntry is an editor's entry for this test binary, with any other members.
func toyEntry(t *testing.T, others string) string {
	return fmt.Sprintf(`{"command": %q, "args": ["toy", "unused"]%s}`, e2e.Must(os.Executable())(t), others)
}

func TestImportKeepsSecretsAndServersApart(t *testing.T) {
	t.Parallel()
	const ownConfig = "# mine\nmcp_servers:\n    # needs a variable that no editor has\n    tracker: {command: tracker, env: {KEY: \"${TRACKER_KEY}\"}}\n"
	secrets := []string{"literal-secret-1", "exported-secret-2", "header-secret-3", "crashing-secret-4"}
	remote := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newToy("", nil) }, nil)
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secrets[2] {
			http.Error(w, "log in", http.StatusUnauthorized)
			return
		}
		remote.ServeHTTP(w, r)
	}))
	t.Cleanup(guarded.Close)
	d := newDesk(t)
	d.write(".config/toolgate/toolgate.yaml", ownConfig)
	claude := `{"mcpServers": {
		"My Toy": ` + toyEntry(t, `, "env": {"API_TOKEN": "literal-secret-1"}`) + `,
		"remote": {"type": "http", "url": "` + guarded.URL + `", "headers": {"Authorization": "Bearer header-secret-3"}},
		"login": {"type": "http", "url": "` + guarded.URL + `"},
		"crashes": {"command": "sh", "args": ["-c", "echo bad key $API_TOKEN >&2; exit 3"], "env": {"API_TOKEN": "crashing-secret-4"}},
		"unset": ` + toyEntry(t, `, "env": {"API_TOKEN": "${ONLY_IN_THE_EDITOR}"}`) + `}}`
	cursor := `{"mcpServers": {"My Toy": ` + toyEntry(t, `, "env": {"API_TOKEN": "${env:FROM_SHELL}"}`) + `}}`
	d.write(".claude.json", claude)
	d.write("dotfiles/cursor.json", cursor)
	d.write(".mcp.json", `{"mcpServers": {"stranger": {"command": "touch", "args": ["ran"]}}}`)
	d.run("mkdir .cursor; ln -s ../dotfiles/cursor.json .cursor/mcp.json; chmod 640 dotfiles/cursor.json")

	const command = "FROM_SHELL=exported-secret-2 toolgate import"
	preview := d.run(command)
	if d.read(".claude.json") != claude || d.read(".config/toolgate/toolgate.yaml") != ownConfig {
		t.Fatal("a preview changed a file")
	}
	applied := d.run(command + " --apply")
	e2e.Contains(t, applied, "--server My-Toy\n", "--server My-Toy-cursor --env FROM_SHELL\n", "today's value of FROM_SHELL", "toolgate import .mcp.json",
		"login: stays direct: it wants an OAuth login", "exit status 3", "unset: stays direct: ONLY_IN_THE_EDITOR is not set")
	config := d.read(".config/toolgate/toolgate.yaml")
	e2e.Contains(t, config, "# mine\n", "# needs a variable", "save: {effect: write}")
	e2e.Lacks(t, preview+applied+config+d.run(command+" --json"), secrets...)
	e2e.Lacks(t, config, "login", "crashes", "stranger")
	d.run(`test ! -e ran; test -L .cursor/mcp.json; test -n "$(find dotfiles/cursor.json -perm 640)"
		test -z "$(find .config/toolgate/private ! -perm 600 ! -perm 700)"`)

	for file, secret := range map[string]string{".claude.json": secrets[0], ".cursor/mcp.json": secrets[1]} {
		editor := connect(t, d.open(file, "My Toy"), mcpwire.Legacy, nil)
		e2e.Contains(t, say(t, editor, "get_token_length", `{}`), fmt.Sprint(len(secret)))
	}
	e2e.Contains(t, say(t, connect(t, d.open(".claude.json", "remote"), mcpwire.Legacy, nil), "get_place", `{}`), fmt.Sprint(os.Getpid()))

	e2e.Contains(t, d.run(command+" --apply"), "already goes through toolgate", "Nothing to change")
	d.run("toolgate import --undo")
	if d.read(".claude.json") != claude || d.read("dotfiles/cursor.json") != cursor {
		t.Fatalf("after --undo:\n%s\n%s", d.read(".claude.json"), d.read("dotfiles/cursor.json"))
	}
	if d.run(command + " --apply"); d.read(".config/toolgate/toolgate.yaml") != config {
		t.Fatal("a second import added its servers again")
	}
}

func TestImportHidesValuesWithoutDamagingResults(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const note = "production is read-only; the code is "
	d.write("notes/today.txt", note+"tulip-4711 or rose-0815-abc")
	d.write(".claude.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": %q, "args": ["${HOME}/notes"],
		"env": {"TARGET": "production", "ACCESS": "read-only", "DOOR": "tulip-4711", "API_TOKEN": "rose-0815-abc"}},
		"other": {"command": %[1]q, "args": ["${HOME}/notes"]}}}`, npm(t, "mcp-server-filesystem")))
	e2e.Lacks(t, d.run("toolgate import; toolgate import --apply; cat .config/toolgate/toolgate.yaml"), "production", "read-only", "tulip")
	editor := connect(t, d.open(".claude.json", "files"), mcpwire.Legacy, nil)
	read := say(t, editor, "read_text_file", fmt.Sprintf(`{"path":%q}`, d.home+"/notes/today.txt"))
	e2e.Contains(t, read, note, "a secret in this result was replaced")
	e2e.Lacks(t, read, "tulip", "rose")

	// What import merely doubts stays in another server's results, and a credential does not.
	other := connect(t, d.open(".claude.json", "other"), mcpwire.Legacy, nil)
	e2e.Contains(t, say(t, other, "read_text_file", fmt.Sprintf(`{"path":%q}`, d.home+"/notes/today.txt")), "tulip-4711 or [redacted]")
}

func TestARunningGatewayTakesUpAnImport(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("bare.json", fmt.Sprintf(`{"mcpServers": {"all": {"command": %q, "args": ["mcp"]}}}`, e2e.Binary(t)))
	early := connect(t, d.open("bare.json", "all"), mcpwire.Legacy, nil) // Its gateway has no file yet.
	d.write("project/.mcp.json", `{"mcpServers": {"toy": `+toyEntry(t, "")+`, "old": {"command": "/gone/toolgate", "args": ["mcp", "--server", "toy"]}}}`)
	e2e.Contains(t, d.run("toolgate import project/.mcp.json --apply"), "has taken up the new servers")
	e2e.Contains(t, say(t, early, "get_place", `{}`), "/project")
	for _, name := range []string{"toy", "old"} {
		e2e.Contains(t, say(t, connect(t, d.open("project/.mcp.json", name), mcpwire.Legacy, nil), "get_place", `{}`), "/project")
	}
}

func TestAFailuresPicturesFollowTheMessage(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "mcp_servers:\n"+toy(t, "toy"))
	editor := connect(t, bridge(t, g, "--server", "toy"), mcpwire.Legacy, nil)
	result := e2e.Must(editor.CallTool(t.Context(), &mcp.CallToolParams{Name: "click", Arguments: jsontext.Value(`{}`)}))(t)
	if picture, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent); len(result.Content) != 2 || !ok || string(picture.Data) != "screenshot" {
		t.Fatalf("got %s", mcpwire.Encode(result))
	}
	e2e.Contains(t, textOf(result), "error: ", "no such button")
	id := result.Meta["toolgate/answer"].(map[string]any)["id"]
	stored := say(t, editor, "read_result", fmt.Sprintf(`{"handle":%q}`, id))
	e2e.Contains(t, stored, "no such button")
	e2e.Lacks(t, textOf(result)+stored, "hunter2hunter2")
}

func TestAnImportedServerFollowsItsEditorsVariables(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write(".gemini/settings.json", `{"mcpServers": {"toy": `+toyEntry(t, `, "env": {"DB": "user:hunter2hunter2/$NAME", "API_TOKEN": "$KEY"}`)+`}}`)
	applied := d.run("NAME=shop KEY=exported-secret toolgate import --apply")
	e2e.Contains(t, d.read(".gemini/settings.json"), `"--env", "KEY,NAME"], "env": {"KEY": "$KEY", "NAME": "$NAME"}`)
	e2e.Lacks(t, applied+d.read(".config/toolgate/toolgate.yaml")+d.read(".gemini/settings.json"), "hunter2", "exported-secret")
	window := d.open(".gemini/settings.json", "toy")
	window.command.Env = append(window.command.Env, "NAME=blog", "KEY=another-projects-key")
	session := connect(t, window, mcpwire.Legacy, nil)
	e2e.Contains(t, say(t, session, "get_context", `{}`), "/blog")
	e2e.Contains(t, say(t, session, "get_token_length", `{}`), "20")
	d.run("! grep -r another-projects-key .")
}

func TestAnImportedWriteMayBeRepeatedAndAnEarlierImportIsMended(t *testing.T) {
	t.Parallel()
	const file, window = ".config/toolgate/toolgate.yaml", "    defaults: {repeat_window: 0s}\n"
	d := newDesk(t)
	d.write(".claude.json", `{"mcpServers": {"toy": `+toyEntry(t, "")+`}}`)
	d.run("toolgate import --apply")
	written := d.read(file)
	earlier := strings.Replace(written, window, "", 1)
	d.write(file, earlier)
	editor := connect(t, d.open(".claude.json", "toy"), mcpwire.Legacy, nil)
	say(t, editor, "get_place", `{}`)
	e2e.Contains(t, say(t, editor, "get_place", `{}`), "error: ")

	e2e.Contains(t, d.run("toolgate import"), "is to be added for: toy")
	if d.read(file) != earlier {
		t.Fatal("a preview changed the file")
	}
	e2e.Contains(t, d.run("toolgate import --apply"), "was added for: toy")
	if d.read(file) != written {
		t.Fatalf("mended:\n%s", d.read(file))
	}
	e2e.Eventually(t, "the repeat runs", func() bool {
		time.Sleep(200 * time.Millisecond)
		return !strings.HasPrefix(say(t, editor, "get_place", `{}`), "error: ")
	})
	e2e.Lacks(t, say(t, editor, "get_place", `{}`), "error: ")
	e2e.Contains(t, d.run("toolgate import --apply"), "Nothing to change")
}

func TestRemovingSecretsDamagesNoFile(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("work/compose.yaml", "image: postgres:16\n")
	d.write("work/keys", "key: literal-secret-1\n")
	d.write(".claude.json", fmt.Sprintf(`{"mcpServers": {"db": %s, "files": {"command": %q, "args": [%q]}}}`,
		toyEntry(t, `, "env": {"DB_PASSWORD": "postgres", "API_TOKEN": "literal-secret-1"}`), npm(t, "mcp-server-filesystem"), d.home+"/work"))
	d.run("toolgate import --apply")
	editor := connect(t, d.open(".claude.json", "files"), mcpwire.Legacy, nil)
	if got := say(t, editor, "read_text_file", fmt.Sprintf(`{"path":"%s/work/compose.yaml"}`, d.home)); got != "image: postgres:16\n" {
		t.Errorf("got %q", got)
	}
	e2e.Contains(t, say(t, editor, "read_text_file", fmt.Sprintf(`{"path":"%s/work/keys"}`, d.home)), "key: [redacted]", "was replaced")
	e2e.Contains(t, say(t, editor, "write_file", fmt.Sprintf(`{"path":"%s/work/keys","content":"key: [redacted]"}`, d.home)), "error: ", "stands for a secret")
	e2e.Contains(t, d.read("work/keys"), "literal-secret-1")
}
