package manual_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

const (
	pages   = "internal/e2e/manual/pages_test.go"
	configs = "internal/e2e/manual/configs_test.go"
)

// runners says, for each page, how many blocks in a language each test file runs.
var runners = []struct {
	page, language string
	blocks         int
	file           string
}{
	{"README.md", "sh", 1, pages},
	{"README.md", "sh", 2, "test/mcp/readme_test.go"},
	{"README.md", "python", 1, "sdk/python/tests/test_manual.py"},
	{"README.md", "yaml", 1, pages},
	{"README.md", "console", 1, pages},
	{"docs/access.md", "sh", 1, pages},
	{"docs/access.md", "yaml", 1, configs},
	{"docs/access.md", "yaml", 1, "test/signin/manual_test.go"},
	{"docs/agent-loops.md", "console", 2, pages},
	{"docs/agent-loops.md", "yaml", 1, configs},
	{"docs/api.md", "go", 1, pages},
	{"docs/api.md", "json", 1, "internal/e2e/apidoc_test.go"},
	{"docs/api.md", "sh", 2, "internal/e2e/apidoc_test.go"},
	{"docs/architecture.md", "mermaid", 1, "idempotency/state_test.go"},
	{"docs/budgets.md", "yaml", 1, configs},
	{"docs/configuration.md", "yaml", 1, configs},
	{"docs/deploying.md", "sh", 4, "internal/e2e/manual/deploying_test.go"},
	{"docs/functions.md", "go", 1, pages},
	{"docs/functions.md", "python", 4, "sdk/python/tests/test_manual.py"},
	{"docs/functions.md", "sh", 1, "sdk/python/tests/test_setup.py"},
	{"docs/functions.md", "sh", 1, "sdk/typescript/test/install.test.js"},
	{"docs/functions.md", "ts", 4, "sdk/typescript/test/manual.test.js"},
	{"docs/functions.md", "yaml", 1, configs},
	{"docs/mcp.md", "json", 1, "test/mcp/manual_test.go"},
	{"docs/mcp.md", "yaml", 2, "test/mcp/manual_test.go"},
	{"docs/operating.md", "csv", 1, "internal/e2e/operate/page_test.go"},
	{"docs/operating.md", "sh", 7, "internal/e2e/operate/page_test.go"},
	{"docs/operating.md", "yaml", 1, configs},
	{"docs/privacy.md", "sh", 1, pages},
	{"docs/privacy.md", "yaml", 1, configs},
	{"docs/recipes.md", "console", 4, pages},
	{"docs/recipes.md", "yaml", 4, pages},
	{"docs/tutorial.md", "console", 4, pages},
	{"docs/tutorial.md", "sh", 1, pages},
	{"docs/tutorial.md", "yaml", 2, pages},
	{"docs/upstreams.md", "sh", 1, pages},
	{"docs/upstreams.md", "yaml", 7, configs},
}

func TestEverySampleHasATest(t *testing.T) {
	root := os.DirFS(checkout.Root())
	untested := map[string]int{}
	for _, page := range manualPages(t) {
		for language, count := range countBlocks(e2e.Must(fs.ReadFile(root, page))(t)) {
			untested[page+": "+language] = count
		}
	}
	for _, runner := range runners {
		untested[runner.page+": "+runner.language] -= runner.blocks
		if !strings.Contains(string(e2e.Must(fs.ReadFile(root, runner.file))(t)), filepath.Base(runner.page)) {
			t.Errorf("%s does not read %s", runner.file, runner.page)
		}
	}
	for blocks, count := range untested {
		if count != 0 {
			t.Errorf("%s: the page has %+d blocks beside those in runners; run each in a test, and list it there", blocks, count)
		}
	}
}

func TestEveryKindOfBlockIsCounted(t *testing.T) {
	page := "    indented\n\n```\nbare\n```\n\n- ~~~sh\n  nested\n  ~~~\n\n```text\na drawing\n```\n"
	e2e.Equal(t, countBlocks([]byte(page)), map[string]int{"no language": 2, "sh": 1})
}

func TestTheManualIsShort(t *testing.T) {
	const mostWords = 28_000
	words := 0
	for _, page := range manualPages(t) {
		words += len(strings.Fields(string(e2e.Must(os.ReadFile(filepath.Join(checkout.Root(), page)))(t))))
	}
	if words > mostWords {
		t.Errorf("the manual has %d words, and may have %d", words, mostWords)
	}
}

func manualPages(t *testing.T) []string {
	root := os.DirFS(checkout.Root())
	return slices.Concat([]string{"README.md"}, e2e.Must(fs.Glob(root, "docs/*.md"))(t), e2e.Must(fs.Glob(root, "sdk/*/README.md"))(t))
}

// countBlocks counts a page's code blocks by language. A text block is a drawing or a message, which nothing could run.
func countBlocks(source []byte) map[string]int {
	counts := map[string]int{}
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			counts[cmp.Or(string(node.Language(source)), "no language")]++
		case *ast.CodeBlock:
			counts["no language"]++
		}
		return ast.WalkContinue, nil
	})
	delete(counts, "text")
	return counts
}
