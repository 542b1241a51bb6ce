package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

// page is what a Markdown file claims.
type page struct {
	configs, scripts, spans []string
	links, anchors          []string
}

func readPage(t *testing.T, path string) (p page) {
	source := e2e.Must(os.ReadFile(path))(t)
	for node := range descendants(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			switch code := string(node.Lines().Value(source)); string(node.Language(source)) {
			case "yaml":
				p.configs = append(p.configs, code)
			case "", "sh", "bash", "console":
				p.scripts = append(p.scripts, code)
			}
		case *ast.CodeBlock:
			p.scripts = append(p.scripts, string(node.Lines().Value(source)))
		case *ast.CodeSpan:
			p.spans = append(p.spans, strings.ReplaceAll(plainText(node, source), "\n", " "))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(node, source)), ""), " ", "-"))
		}
	}
	return p
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func descendants(root ast.Node) func(func(ast.Node) bool) {
	return func(yield func(ast.Node) bool) {
		_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering && !yield(node) {
				return ast.WalkStop, nil
			}
			return ast.WalkContinue, nil
		})
	}
}

func plainText(root ast.Node, source []byte) string {
	var plain strings.Builder
	for node := range descendants(root) {
		if leaf, ok := node.(*ast.Text); ok {
			plain.Write(leaf.Value(source))
		}
	}
	return plain.String()
}

func TestTheManualIsTrue(t *testing.T) {
	paths := e2e.Must(filepath.Glob(filepath.Join(checkout.Root(), "docs", "*.md")))(t)
	for _, path := range append(paths, filepath.Join(checkout.Root(), "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			p := readPage(t, path)
			for _, config := range p.configs {
				checkConfig(t, config)
			}
			for _, link := range p.links {
				if err := linkFault(t, path, link); err != nil {
					t.Errorf("the link %s: %v", link, err)
				}
			}
			for _, fault := range slices.Concat(commandFaults(strings.Join(p.scripts, "\n"), true), commandFaults(strings.Join(p.spans, "\n"), false)) {
				t.Error(fault)
			}
		})
	}
}

func TestTheHelpsExamplesAreTrue(t *testing.T) {
	for queue := []*cobra.Command{new(app).root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		for _, fault := range commandFaults(queue[0].Example, true) {
			t.Error(fault)
		}
	}
}

func TestAWrongManualIsNoticed(t *testing.T) {
	for _, line := range []string{
		"toolgate breaker reset refund", "toolgate calls lost", "toolgate calls list --stat unknown", "toolgate calls show",
		"true | toolgate calls list --status lost", "A=b toolgate tail \\\n -z", "go run ./cmd/toolgate sevre",
	} {
		if len(commandFaults(line, true)) != 1 {
			t.Errorf("%q passes", line)
		}
	}
	for _, link := range []string{"absent.md", "docs/api.md#absent", "#absent"} {
		if linkFault(t, filepath.Join(checkout.Root(), "README.md"), link) == nil {
			t.Errorf("the link %s passes", link)
		}
	}
}

// checkConfig loads a configuration in a folder that has the examples' files.
func checkConfig(t *testing.T, config string) {
	dir := t.TempDir()
	for _, path := range e2e.Must(filepath.Glob(filepath.Join(checkout.Root(), "examples", "*", "*.*")))(t) {
		e2e.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), e2e.Must(os.ReadFile(path))(t), 0o600))
	}
	for _, match := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(config, -1) {
		name := match[1]
		isURL := strings.HasSuffix(name, "URL") || strings.Contains(name, "HOOK")
		t.Setenv(name, onlyIf(isURL, "https://example.com/")+"a-sample-value-of-"+name)
	}
	path := filepath.Join(dir, configName)
	e2e.Check(t, os.WriteFile(path, []byte(config), 0o600))
	if _, _, err := inspect(t.Context(), path); err != nil {
		t.Errorf("%v, in\n%s", err, config)
	}
}

func linkFault(t *testing.T, from, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	if target.Path != "" {
		from = filepath.Join(filepath.Dir(from), target.Path)
	}
	if _, err := os.Stat(from); err != nil || target.Fragment == "" {
		return err
	}
	if anchors := readPage(t, from).anchors; !slices.Contains(anchors, target.Fragment) {
		return fmt.Errorf("its page has only the anchors %v", anchors)
	}
	return nil
}

var (
	// commandLine finds toolgate where a shell would run it, and takes the words up to the command's end.
	commandLine = regexp.MustCompile(`(?m)(?:^|[|;&(])[ \t]*(?:\$ |\w+=\S* +|sudo (?:-u \w+ )?|go run )*(?:\S*/)?toolgate((?: +` + shellWord + `)+)`)
	words       = regexp.MustCompile(shellWord)
)

const shellWord = `(?:'[^']*'|"[^"]*"|[^\s'"|;&<>#()])+`

// commandFaults checks each toolgate command. In prose one need not be whole, so only its names are checked.
func commandFaults(script string, whole bool) (faults []error) {
	seen := map[string]bool{}
	for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		seen[match[1]] = true
	}
	for _, line := range slices.Sorted(maps.Keys(seen)) {
		args := words.FindAllString(line, -1)
		for i, arg := range args {
			args[i] = strings.Trim(arg, `'"`)
		}
		if err := commandFault(args, whole); err != nil && !strings.HasSuffix(args[0], ",") {
			faults = append(faults, fmt.Errorf("toolgate%s: %w", line, err))
		}
	}
	return faults
}

func commandFault(args []string, whole bool) error {
	root := (&app{stdout: io.Discard, stderr: io.Discard}).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd, args, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if whole || cmd.HasSubCommands() {
		if err := cmd.ParseFlags(args); err != nil || cmd.Flags().Changed("help") {
			return err
		}
		return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
	}
	for _, arg := range args {
		if name, _, _ := strings.Cut(strings.Trim(arg, "[]"), "="); len(name) > 2 && name[:2] == "--" && cmd.Flag(name[2:]) == nil {
			return fmt.Errorf("unknown flag: %s", name)
		}
	}
	return nil
}
