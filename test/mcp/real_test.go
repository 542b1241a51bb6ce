package mcp_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

func request(method, params string) step { return step{Method: method, Params: jsontext.Value(params)} }

var plans = map[string][]step{
	"filesystem": {
		call("create_directory", `{"path":"notes"}`),
		call("write_file", `{"path":"notes/a.txt","content":"one\ntwö 😀\n"}`),
		call("edit_file", `{"path":"notes/a.txt","edits":[{"oldText":"one","newText":"1"}]}`),
		call("move_file", `{"source":"notes/a.txt","destination":"notes/b.png"}`),
		call("read_text_file", `{"path":"notes/b.png"}`),
		call("read_media_file", `{"path":"notes/b.png"}`),
		call("directory_tree", `{"path":"."}`),
	},
	"memory": {
		call("create_entities", `{"entities":[{"name":"kettle","entityType":"thing","observations":["is blue"]}]}`),
		call("add_observations", `{"observations":[{"entityName":"kettle","contents":["whistles"]}]}`),
		call("search_nodes", `{"query":"whistles"}`),
		call("delete_entities", `{"entityNames":["kettle"]}`),
		call("read_graph", `{}`),
	},
	"everything": {
		call("echo", `{"message":"<hello>"}`),
		call("get-sum", `{"a":0.1,"b":0.2}`),
		call("get-tiny-image", `{}`),
		call("get-structured-content", `{"location":"Chicago"}`),
		call("get-annotated-message", `{"messageType":"error","includeImage":true}`),
		call("get-resource-links", `{"count":2}`),
		call("trigger-long-running-operation", `{"duration":0.1,"steps":2}`),
		request("prompts/list", `{}`),
		request("prompts/get", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`),
		request("resources/list", `{}`),
		request("resources/templates/list", `{}`),
		request("resources/read", `{"uri":"demo://resource/static/document/features.md"}`),
		request("completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`),
	},
}

func TestResultsEqualADirectConnection(t *testing.T) {
	for name, plan := range plans {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			argv, memory := []string{npm(t, "mcp-server-"+name), dir}, filepath.Join(dir, "memory.jsonl")
			if name == "everything" {
				argv[1] = "stdio"
			}
			g := e2e.Start(t, fmt.Sprintf("mcp_servers: {real: {command: %q, args: [%q], env: {MEMORY_FILE_PATH: %q}, trust_hints: true}}", argv[0], argv[1], memory))
			d := newDesk(t)
			d.write(".claude.json", fmt.Sprintf(`{"mcpServers": {"real": {"command": %q, "args": [%q], "env": {"MEMORY_FILE_PATH": %q}}}}`, argv[0], argv[1], memory))
			d.run("toolgate import --apply")
			steps := append([]step{request("tools/list", `{}`), request("instructions", `{}`)}, plan...)
			for _, c := range []struct {
				run     func(*testing.T, route, []step) []jsontext.Value
				through route
			}{{runTypeScript, d.open(".claude.json", "real")}, {runGo, overHTTP(g, "?server=real")}} {
				direct := exec.Command(argv[0], argv[1])
				direct.Env = append(e2e.Environ(dir), "MEMORY_FILE_PATH="+memory)
				var results [][]any
				for _, r := range []route{{command: direct}, c.through} {
					e2e.Check(t, os.RemoveAll(filepath.Join(dir, "notes")))
					results = append(results, normalized(t, c.run(t, r, steps)))
				}
				if diff := cmp.Diff(results[0], results[1]); diff != "" {
					t.Errorf("direct (-) and through the gateway (+):\n%s", diff)
				}
			}
		})
	}
}

// normalized decodes results, of which the first lists the tools, without what the gateway adds to a list.
func normalized(t *testing.T, results []jsontext.Value) (decoded []any) {
	list := mcpwire.Decode[struct {
		Tools []map[string]any `json:"tools"`
	}](results[0]).Tools
	byName := map[any]any{}
	for _, tool := range list {
		properties, _ := tool["inputSchema"].(map[string]any)["properties"].(map[string]any)
		delete(properties, schema.RepeatOf)
		if tool["name"] == "simulate-research-query" { // The gateway runs its task, so the client need not.
			delete(tool, "execution")
		}
		byName[tool["name"]] = tool
	}
	delete(byName, tools.ReadResult)
	if len(byName) == 0 {
		t.Fatalf("no tools in %s", results[0])
	}
	for _, result := range results[1:] {
		if text := string(result); strings.Contains(text, `"isError":true`) || strings.HasPrefix(text, `{"thrown"`) {
			t.Errorf("a step failed: %s", result)
		}
		decoded = append(decoded, mcpwire.Decode[any](result))
	}
	return slices.Insert(decoded, 0, any(byName))
}

func TestARealServersFailureHasAVerdict(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, fmt.Sprintf(`mcp_servers: {files: {command: %q, args: ["<dir>"], trust_hints: true}}`, npm(t, "mcp-server-filesystem")))
	g.Write("long.txt", strings.Repeat("a long line\n", 30_000))
	results := runTypeScript(t, overHTTP(g, ""), []step{
		request("tools/list", `{}`),
		call("read_text_file", `{"path":"absent.txt"}`),
		call("read_text_file", `{"file":"absent.txt"}`),
		call("read_text_fiel", `{}`),
		call("read_text_file", `{"path":"long.txt"}`),
	})
	for i, cause := range []string{"ENOENT", "path", "read_text_file"} {
		e2e.Contains(t, string(results[i+1]), `"content":[{"type":"text","text":"REPLAN: `, cause, `"isError":true`)
	}
	e2e.Contains(t, string(results[4]), tools.ReadResult, `"structuredContent"`)
}

func TestAWriteThatTimesOutHasOneEffect(t *testing.T) {
	for _, name := range []string{"stdio", "http"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			npm(t, "conformance")
			g := e2e.Start(t, "mcp_servers:\n"+toy(t, "toy")+`tools: {release: {effect: read, http: {url: "<up>/release"}}}`)
			gate := make(e2e.Gate)
			g.Up.On("save", gate.Then(e2e.OK))
			g.Up.On("release", func(w http.ResponseWriter, r *e2e.Request) { close(gate); e2e.OK(w, r) })
			first, r := call("save", `{"note":1}`), overHTTP(g, "?run=chat-1")
			if first.GiveUp = true; name == "stdio" {
				r = bridge(t, g)
			}
			results := runTypeScript(t, r, []step{first, call("release", `{}`), call("save", `{"note":1}`)})
			e2e.Contains(t, string(results[0]), "thrown", "timed out")
			e2e.Contains(t, string(results[2]), "REPLAN", "save-1", "repeat_of")
			g.Up.Effects("save", 1)
		})
	}
}

func TestALargePicturePassesWholeAndALargeTextAsAPreview(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	content := bytes.Repeat([]byte("one more line\n"), 100_000)
	for name, size := range map[string]int{"big.png": len(content), "big.txt": len(content), "fits.txt": 42_000} {
		e2e.Check(t, os.WriteFile(filepath.Join(dir, name), content[:size], 0o600))
	}
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {files: {command: %q, args: [%q], trust_hints: true}}", npm(t, "mcp-server-filesystem"), dir))
	session := connect(t, bridge(t, g, "--server", "files"), mcpwire.Legacy, nil)
	path := func(name string) string { return fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, name)) }

	result := e2e.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_media_file", Arguments: jsontext.Value(path("big.png"))}))(t)
	if picture, ok := result.Content[0].(*mcp.ImageContent); !ok || !bytes.Equal(picture.Data, content) || result.StructuredContent == nil {
		t.Errorf("the picture did not pass whole: %.200s", textOf(result))
	}
	// Its result holds it twice, which is over the limit, but a model reads it once.
	e2e.Equal(t, say(t, session, "read_text_file", path("fits.txt")), string(content[:42_000]))
	preview := say(t, session, "read_text_file", path("big.txt"))
	if e2e.Contains(t, preview, "one more line", "read_result"); len(preview) > 64<<10 {
		t.Errorf("the preview has %d bytes", len(preview))
	}
}
